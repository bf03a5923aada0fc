"""Cuts a trajectory that is too long for one frame into chunks, each of which ends at rest on its path."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cmvr_es.algorithms.spline import Spline, monotone_velocities
from cmvr_es.errors import InputError
from cmvr_es.joints import Vector, zeros
from cmvr_es.proposals import MAX_POINTS, Point
from cmvr_es.safety.shaping import LONGEST_TIME, SHORTEST_STEP

FINEST_STEP = 0.01
"""Seconds. Closer points are thinned, or a full frame would be over before the next one could arrive."""
_RAMP = 0.3
"""Seconds of the path over which a chunk slows to rest, or gathers speed. Doing so takes twice as long."""
_SPLICE_STEP, _SPLICE_POINTS = 0.05, 16
_LONGEST_STEP = LONGEST_TIME / (4 * MAX_POINTS)


class Chunk(NamedTuple):
    points: tuple[Point, ...]
    """Timed from the chunk's start."""
    end: float
    """The time on the path at which it comes to rest."""
    slows_from: float
    """The time on the path up to which it keeps the path's pace. Infinite if it is the last."""
    slowing_for: float = 0.0
    """Seconds from there to its end."""


def from_zero(points: Sequence[Point]) -> tuple[Point, ...]:
    """Checks all of it, since the gate sees a long trajectory's end only once its start has run."""
    for number, point in enumerate(points, start=1):
        if not math.isfinite(point.time + sum(point.q) + sum(point.dq) + sum(point.ddq)):
            raise InputError(f"point {number} holds NaN or infinity. Give finite numbers.")
    timed = tuple(point._replace(time=round(point.time - points[0].time, 6)) for point in points)
    for number, (before, point) in enumerate(pairwise(timed), start=2):
        if not SHORTEST_STEP <= round(point.time - before.time, 6) <= LONGEST_TIME:
            raise InputError(
                f"point {number} is {point.time - before.time:g} s after the one before. "
                f"Times must rise by {SHORTEST_STEP:g} to {LONGEST_TIME:g} s."
            )
    return timed


class Path:
    """The spline that the robot would run if one frame could hold it all."""

    def __init__(self, points: Sequence[Point]) -> None:
        kept = [points[0]]
        for point in points[1:-1]:
            if min(point.time - kept[-1].time, points[-1].time - point.time) >= FINEST_STEP - 1e-6:
                kept.append(point)
        kept.append(points[-1])
        times, q = np.array([point.time for point in kept]), np.array([point.q for point in kept])
        dq = monotone_velocities(times, q)
        for row, point in enumerate(kept[1:], start=1):
            dq[row] = point.dq or dq[row]
        self._spline, self._last = Spline.of(times, q, dq), kept[-1]

    def chunk(self, start: float, slowness: float, from_rest: bool) -> Chunk:
        """From `start` on the path, with every interval `slowness` times as long."""
        times = self._times(start, from_rest)
        end = times[-1]
        is_last = end == self._spline.end
        slows_from = math.inf if is_last else times[max(1, bisect_right(times, end - _RAMP) - 1)]
        gathers_to = start
        if from_rest and start > 0.0:
            gathers_to = min(times[min(bisect_right(times, start + _RAMP), len(times) - 1)], slows_from)
        points = []
        for time in times:
            q, dq = self._spline.at(time)
            elapsed = time - start + (gathers_to - start)
            # On the ramps the pace changes steadily, and the robot works out the velocities.
            if time < gathers_to:
                elapsed, dq = 2.0 * math.sqrt((time - start) * (gathers_to - start)), ()
            elif time > slows_from:
                elapsed += end - time + end - slows_from - 2.0 * math.sqrt((end - time) * (end - slows_from))
                dq = zeros(len(q)) if time == end else ()
            elif time == self._spline.end:
                dq = self._last.dq
            points.append(Point(elapsed * slowness, q, _slowed(dq, slowness)))
        return Chunk(tuple(points), end, slows_from, 0.0 if is_last else 2.0 * (end - slows_from) * slowness)

    def _times(self, start: float, from_rest: bool) -> list[float]:
        """Knots, and more points of the same spline where the splice may fall, since it skips some."""
        knots, times = self._spline.times, [start]
        index = bisect_right(knots, start + SHORTEST_STEP)
        while len(times) < MAX_POINTS and index < len(knots):
            splicing = not from_rest and times[-1] < start + _SPLICE_STEP * _SPLICE_POINTS
            step = _SPLICE_STEP if splicing else _LONGEST_STEP
            if knots[index] - times[-1] > 1.5 * step:
                times.append(times[-1] + step)
            else:
                times.append(knots[index])
                index += 1
        return times


def _slowed(dq: Vector, slowness: float) -> Vector:
    return tuple(speed / slowness for speed in dq)
