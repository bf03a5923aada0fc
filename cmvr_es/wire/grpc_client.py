"""`GrpcArmTeleopClient`: opens Teleoperate streams to one robot."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial

import trio
from grpclib.client import Channel
from grpclib.config import Configuration
from grpclib.const import Cardinality, Status
from grpclib.exceptions import GRPCError, StreamTerminatedError
from h2.exceptions import H2Error

from cmvr_es.base.errors import LinkError, ProtocolError
from cmvr_es.base.messages import Operation, OperationKind, Refusal
from cmvr_es.base.settings.common import TlsSettings
from cmvr_es.base.settings.fields import Address
from cmvr_es.wire import tls
from cmvr_es.wire.codec import decode_refusal
from cmvr_es.wire.cyclic import ClientCodec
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
from cmvr_es.wire.internals import asyncio_loop, connects, result_of, until_terminated
from cmvr_es.wire.operations import OPERATE, decode_operated, encode_operation
from cmvr_es.wire.pictures import Unchanged, fetch_picture
from cmvr_es.wire.stream import ClientStream, FetchPicture
from cmvr_es.wire.values import text

CONNECT_TIMEOUT = 2.0
_FETCH_TIMEOUT = 10.0
_HOME_TIMEOUT = 120.0
_FAILURES = (OSError, GRPCError, H2Error, StreamTerminatedError, UnicodeError)


class GrpcArmTeleopClient:
    def __init__(self, address: Address, keys: TlsSettings | None = None) -> None:
        self._address = address
        self._context = tls.client_context(keys) if keys else None

    def connect(self) -> AbstractAsyncContextManager[ClientStream]:
        return self._open(TELEOPERATE, ClientCodec())

    @asynccontextmanager
    async def connect_cameras(self) -> AsyncIterator[FetchPicture]:
        async with self._open(FETCH_PICTURES, Unchanged()) as stream:
            yield partial(fetch_picture, stream)

    @asynccontextmanager
    async def _open(
        self, method: str, codec: Codec[Sent, Received]
    ) -> AsyncIterator[GrpcStream[Sent, Received]]:
        """One new connection, with one stream. Errors from the block come out as they are, not in a group."""
        failure: Exception | None = None
        async with asyncio_loop() as loop:
            opened: asyncio.Future[GrpcStream[Sent, Received]] = loop.create_future()
            call = loop.create_task(self._call(method, codec, opened))
            try:
                with trio.move_on_after(CONNECT_TIMEOUT) as waiting:
                    stream = await result_of(opened)
                if waiting.cancelled_caught:
                    raise LinkError(f"{self._address} did not answer within {CONNECT_TIMEOUT:g} s")
                yield stream
            except Exception as error:
                failure = error
            finally:
                call.cancel()
        if failure:
            raise failure

    async def fetch_refusals(self) -> list[Refusal]:
        """Over a connection of its own."""
        async with asyncio_loop() as loop:
            outcome = await result_of(loop.create_task(self._fetch()))
        if isinstance(outcome, LinkError):
            raise outcome
        return outcome

    async def operate(self, operation: Operation) -> str | None:
        """Over a connection of its own. Returns None once it is done, or why it was not."""
        async with asyncio_loop() as loop:
            call = loop.create_task(self._operate(operation))
            try:
                outcome = await result_of(call)
            finally:
                call.cancel()
        if isinstance(outcome, LinkError):
            raise outcome
        return outcome

    async def _operate(self, operation: Operation) -> str | LinkError | None:
        """In asyncio."""
        try:
            async with (
                asyncio.timeout(_HOME_TIMEOUT if operation.kind is OperationKind.HOME else _FETCH_TIMEOUT),
                self._channel() as channel,
                channel.request(OPERATE, Cardinality.UNARY_UNARY, bytes, bytes) as call,
            ):
                await call.send_message(encode_operation(operation), end=True)
                answer = await call.recv_message()
            return decode_operated(answer or b"")
        except ProtocolError as error:
            return error
        except _FAILURES as error:
            if isinstance(error, GRPCError) and error.status is Status.UNIMPLEMENTED:
                return LinkError(
                    f"the robot at {self._address} is too old to take {operation.kind} from a client: "
                    f"upgrade cmvr-es there, or run `cmvr-es ctl {operation.kind}` on its computer"
                )
            return LinkError(self._explain(error))

    async def _fetch(self) -> list[Refusal] | LinkError:
        """In asyncio."""
        try:
            async with (
                asyncio.timeout(_FETCH_TIMEOUT),
                self._channel() as channel,
                channel.request(FETCH_REFUSALS, Cardinality.UNARY_STREAM, bytes, bytes) as call,
            ):
                await call.send_message(b"", end=True)
                return [decode_refusal(data) async for data in call]
        except ProtocolError as error:
            return error
        except _FAILURES as error:
            return LinkError(self._explain(error))

    @asynccontextmanager
    async def _channel(self) -> AsyncIterator[Channel]:
        config = Configuration(
            http2_connection_window_size=WINDOW_BYTES,
            http2_stream_window_size=WINDOW_BYTES,
            ssl_target_name_override=tls.ROBOT_NAME,
        )
        async with Channel(*self._address, codec=RawCodec(), ssl=self._context, config=config) as channel:
            if not await connects(channel):
                raise StreamTerminatedError
            yield channel

    async def _call(
        self, method: str, codec: Codec[Sent, Received], opened: "asyncio.Future[GrpcStream[Sent, Received]]"
    ) -> None:
        """In asyncio: holds the call open until it is cancelled, or the connection ends."""
        try:
            async with (
                self._channel() as channel,
                channel.request(method, Cardinality.STREAM_STREAM, bytes, bytes) as call,
            ):
                await call.send_request()
                await call.recv_initial_metadata()  # The first proof that the robot accepts our keys.
                stream = GrpcStream(call, codec)
                if not opened.done():
                    opened.set_result(stream)
                try:
                    await until_terminated(call)
                finally:
                    stream.hang_up()
        except _FAILURES as error:
            if not opened.done():
                opened.set_exception(LinkError(self._explain(error)))

    def _explain(self, error: Exception) -> str:
        if isinstance(error, ConnectionRefusedError):
            return f"nothing is listening at {self._address}: start robot-edge, or check the address"
        if isinstance(error, GRPCError):
            return f"{self._address} refused the stream: {text(error.message or error.status.name)}"
        if isinstance(error, StreamTerminatedError | H2Error):
            keys = "has keys from another run of `cmvr-es certs`" if self._context else "needs link.tls"
            return f"{self._address} hung up without answering: it {keys}, or has too many connections"
        if self._context and isinstance(error, ssl.SSLError | ConnectionResetError):
            return (
                f"TLS with {self._address} failed ({error}): both need keys from one run of `cmvr-es certs`"
            )
        return f"cannot reach {self._address}: {str(error) or 'it did not answer in time'}"
