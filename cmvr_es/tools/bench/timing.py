"""Samples of time, and what is said about them."""

from collections.abc import Callable, Sequence
from time import perf_counter

import numpy as np


def timed(action: Callable[[], object]) -> float:
    """In seconds."""
    began = perf_counter()
    action()
    return perf_counter() - began


def percentiles_ms(seconds: Sequence[float]) -> dict[str, float]:
    points = {"p50": 50.0, "p90": 90.0, "p99": 99.0, "p99.9": 99.9, "max": 100.0}
    return dict(zip(points, (1000.0 * np.percentile(seconds, list(points.values()))).tolist(), strict=True))
