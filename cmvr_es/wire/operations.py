"""The `Operate` call's messages, and the robot's end of it."""

import asyncio
from typing import Any

import grpclib.server
import trio
from grpclib.const import Status
from grpclib.exceptions import GRPCError

from cmvr_es.base.errors import ProtocolError
from cmvr_es.base.messages import Operation, OperationKind
from cmvr_es.wire._generated.cmvr.teleop import v1 as pb
from cmvr_es.wire.codec import parse
from cmvr_es.wire.grpc_stream import SERVICE
from cmvr_es.wire.internals import receive_at_most
from cmvr_es.wire.stream import Service
from cmvr_es.wire.values import text

OPERATE = f"{SERVICE}/Operate"
MAX_CALLS, _MAX_REQUEST_BYTES = 4, 4096
_PAUSE, _REQUEST_TIMEOUT = 0.005, 2.0
"""Seconds before a request is read, so that these calls cannot crowd out control; and for it to come."""


def encode_operation(operation: Operation) -> bytes:
    session, kind, task, success = operation
    return bytes(pb.Operation(session, pb.OperationKind[kind.name if kind else "UNSPECIFIED"], task, success))


def decode_operation(data: bytes) -> Operation:
    message = parse(pb.Operation, data)
    kind = next((each for each in OperationKind if pb.OperationKind[each.name] == message.kind), None)
    return Operation(text(message.session), kind, message.task, message.success)


def decode_operated(data: bytes) -> str | None:
    outcome = parse(pb.Operated, data)
    return None if outcome.done else text(outcome.refusal) or "the robot gave no reason"


class Operations:
    def __init__(self, service: Service, nursery: trio.Nursery) -> None:
        self._service, self._nursery, self._calls = service, nursery, 0

    async def serve(self, call: grpclib.server.Stream[Any, Any]) -> None:
        """In asyncio."""
        if self._calls >= MAX_CALLS:
            raise GRPCError(Status.RESOURCE_EXHAUSTED, f"the limit is {MAX_CALLS} calls at a time: try again")
        self._calls += 1
        try:
            await asyncio.sleep(_PAUSE)
            async with asyncio.timeout(_REQUEST_TIMEOUT):
                operation = decode_operation(await receive_at_most(call, _MAX_REQUEST_BYTES) or b"")
            refusal = await self._in_trio(operation)
            await call.send_message(bytes(pb.Operated(done=refusal is None, refusal=refusal or "")))
        except ProtocolError as error:
            raise GRPCError(Status.INVALID_ARGUMENT, str(error)) from None
        except TimeoutError:
            raise GRPCError(Status.DEADLINE_EXCEEDED, "no request came") from None
        finally:
            self._calls -= 1

    async def _in_trio(self, operation: Operation) -> str | None:
        """The work ends with the call, so a motion cannot outlive the client that waits for it."""
        scope, ended = trio.CancelScope(), asyncio.Event()
        refusal: str | None = "robot-edge is exiting"

        async def work() -> None:
            nonlocal refusal
            try:
                with scope:
                    refusal = await self._service.operate(operation)
            finally:
                ended.set()

        try:
            self._nursery.start_soon(work)
        except RuntimeError:  # The nursery has closed.
            return refusal
        try:
            await ended.wait()
        finally:
            scope.cancel()
        return refusal
