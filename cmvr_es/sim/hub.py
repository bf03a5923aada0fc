"""The simulator's compiled loop: it answers the frames on each rig's sockets, and steps the physics."""

import errno
import select
from typing import Annotated

from cmvr_es.base.compiled import compiled, entry
from cmvr_es.base.native import Timespec, address_of, close_descriptor, poll_descriptors, read_bytes, size_of
from cmvr_es.base.records import MAX_ARMS, Array, Int32, Pointer, Record
from cmvr_es.devices.frames import Batch
from cmvr_es.sim.rig import RigCore, advance_together

MOST_WIRES = 64
NO_WIRE = -1
_READABLE = select.POLLIN
_SHORTEST_FRAME = 16
"""Bytes: `struct can_frame`."""
_PASSING = (errno.EAGAIN, errno.EINTR, errno.ENETDOWN, errno.ECONNRESET)
"""A reset is reported ahead of the last frames that the other end sent, which may be its Disables."""
_IDLE_MS = 4
"""Time passes for the motors when no one is talking to them, too."""
_LONGEST_GAP = 0.02
"""Seconds. The rigs' time stands still for the rest of any longer wait for a processor.

So after a freeze there is no backlog of physics to delay the replies, and no joint jumps.
"""


class Plug(Record):
    """Hands a socket to the hub, which will close it."""

    rig: int
    descriptor: int


class _Watch(Record):
    """`struct pollfd`, on a little-endian computer."""

    descriptor: Int32
    events: Int32
    """Those that are asked for, and in the upper half those that happened."""


class Hub(Record):
    """As on a real bus, every wire of a rig hears every frame. One that does not read loses frames."""

    rigs: Annotated[Array[Pointer[RigCore]], MAX_ARMS]
    rig_count: int
    arms_in_scene: int
    """They share one world, which waits until all are here."""
    watches: Annotated[Array[_Watch], 1 + MOST_WIRES]
    """First a pipe that brings plugs, and whose end ends `run`. Then the wires."""
    rig_of: Annotated[Array[int], 1 + MOST_WIRES]
    wire_count: int
    nap: float
    """Seconds from being woken to answering."""
    is_running: bool
    plug: Plug
    heard: Batch
    replies: Batch
    clock: Timespec

    def __init__(self, plugs: int = NO_WIRE) -> None:
        self.watches[0].descriptor, self.watches[0].events = plugs, _READABLE

    @entry
    def run(self) -> None:
        time = last = self.clock.now()
        self.is_running = True
        while self.is_running:
            if self.wait(_IDLE_MS) and self.nap:
                self.clock.sleep_until(self.clock.now() + self.nap)
                self.wait(0)
            now = self.clock.now()
            time, last = time + min(now - last, _LONGEST_GAP), now
            if self.watches[0].events != _READABLE:
                self._take_plug()
            for rig in range(self.rig_count):
                self.rigs[rig][0].lag = now - time
            self.serve(time)

    @compiled
    def wait(self, milliseconds: int) -> bool:
        """Returns whether anything has arrived."""
        return bool(poll_descriptors(address_of(self.watches), 1 + self.wire_count, milliseconds) > 0)

    @compiled
    def serve(self, now: float) -> None:
        """After `wait`. Replies go first, so that none waits for physics."""
        for wire in range(self.wire_count, 0, -1):
            if self.watches[wire].events != _READABLE and not self._answer(now, wire):
                self._drop(wire)
        if self.rig_count == self.arms_in_scene == MAX_ARMS:
            advance_together(self.rigs[0][0], self.rigs[1][0], now)
        elif self.rig_count >= self.arms_in_scene:
            for rig in range(self.rig_count):
                self.rigs[rig][0].advance(now)

    @compiled
    def connect(self, rig: int, descriptor: int) -> None:
        self.rig_count = max(self.rig_count, rig + 1)
        if descriptor == NO_WIRE:
            return
        if self.wire_count == MOST_WIRES:
            close_descriptor(descriptor)
            return
        self.wire_count += 1
        watch = self.watches[self.wire_count]
        watch.descriptor, watch.events, self.rig_of[self.wire_count] = descriptor, _READABLE, rig

    def drop_all(self) -> None:
        while self.wire_count:
            self._drop(self.wire_count)

    @compiled
    def _take_plug(self) -> None:
        if read_bytes(self.watches[0].descriptor, address_of(self.plug), size_of(self.plug)) > 0:
            self.connect(self.plug.rig, self.plug.descriptor)
        else:
            self.is_running = False

    @compiled
    def _answer(self, now: float, wire: int) -> bool:
        """Returns whether the wire is still there."""
        heard, replies, rig = self.heard, self.replies, self.rig_of[wire]
        if self.rigs[rig][0].has_drives:
            return self.rigs[rig][0].serve(now, self.watches[wire].descriptor)
        is_there = heard.receive(self.watches[wire].descriptor) or heard.error.code in _PASSING
        replies.count = 0
        for index in range(heard.count):
            frame = heard.frames[index]
            if heard.messages[index].received < _SHORTEST_FRAME:
                frame.length = 0
            if self.rigs[rig][0].answer(now, frame, replies.frames[replies.count]):
                replies.count += 1
        for listener in range(1, 1 + self.wire_count):
            if self.rig_of[listener] == rig:
                if listener != wire:
                    heard.send(self.watches[listener].descriptor)
                replies.send(self.watches[listener].descriptor)
        return is_there

    @compiled
    def _drop(self, wire: int) -> None:
        close_descriptor(self.watches[wire].descriptor)
        self.watches[wire], self.rig_of[wire] = self.watches[self.wire_count], self.rig_of[self.wire_count]
        self.wire_count -= 1
