"""What an arm reports, what it is told, and where it should go, as records. Units are rad, s and Nm."""

from collections.abc import Sequence
from typing import Annotated, Self

from cmvr_es.base.compiled import compiled
from cmvr_es.base.faults import Code, Fault
from cmvr_es.base.joints import ArmReading, ServoCommand, Vector
from cmvr_es.base.records import MAX_ARM_JOINTS, ArmJoints, Array, Joints, Record


class Reading(Record):
    """An `ArmReading`, which documents the fields."""

    count: int
    time: float
    q: ArmJoints
    dq: ArmJoints
    torque: ArmJoints
    temperature: ArmJoints
    driven: Annotated[Array[bool], MAX_ARM_JOINTS]
    busy: bool
    fault: Fault
    lost_replies: int

    @compiled
    def driven_count(self) -> int:
        total = 0
        for joint in range(self.count):
            total += 1 if self.driven[joint] else 0
        return total

    @compiled
    def all_driven(self) -> bool:
        return self.driven_count() == self.count

    def take(self, reading: ArmReading) -> None:
        count = self.count = len(reading.q)
        self.time, self.busy, self.lost_replies = reading.time, reading.busy, reading.lost_replies
        self.q[:count], self.dq[:count], self.torque[:count] = reading.q, reading.dq, reading.torque
        self.temperature[:count], self.driven[:count] = reading.temperature, reading.driven
        if reading.fault and reading.stalled_for:
            self.fault.set(Code.LOCAL_WATCHDOG, value=reading.stalled_for)
        elif reading.fault or self.fault.code:
            self.fault.say(reading.fault or "")

    def plain(self) -> ArmReading:
        count = self.count
        return ArmReading(
            self.time,
            tuple(self.q[:count]),
            tuple(self.dq[:count]),
            tuple(self.torque[:count]),
            tuple(self.temperature[:count]),
            tuple(self.driven[:count]),
            self.busy,
            str(self.fault) or None,
            self.lost_replies,
            self.fault.value if self.fault.code == Code.LOCAL_WATCHDOG else 0.0,
        )


class MotorCommand(Record):
    """A `ServoCommand`, which documents the fields."""

    count: int
    q: ArmJoints
    dq: ArmJoints
    kp: ArmJoints
    kd: ArmJoints
    torque: ArmJoints

    @compiled
    def set_joint(self, joint: int, q: float, dq: float, kp: float, kd: float, torque: float) -> None:
        self.q[joint], self.dq[joint], self.kp[joint], self.kd[joint], self.torque[joint] = (
            q,
            dq,
            kp,
            kd,
            torque,
        )

    def take(self, command: ServoCommand) -> None:
        count = self.count = len(command.q)
        self.q[:count], self.dq[:count], self.kp[:count], self.kd[:count], self.torque[:count] = command

    def plain(self) -> ServoCommand:
        count = self.count
        return ServoCommand(
            *[tuple(part[:count]) for part in (self.q, self.dq, self.kp, self.kd, self.torque)]
        )


class Target(Record):
    """Where the follower's joints should be now, and how they move: from retargeting to the limiter."""

    count: int
    """0 if there is none."""
    q: Joints
    dq: Joints

    @classmethod
    def of(cls, q: Sequence[float], dq: Sequence[float]) -> Self:
        target = cls(len(q))
        target.q[: len(q)], target.dq[: len(q)] = q, dq
        return target

    @property
    def positions(self) -> Vector:
        return tuple(self.q[: self.count])

    @property
    def velocities(self) -> Vector:
        return tuple(self.dq[: self.count])
