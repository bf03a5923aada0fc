"""Goes after targets as quickly as the limits allow: a servo loop's single target, or a gripper's step."""

from typing import NamedTuple

import numpy as np

from cmvr_es.algorithms.spline import Spline
from cmvr_es.algorithms.steps import Steps
from cmvr_es.base.models.rigid_body import Array

_CLOSEST_KNOTS = 0.002
_DURATIONS = np.concatenate([1.04 ** np.arange(180), 1200.0 * 1.2 ** np.arange(40)])[:, None]
"""Multiples of the shortest."""
_SHARE = 0.6
"""Of the acceleration limit. The rest is for braking when the target changes."""


class Pace(NamedTuple):
    """Limits, by joint."""

    velocity: Array
    acceleration: Array
    jerk: Array
    align_speed: float

    def of(self, joints: list[int]) -> "Pace":
        return Pace(self.velocity[joints], self.acceleration[joints], self.jerk[joints], self.align_speed)


def reaching_time(travel: Array, v: Array, pace: Pace, shortest: float) -> float:
    """Of the quickest cubic from speed `v` to rest. It brakes harder if that spares it an overshoot."""
    time = shortest * _DURATIONS
    square, cube = (3.0 * travel / time - 2.0 * v) / time, (v - 2.0 * travel / time) / time**2
    effort = np.maximum(np.abs(2.0 * square), np.abs(2.0 * square + 6.0 * cube * time)) / pace.acceleration
    peak = np.clip(-square / np.where(cube == 0.0, 1.0, 3.0 * cube), 0.0, time)
    speed = np.abs(v + peak * (2.0 * square + 3.0 * peak * cube))
    legal = (effort <= 1.0) & (np.abs(6.0 * cube) <= pace.jerk)
    legal = (legal & (speed <= np.maximum(pace.velocity, np.abs(v)))).all(axis=1)
    overshoot = np.where(v * travel >= 0.0, np.abs(v) * time - 3.0 * np.abs(travel), 0.0)
    direct, gentle = legal & (overshoot <= 0.01).all(axis=1), (effort <= _SHARE).all(axis=1)
    choice = next((rows for rows in (direct & gentle, direct, legal) if rows.any()), legal)
    return float(time[choice.argmax(), 0])


def pursue(times: Array, q: Array, dq: Array, joint: int, pace: Pace) -> Steps[tuple[Array, Array, Array]]:
    """The same spline, but one joint heads for each knot's value within its limits, and may arrive late."""
    own, knots = pace.of([joint]), [(float(times[0]), float(q[0, joint]), float(dq[0, joint]))]
    move: Spline | None = None
    for time, target in zip(times[1:].tolist(), q[1:, joint].tolist(), strict=True):
        began, position, v = knots[-1]
        if move is None or move.q[1] != (target,):
            shortest = min(time - began, 0.02) if v else time - began
            takes = reaching_time(np.array([target - position]), np.array([v]), own, shortest)
            move = Spline((began, began + takes), ((position,), (target,)), ((v,), (0.0,)))
            yield
        if began + _CLOSEST_KNOTS < move.end < time - _CLOSEST_KNOTS:
            knots.append((move.end, target, 0.0))
        elif began < move.end < time:  # Too near a knot to have one of its own, so it ends at the next.
            end = min(time, began + 2.0 * _CLOSEST_KNOTS) if time - began > 3.0 * _CLOSEST_KNOTS else time
            knots += [(end, target, 0.0)] * (move.end < end < time)
        (position,), (v,) = move.at(time)
        knots.append((time, position, v))
    if move and move.end > knots[-1][0] + 1e-9:
        knots.append((max(move.end, knots[-1][0] + _CLOSEST_KNOTS), move.q[1][0], 0.0))
    at, positions, speeds = np.array(knots).T
    q, dq = (np.array(part) for part in zip(*map(Spline.of(times, q, dq).at, at.tolist()), strict=True))
    q[:, joint], dq[:, joint] = positions, speeds
    return at, q, dq
