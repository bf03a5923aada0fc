"""Containers that stay the same size however long a recording is."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Generic, TypeVar

import numpy as np

from cmvr_es.base.models.rigid_body import Array

T = TypeVar("T")

BINS = 1024
_BATCH = 512
SHORTEST, BINS_A_DECADE, _DECADES = 1e-5, 200, 7
"""A histogram spans 10 us to 100 s, in steps of 1.2%."""


class Capped(Generic[T]):
    """Keeps the first and the last items: how trouble began, and how it ended."""

    def __init__(self, most: int = 2000) -> None:
        self.total = 0
        self._half = most // 2
        self._first: list[T] = []
        self._last: deque[T] = deque(maxlen=self._half)

    def append(self, item: T) -> None:
        self.total += 1
        (self._first if len(self._first) < self._half else self._last).append(item)

    @property
    def omitted(self) -> int:
        return self.total - len(self._first) - len(self._last)

    def __iter__(self) -> Iterator[T]:
        return chain(self._first, self._last)


class Envelope:
    """The least and greatest value of each channel in each bin of time, so that no spike is lost.

    When time outgrows the bins, neighbours are joined. NaN stands for no value.
    """

    def __init__(self, channels: int, bin_width: float) -> None:
        self._origin, self._width = math.nan, bin_width
        self._low, self._high = np.full((2, BINS, channels), np.nan)
        self._rows: list[Sequence[float]] = []

    def add(self, time: float, *values: float) -> None:
        self._rows.append((time, *values))
        if len(self._rows) >= _BATCH:
            self._absorb()

    def channel(self, index: int) -> tuple[Array, Array, Array]:
        """Each bin's middle, least and greatest."""
        self._absorb()
        return self._origin + (np.arange(BINS) + 0.5) * self._width, self._low[:, index], self._high[:, index]

    def _absorb(self) -> None:
        if not self._rows:
            return
        rows, self._rows = np.array(self._rows), []
        rows[np.isinf(rows)] = np.nan
        if math.isnan(self._origin):
            self._origin = float(rows[0, 0])
        elapsed = np.nan_to_num(rows[:, 0] - self._origin).clip(0.0)
        while elapsed.max() / self._width >= BINS:
            self._width *= 2.0
            for bins, pick in ((self._low, np.fmin), (self._high, np.fmax)):
                bins[: BINS // 2], bins[BINS // 2 :] = pick(bins[::2], bins[1::2]), np.nan
        where = (elapsed / self._width).astype(int)
        np.fmin.at(self._low, where, rows[:, 1:])
        np.fmax.at(self._high, where, rows[:, 1:])


class Histogram:
    """Of durations in seconds, on a logarithmic scale."""

    def __init__(self) -> None:
        self.counts = [0] * (BINS_A_DECADE * _DECADES)
        self._greatest = [0.0] * len(self.counts)

    def add(self, seconds: float) -> None:
        if math.isfinite(seconds):
            index = int(BINS_A_DECADE * math.log10(max(seconds / SHORTEST, 1.0)))
            index = min(index, len(self.counts) - 1)
            self.counts[index] += 1
            self._greatest[index] = max(self._greatest[index], seconds)

    def percentile(self, percent: float) -> float | None:
        """A value that really occurred, at most one bin above the exact answer. None while empty."""
        running = np.cumsum(self.counts)
        if not running[-1]:
            return None
        return self._greatest[int(np.searchsorted(running, max(1.0, running[-1] * percent / 100.0)))]
