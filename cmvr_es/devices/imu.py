"""The exoskeleton's IMU: Yahboom's frames on a serial port, as gravity in the base frame."""

import errno
import math
import os
import struct
import termios
from collections.abc import Callable, Iterator
from typing import Protocol

import mujoco
import numpy as np

from cmvr_es.base.joints import Vector
from cmvr_es.base.models.rigid_body import EARTH_GRAVITY

BAUD_RATE, RATE_HZ = 115_200, 100
_HEADER, _SHORTEST, _LONGEST = b"\x7e\x23", 5, 40
_QUATERNION, _SET_RATE = 0x16, 0x60
_READ_SIZE, _BACKLOG = 4096, 1024
"""Bytes. The second is 90 ms of a full line."""
_NAME_IT = "Set imu.port to its entry in /dev/serial/by-id."
_FIXES = {
    errno.EACCES: "Run `sudo usermod -aG dialout $USER`, and log in again.",
    errno.EAGAIN: "Stop the edge, or other program, that has it open.",
    errno.ENOENT: f"Plug it in. {_NAME_IT}",
}


class Port(Protocol):
    """As pyserial's, with no timeout. Trouble is an `OSError`."""

    def read(self, size: int) -> bytes: ...
    def write(self, data: bytes, /) -> object: ...
    def close(self) -> None: ...


OpenPort = Callable[[], Port]


def open_serial(path: str) -> Port:
    import serial  # Late, since most edges have no IMU.

    try:
        port: Port = serial.Serial(path, BAUD_RATE, timeout=0, write_timeout=0, exclusive=True)
    except (termios.error, ValueError) as error:  # pyserial lets these through.
        raise OSError(str(error)) from error
    return port


def explain(error: OSError) -> tuple[str, str]:
    """The cause of trouble with a port, and its fix. pyserial's own words repeat the path and guess."""
    cause = os.strerror(error.errno) if error.errno else "unplugged, or not a serial port"
    return cause, _FIXES.get(error.errno or 0, f"Check its cable. {_NAME_IT}")


def rate_request() -> bytes:
    frame = _HEADER + bytes((7, _SET_RATE, RATE_HZ, 0x5F))
    return frame + bytes((sum(frame) % 256,))


class ImuDecoder:
    def __init__(self, mount_rpy: Vector) -> None:
        self._mount, self._unread, self._is_in_step = np.empty(4), b"", False
        mujoco.mju_euler2Quat(self._mount, np.array(mount_rpy), "XYZ")

    def read(self, port: Port) -> list[Vector | None]:
        """As `take`. Frames carry no time, so a backlog is thrown away, or it would pass for fresh."""
        if len(data := port.read(_READ_SIZE)) < _BACKLOG:
            return list(self.take(data))
        self._unread, self._is_in_step = b"", False
        return []

    def take(self, data: bytes) -> Iterator[Vector | None]:
        """Gravity for each quaternion, and None for each corrupt frame. A port opens in mid-frame."""
        self._unread += data
        while len(unread := self._unread) >= _SHORTEST:
            size = unread[2] if unread.startswith(_HEADER) and _SHORTEST <= unread[2] <= _LONGEST else 0
            if len(unread) < size:
                return
            is_whole = size > 0 and sum(unread[: size - 1]) % 256 == unread[size - 1]
            was_in_step, self._is_in_step = self._is_in_step, is_whole
            self._unread = unread[size if is_whole else 1 :]
            if is_whole and unread[3] == _QUATERNION:
                yield self._gravity(unread[4 : size - 1])
            elif was_in_step and not is_whole:
                yield None

    def _gravity(self, payload: bytes) -> Vector | None:
        if len(payload) != 16:
            return None
        w, x, y, z = struct.unpack("<4f", payload)  # It turns the sensor's frame into the world's.
        if not abs((size := math.hypot(w, x, y, z)) - 1.0) < 0.02:
            return None
        turn, gravity = np.empty(4), np.empty(3)
        mujoco.mju_mulQuat(turn, self._mount, np.array([w, -x, -y, -z]) / size)
        mujoco.mju_rotVecQuat(gravity, np.array(EARTH_GRAVITY), turn)
        return tuple(gravity.tolist())
