"""Damiao frames as bytes. Angles here are the motor's own, before any calibration."""

import struct
from enum import IntEnum
from math import floor
from typing import NamedTuple

REGISTER_ID = 0x7FF
REPLY_ID_OFFSET = 0x10
"""A motor with ESC_ID n must have MST_ID 0x10 + n."""
MAX_KP, MAX_KD = 500.0, 5.0
MIT_MODE = 1
TIMEOUT_COUNTS_PER_MS = 20

CLEAR_ERROR, ENABLE, DISABLE = (b"\xff" * 7 + bytes([code]) for code in (0xFB, 0xFC, 0xFD))
_COMMAND, _FEEDBACK = struct.Struct(">4H").pack, struct.Struct(">BHBHBB").unpack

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
    PMAX = 21
    VMAX = 22
    TMAX = 23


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


class Codec:
    """The cyclic frames of one motor, in joint coordinates: joint = direction * (motor - offset).

    This runs 16 times a tick, so every scale is worked out beforehand, and the arithmetic is spelled out.
    """

    __slots__ = ("_scales", "ranges")

    def __init__(self, ranges: Ranges, direction: float = 1.0, offset: float = 0.0) -> None:
        self.ranges = ranges
        self._scales = (  # Codes per unit, and the code of a joint angle of zero.
            direction * 32767.5 / ranges.position,
            32767.5 * (1.0 + offset / ranges.position),
            direction * 2047.5 / ranges.velocity,
            direction * 2047.5 / ranges.torque,
        )

    def command(self, q: float, dq: float, kp: float, kd: float, torque: float) -> bytes:
        """Clamps each field, because one that overflowed would wrap to the opposite sign."""
        per_rad, zero, per_speed, per_nm = self._scales
        a, b, e = floor(q * per_rad + zero), floor(dq * per_speed + 2047.5), floor(torque * per_nm + 2047.5)
        c, d = floor(kp * 4095.0 / MAX_KP), floor(kd * 4095.0 / MAX_KD)
        if not (0 <= a < 0xFFFF and 0 <= b | c | d | e <= 0xFFF):
            a = min(max(a, 0), 0xFFFF)
            b, c, d, e = (min(max(code, 0), 0xFFF) for code in (b, c, d, e))
            if a == 0xFFFF and b & c & d == 0xFFF:  # Any higher, and it would spell Enable or Set Zero.
                e = min(e, 0xFFA)
        return _COMMAND(a, b << 4 | c >> 8, (c & 255) << 8 | d >> 4, (d & 15) << 12 | e)

    def feedback(self, data: bytes | bytearray) -> tuple[int, float, float, float, int, int]:
        """Status, position, velocity, torque, and the MOS and coil temperatures in degrees Celsius."""
        per_rad, zero, per_speed, per_nm = self._scales
        head, q, v_high, rest, mos, coil = _FEEDBACK(data)
        dq, torque = (v_high << 4 | rest >> 12) - 2047.5, (rest & 4095) - 2047.5
        return head >> 4, (q - zero) / per_rad, dq / per_speed, torque / per_nm, mos, coil


def refresh_request(motor_id: int) -> bytes:
    """Asks for feedback and changes nothing, unlike a zero-gain command, which would drop a held arm."""
    return struct.pack("<HBB4x", motor_id, 0xCC, 0)


def read_request(motor_id: int, register: Register) -> bytes:
    """The reply begins with the same four bytes."""
    return struct.pack("<HBB4x", motor_id, 0x33, register)


def register_reply_headers(motor_id: int) -> frozenset[bytes]:
    """The first three bytes of this motor's reply to any register read or write."""
    return frozenset(struct.pack("<HB", motor_id, operation) for operation in (0x33, 0x55))


def register_value(data: bytes | bytearray) -> float:
    is_float = data[3] in (Register.PMAX, Register.VMAX, Register.TMAX)
    value: float = struct.unpack_from("<f" if is_float else "<I", data, 4)[0]
    return value
