"""The statistics by which LeRobot normalises a feature, gathered in bounded memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

QUANTILES = (1, 10, 50, 90, 99)
SAMPLE_ROWS = 8192


class Statistics:
    """Of each column. Quantiles come from a random sample once there are over `SAMPLE_ROWS` rows."""

    def __init__(self, columns: int) -> None:
        self._count = 0
        self._min, self._max = np.full(columns, np.inf), np.full(columns, -np.inf)
        self._mean, self._squares = np.zeros(columns), np.zeros(columns)
        self._random = np.random.default_rng(0)  # So that the same recordings give the same dataset.
        self._sample, self._lots = np.empty((0, columns)), np.empty(0)

    def add(self, values: NDArray[Any]) -> None:
        """Rows that hold NaN are not counted."""
        rows = values.reshape(-1, len(self._mean)).astype(np.float64)
        rows = rows[np.isfinite(rows).all(axis=1)]
        if not len(rows):
            return
        self._min, self._max = (
            np.minimum(self._min, rows.min(axis=0)),
            np.maximum(self._max, rows.max(axis=0)),
        )
        # Chan's pairwise update, which keeps a small variance beside a large mean.
        shift, share = rows.mean(axis=0) - self._mean, len(rows) / (self._count + len(rows))
        self._squares += rows.var(axis=0) * len(rows) + shift**2 * self._count * share
        self._mean += shift * share
        self._count += len(rows)
        # Each row draws a lot, and those with the lowest are the sample.
        lots = np.concatenate([self._lots, self._random.random(len(rows))])
        lowest = np.argpartition(lots, min(SAMPLE_ROWS, len(lots) - 1))[:SAMPLE_ROWS]
        self._sample, self._lots = np.concatenate([self._sample, rows])[lowest], lots[lowest]

    def summary(self) -> dict[str, list[Any]]:
        names = ["min", "max", "mean", "std", *(f"q{percent:02}" for percent in QUANTILES)]
        values = np.zeros((len(names), len(self._mean)))
        if self._count:
            values[:4] = self._min, self._max, self._mean, np.sqrt(self._squares / self._count)
            values[4:] = np.percentile(self._sample, QUANTILES, axis=0)
        return dict(zip(names, values.tolist(), strict=True)) | {"count": [self._count]}

    def image_summary(self, frames: int) -> dict[str, list[Any]]:
        """For rows that were 8-bit pixels. LeRobot wants 0 to 1, shaped (3, 1, 1), and counts frames."""
        scaled = {name: [[[value / 255]] for value in each] for name, each in self.summary().items()}
        return scaled | {"count": [frames]}
