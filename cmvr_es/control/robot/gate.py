"""The Safety Gate's last word: in each tick, the one way from anyone's target to the motors' reference.

A step is taken only if the arm could still brake to rest from it without entering a margin. Otherwise the
arm brakes instead, which the step before has already proved safe.
"""

import math
from collections.abc import Sequence

from cmvr_es.algorithms.collision import Clearance
from cmvr_es.base.compiled import compiled
from cmvr_es.base.faults import Objection
from cmvr_es.base.joint_records import Target
from cmvr_es.base.joints import clamp
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.proposals import Verdict
from cmvr_es.base.records import Floats, Record
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.control.robot.limiter import STOPPING_POSES, JointLimiter, Limiter, Motion, limits_for
from cmvr_es.control.robot.torque import ModelTorque

_MOST_PIECES = 24
"""Bounds a tick's work. Very near something, it therefore bounds the speed too."""
_ATTEMPTS = 3
_ACCELERATION_SCALES = (1.0, 0.2, 0.03)
_CATCH_UP = 0.05
"""Radians of error that are chased after an intervention: about 1 rad/s, so that the arm does not lunge."""
_MEMORY = 0.1
"""Seconds for which an intervention is reported. At a boundary they come in every other tick."""


class SafetyGate(Record):
    """Nothing outside it touches `_limiter`."""

    _limiter: Limiter
    torque: ModelTorque
    before: Motion
    gentlest: Motion
    catching_up: bool
    in_the_way: Objection
    """What `track` last found there."""
    intervention: Objection
    intervened_at: float
    clearance: Clearance

    def __init__(self, settings: RobotSettings, models: Sequence[ArmModel], period: float) -> None:
        self._limiter = Limiter(limits_for(settings, models), period)
        self.clearance, self.torque = Clearance(models, settings.gate), ModelTorque(settings, models)
        self.intervened_at = -math.inf

    @compiled
    def reference(self) -> Floats:
        return self._limiter.motion.q

    @compiled
    def reference_speed(self) -> Floats:
        return self._limiter.motion.dq

    @compiled
    def limits(self, joint: int) -> JointLimiter:
        return self._limiter.joints[joint]

    @compiled
    def at_rest(self) -> bool:
        return self._limiter.at_rest()

    @compiled
    def seat(self, joint: int, q: float) -> None:
        """Puts one joint's reference at rest at `q`, for a motor that is not following it."""
        self._limiter.seat(joint, q)

    @compiled
    def brake(self, dt: float) -> None:
        self._limiter.brake(dt)

    @compiled
    def recent_intervention(self, now: float) -> Objection:
        self.intervention.verdict = Verdict.LIMITED if now - self.intervened_at < _MEMORY else Verdict.PASS
        return self.intervention

    @compiled
    def track(self, now: float, target: Target, dt: float) -> bool:
        """Steps toward the target, which it may alter. Returns whether something was `in_the_way`."""
        limiter, clearance, before = self._limiter, self.clearance, self.before
        self.before = limiter.motion
        if self.catching_up:
            self._keep_near(target)
        held, blocked = 0, False
        start, end = clearance.path[0], clearance.path[STOPPING_POSES]
        for joint in range(limiter.count):
            start[joint] = before.q[joint]
        start[limiter.count] = now
        for _ in range(_ATTEMPTS):
            self._step_within_torque(now, target, dt, held)
            limiter.stopping_path(now, clearance.path, 1)
            too_heavy = self.torque.too_heavy(start, end, self.intervention)
            if not too_heavy and self._path_is_clear():
                return blocked
            limiter.motion, self.catching_up, self.intervened_at = before, True, now
            if too_heavy:
                break
            if not blocked:
                self.in_the_way, blocked = clearance.objection, True
            self.intervention = self.in_the_way
            # Only the joints that close the gap are held, so that the rest of the robot can go on.
            closing = clearance.closing_joints(start, end)
            if closing | held == held:
                break
            held |= closing
        limiter.brake(dt)
        return blocked

    @compiled
    def _keep_near(self, target: Target) -> None:
        self.catching_up = False
        for joint in range(self._limiter.count):
            near = clamp(target.q[joint], self.before.q[joint] - _CATCH_UP, self.before.q[joint] + _CATCH_UP)
            self.catching_up = self.catching_up or near != target.q[joint]
            target.q[joint] = near

    @compiled
    def _path_is_clear(self) -> bool:
        clearance = self.clearance
        clearance.start, clearance.pieces_left = clearance.path[0], _MOST_PIECES
        clearance.begin(1 + STOPPING_POSES)
        while clearance.examine_next():
            pass
        return clearance.hit < 0

    @compiled
    def _step_within_torque(self, now: float, target: Target, dt: float, held: int) -> None:
        """Tries ever gentler steps, and last a brake, which is taken if it needs less torque still."""
        limiter, model, joint = self._limiter, self.torque, -1
        for acceleration_scale in _ACCELERATION_SCALES:
            limiter.motion = self.before
            limiter.track(target, dt, held, acceleration_scale)
            model.compute(limiter.motion)
            joint = model.worst_joint()
            if joint < 0:
                return
            model.object_to(joint, model.needed[joint], self.intervention)
            self.intervened_at = now
        self.gentlest, needed = limiter.motion, abs(model.needed[joint])
        limiter.motion = self.before
        limiter.brake(dt)
        model.compute(limiter.motion)
        if abs(model.needed[joint]) > needed:
            limiter.motion = self.gentlest
