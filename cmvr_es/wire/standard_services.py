"""gRPC's reflection and health services, for tools such as grpcurl. All of this runs in asyncio."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, Generic, TypeVar

import grpclib.server
from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.message import DecodeError, Message
from grpclib.const import Cardinality, Handler, Status
from grpclib.exceptions import GRPCError
from grpclib.health.v1 import health_pb2
from grpclib.reflection.service import ServerReflection
from grpclib.reflection.v1 import reflection_pb2

from cmvr_es.wire.descriptors import DESCRIPTORS
from cmvr_es.wire.grpc_stream import SERVICE
from cmvr_es.wire.internals import receive_at_most

MAX_CALLS = 8
"""Of each method at a time. Together they stay well under the limit on connections."""
_MAX_REQUEST_BYTES = 1024
_PAUSE = 0.005
"""Seconds before each request is read, so that these calls cannot crowd out control."""
_REQUEST_TIMEOUT = 60.0
_OURS, _HEALTH = SERVICE.removeprefix("/"), "grpc.health.v1.Health"
_NAMES = (_OURS, _HEALTH, "grpc.reflection.v1.ServerReflection")
_Health = health_pb2.HealthCheckResponse

Request = TypeVar("Request", bound=Message)


class _Call(Generic[Request]):
    """A call in protobuf messages. Unlike grpclib's own, it bounds their size and rate."""

    def __init__(self, call: grpclib.server.Stream[Any, Any], request_type: type[Request]) -> None:
        self._call, self._request_type = call, request_type

    async def __aiter__(self) -> AsyncIterator[Request]:
        while (request := await self.receive()) is not None:
            yield request

    async def receive(self) -> Request | None:
        await asyncio.sleep(_PAUSE)
        try:
            async with asyncio.timeout(_REQUEST_TIMEOUT):
                data = await receive_at_most(self._call, _MAX_REQUEST_BYTES)
            return None if data is None else self._request_type.FromString(data)
        except TimeoutError:
            raise GRPCError(Status.DEADLINE_EXCEEDED, f"no request came in {_REQUEST_TIMEOUT:g} s") from None
        except DecodeError:
            raise GRPCError(Status.INVALID_ARGUMENT, "the request could not be decoded") from None

    async def send_message(self, reply: Message) -> None:
        await self._call.send_message(reply.SerializeToString())


class StandardServices:
    def __init__(self) -> None:
        self._under_way: Counter[object] = Counter()
        self._reflection = ServerReflection(_service_names=_NAMES, _pool=_Pool())

    def __mapping__(self) -> dict[str, Handler]:
        def handler(method: Any, cardinality: Cardinality, request_type: type[Message]) -> Handler:
            return Handler(partial(self._serve, method, request_type), cardinality, bytes, bytes)

        reflect = self._reflection.ServerReflectionInfo
        reflection = handler(reflect, Cardinality.STREAM_STREAM, reflection_pb2.ServerReflectionRequest)
        return {
            f"/{_HEALTH}/Check": handler(_check, Cardinality.UNARY_UNARY, health_pb2.HealthCheckRequest),
            f"/{_HEALTH}/Watch": handler(_watch, Cardinality.UNARY_STREAM, health_pb2.HealthCheckRequest),
            # The two versions have the same bytes.
            "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo": reflection,
            "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": reflection,
        }

    async def _serve(
        self,
        method: Callable[[_Call[Request]], Awaitable[None]],
        request_type: type[Request],
        call: grpclib.server.Stream[Any, Any],
    ) -> None:
        if self._under_way[method] >= MAX_CALLS:
            raise GRPCError(Status.RESOURCE_EXHAUSTED, f"the limit is {MAX_CALLS} calls of this method")
        self._under_way[method] += 1
        try:
            await method(_Call(call, request_type))
        finally:
            self._under_way[method] -= 1


class _Pool:
    """A descriptor pool that also finds methods, as reflection requires."""

    def __init__(self) -> None:
        self._pool = pool = descriptor_pool.DescriptorPool()
        for file in descriptor_pb2.FileDescriptorSet.FromString(DESCRIPTORS).file:
            pool.Add(file)
        for module in (health_pb2, reflection_pb2):
            pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pool, name)

    def FindFileContainingSymbol(self, symbol: str) -> Any:  # noqa: N802
        with suppress(KeyError):
            return self._pool.FindMethodByName(symbol).containing_service.file
        return self._pool.FindFileContainingSymbol(symbol)


async def _names_ours(call: _Call[health_pb2.HealthCheckRequest]) -> bool:
    """The empty name stands for the whole server."""
    if (request := await call.receive()) is None:
        raise GRPCError(Status.INVALID_ARGUMENT, "no request was sent")
    return request.service in ("", *_NAMES)


async def _check(call: _Call[health_pb2.HealthCheckRequest]) -> None:
    if not await _names_ours(call):
        raise GRPCError(Status.NOT_FOUND, f"unknown service: ask for {_OURS}")
    await call.send_message(_Health(status=_Health.SERVING))


async def _watch(call: _Call[health_pb2.HealthCheckRequest]) -> None:
    """It serves for as long as it listens, so the only news is the end of the connection."""
    is_ours = await _names_ours(call)
    await call.send_message(_Health(status=_Health.SERVING if is_ours else _Health.SERVICE_UNKNOWN))
    await asyncio.get_running_loop().create_future()
