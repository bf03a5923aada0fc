"""The checker's view of the CAN buses. It decodes frames for itself, and shares no code with the driver."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

from cmvr_es.base.models.rigid_body import RigidBody
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.control.modes import Control
from cmvr_es.sim.cable import BUS_OFF, ERROR_FLAG, Cable
from cmvr_es.sim.campaign.link_watch import LinkWatch
from cmvr_es.sim.campaign.record import Record
from cmvr_es.sim.motor import MOTORS

_MOST_UNANSWERED = 3
_ORDER_REACH = 1.5
"""Seconds after an operator's command within which its frames may follow."""
_Q_STEP, _V_STEP, _TORQUE_STEP = 0.0004, 0.023, 0.027
"""The coarsest quantisation of any motor."""


class Drive(NamedTuple):
    time: float
    q: float
    dq: float
    kp: float
    kd: float
    torque: float


@dataclass
class _Motor:
    name: str
    index: int
    ranges: tuple[float, float, float]
    q: float = 0.0
    dq: float = 0.0
    status: int = 0
    unanswered: int = 0
    fell_silent: bool = False
    """The last command was the last that may go unanswered."""
    last: Drive | None = None
    before_last: Drive | None = None
    commands: int = 0
    """Since it was enabled."""
    jumped: bool = False
    braking_for: int = 0
    """Commands since motion was last allowed."""
    braking_from: float = 0.0


class BusWatch(ABC):
    """The rules for any arm."""

    edge: str

    def __init__(self, record: Record, link: LinkWatch, cable: Cable) -> None:
        model = cable.rig.model
        self._record, self._link, self.model = record, link, model
        self._motors = [
            _Motor(f"{self.edge} {name}", index, MOTORS[joint.motor].ranges)
            for index, (name, joint) in enumerate(zip(model.joint_names, model.joints, strict=True))
        ]
        cable.sent_taps.append(self._on_sent)
        cable.heard_taps.append(self._on_heard)

    def _ordered(self, control: Control, now: float) -> bool:
        return now - self._record.ordered_at[self.edge, control] <= _ORDER_REACH

    def _on_heard(self, now: float, can_id: int, data: bytes) -> None:
        if can_id == ERROR_FLAG | BUS_OFF:
            self._on_fault()
            for motor in self._motors:
                motor.last = None
        if not 0 <= can_id - 0x11 < len(self._motors):
            return
        motor = self._motors[can_id - 0x11]
        motor.unanswered = 0
        if data[1:3] == b"\x00\x33":
            return
        bits, (pmax, vmax, _) = int.from_bytes(data), motor.ranges
        q, status = ((bits >> 40 & 0xFFFF) / 32767.5 - 1.0) * pmax, bits >> 60
        motor.jumped = motor.jumped or (motor.status == 1 and abs(q - motor.q) > 0.3)
        if status != 1 and motor.last is not None:
            self._on_fault()
        if status != 1:
            motor.last = None
        motor.q, motor.dq, motor.status = q, ((bits >> 28 & 0xFFF) / 2047.5 - 1.0) * vmax, status

    def _on_sent(self, now: float, can_id: int, data: bytes) -> None:
        if can_id == 0x7FF:
            if data[2] not in (0xCC, 0x33):
                self._record.violate("no register is written", f"operation {data[2]:X} was sent")
            return
        motor = self._motors[can_id - 1]
        if data[:7] == b"\xff" * 7:
            self._on_special(now, motor, data[7])
            return
        bits, (pmax, vmax, tmax) = int.from_bytes(data), motor.ranges
        drive = Drive(
            now,
            ((bits >> 48) / 32767.5 - 1.0) * pmax,
            ((bits >> 36 & 4095) / 2047.5 - 1.0) * vmax,
            (bits >> 24 & 4095) * 500.0 / 4095,
            (bits >> 12 & 4095) * 5.0 / 4095,
            ((bits & 4095) / 2047.5 - 1.0) * tmax,
        )
        motor.unanswered += 1
        motor.commands += 1
        if motor.unanswered > _MOST_UNANSWERED:
            self._record.violate("stop sending when replies stop", f"{motor.name} was commanded unanswered")
        if motor.status != 1:
            self._record.violate(
                "only enabled motors are commanded", f"{motor.name} has status {motor.status}"
            )
        self._check(motor, drive)
        motor.before_last, motor.last = motor.last, drive
        motor.fell_silent = motor.unanswered >= _MOST_UNANSWERED

    def _on_special(self, now: float, motor: _Motor, code: int) -> None:
        record = self._record
        if code == 0xFC:
            motor.commands, motor.jumped = 0, False
            if not self._ordered(Control.TORQUE_ON, now):
                rule = "invariant 2" if self._ordered(Control.CLEAR, now) else "invariant 1"
                record.violate(rule, f"{motor.name} was enabled without torque-on")
        elif code == 0xFB and (motor.status <= 1 or not self._ordered(Control.CLEAR, now)):
            record.violate("clear spares healthy motors", f"{motor.name} was sent Clear Error")
        elif code == 0xFE:
            record.violate("no register is written", f"{motor.name} was sent Set Zero")
        elif code == 0xFD:
            last, motor.last = motor.last, None
            in_charge = last is not None and now - last.time < 0.02 and not motor.unanswered
            if last and in_charge and (last.kp > 0.0 or abs(last.torque) > 0.5):
                record.violate("never suddenly limp", f"{motor.name} was disabled at {last.torque:.1f} Nm")

    @abstractmethod
    def _on_fault(self) -> None:
        """A motor that was being commanded has reported that it is not enabled."""

    @abstractmethod
    def _check(self, motor: _Motor, drive: Drive) -> None: ...


