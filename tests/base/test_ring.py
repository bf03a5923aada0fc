import ctypes

import numpy as np

from cmvr_es.base.records import Record
from cmvr_es.base.ring import HEADER_BYTES, Ring, RingReader


class Pair(Record):
    number: int
    again: int


def ring_of(capacity):
    ring = Ring(Pair, capacity)
    return ring, RingReader(ring.descriptor, ring.size, capacity)


def push(ring, count):
    for _ in range(count):
        pair = Pair(ring.written, ring.written)
        ring.push(ctypes.addressof(pair), ring.size)


def read(reader):
    first, records = reader.read()
    numbers, again = np.frombuffer(records, np.int64).reshape(-1, 2).T.tolist()
    assert numbers == again == list(range(first, first + len(numbers)))
    return numbers


def test_every_record_comes_once_across_the_wrap():
    (ring, reader), seen = ring_of(8), []
    for count in (0, 3, 7, 0, 6, 1, 7, 7):
        push(ring, count)
        seen += read(reader)
    assert seen == list(range(31))


def test_an_overrun_loses_the_oldest_and_the_one_being_overwritten():
    ring, reader = ring_of(8)
    push(ring, 21)
    ctypes.c_int64.from_address(ring.address + HEADER_BYTES + 21 % 8 * ring.size).value = 21
    assert read(reader) == list(range(14, 21))


def test_what_is_overwritten_during_the_copy_is_dropped(monkeypatch):
    ring, reader = ring_of(8)
    copy = reader._copy
    for during, whole in ((4, [3, 4, 5]), (30, [])):
        push(ring, 6)
        monkeypatch.setattr(reader, "_copy", lambda *ends, during=during: push(ring, during) or copy(*ends))
        assert read(reader) == whole
    monkeypatch.undo()
    assert read(reader) == list(range(39, 46))
