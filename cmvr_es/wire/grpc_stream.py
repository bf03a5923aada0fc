"""A grpclib stream as a Trio stream.

grpclib is written for asyncio, and trio-asyncio runs it in Trio's own thread. Its per-message API would cost
an asyncio task for each message, and would buffer a message of any size. So grpclib makes the call, and this
module exchanges the messages with the HTTP/2 stream under it. That is why grpclib's version is bounded.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any, Generic, Protocol, TypeVar

import grpclib.protocol
import h2.exceptions
import trio
import trio_asyncio
from grpclib.encoding.base import CodecBase

from cmvr_es.base.errors import LinkError, ProtocolError
from cmvr_es.wire.stream import MAX_MESSAGE_BYTES, Received_co, Sent_contra

SERVICE = "/cmvr.teleop.v1.ArmTeleopService"
TELEOPERATE = f"{SERVICE}/Teleoperate"
FETCH_REFUSALS = f"{SERVICE}/FetchRefusals"
WINDOW_BYTES = 2 * MAX_MESSAGE_BYTES
"""HTTP/2 flow control keeps a peer from sending more than this ahead of our reading."""
_HEADER_BYTES = 5
_LONGEST_STREAK = 0.003
"""Seconds of processor time that one stream's backlog may take before other tasks get a turn."""

Sent = TypeVar("Sent")
Received = TypeVar("Received")


@asynccontextmanager
async def asyncio_loop() -> AsyncIterator[asyncio.AbstractEventLoop]:
    """trio-asyncio's loop, without the three turns of Trio's scheduler that it spends after each read.

    They let callbacks run before the next read, and the cyclic path schedules none.
    """
    async with trio_asyncio.open_loop() as loop:
        standard = loop._io_task

        async def io_task(fd: int, handle: Any, wait_ready: Callable[[int], Awaitable[None]]) -> None:
            if wait_ready is not trio.lowlevel.wait_readable:
                await standard(fd, handle, wait_ready)
                return
            with handle._scope, suppress(OSError, trio.ClosedResourceError):  # The socket was closed.
                while not handle._cancelled:
                    await wait_ready(fd)
                    if not handle._cancelled:
                        handle._run()

        loop._io_task = io_task
        yield loop


class RawCodec(CodecBase):
    """Leaves messages as bytes; `wire.codec` does the rest."""

    __content_subtype__ = "proto"

    def encode(self, message: bytes, message_type: Any) -> bytes:
        return message

    def decode(self, data: bytes, message_type: Any) -> bytes:
        return data


class _Inbox:
    """Takes the place of grpclib's receive buffer, and wakes a Trio task directly."""

    def __init__(self, acknowledge: Callable[[int], None]) -> None:
        self._acknowledge = acknowledge
        self._bytes = bytearray()
        self._unacknowledged = 0
        self._streak_began: float | None = None
        self._ended = False
        self._waiting = trio.lowlevel.ParkingLot()

    def add(self, data: bytes, ack_size: int) -> None:
        self._bytes += data
        self._unacknowledged += ack_size
        self._waiting.unpark_all()

    def eof(self) -> None:
        self._ended = True
        self._waiting.unpark_all()

    def unacked_size(self) -> int:
        size, self._unacknowledged = self._unacknowledged, 0
        return size

    async def message(self) -> bytes:
        # A backlog is read ahead of other tasks, or it would grow whenever this computer is busy;
        # but only so far, so that a flood cannot starve them.
        if self._bytes:
            if self._streak_began is None:
                self._streak_began = time.thread_time()
            elif time.thread_time() - self._streak_began > _LONGEST_STREAK:
                await trio.lowlevel.checkpoint()
                self._streak_began = time.thread_time()
        await trio.lowlevel.checkpoint_if_cancelled()
        while True:
            if len(pending := self._bytes) >= _HEADER_BYTES:
                size = int.from_bytes(pending[1:_HEADER_BYTES])
                if pending[0]:
                    raise ProtocolError("a message was compressed, which is not supported")
                if size > MAX_MESSAGE_BYTES:
                    raise ProtocolError(f"a message had {size} bytes; the limit is {MAX_MESSAGE_BYTES}")
                if len(pending) >= (end := _HEADER_BYTES + size):
                    message = bytes(pending[_HEADER_BYTES:end])
                    del pending[:end]
                    return message
            if self._ended:
                raise LinkError("the stream was closed")
            if self._unacknowledged >= WINDOW_BYTES // 8:
                self._acknowledge(self.unacked_size())
            self._streak_began = None
            await self._waiting.park()


class Codec(Protocol[Sent_contra, Received_co]):
    def encode(self, frame: Sent_contra) -> bytes: ...
    def decode(self, data: bytes) -> Received_co: ...


class GrpcStream(Generic[Sent, Received]):
    def __init__(self, http2: grpclib.protocol.Stream, codec: Codec[Sent, Received]) -> None:
        self._http2, self._encode, self._decode = http2, codec.encode, codec.decode
        self._inbox = _Inbox(self._acknowledge)
        early = http2.buffer._unacked
        while not early.empty():
            data, _, ack_size = early.get_nowait()
            self._inbox.add(data, ack_size)
        if http2.buffer._eof:
            self._inbox.eof()
        http2.buffer = self._inbox  # type: ignore[assignment]

    def hang_up(self) -> None:
        """What has already arrived can still be read."""
        self._inbox.eof()

    async def receive(self) -> Received:
        return self._decode(await self._inbox.message())

    async def send(self, frame: Sent) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        if not self._http2.closable:
            raise LinkError("the stream was closed")
        data = self._encode(frame)
        try:
            await _run_in_this_task(self._http2.send_data(len(data).to_bytes(_HEADER_BYTES) + data))
        except (h2.exceptions.H2Error, OSError) as error:
            raise LinkError("the stream was closed") from error

    def _acknowledge(self, size: int) -> None:
        if self._http2.id is not None and not self._http2.connection.is_closing():
            self._http2.connection.ack(self._http2.id, size)


async def _run_in_this_task(coroutine: Coroutine[Any, None, None]) -> None:
    """Runs an asyncio coroutine that seldom waits. When it does not, it costs no trip through a scheduler."""
    try:
        while True:
            await trio_asyncio.run_aio_future(coroutine.send(None))
    except StopIteration:
        pass
    finally:
        coroutine.close()
