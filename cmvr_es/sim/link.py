"""A slow network between a client and its real transport."""

import contextlib
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Generic, TypeVar

import trio

from cmvr_es.errors import LinkError
from cmvr_es.messages import ClientFrame, RobotFrame
from cmvr_es.wire.stream import ClientStream, Connect

T = TypeVar("T")
U = TypeVar("U")
_IN_FLIGHT = 1024


class Pipe(Generic[T]):
    """One direction of a connection. As with TCP, order is kept, and a full pipe blocks its sender."""

    def __init__(self, delay: float = 0.0) -> None:
        self.delay = delay
        self.stalled_until = -math.inf
        self._entrance, self._exit = trio.open_memory_channel[tuple[float, T | LinkError]](_IN_FLIGHT)

    async def send(self, frame: T | LinkError) -> None:
        """An error is raised at the other end, in its turn."""
        try:
            await self._entrance.send((trio.current_time() + self.delay, frame))
        except (trio.ClosedResourceError, trio.BrokenResourceError):
            raise LinkError("the stream was closed") from None

    async def receive(self) -> T:
        try:
            due, frame = await self._exit.receive()
        except trio.EndOfChannel:
            due, frame = trio.current_time() + self.delay, LinkError("the stream was closed")
        while trio.current_time() < (arrival := max(due, self.stalled_until)):
            await trio.sleep_until(arrival)
        if isinstance(frame, LinkError):
            raise frame
        return frame

    def close(self) -> None:
        self._entrance.close()


class End(Generic[T, U]):
    """A stream made of two pipes."""

    def __init__(self, outgoing: Pipe[T], incoming: Pipe[U]) -> None:
        self.outgoing, self.incoming = outgoing, incoming

    async def send(self, frame: T) -> None:
        await self.outgoing.send(frame)

    async def receive(self) -> U:
        return await self.incoming.receive()


def delayed(connect: Connect, delay: float) -> Connect:
    """Adds `delay` seconds each way."""

    @contextlib.asynccontextmanager
    async def connect_slowly() -> AsyncIterator[ClientStream]:
        up, down = Pipe[ClientFrame](delay), Pipe[RobotFrame](delay)

        async def carry(source: Callable[[], Awaitable[T]], sink: Callable[[T], Awaitable[None]]) -> None:
            try:
                while True:
                    await sink(await source())
            except LinkError as error:
                await down.send(error)

        failure = None
        async with connect() as stream, trio.open_nursery() as nursery:
            nursery.start_soon(carry, up.receive, stream.send)
            nursery.start_soon(carry, stream.receive, down.send)
            try:
                yield End(up, down)
            except LinkError as error:
                failure = error
            nursery.cancel_scope.cancel()
        if failure:
            raise failure

    return connect_slowly
