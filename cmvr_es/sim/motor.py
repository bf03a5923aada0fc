"""A Damiao motor's firmware, byte for byte. It shares no code with the driver, so their errors cannot cancel.

Behaviour that only an unofficial reconstruction of firmware V17 describes is emulated too.
"""

import math
from typing import Annotated, NamedTuple

from cmvr_es.base.compiled import compiled
from cmvr_es.base.native import address_of, memcpy
from cmvr_es.base.records import Float32, Floats, Record
from cmvr_es.devices.frames import CanFrame


class MotorFacts(NamedTuple):
    series: bytes
    ranges: tuple[float, float, float]
    gear_ratio: float
    rotor_inertia: float
    """At the output, in kg m^2."""
    torque_cap: float


MOTORS = {
    "DM4310": MotorFacts(b"50", (12.5, 30.0, 10.0), 10.0, 0.0018, 7.8),
    "DM4340": MotorFacts(b"51", (12.5, 10.0, 28.0), 40.0, 0.032, 33.4),
    "DM8009": MotorFacts(b"64", (12.5, 45.0, 54.0), 9.0, 0.0158, 41.4),
}
MST_ID, ESC_ID, TIMEOUT, CTRL_MODE, FIRMWARE, PMAX, VMAX, TMAX = 7, 8, 9, 10, 14, 21, 22, 23
SERIAL, CAN_BR = 15, 35
CLASSIC_BR = 4
"""The can_br of 1 Mbit/s. At any higher one, a motor answers in CAN-FD."""
FILTER_HZ = 40.0
LIMP = (0.0, 0.0, 0.0, 0.0, 0.0)
_GEAR_RATIO, _POSITION = 20, 80
_INTEGERS = (MST_ID, ESC_ID, TIMEOUT, CTRL_MODE, FIRMWARE, SERIAL, CAN_BR)
_WRITABLE = (0, 2, 3, MST_ID, ESC_ID, TIMEOUT, CTRL_MODE, PMAX, VMAX, TMAX, 29, 32, CAN_BR)
_REGISTER_COUNT = 36
_READ, _WRITE, _SAVE, _POLL = 0x33, 0x55, 0xAA, 0xCC
_CLEAR, _ENABLE, _DISABLE, _SET_ZERO = 0xFB, 0xFC, 0xFD, 0xFE
_TIMEOUT_UNIT = 50e-6

Registers = Annotated[Floats, _REGISTER_COUNT]
"""By number. A double holds either kind exactly."""


class _Single(Record):
    value: Float32


