"""An IMU at the far end of a pseudo-terminal. Its maths and its frames share nothing with the product's."""

import contextlib
import math
import os
import struct
import tty

import numpy as np

MOUNT = np.array([[0.0, 0.0, -1.0], [0.0, 1.0, 0.0], [1.0, 0.0, 0.0]])
"""Sensor to base, by columns: its x is up, its y left and its z backward."""


def rotation(w, x, y, z):
    cross = np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])
    return np.eye(3) + 2.0 * w * cross + 2.0 * cross @ cross


def packet(function, payload):
    start = bytes([0x7E, 0x23, len(payload) + 5, function]) + payload
    return start + bytes([sum(start) % 256])


def quaternion_packet(*wxyz):
    return packet(0x16, struct.pack("<4f", *wxyz))


def leaning(forward):
    """The frame for a base that leans so many radians forward."""
    half = (forward - math.pi / 2.0) / 2.0
    return quaternion_packet(math.cos(half), 0.0, math.sin(half), 0.0)


class Wire:
    """`path` is a link that comes and goes with the plug, as udev's do."""

    def __init__(self, path):
        self.path, self.frame = path, leaning(0.0)
        self.plug()

    def plug(self):
        self.end, self._port = os.openpty()
        tty.setraw(self._port)
        os.set_blocking(self.end, False)
        self.path.symlink_to(os.ttyname(self._port))

    def close(self):
        if self.path.is_symlink():
            self.path.unlink()
            os.close(self.end)
            os.close(self._port)

    def send(self, data=None):
        if self.path.is_symlink():
            with contextlib.suppress(BlockingIOError):
                os.write(self.end, self.frame if data is None else data)
