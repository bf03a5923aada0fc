"""A Damiao motor's firmware, byte for byte. It shares no code with the driver, so their errors cannot cancel.

Behaviour that only an unofficial reconstruction of firmware V17 describes is emulated too.
"""

import math
import struct
from typing import NamedTuple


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
FILTER_HZ = 40.0
LIMP = (0.0, 0.0, 0.0, 0.0, 0.0)
_INTEGER_REGISTERS = {MST_ID, ESC_ID, TIMEOUT, CTRL_MODE, FIRMWARE, 15, 35}
_READ_ONLY = {FIRMWARE, 15, 20, 80}
_SPECIAL = b"\xff" * 7
_TIMEOUT_UNIT = 50e-6
_WORDS, _FEEDBACK = struct.Struct(">4H"), struct.Struct(">BHBHH")


class EmulatedMotor:
    """`shaft`, `speed` and `torque` are the plant's, in joint coordinates; speed and torque are filtered."""

    def __init__(self, facts: MotorFacts, motor_id: int, timeout_ms: float) -> None:
        pmax, vmax, tmax = facts.ranges
        self.flash: dict[int, float] = {
            **{0: 15.0, 2: 100.0, 3: 0.8, 20: facts.gear_ratio, 29: 32.0, 32: FILTER_HZ, 35: 9},
            **{MST_ID: 0x10 + motor_id, ESC_ID: motor_id, TIMEOUT: round(timeout_ms * 20), CTRL_MODE: 1},
            **{FIRMWARE: int.from_bytes(facts.series + b"17", "little"), PMAX: pmax, VMAX: vmax, TMAX: tmax},
        }
        self.registers = dict(self.flash)
        self.flash_writes = 0
        self.status = 0
        self.mos_temperature, self.coil_temperature = 32, 30
        self.shaft = self.speed = self.torque = 0.0
        self.direction, self.zero = 1.0, 0.0
        """How it is mounted: its own angle is direction * shaft + zero."""
        self._command: bytes | bytearray | None = None
        self._feedback: bytes | None = None
        self._fed_at = 0.0

    def power_up(self) -> None:
        """Unsaved registers are lost, and the turn count is folded to within half a turn of zero."""
        self.registers = dict(self.flash)
        self.trip(0)
        angle = self.direction * self.shaft + self.zero
        self.zero += math.remainder(angle, math.tau) - angle

    def trip(self, status: int) -> None:
        self.status, self._command, self._feedback = status, None, None

    def sense(self, shaft: float, speed: float, torque: float, filter_share: float) -> None:
        self.shaft, self._feedback = shaft, None
        self.speed += filter_share * (speed - self.speed)
        self.torque += filter_share * (torque - self.torque)

    def target(self, now: float) -> tuple[float, float, float, float, float]:
        """The q, dq, kp, kd and torque that it is applying, in joint coordinates."""
        registers, sign = self.registers, self.direction
        if self.status == 1 and 0 < registers[TIMEOUT] < (now - self._fed_at) / _TIMEOUT_UNIT:
            self.trip(0xD)
        if self._command is None:
            return LIMP
        q, b, c, d = _WORDS.unpack(self._command)
        return (
            sign * ((q / 32767.5 - 1.0) * registers[PMAX] - self.zero),
            sign * ((b >> 4) / 2047.5 - 1.0) * registers[VMAX],
            ((b & 15) << 8 | c >> 8) * (500.0 / 4095),
            ((c & 255) << 4 | d >> 12) * (5.0 / 4095),
            sign * ((d & 4095) / 2047.5 - 1.0) * registers[TMAX],
        )

    def on_command(self, now: float, data: bytes | bytearray) -> bytes:
        """A frame to ESC_ID."""
        self._fed_at = now
        if data[0] == 0xFF and data[:7] == _SPECIAL and 0xFB <= data[7] <= 0xFE:
            self._on_special(data[7])
        elif self.status == 1 and self.registers[CTRL_MODE] == 1:
            self._command = data
        return self._feedback or self.feedback()

    def _on_special(self, code: int) -> None:
        self._feedback = None
        if code == 0xFC and self.status == 0:
            self.status = 1
        elif code == 0xFD:
            self.trip(0 if self.status == 1 else self.status)
        elif code == 0xFB:
            self.trip(0)
        elif code == 0xFE:
            self.zero = -self.direction * self.shaft
            self._command = self._command and b"\x7f\xff" + self._command[2:]
            self.flash_writes += 1

    def on_register(self, data: bytes | bytearray) -> bytes | None:
        """A frame to 0x7FF that names this motor. These do not feed the TIMEOUT."""
        operation, register = data[2], data[3]
        layout = "<I" if register in _INTEGER_REGISTERS else "<f"
        if operation == 0xCC:
            return self._feedback or self.feedback()
        self._feedback = None
        if operation == 0xAA and self.status != 1:
            self.flash, self.flash_writes = dict(self.registers), self.flash_writes + 1
            return bytes(data[:4])
        if operation == 0x55 and register in self.registers and register not in _READ_ONLY:
            self._write(register, struct.unpack_from(layout, data, 4)[0])
        if operation in (0x33, 0x55):
            angle = self.direction * self.shaft + self.zero
            value = angle if register == 80 else self.registers.get(register, 0)
            return bytes(data[:4]) + struct.pack(layout, value)
        return None

    def _write(self, register: int, value: float) -> None:
        """A value that is refused leaves the old one."""
        if math.isfinite(value) and (value > 0 or register not in (PMAX, VMAX, TMAX)):
            self.registers[register] = value
            if register == CTRL_MODE:
                self._command = None

    def feedback(self) -> bytes:
        """Nothing is clamped: each field wraps, and the torque spills into the velocity."""
        registers, sign = self.registers, self.direction
        q = int(((sign * self.shaft + self.zero) / registers[PMAX] + 1.0) * 32767.5) & 0xFFFF
        v = int((sign * self.speed / registers[VMAX] + 1.0) * 2047.5) & 0xFFF
        torque = int((sign * self.torque / registers[TMAX] + 1.0) * 2047.5) & 0xFFFF
        head = (int(registers[ESC_ID]) | self.status << 4) & 0xFF
        temperatures = self.mos_temperature << 8 | self.coil_temperature
        self._feedback = _FEEDBACK.pack(head, q, v >> 4, ((v & 15) << 12 | torque), temperatures)
        return self._feedback
