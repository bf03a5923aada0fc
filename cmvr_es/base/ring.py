"""A ring of records in shared memory. The device thread overwrites the oldest, and never waits."""

import ctypes
import mmap
import os
import threading
import weakref

from cmvr_es.base.compiled import compiled
from cmvr_es.base.native import exchange, memcpy
from cmvr_es.base.records import Record

HEADER_BYTES = 64
"""The file begins with the count of records written so far. Record n is then in slot n % capacity."""
_MFD_CLOEXEC = 1


def _memory_file() -> int:
    """Not `os.memfd_create`, which conda-forge's Python lacks."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"cmvr-es-ticks", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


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
        self.descriptor, length = _memory_file(), HEADER_BYTES + self.size * capacity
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


class RingReader:
    """In any process that has the ring's descriptor. The writer knows nothing of it."""

    def __init__(self, descriptor: int, size: int, capacity: int) -> None:
        self.next = 0
        """The number of the first record that has been neither read nor lost."""
        self._size, self._capacity = size, capacity
        self._memory = mmap.mmap(descriptor, HEADER_BYTES + size * capacity, prot=mmap.PROT_READ)
        self._count = memoryview(self._memory)[:8].cast("q")
        self._lock = threading.Lock()

    def read(self) -> tuple[int, bytes]:
        """The whole records that are new, and the number of the first. Any before that were overwritten."""
        end = self._written()
        first = max(self.next, end - self._capacity)
        records = self._copy(first, end)
        # The writer may be in the middle of one more, in the slot of the oldest.
        whole = min(max(first, self._written() + 1 - self._capacity), end)
        self.next = end
        return whole, records[(whole - first) * self._size :]

    def _copy(self, first: int, end: int) -> bytes:
        start, length = HEADER_BYTES + first % self._capacity * self._size, (end - first) * self._size
        records = self._memory[start : start + length]
        return records + self._memory[HEADER_BYTES : HEADER_BYTES + length - len(records)]

    def _written(self) -> int:
        self._fence()
        count = self._count[0]
        self._fence()
        return count

    def _fence(self) -> None:
        """Python has none. But neither x86 nor Armv8 moves a read across a release and then an acquire."""
        with self._lock:
            pass
        with self._lock:
            pass
