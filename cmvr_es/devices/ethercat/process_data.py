"""What each cycle's frame carries to a drive and back, and what that means at the joint."""

import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

from cmvr_es.base.joints import clamp

WRAP = 2**32
"""A position is a signed number of 32 bits."""
_MOST_TORQUE = 2**15 - 1


class Outputs(NamedTuple):
    """Positions are in encoder counts at the motor, and torques in thousandths of its rated torque."""

    control_word: int
    target_position: int
    target_torque: int
    torque_offset: int
    mode: int


class Inputs(NamedTuple):
    """In the same units, and counts a second."""

    status_word: int = 0
    position: int = 0
    velocity: int = 0
    torque: int = 0
    mode: int = 0
    error_code: int = 0
    digital_inputs: int = 0


class Entry(NamedTuple):
    """An object of the drive's dictionary that process data can carry."""

    address: int
    code: str
    """For `struct`."""
    is_needed: bool = True

    @property
    def mapping(self) -> int:
        """As a PDO lists it: index, subindex and bits."""
        return self.address << 16 | 8 * struct.calcsize(f"<{self.code}")


OUTPUTS = (
    Entry(0x6040, "H"),
    Entry(0x607A, "i"),
    Entry(0x6071, "h"),
    Entry(0x60B2, "h", is_needed=False),
    Entry(0x6060, "b"),
)
INPUTS = (
    Entry(0x6041, "H"),
    Entry(0x6064, "i"),
    Entry(0x606C, "i"),
    Entry(0x6077, "h"),
    Entry(0x6061, "b"),
    Entry(0x603F, "H", is_needed=False),
    Entry(0x60FD, "I", is_needed=False),
)
"""In the order of the fields above."""


class Layout:
    """Where a drive's own mapping puts our entries. Whatever else it maps is sent as zero, and not read."""

    def __init__(self, entries: Sequence[Entry], mappings: Sequence[int]) -> None:
        places = {entry.mapping: place for place, entry in enumerate(entries)}
        self._count, self._places = len(entries), [places[each] for each in mappings if each in places]
        self.missing = [e.address for e in entries if e.is_needed and e.mapping not in mappings]
        codes = (entries[places[m]].code if m in places else f"{(m & 0xFF) // 8}x" for m in mappings)
        self._struct = struct.Struct("<" + "".join(codes))
        self.size = self._struct.size

    def pack(self, values: Sequence[int]) -> bytes:
        return self._struct.pack(*[values[place] for place in self._places])

    def unpack(self, data: bytes) -> list[int]:
        values = [0] * self._count
        for place, value in zip(self._places, self._struct.unpack(data), strict=True):
            values[place] = value
        return values


class Figures(NamedTuple):
    counts_per_turn: float
    gear_ratio: float
    rated_torque: float
    """Nm, at the motor."""

    @property
    def torque_step(self) -> float:
        """Nm at the joint for each thousandth."""
        return self.rated_torque * self.gear_ratio / 1000.0


def wrapped(counts: int) -> int:
    return (counts + WRAP // 2) % WRAP - WRAP // 2


class Scale:
    """Between a drive's numbers and its joint's radians and Nm."""

    def __init__(self, figures: Figures, offset: float, direction: int, middle: float) -> None:
        self._per_radian = direction * figures.counts_per_turn * figures.gear_ratio / math.tau
        self._zero, self._torque_step = offset * abs(self._per_radian), direction * figures.torque_step
        self._middle = round(self._zero + middle * self._per_radian)

    def angle(self, counts: int) -> float:
        """Of all the angles that have this count, the nearest to the middle of the joint's range."""
        return (self._middle + wrapped(counts - self._middle) - self._zero) / self._per_radian

    def counts(self, angle: float) -> int:
        return wrapped(round(self._zero + angle * self._per_radian))

    def speed(self, counts_a_second: int) -> float:
        return counts_a_second / self._per_radian

    def torque(self, thousandths: int) -> float:
        return thousandths * self._torque_step

    def thousandths(self, torque: float) -> int:
        return round(clamp(torque / self._torque_step, -_MOST_TORQUE, _MOST_TORQUE))
