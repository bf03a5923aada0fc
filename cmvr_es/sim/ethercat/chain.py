"""The cable: passes each frame's datagrams through the slaves in turn. Times are in nanoseconds."""

import struct
from collections.abc import Sequence

from cmvr_es.sim.ethercat.esc import HOP, Esc

ETHER_TYPE = 0x88A4
_SOURCE, _FRAME_TYPE, _FIRST_DATAGRAM = 6, 15, 16
"""Places in an Ethernet frame."""
_HEADER, _WORD = struct.Struct("<BxHHH2x"), struct.Struct("<H")
"""A datagram's command, slave, address, and length with flags."""
_LENGTH, _MORE = 0x07FF, 0x8000

_BY_POSITION, _BY_STATION, _BROADCAST, _LOGICAL = range(4)
_READ, _WRITE, _READ_ONE_WRITE_REST = 1, 2, 4
_COMMANDS = {  # APRD, APWR, APRW, then the same three of FP, B and L; then ARMW and FRMW.
    **{3 * addressing + access: (addressing, access) for addressing in range(4) for access in (1, 2, 3)},
    13: (_BY_POSITION, _READ_ONE_WRITE_REST),
    14: (_BY_STATION, _READ_ONE_WRITE_REST),
}


class Chain:
    def __init__(self, controllers: Sequence[Esc]) -> None:
        self._all = tuple(controllers)
        self._reached: list[Esc] = []
        self.frames = 0
        """How many have come from the master."""
        self.mend()

    def mend(self) -> None:
        self.frames_to_lose = self.frames_to_miscount = 0
        self._order, self._pulled_after = list(self._all), len(self._all)
        self._link()

    def pull_cable(self, after: int) -> None:
        """The last slave that is left closes its port, and sends the frames back."""
        self._pulled_after = after
        self._link()

    def swap(self, one: int, other: int) -> None:
        """By place, from 0."""
        self._order[one], self._order[other] = self._order[other], self._order[one]
        self._link()

    def _link(self) -> None:
        self._reached = self._order[: self._pulled_after]
        for behind, esc in enumerate(reversed(self._reached)):
            esc.link(behind)

    def carry(self, now: int, frame: bytearray) -> bool:
        """Changes the frame in place, and returns whether it comes back. A malformed one does not."""
        self.frames += 1
        if self.frames_to_lose:
            self.frames_to_lose -= 1
            return False
        datagrams = _datagrams(frame)
        if not datagrams or not self._reached:
            return False
        frame[_SOURCE] |= 0x02  # How a master or a capture tells a returning frame.
        miscounted = False
        for at, command, slave, address, end in datagrams:
            if command not in _COMMANDS:
                continue
            (addressing, access), data = _COMMANDS[command], frame[at + _HEADER.size : end]
            if addressing == _LOGICAL:
                count = self._logical(now, access, address << 16 | slave, data)
                if self.frames_to_miscount and count:
                    count, miscounted = count - 1, True
            else:
                count = self._physical(now, addressing, access, slave, address, data)
                if addressing != _BY_STATION:
                    _WORD.pack_into(frame, at + 2, slave + len(self._reached) & 0xFFFF)
            frame[at + _HEADER.size : end] = data
            _WORD.pack_into(frame, end, _WORD.unpack_from(frame, end)[0] + count & 0xFFFF)
        self.frames_to_miscount -= miscounted
        return True

    def _logical(self, now: int, access: int, address: int, data: bytearray) -> int:
        reads, writes, count = bool(access & _READ), bool(access & _WRITE), 0
        for esc in self._reached:
            count += esc.exchange(now, address, data, reads, writes)
        return count

    def _physical(
        self, now: int, addressing: int, access: int, slave: int, address: int, data: bytearray
    ) -> int:
        count = 0
        for place, esc in enumerate(self._reached):
            if addressing == _BY_STATION:
                is_addressed = esc.station == slave
            else:
                is_addressed = addressing == _BROADCAST or not slave + place & 0xFFFF
            if access == _READ_ONE_WRITE_REST:
                own = _READ if is_addressed else _WRITE
            elif is_addressed:
                own = access
            else:
                continue
            arrived = now + place * HOP
            found = esc.read(arrived, address, len(data)) if own & _READ else None
            if own & _WRITE and esc.write(arrived, address, data):
                count += 2 if own & _READ else 1
            if found is not None:
                data[:] = bytes(map(int.__or__, data, found)) if addressing == _BROADCAST else found
                count += 1
        return count


def _datagrams(frame: bytearray) -> list[tuple[int, int, int, int, int]]:
    """Each one's start, command, slave, address, and the end of its data. None at all if one is cut short."""
    found, at, length = [], _FIRST_DATAGRAM, _MORE
    while length & _MORE:
        if at + _HEADER.size > len(frame) or frame[_FRAME_TYPE] >> 4 != 1:
            return []
        command, slave, address, length = _HEADER.unpack_from(frame, at)
        end = at + _HEADER.size + (length & _LENGTH)
        found.append((at, command, slave, address, end))
        at = end + _WORD.size
    return found if at <= len(frame) else []
