"""When each cycle's frame left and came back, by the kernel's timestamps. It judges any master alike."""

import math
import socket
import struct
import time
from array import array
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import trio

from cmvr_es.base.errors import CmvrError
from cmvr_es.sim.ethercat.chain import ETHER_TYPE

RATE_HZ = 1000.0
_EVERY_PROTOCOL, _SO_RCVBUFFORCE, _SO_TIMESTAMPNS, _SOL_PACKET, _PACKET_STATISTICS = 3, 33, 35, 263, 6
_TIMESPEC = struct.Struct("ll")
_TYPE, _COMMAND, _INDEX = slice(12, 14), 16, 17
_LOGICAL_READ_WRITE = 12
_DRAIN_EVERY, _BUFFER = 0.05, 2**24
_STRETCH = 250
"""Cycles, over which a master's phase counts as fixed. It follows the drives' clock, and so it drifts."""
_LEAD = 0.1
"""Periods by which a deadline is taken to come before the frame usually leaves: more than a wake-up takes."""


class Cycles(NamedTuple):
    """In seconds from the start, for each frame that came back."""

    left: np.ndarray
    returned: np.ndarray
    duration: float

    @property
    def rate_hz(self) -> float:
        return len(self.left) / self.duration

    @property
    def late_pct(self) -> float:
        """Periods in which no frame both left and came back."""
        left, returned = self.left * RATE_HZ, self.returned * RATE_HZ
        periods = on_time = 0
        for first in range(0, int(self.duration * RATE_HZ) - _STRETCH, _STRETCH):
            periods += _STRETCH
            nearby = slice(*np.searchsorted(left, (first, first + _STRETCH + 1)))
            if len(left[nearby]):
                start = first + (_usual_phase(left[nearby]) - _LEAD) % 1.0
                began, ended = np.floor(left[nearby] - start), np.floor(returned[nearby] - start)
                on_time += len(np.unique(began[(began == ended) & (began >= 0) & (began < _STRETCH)]))
        return 100.0 * (1.0 - on_time / periods)


def _usual_phase(times: np.ndarray) -> float:
    """The median, around a circle of one period."""
    mean = np.angle(np.exp(1j * math.tau * times).sum()) / math.tau
    return float(mean + np.median((times - mean + 0.5) % 1.0 - 0.5))


async def watch_cycles(interface: str, seconds: float) -> Cycles:
    left, returned = array("d"), array("d")
    under_way: dict[int, float] = {}
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK, 0) as tap:
        tap.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        for option in (socket.SO_RCVBUF, _SO_RCVBUFFORCE):  # Only root may pass the system's limit.
            with suppress(PermissionError):
                tap.setsockopt(socket.SOL_SOCKET, option, _BUFFER)
        tap.bind((interface, _EVERY_PROTOCOL))
        start = time.time_ns()
        while time.time_ns() - start < 1e9 * seconds:
            await trio.sleep(_DRAIN_EVERY)
            for stamp, index, is_leaving in _process_data(tap):
                if is_leaving:
                    under_way[index] = (stamp - start) / 1e9
                elif 0.0 <= (began := under_way.pop(index, -1.0)) < seconds:
                    left.append(began)
                    returned.append((stamp - start) / 1e9)
        _, dropped = struct.unpack("II", tap.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8))
    if dropped:
        raise CmvrError("the benchmark missed frames, so this computer is too busy to be measured.")
    if len(left) < 2:
        raise CmvrError(f"no process data passed on {interface}, so nothing could be timed.")
    return Cycles(np.array(left), np.array(returned), seconds)


def _process_data(tap: socket.socket) -> Iterator[tuple[int, int, bool]]:
    """Of each waiting frame: its time in nanoseconds, the master's number for it, and whether it left."""
    with suppress(BlockingIOError):
        while True:
            frame, ((_, _, stamp),), _, address = tap.recvmsg(_INDEX + 1, socket.CMSG_SPACE(_TIMESPEC.size))
            if int.from_bytes(frame[_TYPE]) == ETHER_TYPE and frame[_COMMAND] == _LOGICAL_READ_WRITE:
                seconds, nanoseconds = _TIMESPEC.unpack(stamp)
                yield 10**9 * seconds + nanoseconds, frame[_INDEX], address[2] == socket.PACKET_OUTGOING
