"""The emulator as a process of its own, behind a Unix socket or a virtual CAN interface.

The motors then outlive an edge that is killed, as real ones do.
"""

import contextlib
import errno
import socket
import struct
from collections.abc import Callable

import can
import trio

from cmvr_es.base.errors import InputError
from cmvr_es.edges.control import Answer
from cmvr_es.sim.rig import Rig

_FRAME = struct.Struct("<IB3x64s")
"""Linux's `struct canfd_frame`: id, length and data."""
_IDLE_STEP = 0.002


class UnixBus(can.BusABC):
    """A bus whose wire is the emulator's socket. It fails as SocketCAN does."""

    def __init__(self, path: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
        try:
            self._socket.connect(path)
        except OSError:
            self._socket.close()
            raise
        super().__init__(channel=path)

    def send(self, msg: can.Message, timeout: float | None = None) -> None:
        try:
            self._socket.send(_FRAME.pack(msg.arbitration_id, msg.dlc, msg.data))
        except OSError as error:
            code = errno.ENOBUFS if isinstance(error, BlockingIOError) else errno.ENXIO
            raise can.CanOperationError("Failed to transmit", code) from error

    def recv(self, timeout: float | None = None) -> can.Message | None:
        try:
            can_id, length, data = _FRAME.unpack(self._socket.recv(_FRAME.size))
        except BlockingIOError:
            return None
        except (OSError, struct.error) as error:
            raise can.CanOperationError("Error receiving", errno.ENODEV) from error
        return can.Message(arbitration_id=can_id, is_extended_id=False, data=data[:length], is_fd=True)

    def fileno(self) -> int:
        return self._socket.fileno()

    def shutdown(self) -> None:
        super().shutdown()
        self._socket.close()


def open_virtual_can(name: str) -> socket.socket:
    wire = socket.socket(socket.AF_CAN, socket.SOCK_RAW | socket.SOCK_NONBLOCK, socket.CAN_RAW)
    wire.setsockopt(socket.SOL_CAN_RAW, socket.CAN_RAW_FD_FRAMES, 1)
    wire.bind((name,))
    return wire


class Emulator:
    """Serves one rig. As on a real bus, everyone who is connected hears every frame."""

    def __init__(self, rig: Rig, clock: Callable[[], float]) -> None:
        self._rig, self._clock = rig, clock
        self._wires: list[socket.socket] = []

    async def run_physics(self) -> None:
        """Time passes for the motors when no one is talking to them, too."""
        while True:
            self._rig.advance(self._clock())
            await trio.sleep(_IDLE_STEP)

    async def move_hand(self, command: str, _request: Answer) -> Answer:
        """A control-socket handler, which answers once the hand has arrived."""
        rig = self._rig
        if rig.is_enabled and command != "release":
            return {"ok": False, "error": "the motors are enabled. The hand moves only a passive arm."}
        try:
            rig.hand.obey(command.split(), tuple(rig.plant.q.tolist()))
        except InputError as error:
            return {"ok": False, "error": str(error), "bad_input": True}
        while rig.hand.is_moving:
            await trio.sleep(_IDLE_STEP)
        return {"ok": True}

    async def accept_from(self, listener: socket.socket) -> None:
        async with trio.open_nursery() as nursery:
            while True:
                await trio.lowlevel.wait_readable(listener)
                nursery.start_soon(self.serve, listener.accept()[0])

    async def serve(self, wire: socket.socket) -> None:
        wire.setblocking(False)
        self._wires.append(wire)
        try:
            while True:
                await trio.lowlevel.wait_readable(wire)
                if not self._answer_all(wire):
                    return
        finally:
            self._wires.remove(wire)
            wire.close()

    def _answer_all(self, wire: socket.socket) -> bool:
        """Returns whether the wire is still there."""
        self._rig.advance(now := self._clock())
        for _ in range(64):
            try:
                if not (frame := wire.recv(_FRAME.size)):
                    return False
            except OSError as error:
                return error.errno in (errno.EAGAIN, errno.ENETDOWN)
            self._broadcast(frame, but=wire)
            can_id, length, data = _FRAME.unpack(frame.ljust(_FRAME.size, b"\0"))
            if can_id <= 0x7FF and (reply := self._rig.deliver(now, can_id, data[:length])):
                self._broadcast(_FRAME.pack(reply[0], len(reply[1]), reply[1]), but=None)
        return True

    def _broadcast(self, frame: bytes, but: socket.socket | None) -> None:
        for wire in self._wires:
            if wire is not but:
                with contextlib.suppress(OSError):  # One that does not read loses frames, as on a real bus.
                    wire.send(frame)
