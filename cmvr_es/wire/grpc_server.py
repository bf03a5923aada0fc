"""Serves `ArmTeleopService` over gRPC, and keeps any one connection from disturbing the others."""

import asyncio
import logging
import os
import socket
import ssl
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any, cast
from weakref import WeakKeyDictionary

import grpclib.server
import trio
from grpclib.config import Configuration
from grpclib.const import Cardinality, Handler, Status
from grpclib.exceptions import GRPCError

from cmvr_es.base.errors import CameraError, CmvrError
from cmvr_es.base.pictures import Served
from cmvr_es.base.settings.common import TlsSettings
from cmvr_es.base.settings.fields import Address
from cmvr_es.wire import tls
from cmvr_es.wire.codec import encode_refusal
from cmvr_es.wire.cyclic import RobotCodec
from cmvr_es.wire.grpc_stream import (
    FETCH_PICTURES,
    FETCH_REFUSALS,
    TELEOPERATE,
    WINDOW_BYTES,
    Codec,
    GrpcStream,
    RawCodec,
    Received,
    Sent,
)
from cmvr_es.wire.internals import (
    ServerConnection,
    answer_unknown_methods,
    asyncio_loop,
    connection_of,
    result_of,
)
from cmvr_es.wire.listener import Acceptor, of_busiest_host
from cmvr_es.wire.operations import OPERATE, Operations
from cmvr_es.wire.pictures import Unchanged, serve_pictures
from cmvr_es.wire.sequence import RateLimit
from cmvr_es.wire.standard_services import StandardServices
from cmvr_es.wire.stream import FetchPicture, Service

log = logging.getLogger(__name__)

MAX_CONNECTIONS = MAX_STREAMS = 64
MAX_PICTURE_STREAMS = 16
"""Among those, so that viewers can never keep a controlling client out."""
HANDSHAKE_TIMEOUT = 2.0
_IDLE_CHECK = 3.0
_PIECE_BYTES = 512
_TIME_SLICE, _PAUSE = 0.003, 0.003
"""Seconds of parsing after which a connection with a backlog must pause, and for how long."""
_MOST_UNSENT_BYTES = 1 << 20
_FETCH_PAUSE, _FETCH_TIMEOUT = 0.02, 10.0


class _Connection(ServerConnection):
    """Parses a flood a little at a time, and drops a peer that has no stream or never reads."""

    def __init__(self, grpc: grpclib.server.Server, server: "_Server") -> None:
        super().__init__(grpc)
        self._open_ones, self._report = server.connections, server.report_drop

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._transport = cast(asyncio.Transport, transport)
        self.host = (transport.get_extra_info("peername") or ("",))[0]
        self.since = time.monotonic()
        self._backlog = bytearray()
        self._suspect = True
        self._timer = asyncio.get_running_loop().call_later(_IDLE_CHECK, self._drop_if_idle)
        self._open_ones.add(self)
        if len(self._open_ones) > MAX_CONNECTIONS:
            # The oldest that has no stream makes room, or idle ones could keep the exoskeleton out.
            unused = of_busiest_host([other for other in self._open_ones if not other.has_streams()])
            min(unused, key=lambda other: other.since).drop(f"the limit is {MAX_CONNECTIONS} connections")

    def connection_lost(self, exc: BaseException | None) -> None:
        self._timer.cancel()
        self._open_ones.discard(self)
        super().connection_lost(exc)

    def drop(self, reason: str) -> None:
        self._open_ones.discard(self)
        self._report(reason)
        if not self._transport.is_closing():
            self.send_goaway(reason)
        self._transport.abort()

    def data_received(self, data: bytes) -> None:
        paused = bool(self._backlog)
        self._backlog += data
        if not paused:
            self._parse()

    def _parse(self) -> None:
        transport, began = self._transport, time.thread_time()
        while self._backlog and not transport.is_closing():
            if transport.get_write_buffer_size() > _MOST_UNSENT_BYTES:
                self.drop("it has stopped reading")
            elif time.thread_time() - began > _TIME_SLICE:
                transport.pause_reading()
                asyncio.get_running_loop().call_later(_PAUSE, self._parse)
                return
            else:
                piece = bytes(self._backlog[:_PIECE_BYTES])
                del self._backlog[:_PIECE_BYTES]
                try:
                    super().data_received(piece)
                except Exception:  # grpclib raises on frames that it does not expect.
                    self.drop("it sent an unexpected HTTP/2 frame")
        if not transport.is_closing() and not transport.is_reading():
            transport.resume_reading()

    def _drop_if_idle(self) -> None:
        idle = not self.has_streams() or not self.is_writable()
        if idle and self._suspect:
            self.drop("it has stopped reading" if self.has_streams() else "it has no stream")
        else:
            self._suspect = idle
            self._timer = asyncio.get_running_loop().call_later(_IDLE_CHECK, self._drop_if_idle)


async def _no_cameras(name: str, after: float) -> Served:
    raise CameraError("the robot has no cameras")


