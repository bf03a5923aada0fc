"""The recorder's own process. Encoding and compressing would take the GIL from the edge's loop.

It reads ticks from the edge's ring and all else, pickled, from standard input, and answers with a line of
JSON for each piece of news. It ends when the edge closes the pipe, so it finishes its files even if the edge
was killed.
"""

import json
import os
import pickle
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from cmvr_es.base.background import run_in_background
from cmvr_es.recording.entries import Feed, Layout
from cmvr_es.recording.recorder.collector import Collector
from cmvr_es.recording.recorder.faults import FaultWatch
from cmvr_es.recording.recorder.files import create
from cmvr_es.recording.recorder.flight import FlightRecorder, Tell
from cmvr_es.recording.recorder.sink import Sink

BATCH_PERIOD = 0.1
"""Seconds."""
_MOST_UNFINISHED = 2
"""Files that have ended and are still being written. Each holds its backlog in memory."""


class Setup(NamedTuple):
    header: dict[str, Any]
    descriptor: int | None
    """Of the recording's open file, if there is one."""
    flight_folder: Path
    dumps_kept: int
    layout: Layout


class Resume(NamedTuple):
    """Go on in a new file, beside the one that ended."""

    ended: Path


class Goodbye(NamedTuple):
    crash: str | None = None
    """Why to save a flight dump."""


class Keeper:
    """Hands each batch to the recording and to the flight recorder."""

    def __init__(self, setup: Setup, tell: Tell) -> None:
        header, self._tell = setup.header, tell
        self.collector = Collector(setup.layout, header["rate_hz"], header["started_at"])
        self._faults = FaultWatch(header["edge"], header["settings"]["link"]["watchdog_ms"] / 1000.0)
        self._flight = FlightRecorder(header, setup.flight_folder, setup.dumps_kept, tell)
        self._header, self._sink = header, None
        self._ended: list[Sink] = []
        if setup.descriptor is not None:
            self._sink = Sink(os.fdopen(setup.descriptor, "wb"), header, lambda why: tell("ended", why))

    def resume(self, ended: Path) -> None:
        """It blocks on the disk, so it has a thread of its own. It tells how it went."""
        self._ended = [sink for sink in (*self._ended, self._sink) if sink and sink.is_writing]
        self._sink = None
        if len(self._ended) > _MOST_UNFINISHED:
            return self._tell("unopened", "the earlier files are still being written")
        try:
            path, file = create(ended.parent, self._header["edge"])
        except OSError as error:
            return self._tell("unopened", f"cannot make a file in {ended.parent}: {error.strerror}")
        announced = threading.Event()

        def on_failure(why: str) -> None:
            announced.wait()  # Or the edge would hear of the end first, and take the file for open.
            self._tell("ended", why)

        self._sink = Sink(file, self._header | {"continues": ended.name}, on_failure)
        self._tell("opened", str(path))
        return announced.set()

    def collect(self, last: bool = False) -> None:
        dropped, batch = self.collector.dropped_ticks, self.collector.take(last)
        if self.collector.dropped_ticks > dropped:
            self._tell("dropped", str(self.collector.dropped_ticks - dropped))
        if len(batch.ticks) or batch.entries:
            self._flight.keep(batch)
            if sink := self._sink:
                sink.put(batch)
        self._faults.see(batch.ticks)
        if len(batch.ticks) and batch.ticks["tick"]["time"][-1] >= self._faults.due:
            self._flight.save(self._faults.take())

    def finish(self, goodbye: Goodbye | None) -> None:
        self.collect(last=True)
        if reason := self._faults.take() or (goodbye.crash if goodbye else "the edge was killed"):
            self._flight.save(reason)
        if self._sink:
            self._sink.close(whole=goodbye is not None)
        for sink in self._ended:
            sink.close(whole=False)
        self._flight.wait()


def keep(pipe: BinaryIO, tell: Tell) -> None:
    orders = _orders(pipe)
    if not isinstance(setup := next(orders, None), Setup):
        return
    keeper, heard, closed = Keeper(setup, tell), queue.SimpleQueue[object](), threading.Event()

    def listen() -> None:
        """Apart, so that the ring is read even while the edge has stopped in the middle of a message."""
        try:
            for order in orders:
                heard.put(order)
        finally:
            closed.set()

    threading.Thread(target=listen, daemon=True).start()
    tell("ready", "")
    order, ended = None, False
    while not ended:
        ended = closed.wait(BATCH_PERIOD)
        for _ in range(heard.qsize()):
            if isinstance(order := heard.get(), Feed):
                keeper.collector.hear(order)
            elif isinstance(order, Resume):
                keeper.collect()  # What was missed meanwhile is no gap in the new file.
                threading.Thread(target=keeper.resume, args=order, daemon=True).start()
        keeper.collect()
    keeper.finish(order if isinstance(order, Goodbye) else None)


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
    # Not `sys.stdin`, whose lock the listening thread could hold while a crash ends the interpreter.
    keep(os.fdopen(sys.stdin.fileno(), "rb", closefd=False), _tell)
