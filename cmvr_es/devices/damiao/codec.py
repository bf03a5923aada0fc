"""Damiao frames as bytes. Angles here are the motor's own, before any calibration."""

import struct
from enum import IntEnum
from typing import NamedTuple

from cmvr_es.base.compiled import compiled
from cmvr_es.base.joints import clamp
from cmvr_es.base.records import Record
from cmvr_es.devices.frames import CanFrame

REGISTER_ID = 0x7FF
REPLY_ID_OFFSET = 0x10
"""A motor with ESC_ID n must have MST_ID 0x10 + n."""
MAX_KP, MAX_KD = 500.0, 5.0
MIT_MODE = 1
BIT_RATES = (
    125_000,
    200_000,
    250_000,
    500_000,
    1_000_000,
    2_000_000,
    2_500_000,
    3_200_000,
    4_000_000,
    5_000_000,
)
"""By the value of can_br. Above 1 Mbit/s it is the data rate of CAN-FD."""
TIMEOUT_COUNTS_PER_MS = 20

CLEAR_ERROR, ENABLE, DISABLE = (b"\xff" * 7 + bytes([code]) for code in (0xFB, 0xFC, 0xFD))
READ, WRITE = 0x33, 0x55
"""The third byte of a register frame."""

DISABLED, ENABLED = 0, 1
FAULTS = {
    0x8: "over-voltage: check the supply, and that it can absorb braking",
    0x9: "under-voltage: check the supply and its wiring",
    0xA: "over-current: check for a jam",
    0xB: "MOS over-temperature: let it cool",
    0xC: "coil over-temperature: let it cool",
    0xD: "communication lost: its TIMEOUT expired, as it does when the host stops",
    0xE: "overload: lighten the load",
}


class Register(IntEnum):
    MST_ID = 7
    ESC_ID = 8
    TIMEOUT = 9
    CTRL_MODE = 10
    FIRMWARE = 14
    SERIAL = 15
    PMAX = 21
    VMAX = 22
    TMAX = 23
    BIT_RATE = 35


class Ranges(NamedTuple):
    """A motor's PMAX, VMAX and TMAX: what the ends of each field mean. They are scales, not limits."""

    position: float
    velocity: float
    torque: float


class MotorType(NamedTuple):
    ranges: Ranges
    velocity_ranges: tuple[float, ...]
    """VMAX differs with revision and supply voltage, so the motor's own is used if it is one of these."""


MOTOR_TYPES = {
    "DM4310": MotorType(Ranges(12.5, 30.0, 10.0), (30.0, 50.0)),
    "DM4340": MotorType(Ranges(12.5, 10.0, 28.0), (8.0, 10.0, 20.0)),
    "DM8009": MotorType(Ranges(12.5, 45.0, 54.0), (45.0,)),
}


class Feedback(Record):
    """One reply, in joint coordinates. The temperatures are in degrees Celsius."""

    status: int
    q: float
    dq: float
    torque: float
    mos: int
    coil: int


class Codec(Record):
    """The cyclic frames of one motor, in joint coordinates: joint = direction * (motor - offset)."""

    direction: float
    offset: float
    position_range: float
    velocity_range: float
    torque_range: float

    def __init__(self, ranges: Ranges, direction: float = 1.0, offset: float = 0.0) -> None:
        super().__init__(direction, offset, *ranges)

    @compiled
    def encode(self, frame: CanFrame, q: float, dq: float, kp: float, kd: float, torque: float) -> None:
        per_rad, zero, per_speed, per_nm = self._scales()
        a = _field(q * per_rad + zero, 0xFFFF)
        b, e = _field(dq * per_speed + 2047.5, 0xFFF), _field(torque * per_nm + 2047.5, 0xFFF)
        c, d = _field(kp * 4095.0 / MAX_KP, 0xFFF), _field(kd * 4095.0 / MAX_KD, 0xFFF)
        if a == 0xFFFF and b & c & d == 0xFFF:  # Any higher, and it would spell Enable or Set Zero.
            e = min(e, 0xFFA)
        data = frame.data
        data[0], data[1], data[2], data[3] = a >> 8, a & 255, b >> 4, (b & 15) << 4 | c >> 8
        data[4], data[5], data[6], data[7] = c & 255, d >> 4, (d & 15) << 4 | e >> 8, e & 255

    @compiled
    def decode(self, frame: CanFrame, feedback: Feedback) -> None:
        per_rad, zero, per_speed, per_nm = self._scales()
        data = frame.data
        feedback.status, feedback.mos, feedback.coil = data[0] >> 4, data[6], data[7]
        feedback.q = ((data[1] << 8 | data[2]) - zero) / per_rad
        feedback.dq = ((data[3] << 4 | data[4] >> 4) - 2047.5) / per_speed
        feedback.torque = (((data[4] & 15) << 8 | data[5]) - 2047.5) / per_nm

    @compiled
    def _scales(self) -> tuple[float, float, float, float]:
        """Codes a radian, the code of a joint angle of zero, and codes for each rad/s and each Nm."""
        return (
            self.direction * 32767.5 / self.position_range,
            32767.5 * (1.0 + self.offset / self.position_range),
            self.direction * 2047.5 / self.velocity_range,
            self.direction * 2047.5 / self.torque_range,
        )

    def feedback(self, data: bytes | bytearray) -> Feedback:
        """For set-up tools."""
        self.decode(CanFrame.of(0, data), feedback := Feedback())
        return feedback


@compiled
def _field(code: float, most: int) -> int:
    """Clamped, because one that overflowed would wrap to the opposite sign."""
    return int(clamp(code, 0.0, most))


def refresh_request(motor_id: int) -> bytes:
    """Asks for feedback and changes nothing, unlike a zero-gain command, which would drop a held arm."""
    return struct.pack("<HBB4x", motor_id, 0xCC, 0)


def read_request(motor_id: int, register: Register) -> bytes:
    """The reply begins with the same four bytes."""
    return struct.pack("<HBB4x", motor_id, READ, register)


def register_reply_headers(motor_id: int) -> frozenset[bytes]:
    """The first three bytes of this motor's reply to any register read or write."""
    return frozenset(struct.pack("<HB", motor_id, operation) for operation in (READ, WRITE))


def register_value(data: bytes | bytearray) -> float:
    is_float = data[3] in (Register.PMAX, Register.VMAX, Register.TMAX)
    value: float = struct.unpack_from("<f" if is_float else "<I", data, 4)[0]
    return value
