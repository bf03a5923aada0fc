"""A ring of records in shared memory. The device thread overwrites the oldest, and never waits."""

import ctypes
import mmap
import os
import weakref

from cmvr_es.base.compiled import compiled
from cmvr_es.base.native import exchange, memcpy
from cmvr_es.base.records import Record

HEADER_BYTES = 64
"""The file begins with the count of records written so far. Record n is then in slot n % capacity."""


class Ring(Record):
    """As zeros, it keeps nothing."""

    descriptor: int
    """Of the memory, for the reader's process to map."""
    address: int
    size: int
    capacity: int
    written: int
    memory: object

    def __init__(self, kind: type[Record], capacity: int) -> None:
        self.size, self.capacity = ctypes.sizeof(kind), capacity
        self.descriptor, length = os.memfd_create("cmvr-es-ticks"), HEADER_BYTES + self.size * capacity
        os.posix_fallocate(self.descriptor, 0, length)
        # Populated now, so that no tick waits for a page fault.
        self.memory = memory = mmap.mmap(self.descriptor, length, mmap.MAP_SHARED | mmap.MAP_POPULATE)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        weakref.finalize(memory, os.close, self.descriptor)

    @compiled
    def push(self, address: int, size: int) -> None:
        if self.capacity:
            if size != self.size:
                raise ValueError("the record is not of the ring's size")
            memcpy(self.address + HEADER_BYTES + self.written % self.capacity * size, address, size)
            self.written += 1
            exchange(self.address, self.written)
