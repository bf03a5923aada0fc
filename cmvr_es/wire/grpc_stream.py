"""A grpclib stream as a Trio stream.

grpclib is written for asyncio, and trio-asyncio runs it in Trio's own thread. Its per-message API would cost
an asyncio task for each message, and would buffer a message of any size. So grpclib makes the call, and this
module exchanges the messages with the HTTP/2 stream under it.
"""

import time
from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

import h2.exceptions
import trio
from grpclib.encoding.base import CodecBase

from cmvr_es.base.errors import LinkError, ProtocolError
from cmvr_es.wire.internals import Call, Http2Stream
from cmvr_es.wire.stream import MAX_MESSAGE_BYTES, Received_co, Sent_contra

SERVICE = "/cmvr.teleop.v1.ArmTeleopService"
TELEOPERATE = f"{SERVICE}/Teleoperate"
FETCH_REFUSALS = f"{SERVICE}/FetchRefusals"
FETCH_PICTURES = f"{SERVICE}/FetchPictures"
WINDOW_BYTES = 2 * MAX_MESSAGE_BYTES
"""HTTP/2 flow control keeps a peer from sending more than this ahead of our reading."""
_HEADER_BYTES = 5
_LONGEST_STREAK = 0.003
"""Seconds of processor time that one stream's backlog may take before other tasks get a turn."""

Sent = TypeVar("Sent")
Received = TypeVar("Received")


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
    def __init__(self, call: Call, codec: Codec[Sent, Received]) -> None:
        self._http2, self._encode, self._decode = Http2Stream(call), codec.encode, codec.decode
        self._inbox = _Inbox(self._http2.acknowledge)
        self._http2.deliver_to(self._inbox)

    def hang_up(self) -> None:
        """What has already arrived can still be read."""
        self._inbox.eof()

    async def receive(self) -> Received:
        return self._decode(await self._inbox.message())

    async def send(self, frame: Sent) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        if not self._http2.is_open():
            raise LinkError("the stream was closed")
        data = self._encode(frame)
        try:
            await self._http2.send(len(data).to_bytes(_HEADER_BYTES) + data)
        except (h2.exceptions.H2Error, OSError) as error:
            raise LinkError("the stream was closed") from error
