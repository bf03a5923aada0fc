"""The last check: the only way from a step's command to an arm. It trusts nothing that came before it.

It sees each joint's whole command, and lets it by only if every part is a number within its bound. Otherwise
the arm gets the last command that was let by, made harmless, and the edge latches a fault.
"""

import math
from typing import Annotated, Self

from cmvr_es.base.compiled import compiled
from cmvr_es.base.faults import Code, Fault
from cmvr_es.base.joint_records import MotorCommand, Reading
from cmvr_es.base.joints import clamp
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.records import MAX_ARM_JOINTS, ArmJoints, Array, Name, Record
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings

_ROUNDING = 1.0 + 1e-6
_OUTSIDE_RANGE = 0.5
"""Radians. An arm may be found this far outside its range, and must still be held."""


class _Bounds(Record):
    name: Name
    lower: float
    upper: float
    speed: float
    kp: float
    kd: float
    spring: float
    """Nm, of kp x (position - measured)."""
    torque: float
    """Nm, of the feed-forward together with any pull of the spring and damper in the same direction."""
    damping: float
    """The kd with which it is let down."""


class LastCheck(Record):
    """For one arm."""

    joints: Annotated[Array[_Bounds], MAX_ARM_JOINTS]
    letting_down_time: float
    passed: MotorCommand
    stiffness: ArmJoints
    """The kp that was last let by. A fall-back softens `passed` from it only while the arm is pushed."""
    denial: Fault

    @classmethod
    def for_follower(cls, model: ArmModel, settings: RobotSettings) -> Self:
        check, servo = cls(letting_down_time=settings.servo.lowering_s / 2.0), settings.servo
        check.passed.count = len(model.joints)
        for j, (name, joint) in enumerate(zip(model.joint_names, model.joints, strict=True)):
            check.joints[j] = _Bounds(
                *(name, joint.range[0] - _OUTSIDE_RANGE, joint.range[1] + _OUTSIDE_RANGE),
                *(servo.max_velocity[j], servo.kp[j], max(servo.kd[j], servo.lowering_kd[j])),
                *(servo.contact_torque[j], settings.gate.max_torque[j], servo.lowering_kd[j]),
            )
        return check

    @classmethod
    def for_exoskeleton(cls, model: ArmModel, settings: UmeSettings) -> Self:
        """A person is wearing it, so it is never given a position gain or a speed."""
        check, damping = cls(letting_down_time=settings.loop.ramp_s), settings.loop.damping
        check.passed.count = len(model.joints)
        for j, name in enumerate(model.joint_names):
            check.joints[j] = _Bounds(
                name, kd=damping[j], torque=settings.guard.max_torque[j], damping=damping[j]
            )
        return check

    @compiled
    def screen(self, wanted: MotorCommand, reading: Reading, may_let_down: bool, dt: float) -> MotorCommand:
        """Returns what the arm may be sent. `denial` says why, if that is not what was wanted.

        A finite feed-forward torque is clipped, and not denied: a model may rightly ask for more than is
        allowed.
        """
        passed = self.passed
        self.denial.clear()
        for j in range(passed.count):
            if self._denies(wanted, j, reading):
                self._fall_back(reading, may_let_down, dt)
                return passed
        for j in range(passed.count):
            most, error = self.joints[j].torque, wanted.q[j] - reading.q[j]
            servo = wanted.kp[j] * error + wanted.kd[j] * (wanted.dq[j] - reading.dq[j])
            servo = clamp(servo, -most, most) if math.isfinite(servo) and wanted.kp[j] > 0.0 else 0.0
            torque = clamp(wanted.torque[j], -most - min(servo, 0.0), most - max(servo, 0.0))
            passed.set_joint(j, wanted.q[j], wanted.dq[j], wanted.kp[j], wanted.kd[j], torque)
        self.stiffness = passed.kp
        return passed

    @compiled
    def _denies(self, wanted: MotorCommand, j: int, reading: Reading) -> bool:
        """Each test is of what is allowed, so that NaN fails it."""
        bounds, denial, q, kp, kd = self.joints[j], self.denial, wanted.q[j], wanted.kp[j], wanted.kd[j]
        if not (0.0 <= kp <= bounds.kp and 0.0 <= kd <= bounds.kd):
            denial.set(Code.DENIED_GAINS, bounds.name, kp, bounds.kp)
            denial.second = kd
            return True
        if not abs(wanted.dq[j]) <= bounds.speed * _ROUNDING:
            return denial.set(Code.DENIED_SPEED, bounds.name, wanted.dq[j], bounds.speed)
        if not math.isfinite(wanted.torque[j]):
            return denial.set(Code.DENIED_TORQUE, bounds.name, wanted.torque[j], bounds.torque)
        pulls = kp > 0.0 and reading.driven[j]
        in_range = (
            min(bounds.lower, reading.q[j] - _OUTSIDE_RANGE)
            <= q
            <= max(bounds.upper, reading.q[j] + _OUTSIDE_RANGE)
        )
        if not math.isfinite(q) or (
            pulls and not (in_range and kp * abs(q - reading.q[j]) <= bounds.spring * _ROUNDING)
        ):
            return denial.set(Code.DENIED_POSITION, bounds.name, q, reading.q[j])
        return False

    @compiled
    def _fall_back(self, reading: Reading, may_let_down: bool, dt: float) -> None:
        """Holds where it was last told to be, or else withdraws its torque under damping."""
        passed = self.passed
        for j in range(passed.count):
            bounds, error = self.joints[j], abs(passed.q[j] - reading.q[j])
            passed.dq[j] = 0.0
            if may_let_down:
                step = bounds.torque * dt / self.letting_down_time
                passed.kp[j], passed.kd[j], self.stiffness[j] = 0.0, bounds.damping, 0.0
                passed.torque[j] -= clamp(passed.torque[j], -step, step)
            elif math.isfinite(error):  # Softened for an infinite error, the arm would go limp.
                kp = self.stiffness[j]
                passed.kp[j] = bounds.spring / error if kp * error > bounds.spring else kp
