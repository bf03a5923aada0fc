"""The recorder's own process. Encoding and compressing would take the GIL from the edge's loop.

It reads pickled orders from the edge on standard input, and answers with a line of JSON for each piece of
news. It ends when the edge closes the pipe, so it finishes its files even if the edge was killed.
"""

import json
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from cmvr_es.base.background import run_in_background
from cmvr_es.recording.recorder.flight import FlightRecorder, Tell
from cmvr_es.recording.recorder.sink import Sink


class Setup(NamedTuple):
    header: dict[str, Any]
    descriptor: int | None
    """Of the recording's open file, if there is one."""
    flight_folder: Path
    dumps_kept: int


class Batch(NamedTuple):
    ticks: int
    entries: bytes


class Dump(NamedTuple):
    reason: str


class Goodbye(NamedTuple):
    pass


def keep(pipe: BinaryIO, tell: Tell) -> None:
    orders = _orders(pipe)
    if not isinstance(setup := next(orders, None), Setup):
        return
    flight, sink = FlightRecorder(setup.header, setup.flight_folder, setup.dumps_kept, tell), None
    if setup.descriptor is not None:
        sink = Sink(os.fdopen(setup.descriptor, "wb"), setup.header, lambda why: tell("ended", why))
    order = None
    for order in orders:
        if isinstance(order, Batch):
            flight.keep(*order)
            if sink:
                sink.put(order.entries)
        elif isinstance(order, Dump):
            flight.save(order.reason)
    if sink:
        sink.close(whole=isinstance(order, Goodbye))
    if not isinstance(order, Goodbye):
        flight.save("the edge was killed")
    flight.wait()


def _orders(pipe: BinaryIO) -> Iterator[object]:
    with suppress(EOFError, pickle.UnpicklingError):  # A killed edge may leave half of one.
        while True:
            yield pickle.load(pipe)


def _tell(kind: str, text: str) -> None:
    with suppress(OSError):  # The edge may be gone.
        os.write(sys.stdout.fileno(), json.dumps([kind, text]).encode() + b"\n")


def main() -> None:
    run_in_background(
        niceness=3
    )  # Less than a panel: starved on a busy computer, it would lose the recording.
    keep(sys.stdin.buffer, _tell)
