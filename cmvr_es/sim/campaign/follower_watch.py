"""The checker's rules for the frames that one of the robot's arms is sent."""

from typing import Annotated

from cmvr_es.base import records
from cmvr_es.base.compiled import compiled, entry
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.records import MAX_ARM_JOINTS, Array
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.devices.frames import Batch
from cmvr_es.sim.cable import Cable
from cmvr_es.sim.campaign.breaches import Breach
from cmvr_es.sim.campaign.bus import Q_STEP, TORQUE_STEP, V_STEP, Bus
from cmvr_es.sim.campaign.link_watch import LinkWatch
from cmvr_es.sim.campaign.record import Orders, Record

_ROUNDING, _DOUBTFUL = 0.5, 3.0
"""Nm that quantisation may add to a whole command; and a step in rad/s that the driver may disbelieve."""
_LARGEST_STEP = 5.0
"""Nm by which the feed-forward may change in the tick after a wild reading."""
_RESEATED = 0.1
"""Radians: the least `servo.max_tracking_error`, beyond which `clear` gives up a joint's reference."""


class _Joint(records.Record):
    lower: float
    upper: float
    speed: float
    acceleration: float
    jerk: float
    contact_torque: float
    max_torque: float
    braking_for: int
    """Commands since motion was last allowed."""
    braking_from: float


