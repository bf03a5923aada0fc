"""A simulated person's hand, which poses a passive arm. It knows the arm's shape, but not its motors."""

import math

import numpy as np

from cmvr_es.base.compiled import compiled
from cmvr_es.base.errors import InputError
from cmvr_es.base.joints import Vector, clamp
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import RigidBody
from cmvr_es.base.records import ArmJoints, Record, fill
from cmvr_es.sim.plant import Plant

ACTIONS = (
    *("zero", "turn JOINT WAY [DEGREES]", "close", "open", "let-go", "push JOINT WAY [NM]", "hang [KG]"),
    *("sponge", "release", "power-off", "power-on", "power-cycle"),
)
"""All that `cmvr-es hand` takes. This module does the first four."""
_SPEED = 6.0
"""rad/s"""
_MARK = (0.1, 0.0, 0.0)
"""Metres from the tool to the point that it watches. Being in front, it shows a twist as well as a swing."""


class Hand(Record):
    """Firm enough that gravity does not show: it places the joints, and no force is worked out.

    Any one thread may give it orders, while another steps the physics.
    """

    is_holding: bool
    goal: ArmJoints
    pose: ArmJoints
    """Where the last step left the arm. Only the physics writes it."""

    def __init__(self, model: ArmModel, closed: float, opened: float) -> None:
        """`closed` and `opened` are the gripper's joint angles at its two ends."""
        self._model, self._closed, self._opened = model, closed, opened

    @property
    def is_moving(self) -> bool:
        return self.is_holding and self.pose[:] != self.goal[:]

    def obey(self, words: list[str], pose: Vector) -> None:
        """`pose` is where the arm is now."""
        if words == ["release"]:
            self.release()
        else:
            fill(self.goal, self.goal_for(words, pose))
            self.is_holding = True

    def goal_for(self, words: list[str], pose: Vector, from_zero: bool = True) -> Vector:
        """A turn starts from the zero pose, or else from `pose`."""
        model, gripper = self._model, self._model.gripper
        goal = [angle if index == gripper else 0.0 for index, angle in enumerate(pose)]
        match words:
            case ["zero"]:
                pass
            case ["close" | "open" as end] if gripper is not None:
                goal = list(pose)
                goal[gripper] = self._closed if end == "close" else self._opened
            case ["turn", name, way, *amount] if len(amount) <= 1:
                index, sign = self.direction(name, way)
                goal = goal if from_zero else list(pose)
                goal[index] += sign * math.radians(amount_in(amount, 30.0, "an angle", "degrees"))
            case _:
                raise InputError(f"say one of: {', '.join(ACTIONS)}.")
        return tuple(map(clamp, goal, model.lower, model.upper))

    def direction(self, name: str, way: str) -> tuple[int, float]:
        """The joint's index, and the sign of a turn that way."""
        return (index := self._joint(name)), self._sign(index, way)

    @compiled
    def release(self) -> None:
        self.is_holding = False

    @compiled
    def carry(self, dt: float, plant: Plant) -> None:
        """Overrules the step that the plant has just taken, if it has hold of the arm."""
        if self.is_holding:
            reach = _SPEED * dt
            for joint in range(plant.count):
                before = self.pose[joint]
                plant.angles[joint] = clamp(self.goal[joint], before - reach, before + reach)
                plant.speeds[joint] = (plant.angles[joint] - before) / dt
            plant.overrule()
        self.pose = plant.angles

    def _joint(self, name: str) -> int:
        model = self._model
        names = [joint.name for joint in model.joints[: model.tool.after_joint]]
        if (name := name.removeprefix(f"{model.side}_")) not in names:
            raise InputError(f"cannot turn {name!r}. Use one of {', '.join(names)}.")
        return names.index(name)

    def _sign(self, index: int, way: str) -> float:
        """Tries the joint and watches, so that a mistake in calibration's own geometry cannot cancel."""
        model, body = self._model, RigidBody(self._model)
        mark, link = np.add(model.tool.position, _MARK), model.tool.after_joint
        body.place([0.01 * (joint == index) for joint in range(len(model.joints))])
        x, y, z = (body.rotations[link] @ mark + body.translations[link] - mark).tolist()
        out = y if model.side == "left" else -y
        gains = {"forward": x, "backward": -x, "outward": out, "inward": -out, "up": z, "down": -z}
        possible = [word for word, gain in gains.items() if abs(gain) > max(gains.values()) / 2.0]
        if way not in possible:
            raise InputError(f"{model.joints[index].name} turns {' or '.join(possible)}, not {way!r}.")
        return math.copysign(1.0, gains[way])


def amount_in(words: list[str], usual: float, what: str, unit: str, most: float = math.inf) -> float:
    """The number that ends an action, if it has one."""
    if not words:
        return usual
    if not words[0].replace(".", "", 1).isdecimal():
        raise InputError(f"{words[0]!r} is not {what}. Give {unit}, such as {usual:g}.")
    if float(words[0]) > most:
        raise InputError(f"{words[0]} is too much. Give at most {most:g} {unit}.")
    return float(words[0])
