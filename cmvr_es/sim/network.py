"""An in-memory network for the mock clock. Like TCP it keeps order; it can be slowed, stalled and cut."""

import contextlib
import math
from collections import deque
from collections.abc import AsyncIterator, Callable
from typing import Generic, TypeVar

import trio

from cmvr_es.base.errors import LinkError
from cmvr_es.base.messages import ClientFrame, RobotFrame
from cmvr_es.base.pacing import sleeper
from cmvr_es.wire.stream import ClientStream, Service

T = TypeVar("T", ClientFrame, RobotFrame)
U = TypeVar("U", ClientFrame, RobotFrame)
Tap = Callable[[str, "ClientFrame | RobotFrame", float], None]
"""Takes the client's name, the frame, and when it was sent."""

_WINDOW = 256
"""Frames that may be unread before the sender blocks."""


class Pipe(Generic[T]):
    """One direction of a connection."""

    def __init__(self, network: "Network", client: str) -> None:
        self.stalled_until = -math.inf
        self.tamper: Callable[[T], list[T | LinkError]] | None = None
        """Replaces each frame. An error is raised at the far end, as for undecodable bytes."""
        self._network, self._client = network, client
        self._frames: deque[tuple[float, float, T | LinkError]] = deque()
        self._closed = False
        self._changed = trio.lowlevel.ParkingLot()

    async def send(self, frame: T) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        while len(self._frames) >= _WINDOW and not self._closed:
            await self._changed.park()
        if self._closed:
            raise LinkError("the stream was closed")
        for tap in self._network.sent_taps:
            tap(self._client, frame, trio.current_time())
        for item in self.tamper(frame) if self.tamper else [frame]:
            self._put(item)

    async def receive(self) -> T:
        await trio.lowlevel.checkpoint_if_cancelled()
        while not self._frames:
            await self._changed.park()
        while trio.current_time() < (arrival := max(self._frames[0][1], self.stalled_until)):
            await sleeper()(arrival)
        sent_at, _, frame = self._frames[0]
        if isinstance(frame, LinkError):
            raise type(frame)(*frame.args)
        self._frames.popleft()
        self._changed.unpark_all()
        for tap in self._network.taps:
            tap(self._client, frame, sent_at)
        return frame

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._put(LinkError("the stream was closed"))

    def _put(self, item: T | LinkError) -> None:
        now = trio.current_time()
        self._frames.append((now, now + self._network.delay, item))
        self._changed.unpark_all()


class End(Generic[T, U]):
    def __init__(self, outgoing: Pipe[T], incoming: Pipe[U]) -> None:
        self._outgoing: Pipe[T] = outgoing
        self._incoming: Pipe[U] = incoming

    async def send(self, frame: T) -> None:
        await self._outgoing.send(frame)

    async def receive(self) -> U:
        return await self._incoming.receive()


class Connection:
    def __init__(self, network: "Network", client: str) -> None:
        self.up, self.down = Pipe[ClientFrame](network, client), Pipe[RobotFrame](network, client)

    def cut(self) -> None:
        self.up.close()
        self.down.close()

    def stall(self, seconds: float) -> None:
        self.up.stalled_until = self.down.stalled_until = trio.current_time() + seconds


class Network:
    def __init__(self) -> None:
        self.delay = 0.0
        """Seconds, each way."""
        self.unreachable_until = -math.inf
        self.sent_taps: list[Tap] = []
        self.taps: list[Tap] = []
        """Told of each frame as it is delivered."""
        self.connections: dict[str, Connection] = {}
        """Each client's newest."""
        self._server: tuple[Service, trio.Nursery] | None = None

    async def serve(
        self, service: Service, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED
    ) -> None:
        async with trio.open_nursery() as sessions:
            self._server = (service, sessions)
            task_status.started()
            try:
                await trio.sleep_forever()
            finally:
                self._server = None

    @contextlib.asynccontextmanager
    async def connect(self, client: str = "ume") -> AsyncIterator[ClientStream]:
        await trio.lowlevel.checkpoint()
        if self._server is None or trio.current_time() < self.unreachable_until:
            raise LinkError("the robot cannot be reached")
        service, sessions = self._server
        self.connections[client] = connection = Connection(self, client)

        async def serve() -> None:
            try:
                await service.teleoperate(End(connection.down, connection.up))
            finally:
                connection.cut()

        sessions.start_soon(serve)
        try:
            yield End(connection.up, connection.down)
        finally:
            connection.cut()
