"""The flight recorder: keeps the last seconds in memory, and saves them when asked."""

import threading
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from cmvr_es.recording.entries import Batch
from cmvr_es.recording.recorder.files import create, is_as_created
from cmvr_es.recording.recorder.sink import Sink

BEFORE, AFTER = 10.0, 0.5
"""Seconds around a fault."""
_MOST_BATCHES = 200

Tell = Callable[[str, str], None]
"""Takes the kind of news, and its text."""


class FlightRecorder:
    def __init__(self, header: Mapping[str, Any], folder: Path, dumps_kept: int, tell: Tell) -> None:
        self._header = {**header, "cameras": ()}  # Their pictures would take too much memory.
        self._folder, self._dumps_kept, self._tell = folder, dumps_kept, tell
        self._prefix = f"flight-{header['edge']}"
        # Counted in ticks and not by the clock, so that a freeze does not push out what led up to it.
        self._wanted = (BEFORE + AFTER) * header["rate_hz"]
        self._batches: deque[Batch] = deque()
        self._ticks = 0
        self._saving: list[threading.Thread] = []

    def keep(self, batch: Batch) -> None:
        self._batches.append(batch._replace(pictures=()))
        self._ticks += len(batch.ticks)
        while self._ticks - len(self._batches[0].ticks) >= self._wanted or len(self._batches) > _MOST_BATCHES:
            self._ticks -= len(self._batches.popleft().ticks)

    def save(self, reason: str) -> None:
        """Returns at once."""
        self._saving = [thread for thread in self._saving if thread.is_alive()]
        if len(self._saving) > 2:
            self._tell("unsaved", "earlier dumps are still being written")
        elif self._batches:
            batches = list(self._batches)
            self._saving.append(threading.Thread(target=self._dump, args=(reason, batches)))
            self._saving[-1].start()

    def wait(self) -> None:
        for thread in self._saving:
            thread.join()

    def _dump(self, reason: str, batches: list[Batch]) -> None:
        try:
            path, file = create(self._folder, self._prefix)
            sink = Sink(
                file, {**self._header, "saved_because": reason}, lambda why: self._tell("unsaved", why)
            )
            for batch in batches:
                sink.put(batch)
            sink.close(whole=True)
            if not sink.failed:
                self._tell("saved", str(path))
                self._remove_old_dumps()
            elif not path.stat().st_size:  # Or it would count towards the cap, and push out a good one.
                path.unlink()
        except OSError as error:
            self._tell("unsaved", f"{error.filename}: {error.strerror}")

    def _remove_old_dumps(self) -> None:
        """One that has been renamed is someone's to keep."""
        ours = [path for path in self._folder.iterdir() if is_as_created(path, self._prefix)]
        for path in sorted(ours, key=lambda path: path.stat().st_mtime_ns)[: -self._dumps_kept]:
            path.unlink(missing_ok=True)
