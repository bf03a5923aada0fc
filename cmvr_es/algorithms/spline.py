"""Cubic Hermite splines through joint-space knots."""

import ctypes
from bisect import bisect_right
from typing import Annotated, NamedTuple

import numpy as np

from cmvr_es.base.compiled import compiled
from cmvr_es.base.joints import Vector, zeros
from cmvr_es.base.models.rigid_body import Array
from cmvr_es.base.records import Array as Fixed
from cmvr_es.base.records import Floats, Joints, Record

MAX_KNOTS = 1024
"""More than a plan can have: its own points, and those of earlier ones until the splice."""
_SAMPLE_PERIOD = 0.025
_FEWEST_STEPS, _MOST_STEPS = 4, 32


class Samples(NamedTuple):
    """Indexed by segment, then by step, then by joint. Each segment has both its ends."""

    time: Array
    q: Array
    dq: Array
    ddq: Array
    jerk: Array


class Spline(NamedTuple):
    """Before its first knot and after its last, it rests there."""

    times: Vector
    q: tuple[Vector, ...]
    dq: tuple[Vector, ...]

    @classmethod
    def of(cls, times: Array, q: Array, dq: Array) -> "Spline":
        return cls(tuple(times.tolist()), tuple(map(tuple, q.tolist())), tuple(map(tuple, dq.tolist())))

    @property
    def end(self) -> float:
        return self.times[-1]

    def at(self, time: float) -> tuple[Vector, Vector]:
        """Positions and velocities."""
        after = bisect_right(self.times, time)
        if after in (0, len(self.times)):
            return self.q[0 if after == 0 else -1], zeros(len(self.q[0]))
        rise, leave, arrive, slope, leaving, arriving = _weights(
            self.times[after - 1], self.times[after], time
        )
        ends = list(zip(self.q[after - 1], self.q[after], self.dq[after - 1], self.dq[after], strict=True))
        return (
            tuple([a + rise * (b - a) + leave * u + arrive * v for a, b, u, v in ends]),
            tuple([slope * (b - a) + leaving * u + arriving * v for a, b, u, v in ends]),
        )

    def then(self, later: "Spline", now: float) -> "Spline":
        """The part of this one that is still to come, up to the start of `later`; then `later`."""
        first, last = (
            max(0, bisect_right(self.times, now) - 2),
            bisect_right(self.times, later.times[0] - 1e-9),
        )
        return Spline(
            self.times[first:last] + later.times, self.q[first:last] + later.q, self.dq[first:last] + later.dq
        )


@compiled
def _weights(begins: float, ends: float, time: float) -> tuple[float, float, float, float, float, float]:
    """Of a segment's travel, its first velocity and its last: for the position, then for the velocity."""
    h = ends - begins
    s = (time - begins) / h
    rise, leave, arrive = s * s * (3.0 - 2.0 * s), h * s * (1.0 - s) * (1.0 - s), h * s * s * (s - 1.0)
    return rise, leave, arrive, 6.0 * s * (1.0 - s) / h, (1.0 - s) * (1.0 - 3.0 * s), s * (3.0 * s - 2.0)


class _Knot(Record):
    time: float
    q: Joints
    dq: Joints


class Knots(Record):
    """A `Spline`, for compiled code. Only the knots in use need be copied, so it goes last in a record."""

    joints: int
    count: int
    each: Annotated[Fixed[_Knot], MAX_KNOTS]

    def take(self, spline: Spline) -> None:
        joints = self.joints = len(spline.q[0])
        self.count = len(spline.times)
        for index, (time, q, dq) in enumerate(zip(*spline, strict=True)):
            knot = self.each[index]
            knot.time, knot.q[:joints], knot.dq[:joints] = time, q, dq

    @property
    def unused_bytes(self) -> int:
        return (MAX_KNOTS - self.count) * ctypes.sizeof(_Knot)

    @compiled
    def end(self) -> float:
        return self.each[self.count - 1].time

    @compiled
    def sample(self, time: float, q: Floats, dq: Floats) -> None:
        after, beyond = 0, self.count
        while after < beyond:
            middle = (after + beyond) // 2
            after, beyond = (middle + 1, beyond) if self.each[middle].time <= time else (after, middle)
        a, b = self.each[max(after - 1, 0)], self.each[min(after, self.count - 1)]
        rise = leave = arrive = slope = leaving = arriving = 0.0
        if 0 < after < self.count:
            rise, leave, arrive, slope, leaving, arriving = _weights(a.time, b.time, time)
        for joint in range(self.joints):
            travel, u, v = b.q[joint] - a.q[joint], a.dq[joint], b.dq[joint]
            q[joint] = a.q[joint] + rise * travel + leave * u + arrive * v
            dq[joint] = slope * travel + leaving * u + arriving * v


def sample(times: Array, q: Array, dq: Array) -> Samples:
    h = np.diff(times)[:, None, None]
    steps = int(np.clip(np.ceil(h.max() / _SAMPLE_PERIOD), _FEWEST_STEPS, _MOST_STEPS))
    t = np.linspace(0.0, 1.0, steps + 1)[None, :, None] * h
    q0, v0, v1, slope = q[:-1, None], dq[:-1, None], dq[1:, None], np.diff(q, axis=0)[:, None] / h
    square, cube = (3.0 * slope - 2.0 * v0 - v1) / h, (v0 + v1 - 2.0 * slope) / (h * h)
    return Samples(
        times[:-1, None] + t[..., 0],
        q0 + t * (v0 + t * (square + t * cube)),
        v0 + t * (2.0 * square + 3.0 * t * cube),
        2.0 * square + 6.0 * t * cube,
        6.0 * cube,
    )


def monotone_velocities(times: Array, q: Array) -> Array:
    """Velocities with which each joint stays between its neighbouring knots; at rest at both ends.

    A smoother spline would ring, and a gripper that closes to its limit and waits would then pass it.
    """
    h = np.diff(times)[:, None]
    slopes = np.diff(q, axis=0) / h
    before, after = slopes[:-1], slopes[1:]
    most = np.where(before * after > 0.0, 3.0 * np.minimum(np.abs(before), np.abs(after)), 0.0)
    velocities = np.zeros_like(q)
    velocities[1:-1] = np.clip((before * h[1:] + after * h[:-1]) / (h[1:] + h[:-1]), -most, most)
    return velocities
