"""One file, written by a thread of its own so that a slow disk holds up nothing else."""

import os
import queue
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, BinaryIO

from cmvr_es.recording.entries import Batch

FLUSH_PERIOD = 0.4
LONGEST_BACKLOG = 15.0
"""Seconds. A file that falls further behind takes nothing more, and ends with what was waiting."""


class Sink:
    """`on_failure` is called at most once, from either thread, and no batch is taken after it."""

    def __init__(
        self,
        file: BinaryIO,
        header: Mapping[str, Any],
        on_failure: Callable[[str], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.failed = False
        self._file, self._header, self._on_failure, self._clock = file, header, on_failure, clock
        self._queue: queue.SimpleQueue[tuple[float, Batch | bool]] = queue.SimpleQueue()
        """Batches, and last of all whether the file is whole."""
        self._oldest: float | None = clock()
        """When the batch that is being written was queued."""
        self._wrote_at = clock()
        self._loaded = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def is_writing(self) -> bool:
        return self._thread.is_alive()

    def put(self, batch: Batch) -> None:
        if self.failed:
            return
        if (oldest := self._oldest) is not None and self._clock() - oldest > LONGEST_BACKLOG:
            self._fail(
                f"writing is over {LONGEST_BACKLOG:g} s behind: the disk, or the computer, is too slow"
            )
        self._queue.put((self._clock(), False if self.failed else batch))

    def close(self, whole: bool) -> None:
        """Waits for the file, however slowly it is written, but not for a disk that has hung."""
        self._queue.put((self._clock(), whole))
        self._loaded.wait()  # However long a starved process takes over that, it is not the disk's doing.
        left, hung = None, self.failed and self._clock() - self._wrote_at > LONGEST_BACKLOG
        while not hung and self._thread.is_alive() and left != (left := self._queue.qsize()):
            self._thread.join(LONGEST_BACKLOG)
        if self._thread.is_alive():
            self._fail("the disk does not answer")

    def _fail(self, why: str) -> None:
        if not self.failed:
            self.failed = True
            self._on_failure(why)

    def _run(self) -> None:
        try:
            self._write_all()
        except OSError as error:
            self._fail(error.strerror or str(error))
        except Exception as error:
            self._fail(f"the recorder crashed: {error!r}")
        finally:
            self._loaded.set()
            with suppress(OSError):  # Closing flushes, which fails again on a full disk.
                self._file.close()

    def _write_all(self) -> None:
        # Late, because most runs write nothing, and these take a second and 50 MB.
        from cmvr_es.recording.header import Header
        from cmvr_es.recording.writer import RecordingWriter

        header = Header.model_validate(self._header)
        self._wrote_at = self._clock()
        self._loaded.set()
        writer, flushed_at = RecordingWriter(self._file, header), self._clock()
        while True:
            self._oldest, self._wrote_at = None, self._clock()
            with suppress(queue.Empty):
                self._oldest, item = self._queue.get(timeout=FLUSH_PERIOD)
                if isinstance(item, bool):
                    writer.finish(whole=item and not self.failed)
                    os.fsync(self._file.fileno())
                    return
                writer.write(item)
            if self._clock() - flushed_at >= FLUSH_PERIOD:
                writer.flush()
                flushed_at = self._clock()
