"""One spell of motion under one permit: what a teleoperator's and a planner's have in common."""

import math
from collections.abc import Sequence
from typing import Annotated

from cmvr_es.base.compiled import compiled
from cmvr_es.base.faults import Code, Fault
from cmvr_es.base.joint_records import Target
from cmvr_es.base.messages import RobotMode
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.records import MAX_JOINTS, Array, Name, Record, fill
from cmvr_es.base.settings.robot import ServoSettings
from cmvr_es.control.robot.records import Permit

LEASH = 1.25
"""The target may lead the arm by this multiple of the error at which the contact torque is reached."""


class EngagedJoint(Record):
    name: Name
    is_gripper: bool
    kp: float
    contact_error: float
    """Radians at which it presses with its contact torque."""
    q: float
    """As measured in this tick."""
    dq: float

    @compiled
    def leashed(self, goal: float) -> float:
        """Keeps a target near a blocked arm, so that it does not lunge when the obstacle gives way."""
        length = LEASH * self.contact_error
        return self.q + math.copysign(length, goal - self.q) if abs(goal - self.q) > length else goal

    @compiled
    def leashed_speed(self, goal: float, speed: float) -> float:
        """The leash's end moves with the arm, so one that only lags catches up, and a blocked one rests.

        It is never faster than the goal's own `speed`, which bounds the lunge.
        """
        if self.leashed(goal) == goal:
            return speed
        sense = math.copysign(1.0, goal - self.q)
        return sense * max(0.0, min(sense * self.dq, sense * speed))


class Engagement(Record):
    """It has its own watchdog, so that it ends on time even if Trio has stalled."""

    count: int
    joints: Annotated[Array[EngagedJoint], MAX_JOINTS]
    permit: Permit
    """Its epoch is 0 between engagements."""
    mode: RobotMode
    """`HOLDING` while the arm brakes or holds."""
    aim: Target
    """Where to go in this tick."""
    timeout: float
    deadline: float
    over: Fault
    """Why it must end, if it must."""

    def __init__(self, servo: ServoSettings, models: Sequence[ArmModel]) -> None:
        joints = [
            EngagedJoint(name, name.endswith("gripper"), kp, torque / kp)
            for model in models
            for name, kp, torque in zip(model.joint_names, servo.kp, servo.contact_torque, strict=True)
        ]
        fill(self.joints, joints)
        self.count = self.aim.count = len(joints)

    @compiled
    def begin(self, now: float, permit: Permit, timeout: float) -> None:
        self.permit, self.mode, self.timeout, self.deadline = (
            permit,
            RobotMode.ALIGNING,
            timeout,
            now + timeout,
        )
        self.over.clear()

    @compiled
    def feed(self, heard_at: float) -> None:
        """Once the watchdog has expired, it stays so."""
        if heard_at < self.deadline:
            self.deadline = heard_at + self.timeout

    @compiled
    def has_starved(self, now: float, code: Code) -> bool:
        return now >= self.deadline and self.over.set(code, bound=self.timeout)
