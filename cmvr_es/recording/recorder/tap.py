"""Collects what happens in an edge into bounded buffers. Nothing here waits, or does I/O."""

import ctypes
import logging
import pickle
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import Any, Generic, TypeVar

import numpy as np
import trio

from cmvr_es.base.messages import ClientFrame, ClientKind, Open, Operation, Refusal, RobotFrame
from cmvr_es.base.pacing import Clock
from cmvr_es.base.pictures import Picture
from cmvr_es.base.records import Name, Record
from cmvr_es.base.ring import Ring
from cmvr_es.base.texts import TextNews
from cmvr_es.edges.base import Edge
from cmvr_es.edges.robot.service import RobotEdge
from cmvr_es.edges.robot.slot import CommandSlot, PlannerInput
from cmvr_es.recording.entries import (
    KEPT_GUIDANCE,
    Decided,
    Entry,
    Feed,
    Framed,
    Layout,
    Logged,
    Marked,
    Taken,
)
from cmvr_es.wire.stream import ClientStream, Connect, RobotStream, Serve, Service, Stream

BUFFERED_TICKS, BUFFERED_OTHERS = 2048, 4096
"""Two seconds or more. Past that, the oldest are dropped, and counted."""
BUFFERED_PICTURES = 256

Sent = TypeVar("Sent", ClientFrame, RobotFrame)
Received = TypeVar("Received", ClientFrame, RobotFrame)


class Tap(logging.Handler):
    """It belongs to Trio. Ticks go round it, from the device thread straight into the ring."""

    def __init__(self, clock: Clock) -> None:
        super().__init__()
        self.clock = clock
        self._others: deque[Entry] = deque(maxlen=BUFFERED_OTHERS)
        self._marks: deque[Marked] = deque(maxlen=BUFFERED_OTHERS)
        self._pictures: deque[Taken] = deque(maxlen=BUFFERED_PICTURES)
        self._guidance: deque[tuple[int, PlannerInput]] = deque(maxlen=KEPT_GUIDANCE)
        self._texts, self._ring, self._dropped_others = TextNews(), Ring.__new__(Ring), 0

    def watch(self, edge: Edge[Any, Any]) -> Layout:
        """Call it before the edge runs: a replay must begin with the first tick."""
        kind = edge.loop.record_type
        edge.loop.cycle.ring = Ring(kind, BUFFERED_TICKS + 1)  # One slot is always being written.
        self._ring = ring = edge.loop.cycle.ring
        if isinstance(edge, RobotEdge):
            edge.robot.answer_taps.append(lambda _, answer: self.add(Decided(self.clock(), answer)))
            edge.loop.guidance_taps.append(self._on_guidance)
        return Layout(
            ring.descriptor, ring.capacity, np.dtype(kind), [offset // 8 for offset in _text_offsets(kind)]
        )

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

    def add_picture(self, camera: str, picture: Picture) -> None:
        self._dropped_others += len(self._pictures) == BUFFERED_PICTURES
        self._pictures.append((camera, picture))

    def emit(self, record: logging.LogRecord) -> None:
        # A path on the command line need not be UTF-8, and protobuf takes nothing else.
        self.add(
            Logged(self.clock(), record.levelname, record.getMessage().encode(errors="replace").decode())
        )

    def repeat_texts(self) -> None:
        """In the next feed, for a recorder that has heard none."""
        self._texts = TextNews()

    def drain(self) -> Feed:
        """All that has come since the last call."""
        ticks = self._ring.written  # First: whatever those ticks refer to is older than they are.
        guidance = {number: pickle.dumps((aim.plan, aim.obstacle_set)) for number, aim in self._guidance}
        self._guidance.clear()
        # One at a time, since any thread may log.
        entries = [buffer.popleft() for buffer in (self._others, self._marks) for _ in range(len(buffer))]
        dropped, self._dropped_others = self._dropped_others, 0
        pictures = [self._pictures.popleft() for _ in range(len(self._pictures))]
        return Feed(ticks, *self._texts.take(), guidance, pickle.dumps(entries), dropped, pictures)

    def _on_guidance(self, number: int, slot: CommandSlot) -> None:
        if isinstance(slot.aim, PlannerInput):
            self._guidance.append((number, slot.aim))


def _text_offsets(kind: Any, start: int = 0) -> Iterator[int]:
    """In bytes, of every text in a record or an array, however deep."""
    if issubclass(kind, ctypes.Array):
        element: Any = kind._type_
        for index in range(ctypes.sizeof(kind) // ctypes.sizeof(element)):
            yield from _text_offsets(element, start + index * ctypes.sizeof(element))
    elif issubclass(kind, Record):
        for name, field, *_ in kind._fields_:
            offset = start + getattr(kind, name).offset
            yield from [offset] if kind.__annotations__[name] in (str, Name) else _text_offsets(field, offset)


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

    async def operate(self, operation: Operation) -> str | None:
        return await self._service.operate(operation)

    def refusals(self) -> list[Refusal]:
        return self._service.refusals()