class FollowerWatch(BusWatch):
    edge = "robot"

    def __init__(self, record: Record, link: LinkWatch, cable: Cable, settings: RobotSettings) -> None:
        super().__init__(record, link, cable)
        self._servo = settings.servo

    @property
    def is_moving(self) -> bool:
        return any(motor.name in self._link.moving_joints for motor in self._motors)

    def commanded_pose(self) -> list[float]:
        """Empty unless every joint is being positioned, and has a believable encoder."""
        pose = [motor.last.q for motor in self._motors if motor.last and motor.last.kp and not motor.jumped]
        return pose if len(pose) == len(self._motors) else []

    def _on_fault(self) -> None:
        self._link.robot_stopped(latched=True)

    def _check(self, motor: _Motor, drive: Drive) -> None:
        servo, j, last, violate = self._servo, motor.index, motor.last, self._record.violate
        self._link.joint_commanded(motor.name, moving=bool(drive.kp) and abs(drive.dq) > _V_STEP)
        if not drive.kp:
            return  # It is being lowered.
        if drive.kp * abs(drive.q - motor.q) > servo.contact_torque[j] + 2.0 * drive.kp * _Q_STEP:
            violate(
                "contact force is bounded",
                f"{motor.name} presses with {drive.kp * abs(drive.q - motor.q):.1f} Nm",
            )
        if abs(drive.dq) > servo.max_velocity[j] + _V_STEP:
            violate("velocity limit", f"{motor.name} was sent {drive.dq:.2f} rad/s")
        self._check_braking(motor, drive)
        if last is None or not last.kp or motor.jumped:
            return
        dt, step, (lower, upper) = drive.time - last.time, drive.q - last.q, self.model.joints[j].range
        if abs(drive.q - motor.q) < 0.01 and abs(drive.dq) < _V_STEP:
            return  # It has been told to hold where it is.
        if abs(drive.dq - last.dq) > servo.max_acceleration[j] * dt + 2.0 * _V_STEP:
            violate("acceleration limit", f"{motor.name} went from {last.dq:.2f} to {drive.dq:.2f} rad/s")
        if (first := motor.before_last) and first.kp and math.isclose(last.time - first.time, dt):
            bend = abs(drive.dq - 2.0 * last.dq + first.dq)
            if bend > servo.max_jerk[j] * dt**2 + 2.0 * _V_STEP:
                violate("jerk limit", f"{motor.name} was sent a jerk of {bend / dt**2:.0f} rad/s^3")
        fastest = max(abs(drive.dq), abs(last.dq)) + _V_STEP + servo.max_acceleration[j] * dt / 2.0
        if abs(step) > fastest * dt + 2.0 * _Q_STEP and not self._keeps_its_squeeze(motor, last, drive):
            violate("the reference is continuous", f"{motor.name} stepped by {step:.3f} rad")
        beyond = max(drive.q - max(upper, last.q), min(lower, last.q) - drive.q)
        if beyond > 2.0 * _Q_STEP:
            violate("position limit", f"{motor.name} was sent to {drive.q:.3f} rad")

    def _keeps_its_squeeze(self, motor: _Motor, last: Drive, drive: Drive) -> bool:
        """After a restart or a silence, a squeezing gripper is taken up afresh. Its torque must not step."""
        afresh = motor.fell_silent or last.time <= self._record.started_at[self.edge] <= drive.time
        change = drive.kp * (drive.q - motor.q) - last.kp * (last.q - motor.q)
        return afresh and motor.index == self.model.gripper and abs(change) <= 3.0 * _TORQUE_STEP

    def _check_braking(self, motor: _Motor, drive: Drive) -> None:
        """Without a valid command, speed must stay under that of a stop begun two periods late."""
        if self._link.may_move(drive.time) or motor.braking_for == 0:
            motor.braking_from = abs(drive.dq)
        motor.braking_for = 0 if self._link.may_move(drive.time) else motor.braking_for + 1
        a, jerk = self._servo.max_acceleration[motor.index], self._servo.max_jerk[motor.index]
        period = 1.0 / self._servo.rate_hz
        braked = (motor.braking_for - 2) * period - 2.5 * a / jerk
        allowed = max(0.0, motor.braking_from + a * (period + a / (2.0 * jerk)) - a * max(0.0, braked))
        if motor.braking_for and abs(drive.dq) > allowed + 2.0 * _V_STEP:
            rule = "the arm rests between holders" if self._link.owes_a_rest else "invariants 3 and 4"
            self._record.violate(rule, f"{motor.name} moved at {drive.dq:.2f} rad/s with no right to")


