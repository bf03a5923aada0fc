"""Eases a joint that goes on pushing at rest, or is too hot, without letting go of any weight that it
carries."""

import math
from typing import Annotated

from cmvr_es.base.compiled import compiled
from cmvr_es.base.faults import Code, Fault
from cmvr_es.base.joint_records import MotorCommand, Reading
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import Dynamics
from cmvr_es.base.records import MAX_ARM_JOINTS, Array, Name, Record
from cmvr_es.base.settings.robot import RobotSettings

_PATIENCE, _EASING_TIME = 1.0, 1.0
"""Seconds at rest before a joint is eased, and for its bound to fall by its whole holding torque."""
_SMOOTHING = 0.25
_EASED, _STRAINED = 0.12, 0.18
"""Shares of the holding torque: what an eased joint is left with, and from what on it is eased."""
_HOT_SQUEEZE = 0.25
"""The share of its squeeze that a hot gripper keeps. That is a sixteenth of the heat."""
_STILL, _GIVING_WAY = 0.1, 0.03
"""rad/s; and the radians that an eased joint may move before it is given its strength back."""
_SHORTEST_LEVER, _LEVER_DOUBT, _WEIGHT_DOUBT = 0.05, 0.1, 1.5
"""Metres at which a joint can weigh a load; by which the load may be off the tool; and a factor."""
_NEAR_STOP = 0.2
"""Radians from the end of a joint's range."""


class EasedJoint(Record):
    name: Name
    lower: float
    upper: float
    holding_torque: float
    is_gripper: bool
    bound: float
    """Nm, on top of every other bound. It is infinite until the joint is eased."""
    began_at: float
    """Its angle then."""
    gave_way: bool
    resting_for: float
    push: float
    """Nm, smoothed, since other joints may still be swinging."""
    lever: float
    """Nm for each newton of weight at the tool."""


class Easing(Record):
    """For one arm. What it has eased stays so until the reference moves again."""

    count: int
    joints: Annotated[Array[EasedJoint], MAX_ARM_JOINTS]
    hot: float
    strain: Fault
    """For the operator: which joint was pushing."""

    def __init__(self, model: ArmModel, settings: RobotSettings) -> None:
        self.count, self.hot = len(model.joints), min(settings.temperature_limits)
        for j, (name, joint) in enumerate(zip(model.joint_names, model.joints, strict=True)):
            is_gripper = j == model.gripper
            torque = (settings.servo.contact_torque if is_gripper else settings.servo.holding_torque)[j]
            self.joints[j] = EasedJoint(name, *joint.range, torque, is_gripper, math.inf)

    @compiled
    def reset(self) -> None:
        self.strain.clear()
        for j in range(self.count):
            joint = self.joints[j]
            joint.bound, joint.gave_way, joint.resting_for, joint.push = math.inf, False, 0.0, 0.0

    @compiled
    def step(self, reading: Reading, obeyed: MotorCommand, body: Dynamics, dt: float) -> None:
        """While the reference rests. `body` must be placed as the reading is."""
        for j in range(self.count):
            joint = self.joints[j]
            push = obeyed.kp[j] * (obeyed.q[j] - reading.q[j])
            push = push if reading.driven[j] and math.isfinite(push) else 0.0
            joint.push += (push - joint.push) * min(1.0, dt / _SMOOTHING)
            joint.lever = body.tool_motion(j)[2]
            if joint.is_gripper:
                if reading.fault.code and reading.temperature[j] > self.hot:
                    _lower(joint, _HOT_SQUEEZE * joint.holding_torque, dt)
            elif joint.bound < math.inf:
                if abs(reading.q[j] - joint.began_at) > _GIVING_WAY:
                    joint.bound, joint.gave_way = math.inf, True
            else:
                joint.resting_for = joint.resting_for + dt if abs(reading.dq[j]) < _STILL else 0.0
        for j in range(self.count):
            joint = self.joints[j]
            if joint.resting_for < _PATIENCE or joint.gave_way:
                continue
            weight = self._weight_on(j)
            if joint.bound == math.inf and abs(joint.push) > weight + _STRAINED * joint.holding_torque:
                joint.bound, joint.began_at = abs(joint.push), reading.q[j]
                end = joint.upper if joint.push > 0.0 else joint.lower
                if self.strain.code != Code.PUSHING_ON_STOP:
                    code = (
                        Code.PUSHING_ON_STOP if abs(reading.q[j] - end) < _NEAR_STOP else Code.PUSHING_AT_REST
                    )
                    self.strain.set(code, joint.name, joint.push)
            if joint.bound < math.inf:
                _lower(joint, weight + _EASED * joint.holding_torque, dt)

    @compiled
    def _weight_on(self, j: int) -> float:
        """The most of this joint's push that could be holding up a load.

        A real one shows at other joints too.
        """
        joint, newtons, weighed = self.joints[j], 0.0, False
        for other in range(self.count):
            scale = self.joints[other]
            if other != j and abs(scale.lever) > _SHORTEST_LEVER:
                newtons, weighed = max(newtons, scale.push / scale.lever), True
        lifting = joint.lever if joint.push > 0.0 else -joint.lever
        if not weighed and lifting > _SHORTEST_LEVER:
            return abs(joint.push)
        return _WEIGHT_DOUBT * newtons * max(0.0, lifting + _LEVER_DOUBT)


@compiled
def _lower(joint: EasedJoint, floor: float, dt: float) -> None:
    joint.bound = max(
        floor, min(joint.bound, joint.holding_torque) - joint.holding_torque * dt / _EASING_TIME
    )
