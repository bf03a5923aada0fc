"""The checker's view of one CAN bus. It decodes frames for itself, and shares no code with the driver."""

import ctypes
from typing import Annotated

from cmvr_es.base.compiled import compiled, entry
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.records import MAX_ARM_JOINTS, Array, Pointer, Record
from cmvr_es.devices.frames import Batch, CanFrame
from cmvr_es.sim.cable import BUS_OFF, ERROR_FLAG
from cmvr_es.sim.campaign.breaches import Breach, Breaches
from cmvr_es.sim.campaign.record import Orders
from cmvr_es.sim.motor import MOTORS

MOST_UNANSWERED = 3
Q_STEP, V_STEP, TORQUE_STEP = 0.0004, 0.023, 0.027
"""The coarsest quantisation of any motor."""
_ORDER_REACH = 1.5
"""Seconds after an operator's command within which its frames may follow."""
_GIVEN_UP = 0.02
"""Seconds after an unanswered command. A full transmit queue keeps any further ones off the bus."""
_BUS_OFF = ERROR_FLAG | BUS_OFF


class Drive(Record):
    exists: bool
    time: float
    q: float
    dq: float
    kp: float
    kd: float
    torque: float


class Motor(Record):
    pmax: float
    vmax: float
    tmax: float
    q: float
    dq: float
    torque: float
    status: int
    unanswered: int
    fell_silent: bool
    """The last command was the last that may go unanswered."""
    drive: Drive
    """The command that is being judged."""
    last: Drive
    before_last: Drive
    commands: int
    """Since it was enabled."""
    jumped: bool
    speed_step: float
    wild: bool
    """Its speed changed by more than any motor can manage between two replies."""

    @compiled
    def remember(self) -> None:
        self.before_last = self.last
        self.last = self.drive
        self.fell_silent = self.unanswered >= MOST_UNANSWERED


@compiled
def _field(frame: CanFrame, first: int, bits: int) -> int:
    """Bits are counted from the top of the first byte."""
    value = 0
    for index in range(first // 8, (first + bits + 7) // 8):
        value = value * 256 + int(frame.data[index])
    return (value >> (-(first + bits) % 8)) & ((1 << bits) - 1)


@compiled
def _signed(frame: CanFrame, first: int, bits: int, most: float) -> float:
    return (2.0 * _field(frame, first, bits) / ((1 << bits) - 1) - 1.0) * most


class Bus(Record):
    """The rules for any arm."""

    count: int
    motors: Annotated[Array[Motor], MAX_ARM_JOINTS]
    orders: Pointer[Orders]
    order_reach: float
    breaches: Breaches

    def __init__(self, model: ArmModel, orders: Orders) -> None:
        self.count, self.order_reach = len(model.joints), _ORDER_REACH
        self.orders = ctypes.pointer(orders)  # type: ignore[assignment]
        for index, joint in enumerate(model.joints):
            if joint.motor:
                self.motors[index] = Motor(*MOTORS[joint.motor].ranges)

    @entry
    def hear(self, batch: Batch) -> bool:
        """Returns whether the bus went off, or a motor that was being commanded is no longer enabled."""
        faulted = False
        for index in range(batch.count):
            frame = batch.frames[index]
            if frame.id == _BUS_OFF:
                faulted = True
                for joint in range(self.count):
                    self.motors[joint].last.exists = False
            if 0x11 <= frame.id < 0x11 + self.count and self._hear_reply(frame):
                faulted = True
        return faulted

    @compiled
    def _hear_reply(self, frame: CanFrame) -> bool:
        motor = self.motors[int(frame.id) - 0x11]
        unanswered, motor.unanswered = motor.unanswered, 0
        if _field(frame, 8, 16) == 0x33:
            return False
        q, status = _signed(frame, 8, 16, motor.pmax), _field(frame, 0, 4)
        motor.jumped = motor.jumped or (motor.status == 1 and abs(q - motor.q) > 0.3)
        # A motor that fell silent was a fault then. What `clear` now learns of it is no new one.
        silence = self.orders[0].clear_at - motor.last.time
        forgiven = (motor.fell_silent and silence > 0.0) or (unanswered > 0 and silence > _GIVEN_UP)
        faulted = status != 1 and motor.last.exists and not forgiven
        if status != 1:
            motor.last.exists = False
        dq = _signed(frame, 24, 12, motor.vmax)
        motor.speed_step, motor.wild = dq - motor.dq, abs(dq) > abs(motor.dq) + 20.0
        motor.q, motor.dq, motor.status, motor.torque = q, dq, status, _signed(frame, 36, 12, motor.tmax)
        return faulted

    @compiled
    def has_wild_speed(self) -> bool:
        wild = False
        for joint in range(self.count):
            wild = wild or self.motors[joint].wild
        return wild

    @compiled
    def take(self, now: float, frame: CanFrame) -> int:
        """Judges a frame from the host. If it is a command, returns the joint whose `drive` it now is."""
        if frame.id == 0x7FF:
            if frame.data[2] != 0xCC and frame.data[2] != 0x33:
                self.breaches.add(Breach.REGISTER_WRITTEN, 0, float(frame.data[2]))
            return -1
        joint = int(frame.id) - 1
        motor, drive = self.motors[joint], self.motors[joint].drive
        if _field(frame, 0, 56) == (1 << 56) - 1:
            self._take_special(now, joint, int(frame.data[7]))
            return -1
        drive.exists, drive.time = True, now
        drive.q, drive.dq = _signed(frame, 0, 16, motor.pmax), _signed(frame, 16, 12, motor.vmax)
        drive.kp, drive.kd = _field(frame, 28, 12) * 500.0 / 4095, _field(frame, 40, 12) * 5.0 / 4095
        drive.torque = _signed(frame, 52, 12, motor.tmax)
        motor.unanswered += 1
        motor.commands += 1
        if motor.unanswered > MOST_UNANSWERED:
            self.breaches.add(Breach.UNANSWERED, joint, 0.0)
        if motor.status != 1:
            self.breaches.add(Breach.NOT_ENABLED, joint, float(motor.status))
        return joint

    @compiled
    def _take_special(self, now: float, joint: int, code: int) -> None:
        motor, last, orders = self.motors[joint], self.motors[joint].last, self.orders[0]
        cleared = now - orders.clear_at <= self.order_reach
        if code == 0xFC:
            motor.commands, motor.jumped = 0, False
            if now - orders.torque_on_at > self.order_reach:
                self.breaches.add(Breach.ENABLED_BY_CLEAR if cleared else Breach.ENABLED_UNASKED, joint, 0.0)
        elif code == 0xFB and (motor.status <= 1 or not cleared):
            self.breaches.add(Breach.HEALTHY_CLEARED, joint, 0.0)
        elif code == 0xFE:
            self.breaches.add(Breach.ZEROED, joint, 0.0)
        elif code == 0xFD:
            in_charge = last.exists and now - last.time < 0.02 and motor.unanswered == 0
            if in_charge and (last.kp > 0.0 or abs(last.torque) > 0.5):
                self.breaches.add(Breach.LIMP, joint, last.torque)
            last.exists = False