class EmulatedMotor(Record):
    flash: Registers
    registers: Registers
    flash_writes: int
    status: int
    mos_temperature: int
    coil_temperature: int
    shaft: float
    """This, `speed` and `torque` are the plant's, in joint coordinates. Those two are filtered."""
    speed: float
    torque: float
    direction: float
    """How it is mounted: its own angle is direction * shaft + zero."""
    zero: float
    has_command: bool
    command: CanFrame
    fed_at: float
    single: _Single

    def __init__(self, facts: MotorFacts, motor_id: int, timeout_ms: float) -> None:
        pmax, vmax, tmax = facts.ranges
        stored: dict[int, float] = {
            **{0: 15.0, 2: 100.0, 3: 0.8, _GEAR_RATIO: facts.gear_ratio, 29: 32.0, 32: FILTER_HZ, CAN_BR: 9},
            **{MST_ID: 0x10 + motor_id, ESC_ID: motor_id, TIMEOUT: round(timeout_ms * 20), CTRL_MODE: 1},
            **{FIRMWARE: int.from_bytes(facts.series + b"17", "little"), PMAX: pmax, VMAX: vmax, TMAX: tmax},
        }
        for register, value in stored.items():
            self.store(register, value)
        self.mos_temperature, self.coil_temperature, self.direction = 32, 30, 1.0

    def store(self, register: int, value: float) -> None:
        """As the factory or the vendor's tool would."""
        self.flash[register] = self.registers[register] = value

    def power_up(self) -> None:
        """Unsaved registers are lost, and the turn count is folded to within half a turn of zero."""
        self.registers = self.flash
        self.trip(0)
        angle = self._angle()  # Once, since another thread may be moving the shaft.
        self.zero += math.remainder(angle, math.tau) - angle

    def on_command(self, now: float, data: bytes) -> bytes:
        """`take_command`, in bytes."""
        self.take_command(now, CanFrame.of(0, data), reply := CanFrame())
        return reply.payload

    def on_register(self, data: bytes) -> bytes | None:
        """`take_register`, in bytes."""
        return reply.payload if self.take_register(CanFrame.of(0, data), reply := CanFrame()) else None

    def feedback(self) -> bytes:
        """`write_feedback`, in bytes."""
        self.write_feedback(reply := CanFrame())
        return reply.payload

    @compiled
    def trip(self, status: int) -> None:
        self.status, self.has_command = status, False

    @compiled
    def sense(self, shaft: float, speed: float, torque: float, filter_share: float) -> None:
        self.shaft = shaft
        self.speed += filter_share * (speed - self.speed)
        self.torque += filter_share * (torque - self.torque)

    @compiled
    def target(self, now: float) -> tuple[float, float, float, float, float]:
        """The q, dq, kp, kd and torque that it is applying, in joint coordinates."""
        registers, sign, data = self.registers, self.direction, self.command.data
        if self.status == 1 and 0 < registers[TIMEOUT] < (now - self.fed_at) / _TIMEOUT_UNIT:
            self.trip(0xD)
        if not self.has_command:
            return LIMP
        return (
            sign * (((data[0] << 8 | data[1]) / 32767.5 - 1.0) * registers[PMAX] - self.zero),
            sign * ((data[2] << 4 | data[3] >> 4) / 2047.5 - 1.0) * registers[VMAX],
            ((data[3] & 15) << 8 | data[4]) * (500.0 / 4095),
            (data[5] << 4 | data[6] >> 4) * (5.0 / 4095),
            sign * (((data[6] & 15) << 8 | data[7]) / 2047.5 - 1.0) * registers[TMAX],
        )

    @compiled
    def take_command(self, now: float, frame: CanFrame, reply: CanFrame) -> None:
        """A frame to ESC_ID."""
        self.fed_at, prefix = now, 0xFF
        for index in range(7):
            prefix &= frame.data[index]
        if prefix == 0xFF and _CLEAR <= frame.data[7] <= _SET_ZERO:
            self._take_special(frame.data[7])
        elif self.status == 1 and self.registers[CTRL_MODE] == 1:
            self.command, self.has_command = frame, True
        self.write_feedback(reply)

    @compiled
    def _take_special(self, code: int) -> None:
        if code == _ENABLE and self.status == 0:
            self.status = 1
        elif code == _DISABLE:
            self.trip(0 if self.status == 1 else self.status)
        elif code == _CLEAR:
            self.trip(0)
        elif code == _SET_ZERO:
            self.zero = -self.direction * self.shaft
            self.command.data[0], self.command.data[1] = 0x7F, 0xFF
            self.flash_writes += 1

    @compiled
    def take_register(self, frame: CanFrame, reply: CanFrame) -> bool:
        """A frame to 0x7FF that names this motor; it does not feed the TIMEOUT.

        Returns whether it replies.
        """
        operation, register = frame.data[2], frame.data[3]
        if operation == _POLL:
            self.write_feedback(reply)
            return True
        for index in range(4):
            reply.data[index] = frame.data[index]
        if operation == _SAVE and self.status != 1:
            self.flash, self.flash_writes, reply.length = self.registers, self.flash_writes + 1, 4
            return True
        if operation == _WRITE and register in _WRITABLE:
            self._write(register, frame)
        elif operation not in (_READ, _WRITE):
            return False
        self._read(register, reply)
        return True

    @compiled
    def _write(self, register: int, frame: CanFrame) -> None:
        """A value that is refused leaves the old one."""
        data = frame.data
        if register in _INTEGERS:
            value = float(data[4] | data[5] << 8 | data[6] << 16 | data[7] << 24)
        else:
            memcpy(address_of(self.single), address_of(data) + 4, 4)
            value = self.single.value
        if math.isfinite(value) and (value > 0 or register not in (PMAX, VMAX, TMAX)):
            self.registers[register] = value
            if register == CTRL_MODE:
                self.has_command = False

    @compiled
    def _read(self, register: int, reply: CanFrame) -> None:
        value, reply.length = self.registers[register] if register < _REGISTER_COUNT else 0.0, 8
        if register in _INTEGERS:
            for index in range(4):
                reply.data[4 + index] = int(value) >> 8 * index & 0xFF
        else:
            self.single.value = self._angle() if register == _POSITION else value
            memcpy(address_of(reply.data) + 4, address_of(self.single), 4)

    @compiled
    def write_feedback(self, reply: CanFrame) -> None:
        """Nothing is clamped: each field wraps, and the torque spills into the velocity."""
        registers, sign, data = self.registers, self.direction, reply.data
        q = int((self._angle() / registers[PMAX] + 1.0) * 32767.5) & 0xFFFF
        v = int((sign * self.speed / registers[VMAX] + 1.0) * 2047.5) & 0xFFF
        torque = int((sign * self.torque / registers[TMAX] + 1.0) * 2047.5) & 0xFFFF
        data[0] = (int(registers[ESC_ID]) | self.status << 4) & 0xFF
        data[1], data[2], data[3] = q >> 8, q & 0xFF, v >> 4
        data[4], data[5] = (v & 15) << 4 | torque >> 8, torque & 0xFF
        data[6], data[7], reply.length = self.mos_temperature, self.coil_temperature, 8

    @compiled
    def _angle(self) -> float:
        return self.direction * self.shaft + self.zero
