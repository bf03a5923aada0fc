"""Every use of a private part of grpclib, h2 or trio-asyncio. Read it before changing their versions."""

import asyncio
import struct
import sys
from _asyncio import _get_running_loop, _set_running_loop
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import partial
from types import ModuleType
from typing import Any, Protocol, TypeVar, cast

import grpclib.client
import grpclib.protocol
import grpclib.server
import trio
from grpclib.const import Cardinality, Handler, Status
from grpclib.exceptions import GRPCError
from h2.errors import ErrorCodes
from h2.exceptions import H2Error
from h2.stream import StreamState

T = TypeVar("T")
Call = grpclib.client.Stream[Any, Any] | grpclib.server.Stream[Any, Any]

_DATA_HEADER = struct.Struct(">IxI")
"""Of an HTTP/2 frame: three bytes of length, the type (0, DATA), no flags, and the stream."""


def _import_trio_asyncio() -> ModuleType:
    """Importing it replaces asyncio's policy and several functions, process-wide. This undoes that."""
    if "trio_asyncio" in sys.modules:  # The program uses it too, and needs them replaced.
        return sys.modules["trio_asyncio"]
    policy = asyncio.get_event_loop_policy()
    originals = {module: vars(module).copy() for module in (asyncio, asyncio.events, asyncio.tasks)}
    import trio_asyncio

    for module, names in originals.items():
        vars(module).update(names)
    asyncio.set_event_loop_policy(policy)
    for name in list(sys.modules):  # So that a program that imports it later gets the whole effect.
        if name.partition(".")[0] == "trio_asyncio":
            del sys.modules[name]
    return cast(ModuleType, trio_asyncio)


_trio_asyncio = _import_trio_asyncio()


def _run_in(loop: asyncio.AbstractEventLoop, function: Callable[..., T], *arguments: Any) -> T:
    """asyncio knows `loop` as the running one for this call only, so several can share Trio's thread."""
    outer = _get_running_loop()
    _set_running_loop(loop)
    try:
        return function(*arguments)
    finally:
        _set_running_loop(outer)


@asynccontextmanager
async def asyncio_loop() -> AsyncIterator[asyncio.AbstractEventLoop]:
    """An asyncio loop in Trio's own thread. Start work with `create_task`, and wait with `result_of`."""
    # If the program has imported it since, asyncio's functions find only the loops of that copy.
    async with sys.modules.get("trio_asyncio", _trio_asyncio).open_loop() as loop:
        standard_queue, standard_io = loop._queue_handle, loop._io_task

        def queue_handle(handle: Any) -> Any:
            if type(handle) in (asyncio.Handle, asyncio.TimerHandle):  # Any other starts a Trio task.
                handle._callback = partial(_run_in, loop, handle._callback)
            return standard_queue(handle)

        async def io_task(fd: int, handle: Any, wait_ready: Callable[[int], Awaitable[None]]) -> None:
            handle._callback = partial(_run_in, loop, handle._callback)
            if wait_ready is not trio.lowlevel.wait_readable:
                await standard_io(fd, handle, wait_ready)
                return
            # The standard one spends three turns of Trio's scheduler after each read, to let callbacks run.
            # The cyclic path schedules none.
            with handle._scope, suppress(OSError, trio.ClosedResourceError):  # The socket was closed.
                while not handle._cancelled:
                    await wait_ready(fd)
                    if not handle._cancelled:
                        handle._run()

        loop._queue_handle, loop._io_task = queue_handle, io_task
        yield loop


async def result_of(future: asyncio.Future[T]) -> T:
    """In Trio. Cancelling the wait cancels the future."""
    return cast(T, await _trio_asyncio.run_aio_future(future))


class Buffer(Protocol):
    """What grpclib asks of a stream's receive buffer."""

    def add(self, data: bytes, ack_size: int) -> None: ...
    def eof(self) -> None: ...
    def unacked_size(self) -> int: ...


