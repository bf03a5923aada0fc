"""A slave's distributed clock. Times are in nanoseconds."""

import struct

RECEIVE_TIMES, SYSTEM_TIME = 0x0900, 0x0910
_LOCAL_RECEIVE_TIME, _OFFSET, _DIFFERENCE, _ACTIVATION, _SYNC0_CYCLE = 0x0918, 0x0920, 0x092C, 0x0981, 0x09A0
_OFFSET_AND_DELAY, _TIME, _WORD = struct.Struct("<QI"), struct.Struct("<Q"), struct.Struct("<I")
_32_BITS, _64_BITS = 2**32 - 1, 2**64 - 1
_SYNC0_ON = 0b11
_LARGEST_CORRECTION = 1000
"""For each time that it is told. A real clock slews too, so a master must set the offset first."""


class DistributedClock:
    """Like a real one, it starts from its own power-up and runs a little fast or slow."""

    def __init__(self, memory: bytearray, powered_at: int, drift: float) -> None:
        self._memory, self._powered_at, self._drift = memory, powered_at, drift
        self._correction = 0

    @property
    def sync0_cycle(self) -> int | None:
        """None while the master has not started the SYNC0 signal."""
        is_on = self._memory[_ACTIVATION] & _SYNC0_ON == _SYNC0_ON
        return _WORD.unpack_from(self._memory, _SYNC0_CYCLE)[0] if is_on else None

    def latch(self, arrived: int, returned: int) -> None:
        """Notes when one frame came in at port 0, and when it came back from the rest of the chain."""
        first, second = self._local(arrived), self._local(returned)
        struct.pack_into("<II", self._memory, RECEIVE_TIMES, first & _32_BITS, second & _32_BITS)
        _TIME.pack_into(self._memory, _LOCAL_RECEIVE_TIME, first)

    def show(self, now: int) -> None:
        offset, _ = _OFFSET_AND_DELAY.unpack_from(self._memory, _OFFSET)
        _TIME.pack_into(self._memory, SYSTEM_TIME, (self._local(now) + offset) & _64_BITS)

    def follow(self, now: int, reference: int) -> None:
        """Steers toward the reference clock's time. Only its low 32 bits count."""
        offset, delay = _OFFSET_AND_DELAY.unpack_from(self._memory, _OFFSET)
        ahead = ((self._local(now) + offset - delay - reference + 2**31) & _32_BITS) - 2**31
        self._correction -= max(-_LARGEST_CORRECTION, min(ahead, _LARGEST_CORRECTION))
        _WORD.pack_into(self._memory, _DIFFERENCE, ahead if ahead >= 0 else 2**31 | -ahead)

    def _local(self, now: int) -> int:
        elapsed = now - self._powered_at
        return elapsed + int(elapsed * self._drift) + self._correction
