"""The sockets that reach simulated motors.

In a process of their own, the motors outlive an edge that is killed, as real ones do.
"""

import errno
import socket
import struct
from collections.abc import Callable

import can
import trio

from cmvr_es.devices.frames import BIT_RATE_SWITCH, CLASSIC_SIZE, FD_FLAGS

_FRAME = struct.Struct("<IBB2x64s")
"""Linux's `struct canfd_frame`: id, length, flags and data."""


class UnixBus(can.BusABC):
    """A bus whose wire is the emulator's socket. It fails as SocketCAN does."""

    def __init__(self, wire: str | socket.socket) -> None:
        """`wire` is a path, or a socket that is connected already."""
        self._socket = _connect(wire) if isinstance(wire, str) else wire
        self._socket.setblocking(False)
        super().__init__(channel=wire if isinstance(wire, str) else "sim")

    def send(self, msg: can.Message, timeout: float | None = None) -> None:
        frame = _FRAME.pack(msg.arbitration_id, msg.dlc, FD_FLAGS if msg.is_fd else 0, msg.data)
        try:
            self._socket.send(frame if msg.is_fd else frame[:CLASSIC_SIZE])
        except OSError as error:
            code = errno.ENOBUFS if isinstance(error, BlockingIOError) else errno.ENXIO
            raise can.CanOperationError("Failed to transmit", code) from error

    def recv(self, timeout: float | None = None) -> can.Message | None:
        try:
            frame = self._socket.recv(_FRAME.size)
            is_fd = len(frame) != CLASSIC_SIZE
            can_id, length, flags, data = _FRAME.unpack(frame if is_fd else frame.ljust(_FRAME.size, b"\0"))
        except BlockingIOError:
            return None
        except (OSError, struct.error) as error:
            raise can.CanOperationError("Error receiving", errno.ENODEV) from error
        is_fast = is_fd and bool(flags & BIT_RATE_SWITCH)
        return can.Message(0.0, can_id, False, data=data[:length], is_fd=is_fd, bitrate_switch=is_fast)

    def fileno(self) -> int:
        return self._socket.fileno()

    def shutdown(self) -> None:
        super().shutdown()
        self._socket.close()


def _connect(path: str) -> socket.socket:
    wire = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
    try:
        wire.connect(path)
    except OSError:
        wire.close()
        raise
    return wire


def open_virtual_can(name: str) -> socket.socket:
    wire = socket.socket(socket.AF_CAN, socket.SOCK_RAW | socket.SOCK_NONBLOCK, socket.CAN_RAW)
    wire.setsockopt(socket.SOL_CAN_RAW, socket.CAN_RAW_FD_FRAMES, 1)
    wire.bind((name,))
    return wire


async def accept_wires(listener: socket.socket, plug_in: Callable[[socket.socket], None]) -> None:
    while True:
        await trio.lowlevel.wait_readable(listener)
        plug_in(listener.accept()[0])
