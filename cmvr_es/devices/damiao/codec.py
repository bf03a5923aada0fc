"""Damiao frames as bytes. Angles here are the motor's own, before any calibration."""

import struct
from enum import IntEnum
from typing import NamedTuple

REGISTER_ID = 0x7FF
REPLY_ID_OFFSET = 0x10
"""A motor with ESC_ID n must have MST_ID 0x10 + n."""
MAX_KP, MAX_KD = 500.0, 5.0
MIT_MODE = 1
TIMEOUT_COUNTS_PER_MS = 20

CLEAR_ERROR, ENABLE, DISABLE = (b"\xff" * 7 + bytes([code]) for code in (0xFB, 0xFC, 0xFD))
_LAST_BEFORE_SPECIAL = 0xFFFF_FFFF_FFFF_FFFA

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
    """VMAX differs between revisions and supply voltages, so the motor's own is used if it is one of these."""


MOTOR_TYPES = {
    "DM4310": MotorType(Ranges(12.5, 30.0, 10.0), (30.0, 50.0)),
    "DM4340": MotorType(Ranges(12.5, 10.0, 28.0), (8.0, 10.0, 20.0)),
    "DM8009": MotorType(Ranges(12.5, 45.0, 54.0), (45.0,)),
}


class Codec:
    """The cyclic frames of one motor. This runs 16 times a tick, hence the spelled-out arithmetic."""

    __slots__ = ("_q_step", "_torque_step", "_v_step", "ranges")

    def __init__(self, ranges: Ranges) -> None:
        self.ranges = ranges
        self._q_step = 2.0 * ranges.position / 65535
        self._v_step = 2.0 * ranges.velocity / 4095
        self._torque_step = 2.0 * ranges.torque / 4095

    def command(self, q: float, dq: float, kp: float, kd: float, torque: float) -> bytes:
        """Clamps each field, because one that overflowed would wrap to the opposite sign."""
        p, v, t = self.ranges
        bits = (
            (65535 if q >= p else 0 if q <= -p else int((q + p) / self._q_step)) << 48
            | (4095 if dq >= v else 0 if dq <= -v else int((dq + v) / self._v_step)) << 36
            | (4095 if kp >= MAX_KP else 0 if kp <= 0.0 else int(kp * 4095 / MAX_KP)) << 24
            | (4095 if kd >= MAX_KD else 0 if kd <= 0.0 else int(kd * 4095 / MAX_KD)) << 12
            | (4095 if torque >= t else 0 if torque <= -t else int((torque + t) / self._torque_step))
        )
        # With every field near its top, a command would spell Enable, Disable or Set Zero.
        return (bits if bits < _LAST_BEFORE_SPECIAL else _LAST_BEFORE_SPECIAL).to_bytes(8)

    def feedback(self, data: bytes | bytearray) -> tuple[int, float, float, float, int, int]:
        """Status, position, velocity, torque, and the MOS and coil temperatures in degrees Celsius."""
        p, v, t = self.ranges
        head, q_high, q_low, v_high, shared, torque_low, mos, coil = data
        return (
            head >> 4,
            (q_high << 8 | q_low) * self._q_step - p,
            (v_high << 4 | shared >> 4) * self._v_step - v,
            ((shared & 15) << 8 | torque_low) * self._torque_step - t,
            mos,
            coil,
        )


def refresh_request(motor_id: int) -> bytes:
    """Asks for feedback and changes nothing, unlike a zero-gain command, which would drop a held arm."""
    return struct.pack("<HBB4x", motor_id, 0xCC, 0)


def read_request(motor_id: int, register: Register) -> bytes:
    """The reply begins with the same four bytes."""
    return struct.pack("<HBB4x", motor_id, 0x33, register)


def register_value(data: bytes | bytearray) -> float:
    is_float = data[3] in (Register.PMAX, Register.VMAX, Register.TMAX)
    value: float = struct.unpack_from("<f" if is_float else "<I", data, 4)[0]
    return value
