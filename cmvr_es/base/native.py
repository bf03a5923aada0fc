"""Every C function that compiled code calls. C checks no sizes, so whoever takes an address must.

Addresses are plain integers. Interpreted code reaches the same functions through ctypes.
"""

import ctypes
import errno
import threading
import time
from ctypes import c_double, c_int32, c_int64
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from cmvr_es.base.compiled import compiled
from cmvr_es.base.records import Int32, Record

_address = _size = c_int64
_libc = ctypes.CDLL(None)
_mujoco = ctypes.CDLL(next(Path(find_spec("mujoco").origin).parent.glob("libmujoco.so*")))  # type: ignore[arg-type, union-attr]


def _declare(library: ctypes.CDLL, name: str, result: Any, *parameters: Any) -> Any:
    function = library[name]
    function.restype, function.argtypes = result, parameters
    return function


memcpy = _declare(_libc, "memcpy", _address, _address, _address, _size)
recvmmsg = _declare(_libc, "recvmmsg", c_int32, c_int32, _address, c_int32, c_int32, _address)
sendmmsg = _declare(_libc, "sendmmsg", c_int32, c_int32, _address, c_int32, c_int32)
poll_descriptors = _declare(_libc, "poll", c_int32, _address, _size, c_int32)
send_bytes = _declare(_libc, "send", _size, c_int32, _address, _size, c_int32)
receive_bytes = _declare(_libc, "recv", _size, c_int32, _address, _size, c_int32)
read_bytes = _declare(_libc, "read", _size, c_int32, _address, _size)
close_descriptor = _declare(_libc, "close", c_int32, c_int32)
eventfd_write = _declare(_libc, "eventfd_write", c_int32, c_int32, c_int64)
_clock_gettime = _declare(_libc, "clock_gettime", c_int32, c_int32, _address)
_clock_nanosleep = _declare(_libc, "clock_nanosleep", c_int32, c_int32, c_int32, _address, _address)
_errno_location = _declare(_libc, "__errno_location", _address)

mj_kinematics = _declare(_mujoco, "mj_kinematics", None, _address, _address)
mj_com_pos = _declare(_mujoco, "mj_comPos", None, _address, _address)
mj_com_vel = _declare(_mujoco, "mj_comVel", None, _address, _address)
mj_rne = _declare(_mujoco, "mj_rne", None, _address, _address, c_int32, _address)
mj_step = _declare(_mujoco, "mj_step", None, _address, _address)
mj_geom_distance = _declare(
    _mujoco, "mj_geomDistance", c_double, _address, _address, c_int32, c_int32, c_double, _address
)

DOUBLE = ctypes.sizeof(c_double)
_MONOTONIC, _ABSOLUTE, _EINTR = time.CLOCK_MONOTONIC, 1, errno.EINTR
_exchanging = threading.Lock()


def address_of(place: Any) -> int:
    """Of a record or an array."""
    return ctypes.addressof(place)


def size_of(record: Record) -> int:
    return ctypes.sizeof(record)


def exchange(address: int, value: int) -> int:
    """Swaps an integer atomically. No read or write is moved across it, by compiler or processor."""
    with _exchanging:
        place = c_int64.from_address(address)
        old, place.value = place.value, value
    return old


class Timespec(Record):
    """Room for the monotonic clock's system calls. Times are `time.monotonic`'s."""

    seconds: int
    nanoseconds: int

    @compiled
    def now(self) -> float:
        _clock_gettime(_MONOTONIC, address_of(self))
        return self.seconds + self.nanoseconds / 1e9

    @compiled
    def sleep_until(self, deadline: float) -> None:
        self.seconds = int(deadline)
        self.nanoseconds = int((deadline - self.seconds) * 1e9) + 1
        if self.nanoseconds >= 1_000_000_000:
            self.seconds, self.nanoseconds = self.seconds + 1, 0
        while _clock_nanosleep(_MONOTONIC, _ABSOLUTE, address_of(self), 0) == _EINTR:
            pass


class Errno(Record):
    code: Int32

    @compiled
    def read(self) -> int:
        """The calling thread's."""
        memcpy(address_of(self), _errno_location(), 4)
        return self.code