class FollowerRules(records.Record):
    bus: Bus
    joints: Annotated[Array[_Joint], MAX_ARM_JOINTS]
    gripper: int
    period: float
    moving: int
    """A bit for each joint whose last command had a speed."""
    giving: float
    """Rad/s at which a position-controlled arm may now give way to a contact, whether or not it may move."""

    def __init__(self, model: ArmModel, settings: RobotSettings, orders: Orders) -> None:
        servo = settings.servo
        self.bus, self.period = Bus(model, orders), 1.0 / servo.rate_hz
        self.gripper = -1 if model.gripper is None else model.gripper
        limits = servo.max_velocity, servo.max_acceleration, servo.max_jerk, servo.contact_torque
        for index, joint in enumerate(
            zip(model.lower, model.upper, *limits, settings.gate.max_torque, strict=True)
        ):
            self.joints[index] = _Joint(*joint)

    @entry
    def judge(self, now: float, batch: Batch, may_move: bool, owes_a_rest: bool) -> bool:
        """Returns whether the arm was commanded to be at rest."""
        rested = False
        for index in range(batch.count):
            j = self.bus.take(now, batch.frames[index])
            if j >= 0:
                self.judge_joint(j, may_move, owes_a_rest)
                rested = rested or self.moving == 0
        return rested

    @compiled
    def judge_joint(self, j: int, may_move: bool, owes_a_rest: bool) -> None:
        """Its motor's `drive`."""
        motor = self.bus.motors[j]
        moves = motor.drive.kp > 0.0 and abs(motor.drive.dq) > max(self.giving, V_STEP)
        self.moving = self.moving | (1 << j) if moves else self.moving & ~(1 << j)
        if motor.drive.kp > 0.0:  # Otherwise it is being lowered.
            self._check_size(j)
            self._check_braking(j, may_move, owes_a_rest)
            self._check_change(j)
        self._check_torque(j)
        motor.remember()

    @compiled
    def _check_size(self, j: int) -> None:
        motor, drive, limits = self.bus.motors[j], self.bus.motors[j].drive, self.joints[j]
        spring = drive.kp * abs(drive.q - motor.q)
        if spring > limits.contact_torque + 2.0 * drive.kp * Q_STEP:
            self.bus.breaches.add(Breach.PRESSES, j, spring)
        if abs(drive.dq) > limits.speed + V_STEP:
            self.bus.breaches.add(Breach.TOO_FAST, j, drive.dq)

    @compiled
    def _check_torque(self, j: int) -> None:
        """Feed-forward may not take the whole command past the limit. The spring has a bound of its own."""
        motor, breaches, most = self.bus.motors[j], self.bus.breaches, self.joints[j].max_torque
        drive, last = motor.drive, motor.last
        servo = drive.kp * (drive.q - motor.q) + drive.kd * (drive.dq - motor.dq)
        if abs(drive.torque) > most + TORQUE_STEP:
            breaches.add(Breach.OVERLOADED, j, drive.torque)
        is_known = drive.kp > 0.0 and abs(motor.speed_step) < _DOUBTFUL and not motor.jumped
        if is_known and abs(servo + drive.torque) > max(most, abs(servo)) + _ROUNDING:
            breaches.add(Breach.OVERLOADED, j, servo + drive.torque)
        is_next = last.exists and drive.time - last.time < 1.5 * self.period
        if self.bus.has_wild_speed() and is_next and abs(drive.torque - last.torque) > _LARGEST_STEP:
            breaches.add(Breach.MISLED, j, drive.torque - last.torque)

    @compiled
    def _check_change(self, j: int) -> None:
        motor, limits, breaches = self.bus.motors[j], self.joints[j], self.bus.breaches
        drive, last, first = motor.drive, motor.last, motor.before_last
        if not last.exists or last.kp == 0.0 or motor.jumped:
            return
        dt, step = drive.time - last.time, drive.q - last.q
        if abs(drive.q - motor.q) < 0.01 and abs(drive.dq) < V_STEP:
            # It has been told to hold where it is. If that is far off, a new reference begins here.
            last.exists = abs(step) < _RESEATED
            return
        if abs(drive.dq - last.dq) > limits.acceleration * dt + 2.0 * V_STEP:
            breaches.add(Breach.ACCELERATES, j, (drive.dq - last.dq) / max(dt, 1e-9))
        if first.exists and first.kp > 0.0 and abs(last.time - first.time - dt) <= 1e-9 * dt:
            bend = abs(drive.dq - 2.0 * last.dq + first.dq)
            if bend > limits.jerk * dt**2 + 2.0 * V_STEP:
                breaches.add(Breach.JERKS, j, bend / max(dt, 1e-9) ** 2)
        fastest = max(abs(drive.dq), abs(last.dq)) + V_STEP + limits.acceleration * dt / 2.0
        if abs(step) > fastest * dt + 2.0 * Q_STEP and not self._keeps_its_squeeze(j):
            breaches.add(Breach.STEPS, j, step)
        if max(drive.q - max(limits.upper, last.q), min(limits.lower, last.q) - drive.q) > 2.0 * Q_STEP:
            breaches.add(Breach.OUT_OF_RANGE, j, drive.q)

    @compiled
    def _keeps_its_squeeze(self, j: int) -> bool:
        """After a restart or a silence, a squeezing gripper is taken up afresh. Its torque must not step."""
        motor, drive, last = self.bus.motors[j], self.bus.motors[j].drive, self.bus.motors[j].last
        afresh = motor.fell_silent or last.time <= self.bus.orders[0].started_at <= drive.time
        squeeze = drive.kp * (drive.q - motor.q)
        change = min(abs(squeeze - motor.torque), abs(squeeze - last.kp * (last.q - motor.q)))
        return afresh and j == self.gripper and change <= 3.0 * TORQUE_STEP

    @compiled
    def _check_braking(self, j: int, may_move: bool, owes_a_rest: bool) -> None:
        """Without a valid command, speed must stay under that of a stop begun two periods late."""
        joint, dq = self.joints[j], self.bus.motors[j].drive.dq
        if may_move or joint.braking_for == 0:
            joint.braking_from = joint.speed if self.giving else abs(dq)
        joint.braking_for = 0 if may_move else joint.braking_for + 1
        a, jerk, period = joint.acceleration, joint.jerk, self.period
        braked = (joint.braking_for - 2) * period - 2.5 * a / jerk
        allowed = max(0.0, joint.braking_from + a * (period + a / (2.0 * jerk)) - a * max(0.0, braked))
        if joint.braking_for > 0 and abs(dq) > allowed + max(self.giving, 2.0 * V_STEP):
            self.bus.breaches.add(Breach.NO_REST if owes_a_rest else Breach.MOVES_UNASKED, j, dq)


class FollowerWatch:
    def __init__(self, record: Record, link: LinkWatch, cable: Cable, settings: RobotSettings) -> None:
        self._record, self._link, self.model = record, link, cable.rig.model
        self.rules = FollowerRules(self.model, settings, record.orders["robot"])
        self._bus, self._breaches = self.rules.bus, self.rules.bus.breaches
        self._names = [f"robot {name}" for name in self.model.joint_names]
        cable.sent_batch_taps.append(self._on_sent)
        cable.heard_batch_taps.append(self._on_heard)

    def _on_heard(self, now: float, batch: Batch) -> None:
        if self._bus.hear(batch):
            self._link.robot_stopped(latched=True)

    def _on_sent(self, now: float, batch: Batch) -> None:
        link, side = self._link, self.model.side
        if self.rules.judge(now, batch, link.may_move(now), link.owes_a_rest):
            link.arm_commanded(side, moving=False)
        if self.rules.moving:
            link.arm_commanded(side, moving=True)
        if self._breaches.count:
            self._record.violate_each(self._breaches.drain(self._names))
