"""Turns where a person puts the wearer's hand into the exoskeleton's angles. No browser is involved."""

import math

import numpy as np

from cmvr_es.algorithms.retarget import GRIPPER_CLOSED
from cmvr_es.base.joints import Side, Vector
from cmvr_es.base.proposals import Pose
from cmvr_es.client.kinematics import Kinematics
from cmvr_es.tools.view.stage import Stage
from cmvr_es.tools.view.wearing import Wish

_LONGEST_STEP, _STEPS = 0.2, 4
_SQUEEZE = 0.1
"""Radians past the angle at which the robot's gripper is closed."""


class Steering:
    """One arm. Poses are in the scene. It mirrors the wearer until it is first told something."""

    def __init__(self, stage: Stage, side: Side) -> None:
        self._side, self._origin = side, np.array(stage.leader_origin)
        self._kinematics = Kinematics(stage.leaders[side], stage.draggable[side])
        closed = stage.gripper_closed.get(side) or GRIPPER_CLOSED[side]
        self._closed = closed + math.copysign(_SQUEEZE, closed)
        self._q: Vector = ()
        self._told: Vector | None = None
        self._is_led = False

    def see(self, q: Vector) -> None:
        if not self._is_led:
            self._q = q

    @property
    def hand(self) -> Pose:
        position, orientation = self._kinematics.tool_pose(self._q)
        return Pose(tuple((position + self._origin).tolist()), orientation)

    @property
    def closure(self) -> float:
        """From 0, which is open, to 1."""
        return min(max(self._q[-1] / self._closed, 0.0), 1.0)

    def move(self, hand: Pose) -> None:
        """As near as the arm can get within its ranges."""
        if math.isfinite(sum(hand.position) + sum(hand.orientation)):
            goal, self._is_led = hand._replace(position=tuple(hand.position - self._origin)), True
            for _ in range(_STEPS):
                self._q = self._kinematics.approach(goal, self._q, _LONGEST_STEP)

    def nudge(self, offset: Vector) -> None:
        hand = self.hand
        self.move(hand._replace(position=tuple(np.add(hand.position, offset))))

    def close(self, closure: float) -> None:
        if 0.0 <= closure <= 1.0:
            self._q, self._is_led = (*self._q[:-1], closure * self._closed), True

    def news(self) -> Wish | None:
        """Each wish, once."""
        if not self._is_led or self._q == self._told:
            return None
        self._told = self._q
        return Wish(arm=self._side, q=self._q)
