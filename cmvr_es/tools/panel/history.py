"""What the sparklines remember. It lives with the screen, so that the edge's document stays cheap."""

from collections import deque

from cmvr_es.tools.panel.text import Document

BIN = 0.5
"""Seconds for each character."""
_LENGTH = 240


class History:
    """The worst value of each bin, in ms, newest last. None where nothing was measured."""

    def __init__(self) -> None:
        self.wake: deque[float | None] = deque(maxlen=_LENGTH)
        self.round_trip: deque[float | None] = deque(maxlen=_LENGTH)
        self._bin: int | None = None

    def add(self, now: float, status: Document) -> None:
        newest = int(now / BIN)
        begun = 1 if self._bin is None else min(newest - self._bin, _LENGTH)
        self._bin = newest
        samples = (status["loop"]["worst_wake_ms"], status["link"]["round_trip_ms"])
        for series, value in zip((self.wake, self.round_trip), samples, strict=True):
            series.extend([None] * begun)
            if value is not None:
                series[-1] = max(value, series[-1] or 0.0)
