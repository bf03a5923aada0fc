"""Channels of size one that keep only the newest value: between Trio's tasks, and to and from compiled code.

Trio's memory channel would not do: it is not thread-safe, and when full it keeps the old item.
"""

import ctypes
import os
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Generic, TypeVar

import trio

from cmvr_es.base.compiled import entry
from cmvr_es.base.native import address_of, eventfd_write, exchange, memcpy, size_of
from cmvr_es.base.records import Array, Record

T = TypeVar("T")
R = TypeVar("R", bound=Record)
_INDEX, _FRESH = 3, 4


class Channel(Record):
    """Carries one kind of record from one thread to another. Neither ever waits, or sees half of one.

    It is a triple buffer: each side owns one, and trades it for the spare in a single atomic step.
    """

    spare: int
    """The spare's index, with `_FRESH` while it is unread. First, so that its address is the record's."""
    writing: int
    reading: int
    size: int
    buffers: int
    lengths: Annotated[Array[int], 3]
    wake: int
    """An eventfd that is written after each value, or -1."""
    memory: object

    def __init__(self, kind: type[Record]) -> None:
        self.size = ctypes.sizeof(kind)
        self.memory = memory = bytearray(3 * self.size)
        self.buffers = address_of(ctypes.c_char.from_buffer(memory))
        self.writing, self.spare, self.reading, self.wake = 0, 1, 2, -1

    @entry
    def publish(self, address: int, length: int) -> None:
        """Of a record that ends in a long array, only the part in use need be sent."""
        if not 0 <= length <= self.size:
            raise ValueError("the record is larger than the channel's")
        memcpy(self.buffers + self.writing * self.size, address, length)
        self.lengths[self.writing] = length
        self.writing = exchange(address_of(self), self.writing | _FRESH) & _INDEX
        if self.wake >= 0:
            eventfd_write(self.wake, 1)

    @entry
    def fetch(self, address: int, room: int) -> bool:
        """Copies the newest value there, unless it has been fetched already."""
        if room != self.size:
            raise ValueError("the record is not of the channel's size")
        if not self.spare & _FRESH:
            return False
        self.reading = exchange(address_of(self), self.reading) & _INDEX
        memcpy(address, self.buffers + self.reading * self.size, self.lengths[self.reading])
        return True

    def send(self, record: Record) -> None:
        self.publish(address_of(record), size_of(record))


class ToDevice(Generic[T]):
    """Trio's end of a channel into the device thread.

    `publish` turns a value into records, and sends them.
    """

    def __init__(self, initial: T, publish: Callable[[T], None]) -> None:
        self._publish = publish
        self.send(initial)

    def send(self, value: T) -> None:
        """Overwrites, and never blocks."""
        self._publish(value)
        self._value = value

    def peek(self) -> T:
        return self._value


class FromDevice(trio.abc.ReceiveChannel[R], Generic[R]):
    """Trio's end of a channel out of the device thread. A record that it has given out never changes."""

    def __init__(self, channel: Channel, kind: type[R], wakes: bool = False) -> None:
        """Only a channel that `wakes` can be awaited, which costs its sender a system call."""
        self._channel, self._kind = channel, kind
        self._newest = self._received = kind()
        self._blank = kind()
        if wakes:
            channel.wake = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
            weakref.finalize(self, os.close, channel.wake)

    def peek(self) -> R:
        """Zeros, until the first value."""
        if self._channel.fetch(address_of(self._blank), size_of(self._blank)):
            self._newest, self._blank = self._blank, self._kind()
        return self._newest

    async def receive(self) -> R:
        """Waits for a value that was sent since the last `receive`. Cancelling it loses nothing."""
        if self.peek() is not self._received:
            await trio.lowlevel.checkpoint()
        while self.peek() is self._received:
            await trio.lowlevel.wait_readable(self._channel.wake)
            with suppress(BlockingIOError):
                os.eventfd_read(self._channel.wake)
        self._received = self._newest
        return self._newest

    async def aclose(self) -> None:
        await trio.lowlevel.checkpoint()
