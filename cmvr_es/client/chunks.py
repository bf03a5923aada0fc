"""Cuts a trajectory that is too long for one frame into chunks, each of which ends at rest on its path."""

import math
from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from cmvr_es.algorithms.shaping import LONGEST_TIME, SHORTEST_STEP
from cmvr_es.algorithms.smoothing import smooth
from cmvr_es.algorithms.spline import Spline, monotone_velocities
from cmvr_es.algorithms.steps import Steps
from cmvr_es.base.errors import InputError
from cmvr_es.base.joints import Vector
from cmvr_es.base.proposals import MAX_POINTS, PASSED, Finding, Point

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


class Path:
    """The spline that the robot would run if one frame could hold it all.

    Append its points, then `prepare`.
    """

    def __init__(self) -> None:
        self.points: list[Point] = []
        """Timed from the first."""
        self._origin = 0.0

    def append(self, point: Point) -> None:
        """Checks it now, since the gate sees a long trajectory's end only once its start has run."""
        number = len(self.points) + 1
        if not math.isfinite(point.time + sum(point.q) + sum(point.dq) + sum(point.ddq)):
            raise InputError(f"point {number} holds NaN or infinity. Give finite numbers.")
        if number == 1:
            self._origin = point.time
        point = point._replace(time=round(point.time - self._origin, 6))
        if number > 1 and not 0.0 < (step := round(point.time - self.points[-1].time, 6)) <= LONGEST_TIME:
            raise InputError(
                f"point {number} is {step:g} s after the one before. "
                f"Times must rise, by {LONGEST_TIME:g} s at most."
            )
        self.points.append(point)

    def prepare(self, names: tuple[str, ...]) -> Steps[Finding]:
        """Thins and smooths what cannot go in one frame, since the robot never sees that whole.

        Without thinning, a full frame would be over before the next one could arrive.
        """
        points = self.points
        times = np.array([point.time for point in points])
        if len(points) <= MAX_POINTS and (np.diff(times) >= SHORTEST_STEP - 1e-9).all():
            return PASSED
        smoothed = yield from smooth(
            times, np.array([point.q for point in points]), np.full(len(names), True)
        )
        if smoothed.moved.any():
            self.points = list(map(Point, smoothed.times.tolist(), map(tuple, smoothed.q.tolist())))
        else:
            self.points = [points[index] for index in np.searchsorted(times, smoothed.times)]
        return smoothed.finding(names)

    def chunk(self, start: float, slowness: float, from_rest: bool) -> Chunk:
        """From `start` on the path, with every interval `slowness` times as long."""
        spline = self._near(start)
        times = _times(spline.times, start, from_rest)
        end, is_last = times[-1], times[-1] == self.points[-1].time
        slows_from = math.inf if is_last else times[max(1, bisect_right(times, end - _RAMP) - 1)]
        gathers_to = start
        if from_rest and start > 0.0:
            gathers_to = min(times[min(bisect_right(times, start + _RAMP), len(times) - 1)], slows_from)
        at = np.array(times)
        # On a ramp the pace changes steadily, between the path's own and none.
        gathering, slowing = at < gathers_to, at > slows_from
        elapsed = at + gathers_to - 2.0 * start
        elapsed[gathering] = 2.0 * np.sqrt((at[gathering] - start) * (gathers_to - start))
        left = end - at[slowing]
        elapsed[slowing] += left + end - slows_from - 2.0 * np.sqrt(left * (end - slows_from))
        q, dq = (np.array(column) for column in zip(*map(spline.at, times), strict=True))
        dq = np.where((gathering | slowing)[:, None], monotone_velocities(elapsed, q), dq)
        if is_last and self.points[-1].dq:
            dq[-1] = self.points[-1].dq
        elif is_last and set(times[1:]) <= set(spline.times):
            dq = dq[:, :0]  # The robot works out the same ones, and knows best how to end.
        rows = zip((elapsed * slowness).tolist(), q.tolist(), (dq / slowness).tolist(), strict=True)
        points = tuple(Point(time, tuple(position), tuple(velocity)) for time, position, velocity in rows)
        return Chunk(points, end, slows_from, 0.0 if is_last else 2.0 * (end - slows_from) * slowness)

    def _near(self, start: float) -> Spline:
        """As much as one chunk needs, and the neighbours on which its velocities depend."""
        after = bisect_right(self.points, start, key=lambda knot: knot.time)
        knots = self.points[max(0, after - 2) : after + MAX_POINTS + 2]
        times, q = np.array([knot.time for knot in knots]), np.array([knot.q for knot in knots])
        dq = monotone_velocities(times, q)
        if knots[0].dq:
            dq[1:] = [knot.dq for knot in knots[1:]]
        return Spline.of(times, q, dq)


def _times(knots: Vector, start: float, from_rest: bool) -> list[float]:
    """Knots, and more points of the same spline where the splice may fall, since it skips some."""
    times, index = [start], min(bisect_right(knots, start + SHORTEST_STEP), len(knots) - 1)
    while len(times) < MAX_POINTS and index < len(knots):
        splicing = not from_rest and times[-1] < start + _SPLICE_STEP * _SPLICE_POINTS
        step = _SPLICE_STEP if splicing else _LONGEST_STEP
        if knots[index] - times[-1] > 1.5 * step:
            times.append(times[-1] + step)
        else:
            times.append(knots[index])
            index += 1
    return times
