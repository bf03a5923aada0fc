"""A relay between the bridge and the robot, which notes when each control frame left and its answer came."""

import socket
import struct
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import trio

from cmvr_es.base.messages import Status
from cmvr_es.base.proposals import ControlFrame
from cmvr_es.base.settings.fields import Address
from cmvr_es.wire.cyclic import ClientCodec, RobotCodec

_SO_TIMESTAMPNS, _TIMESPEC = 35, struct.Struct("ll")
_HTTP2_PREFACE, _HTTP2_HEADER, _HTTP2_DATA, _GRPC_HEADER = 24, 9, 0, 5

Pieces = list[tuple[float, bytes]]
"""One direction of a connection, as it was read, with `time.time()`."""


class Passage(NamedTuple):
    """Of one control frame."""

    frame: ControlFrame
    sequence: int
    left: float
    answered: float
    accepted: bool


class Tap:
    """It only copies bytes during the run, and decodes them afterwards."""

    def __init__(self, robot: Address) -> None:
        self._robot = robot
        self._connections: list[tuple[Pieces, Pieces]] = []

    async def serve(self, task_status: trio.TaskStatus[Address]) -> None:
        [listener] = await trio.open_tcp_listeners(0, host="127.0.0.1")
        listener.socket.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        task_status.started(Address(*listener.socket.getsockname()))
        await trio.serve_listeners(self._relay, [listener])

    def passages(self) -> Iterator[Passage]:
        for sent, received in self._connections:
            frames, robot, client = {}, RobotCodec(), ClientCodec()
            for at, data in _messages(sent, _HTTP2_PREFACE):
                if isinstance((frame := robot.decode(data)).body, ControlFrame):
                    frames[frame.sequence] = frame.body, frame.sequence, at
            for at, data in _messages(received, 0):
                if isinstance(body := client.decode(data).body, Status) and body.answer.sequence in frames:
                    yield Passage(*frames.pop(body.answer.sequence), at, body.answer.gate.accepted)

    async def _relay(self, bridge: trio.SocketStream) -> None:
        self._connections.append(([], []))
        sent, received = self._connections[-1]
        async with await trio.open_tcp_stream(*self._robot) as robot, trio.open_nursery() as nursery:
            nursery.start_soon(_copy, bridge, robot, sent, nursery.cancel_scope)
            nursery.start_soon(_copy, robot, bridge, received, nursery.cancel_scope)


async def _copy(
    source: trio.SocketStream, sink: trio.SocketStream, pieces: Pieces, both: trio.CancelScope
) -> None:
    """The kernel stamps what the bridge writes, so that our own time to wake is not counted as the
    bridge's."""
    with suppress(OSError, trio.BrokenResourceError):
        while True:
            data, stamps, _, _ = await source.socket.recvmsg(1 << 16, socket.CMSG_SPACE(_TIMESPEC.size))
            if not data:
                break
            seconds, nanoseconds = _TIMESPEC.unpack(stamps[0][2]) if stamps else (0, time.time_ns())
            pieces.append((seconds + nanoseconds / 1e9, data))
            await sink.send_all(data)
    both.cancel()


def _messages(pieces: Pieces, skip: int) -> Iterator[tuple[float, bytes]]:
    """The gRPC messages of a connection that has one stream, each with the time of its last byte."""
    http, grpc = bytearray(), bytearray()
    for at, data in pieces:
        http += data[skip:]
        skip = max(0, skip - len(data))
        while len(http) >= (end := _HTTP2_HEADER + int.from_bytes(http[:3])):
            if http[3] == _HTTP2_DATA:
                grpc += http[_HTTP2_HEADER:end]
            del http[:end]
        while len(grpc) >= (end := _GRPC_HEADER + int.from_bytes(grpc[1:_GRPC_HEADER])):
            yield at, bytes(grpc[_GRPC_HEADER:end])
            del grpc[:end]