class _Server:
    def __init__(
        self, service: Service, pictures: FetchPicture, sessions: trio.Nursery, context: ssl.SSLContext | None
    ) -> None:
        self._pictures, self._picture_streams = pictures, 0
        self._service, self._sessions, self._context = service, sessions, context
        self.connections: set[_Connection] = set()
        self.accepting = True
        self._purposes: WeakKeyDictionary[object, str] = WeakKeyDictionary()
        self._fetching = False
        self._operations = Operations(service, sessions)
        self._log_allowance = RateLimit(time.monotonic(), per_second=1.0, burst=20.0)

    def __mapping__(self) -> dict[str, Handler]:
        return {
            TELEOPERATE: Handler(self._teleoperate, Cardinality.STREAM_STREAM, bytes, bytes),
            OPERATE: Handler(self._operate, Cardinality.UNARY_UNARY, bytes, bytes),
            FETCH_REFUSALS: Handler(self._fetch_refusals, Cardinality.UNARY_STREAM, bytes, bytes),
            FETCH_PICTURES: Handler(self._fetch_pictures, Cardinality.STREAM_STREAM, bytes, bytes),
        }

    async def start(self) -> None:
        """In asyncio, whose running loop grpclib looks up."""
        config = Configuration(
            http2_connection_window_size=WINDOW_BYTES, http2_stream_window_size=WINDOW_BYTES
        )
        self._loop = asyncio.get_running_loop()
        self._grpc = grpclib.server.Server([self, StandardServices()], codec=RawCodec(), config=config)
        answer_unknown_methods(self._grpc)

    async def establish(self, accepted: trio.socket.SocketType) -> None:
        """In Trio: gives the socket to asyncio, and waits out any TLS handshake."""

        async def take_over() -> None:
            plain = socket.socket(fileno=accepted.detach())
            await self._loop.connect_accepted_socket(
                lambda: _Connection(self._grpc, self), plain, ssl=self._context
            )

        await result_of(self._loop.create_task(take_over()))

    def report_drop(self, reason: str) -> None:
        if self._log_allowance.allows(time.monotonic()):
            log.warning("dropped a connection: %s", reason)

    def _dedicate(self, call: grpclib.server.Stream[Any, Any], method: str) -> None:
        """A connection carries control or bulk data, never both: TCP would make one wait for the other."""
        if self._purposes.setdefault(connection_of(call), method) != method:
            raise GRPCError(
                Status.FAILED_PRECONDITION, "control and bulk data each need a connection of their own"
            )

    async def _fetch_refusals(self, call: grpclib.server.Stream[Any, Any]) -> None:
        """In asyncio. One fetch at a time, with pauses, so that encoding cannot crowd out control."""
        self._dedicate(call, FETCH_REFUSALS)
        if self._fetching:
            raise GRPCError(Status.RESOURCE_EXHAUSTED, "another fetch is under way: try again")
        self._fetching = True
        try:
            await call.send_initial_metadata()
            async with asyncio.timeout(_FETCH_TIMEOUT):
                for refusal in self._service.refusals():
                    await asyncio.sleep(_FETCH_PAUSE)
                    await call.send_message(encode_refusal(refusal))
        finally:
            self._fetching = False

    async def _operate(self, call: grpclib.server.Stream[Any, Any]) -> None:
        self._dedicate(call, OPERATE)
        await self._operations.serve(call)

    async def _fetch_pictures(self, call: grpclib.server.Stream[Any, Any]) -> None:
        self._dedicate(call, FETCH_PICTURES)
        if self._picture_streams >= MAX_PICTURE_STREAMS:
            raise GRPCError(Status.RESOURCE_EXHAUSTED, f"the limit is {MAX_PICTURE_STREAMS} picture streams")
        self._picture_streams += 1
        try:
            await self._hold(call, Unchanged(), lambda stream: serve_pictures(stream, self._pictures))
        finally:
            self._picture_streams -= 1

    async def _teleoperate(self, call: grpclib.server.Stream[Any, Any]) -> None:
        self._dedicate(call, TELEOPERATE)
        await self._hold(call, RobotCodec(), self._service.teleoperate)

    async def _hold(
        self,
        call: grpclib.server.Stream[Any, Any],
        codec: Codec[Sent, Received],
        handle: Callable[[GrpcStream[Sent, Received]], Awaitable[None]],
    ) -> None:
        """In asyncio: holds the call open while a Trio task serves it."""
        if len(self._sessions.child_tasks) >= MAX_STREAMS:
            raise GRPCError(Status.RESOURCE_EXHAUSTED, f"the limit is {MAX_STREAMS} streams")
        await call.send_initial_metadata()
        stream = GrpcStream(call, codec)
        served = asyncio.Event()

        async def serve() -> None:
            try:
                await handle(stream)
            finally:
                served.set()

        if self.accepting:
            self._sessions.start_soon(serve)
            try:
                await served.wait()
            finally:
                stream.hang_up()


class GrpcServer:
    def __init__(
        self, address: Address, keys: TlsSettings | None = None, pictures: FetchPicture = _no_cameras
    ) -> None:
        self._pictures = pictures
        self.address = address
        """Once it is listening, this has the real port even if 0 was asked for."""
        self._context = tls.server_context(keys) if keys else None

    async def serve(
        self, service: Service, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED
    ) -> None:
        async with asyncio_loop() as loop, AsyncExitStack() as stack:
            listeners = [await stack.enter_async_context(each) for each in await self._listen()]
            server: _Server | None = None
            try:
                async with trio.open_nursery() as sessions, trio.open_nursery() as acceptors:
                    server = _Server(service, self._pictures, sessions, self._context)
                    await result_of(loop.create_task(server.start()))
                    acceptor = Acceptor(server.establish, HANDSHAKE_TIMEOUT, server.report_drop)
                    for listener in listeners:
                        acceptors.start_soon(acceptor.run, listener)
                    task_status.started()
                    try:
                        await trio.sleep_forever()
                    finally:
                        server.accepting = False
            finally:  # Only now, after the sessions have said goodbye.
                for connection in list(server.connections if server else ()):
                    connection.close()

    async def _listen(self) -> list[trio.SocketListener]:
        try:
            listeners = await trio.open_tcp_listeners(self.address.port, host=self.address.host)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
            raise CmvrError(
                f"cannot listen on {self.address}: {cause}. Choose another with --listen."
            ) from None
        self.address = self.address._replace(port=listeners[0].socket.getsockname()[1])
        log.info("listening on %s%s", self.address, " with mutual TLS" if self._context else "")
        return listeners