class LeaderWatch(BusWatch):
    edge = "ume"
    _COMPENSATION = (1.1,) * 4 + (0.17,) * 4
    """The most that friction and stiction compensation add, in Nm, with room for the torque-rate limit."""

    def __init__(self, record: Record, link: LinkWatch, cable: Cable, settings: UmeSettings) -> None:
        super().__init__(record, link, cable)
        self._settings, self._period = settings, 1.0 / settings.loop.rate_hz
        self._body = RigidBody(self.model, settings.loop.gravity)
        self._range = settings.guard.range(self.model.side)
        self._keeps_time = self.model.side == settings.sides[0]
        self._effort_at = self._held_back_at = -math.inf
        self._spring_left = 0.0
        """Seconds of running for which the gate's spring may still be felt."""
        self._ticks_without_effort = self._ticks_within_limits = 0
        self._weight: tuple[float, ...] | None = None

    def _on_fault(self) -> None:
        self._link.ume_stopped()

    def _check(self, motor: _Motor, drive: Drive) -> None:
        guard, j, violate = self._settings.guard, motor.index, self._record.violate
        if j == 0:
            self._begin_tick(motor, drive)
        if drive.kp:
            violate("the wearer is never positioned", f"{motor.name} was sent kp {drive.kp:.1f}")
        if abs(drive.torque) > guard.max_torque[j] + _TORQUE_STEP:
            violate("wearer's torque limit", f"{motor.name} was sent {drive.torque:.1f} Nm")
        last = motor.last or drive._replace(time=drive.time - self._period, torque=0.0)
        step, most = abs(drive.torque - last.torque), guard.max_torque_rate[j] * (drive.time - last.time)
        if step > most + _TORQUE_STEP:
            violate("torque never steps", f"{motor.name} stepped by {step:.2f} Nm")
        settled = not drive.kd and step < most - _TORQUE_STEP
        spring = self._settings.feedback.gate_max_torque[j] if self._spring_left > 0.0 else 0.0
        if self._weight and settled and abs(drive.torque - self._weight[j]) > self._COMPENSATION[j] + spring:
            felt = drive.torque - self._weight[j]
            violate("invariant 7", f"{motor.name} pushes with {felt:.2f} Nm on stale or invalid effort")

    def _begin_tick(self, first: _Motor, drive: Drive) -> None:
        """Works out the arm's weight, if that, friction and the spring are now all that it may be given."""
        link, settings, motors = self._link, self._settings, self._motors
        if self._keeps_time and link.ume_ran_since_stop is not None:
            link.ume_ran_since_stop += self._period
        if link.effort_usable_at > self._effort_at:
            self._effort_at, self._ticks_without_effort = link.effort_usable_at, 0
        self._ticks_without_effort += 1
        within = all(
            low < motor.q < high and abs(motor.dq) < fastest and not motor.jumped and motor.status == 1
            for motor, low, high, fastest in zip(motors, *self._range, settings.guard.max_speed, strict=True)
        )
        self._ticks_within_limits = self._ticks_within_limits + 1 if within else 0
        faded = settings.feedback.stale_after_ms / 1000.0 + settings.feedback.ramp_out_s + 2.0 * self._period
        self._spring_left -= self._period
        if link.held_back_at > self._held_back_at:
            self._held_back_at, self._spring_left = link.held_back_at, faded
        comparable = (
            self._ticks_without_effort * self._period > faded
            and min(first.commands, self._ticks_within_limits) * self._period > settings.loop.ramp_s + 0.05
        )
        self._weight = (
            self._body.torque([m.q for m in motors], [m.dq for m in motors]) if comparable else None
        )
