"""Joins the ticks from the ring with what the edge's pipe says of them, into batches that stand alone."""

import pickle
from collections import deque

import numpy as np
from numpy.typing import NDArray

from cmvr_es.base.ring import RingReader
from cmvr_es.base.texts import name_id, text_id, text_of
from cmvr_es.recording.entries import KEPT_GUIDANCE, Batch, Feed, Gap, Layout, Taken

LONGEST_WAIT = 5.0
"""Seconds of ticks that may wait for a silent pipe. Older ones go on with the texts that are known."""


class Collector:
    """A tick waits here until the pipe has brought the texts and the guidance that it may refer to."""

    def __init__(self, layout: Layout, rate_hz: float, started_at: float) -> None:
        self.dropped_ticks = 0
        self._layout, self._most_waiting = layout, round(LONGEST_WAIT * rate_hz)
        self._ring = RingReader(layout.descriptor, layout.dtype.itemsize, layout.capacity)
        self._waiting: deque[tuple[int, bytes]] = deque()
        """Unbroken stretches of records, each with the number of its first."""
        self._entries: list[bytes] = []
        self._pictures: list[Taken] = []
        self._guidance: dict[int, bytes] = {}
        self._explained = self._dropped_others = self._next = 0
        self._kept_until = started_at

    def hear(self, feed: Feed) -> None:
        for name in feed.names:
            name_id(name)
        for text in feed.texts:
            text_id(text)
        self._guidance |= feed.guidance
        self._entries.append(feed.entries)
        self._pictures += feed.pictures
        self._explained, self._dropped_others = feed.ticks, self._dropped_others + feed.dropped_others

    def take(self, last: bool = False) -> Batch:
        """Call it often enough that the ring does not overrun. The `last` batch has all that is left."""
        if (stretch := self._ring.read())[1]:
            self._waiting.append(stretch)
        size, parts = self._layout.dtype.itemsize, []
        end = self._ring.next if last else max(self._explained, self._ring.next - self._most_waiting)
        while self._waiting and self._waiting[0][0] < end:
            first, records = self._waiting.popleft()
            if rest := records[(end - first) * size :]:
                self._waiting.appendleft((end, rest))
            parts.append(records[: (end - first) * size])
            self._note_gap(first, parts[-1])
        records, entries, self._entries = b"".join(parts), self._entries, []
        rows = np.frombuffer(records, self._layout.dtype)
        words = np.frombuffer(records, np.int64).reshape(len(rows), size // 8)
        # Reading a text keeps it, so one that ticks go on using is never forgotten.
        texts = [text_of(number) for number in set(_changed(words[:, self._layout.text_words]))]
        used = (
            set(rows["guidance_number"].tolist()) if "guidance_number" in (rows.dtype.names or ()) else set()
        )
        pictures, self._pictures = self._pictures, []
        return Batch(rows, texts, self._take_guidance(used), entries, pictures)

    def _note_gap(self, first: int, records: bytes) -> None:
        times = np.frombuffer(records, self._layout.dtype)["tick"]["time"]
        if (dropped := first - self._next) or self._dropped_others:
            gap = Gap(float(times[0]), self._kept_until, dropped, self._dropped_others)
            self._entries.append(pickle.dumps([gap]))
            self.dropped_ticks, self._dropped_others = self.dropped_ticks + dropped, 0
        self._next, self._kept_until = first + len(times), float(times[-1])

    def _take_guidance(self, used: set[int]) -> dict[int, bytes]:
        """Numbers only rise, so all before the newest that was used is done with."""
        known, newest = self._guidance, max(used, default=0)
        self._guidance = {
            number: known[number] for number in list(known)[-KEPT_GUIDANCE:] if number >= newest
        }
        return {number: known[number] for number in used if number in known}


def _changed(words: NDArray[np.int64]) -> list[int]:
    """The first row, and whatever differs from the row before."""
    return [*words[:1].ravel().tolist(), *words[1:][words[1:] != words[:-1]].tolist()]