class Http2Stream:
    """The bytes under a call. Made in asyncio, and used from Trio."""

    def __init__(self, call: Call) -> None:
        self._stream, self._loop = call._stream, asyncio.get_running_loop()

    def deliver_to(self, buffer: Buffer) -> None:
        """Starting with what has already arrived."""
        standard = self._stream.buffer
        while not standard._unacked.empty():
            data, _, ack_size = standard._unacked.get_nowait()
            buffer.add(data, ack_size)
        if standard._eof:
            buffer.eof()
        self._stream.buffer = buffer  # type: ignore[assignment]

    def acknowledge(self, size: int) -> None:
        if self._stream.id is not None and not self._stream.connection.is_closing():
            self._stream.connection.ack(self._stream.id, size)

    def is_open(self) -> bool:
        return self._stream.closable

    async def send(self, data: bytes) -> None:
        """Only while `is_open`."""
        if self._send_at_once(data):
            return
        # grpclib splits it, and waits for room. Stepping its coroutine here saves an asyncio task.
        sending: Coroutine[Any, None, None] = self._stream.send_data(data)
        try:
            while True:
                await result_of(_run_in(self._loop, sending.send, None))
        except StopIteration:
            pass
        finally:
            sending.close()

    def _send_at_once(self, data: bytes) -> bool:
        """If it fits in one frame now. On an open stream, h2 would change nothing but the two windows."""
        connection = self._stream._h2_connection
        stream, size = connection.streams[cast(int, self._stream.id)], len(data)
        window = min(connection.outbound_flow_control_window, stream.outbound_flow_control_window)
        if (
            size > min(window, connection.max_outbound_frame_size)
            or stream.state_machine.state is not StreamState.OPEN
            or not self._stream.connection.write_ready.is_set()
        ):
            return False
        connection.outbound_flow_control_window -= size
        stream.outbound_flow_control_window -= size
        self._stream._transport.write(_DATA_HEADER.pack(size << 8, stream.stream_id) + data)
        self._stream.connection.data_send_process()  # Or keep-alive pings would stop.
        return True


def connection_of(call: Call) -> object:
    """The same object for all the calls on one connection."""
    return call._stream.connection


async def connects(channel: grpclib.client.Channel) -> bool:
    """In asyncio. False if the server has hung up already, which a request would trip over."""
    return not (await channel.__connect__()).connection.is_closing()


async def until_terminated(call: grpclib.client.Stream[Any, Any]) -> None:
    """In asyncio. Raises `StreamTerminatedError` at a reset or a lost connection."""
    with call._wrapper:
        await asyncio.get_running_loop().create_future()


async def receive_at_most(call: grpclib.server.Stream[Any, Any], limit: int) -> bytes | None:
    """In asyncio: the next message, or None at the end. grpclib would buffer one of any size."""
    try:
        if not (header := await call._stream.recv_data(5)):
            return None
        if header[0]:
            raise GRPCError(Status.UNIMPLEMENTED, "compression is not supported")
        if (size := int.from_bytes(header[1:])) > limit:
            raise GRPCError(Status.RESOURCE_EXHAUSTED, f"a message had {size} bytes; the limit is {limit}")
        if len(data := await call._stream.recv_data(size)) == size:
            return data
    except AssertionError:  # How grpclib says that the stream ended partway.
        pass
    raise GRPCError(Status.INVALID_ARGUMENT, "a message was cut short")


async def _unimplemented(_call: object) -> None:
    raise GRPCError(Status.UNIMPLEMENTED, "no such method: reflection lists those that there are")


class _Routes(dict[str, Handler]):
    def get(self, path: str, _default: object = None, /) -> Handler:
        return super().get(path) or Handler(_unimplemented, Cardinality.STREAM_STREAM, bytes, bytes)


def answer_unknown_methods(server: grpclib.server.Server) -> None:
    """grpclib's own answer has no content-type, so strict clients call it malformed."""
    server._mapping = _Routes(server._mapping)


class ServerConnection(grpclib.protocol.H2Protocol):
    """The asyncio protocol of one accepted connection."""

    def __init__(self, server: grpclib.server.Server) -> None:
        standard = server._protocol_factory()
        server._handlers.clear()  # grpclib would keep one for ever for each failed TLS handshake.
        super().__init__(standard.handler, standard.config, standard.h2_config)

    def has_streams(self) -> bool:
        return bool(self.processor.streams)

    def is_writable(self) -> bool:
        return self.connection.write_ready.is_set()

    def send_goaway(self, reason: str) -> None:
        with suppress(H2Error):
            self.connection._connection.close_connection(ErrorCodes.ENHANCE_YOUR_CALM, reason.encode())
            self.connection.flush()

    def close(self) -> None:
        self.processor.close()
