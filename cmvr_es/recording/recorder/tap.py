"""Collects what happens in an edge into bounded buffers. Nothing here waits, or does I/O."""

import logging
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Generic, TypeVar

import trio

from cmvr_es.base.messages import ClientFrame, ClientKind, Open, Refusal, RobotFrame
from cmvr_es.base.pacing import Clock
from cmvr_es.edges.base import Edge
from cmvr_es.edges.robot.service import RobotEdge
from cmvr_es.edges.samples import Inputs, Outputs
from cmvr_es.recording.entries import Decided, Entry, Framed, Gap, Logged, Marked, Ticked
from cmvr_es.wire.stream import ClientStream, Connect, RobotStream, Serve, Service, Stream

BUFFERED_TICKS, BUFFERED_OTHERS = 2048, 4096
"""About 2.5 s. Past that, the oldest are dropped, and counted."""

Sent = TypeVar("Sent", ClientFrame, RobotFrame)
Received = TypeVar("Received", ClientFrame, RobotFrame)


class Tap(logging.Handler):
    """`_on_tick` belongs to the device thread, and the rest to Trio."""

    def __init__(self, clock: Clock) -> None:
        super().__init__()
        self.clock = clock
        self.dropped_ticks = 0
        self._ticks: deque[Ticked] = deque(maxlen=BUFFERED_TICKS)
        self._others: deque[Entry] = deque(maxlen=BUFFERED_OTHERS)
        self._marks: deque[Marked] = deque(maxlen=BUFFERED_OTHERS)
        self._ticked = self._dropped_others = self._next_index = 0
        self._kept_until = clock()

    def watch(self, edge: Edge[Any, Any]) -> None:
        """Call it before the edge runs: a replay must begin with the first tick."""
        self._schedule = edge.loop.schedule
        edge.loop.observers.append(self._on_tick)
        if isinstance(edge, RobotEdge):
            edge.robot.answer_taps.append(lambda _, answer: self.add(Decided(self.clock(), answer)))

    def tapped_connect(self, connect: Connect) -> Connect:
        @asynccontextmanager
        async def tapped() -> AsyncIterator[ClientStream]:
            async with connect() as stream:
                yield _TappedStream(stream, self)

        return tapped

    def tapped_serve(self, serve: Serve) -> Serve:
        async def tapped(service: Service, task_status: trio.TaskStatus[None]) -> None:
            await serve(_TappedService(service, self), task_status)

        return tapped

    def add(self, entry: Entry) -> None:
        if isinstance(entry, Marked):  # Apart, so that no amount of traffic can push one out.
            self._marks.append(entry)
        else:
            self._dropped_others += len(self._others) == BUFFERED_OTHERS
            self._others.append(entry)

    def emit(self, record: logging.LogRecord) -> None:
        # A path on the command line need not be UTF-8, and protobuf takes nothing else.
        self.add(
            Logged(self.clock(), record.levelname, record.getMessage().encode(errors="replace").decode())
        )

    def drain(self) -> list[Entry]:
        """All that has come since the last call, with a `Gap` wherever something was dropped."""
        entries: list[Entry] = [*self._others, *self._marks]
        self._others.clear()
        self._marks.clear()
        for _ in range(len(self._ticks)):
            tick = self._ticks.popleft()
            if (dropped := tick.number - self._next_index) or self._dropped_others:
                entries.append(Gap(tick.time, self._kept_until, dropped, self._dropped_others))
                self.dropped_ticks, self._dropped_others = self.dropped_ticks + dropped, 0
            entries.append(tick)
            self._next_index, self._kept_until = tick.number + 1, tick.time
        return entries

    def _on_tick(self, now: float, inputs: Inputs[Any], outputs: Outputs[Any]) -> None:
        late, took = self._schedule.lateness(now), self.clock() - now
        self._ticks.append(Ticked(now, self._ticked, late, took, inputs, outputs))
        self._ticked += 1


class _TappedStream(Generic[Sent, Received]):
    def __init__(self, stream: Stream[Sent, Received], tap: Tap) -> None:
        self._stream: Stream[Sent, Received] = stream
        self._tap, self._observer = tap, False

    async def send(self, frame: Sent) -> None:
        self._note(frame)
        await self._stream.send(frame)

    async def receive(self) -> Received:
        frame = await self._stream.receive()
        if isinstance(frame.body, Open):
            self._observer = frame.body.kind is ClientKind.OBSERVER
        self._note(frame)
        return frame

    def _note(self, frame: ClientFrame | RobotFrame) -> None:
        if not self._observer:  # Its states would only be copies.
            self._tap.add(Framed(self._tap.clock(), frame))


class _TappedService:
    def __init__(self, service: Service, tap: Tap) -> None:
        self._service, self._tap = service, tap

    async def teleoperate(self, stream: RobotStream) -> None:
        await self._service.teleoperate(_TappedStream(stream, self._tap))

    def refusals(self) -> list[Refusal]:
        return self._service.refusals()
