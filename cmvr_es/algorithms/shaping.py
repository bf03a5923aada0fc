"""Turns a proposal into the knots of a spline that begins in the commanded state and ends at rest."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cmvr_es.algorithms.pursuit import Pace, reaching_time
from cmvr_es.algorithms.smoothing import Mask
from cmvr_es.algorithms.spline import monotone_velocities
from cmvr_es.base.joints import ALIGNED_WITHIN, Vector
from cmvr_es.base.models.rigid_body import Array
from cmvr_es.base.proposals import PASSED, ControlMode, Finding, Point, Proposal, Reason, Verdict, rejected

SHORTEST_STEP, LONGEST_TIME = 0.001, 3600.0
"""Seconds between two points, and from the basis to any point."""
BLENDS = (0.1, 0.3)
"""Seconds over which a moving arm, or a late chunk, joins a trajectory. The second is a fallback."""
VELOCITY_TIME, LONGEST_VELOCITY_TIME = 0.3, 2.0
FRESH_FOR = 0.2
"""Seconds past its time for which a single target is still followed."""
_SERVO_TIME = 0.06
"""Seconds in which a single target is reached, at the least. Any less would make a 50 Hz stream judder."""
_ROLLING_START = 0.1
"""Radians. Dense points that travel no further in the first blend may be joined from rest, not slowed."""
_LARGEST = 1e6
_SAME_POSE, _SAME_POSE_STEP = 0.002, 0.05
"""A gap in radians that a first step of this many seconds takes up gently."""
_GENTLY = 0.5
"""The share of the acceleration limit used by the parts that the robot adds."""


class Start(NamedTuple):
    """The commanded state at the splice, on the robot's clock."""

    time: float
    q: Vector
    dq: Vector
    origin: float
    """When a point's time is zero."""


class Course(NamedTuple):
    """A proposal's points, a row each. A velocity that was not given is NaN."""

    times: Array
    q: Array
    dq: Array
    ddq: Array
    """Only those that were given."""

    @classmethod
    def of(cls, points: Sequence[Point]) -> "Course":
        count = len(points[0].q)
        return cls(
            np.array([point.time for point in points]),
            np.array([point.q for point in points], float),
            np.array([point.dq or (math.nan,) * count for point in points], float),
            np.array([point.ddq for point in points if point.ddq]).reshape(-1, count),
        )


class Draft(NamedTuple):
    """The points still to come. Times count from the splice; a velocity that was not given is NaN."""

    times: Array
    q: Array
    dq: Array
    blends: tuple[float, ...] = (0.0,)
    note: Finding = PASSED
    aligning_for: float = 0.0


def flaw(mode: ControlMode, proposal: Proposal, names: Sequence[str]) -> Finding | None:
    """Why these points mean nothing."""
    points = proposal.points
    if not points or (mode is not ControlMode.TRAJECTORY and len(points) > 1):
        count = "at least" if mode is ControlMode.TRAJECTORY else "exactly"
        return rejected(Reason.MALFORMED, f"a {mode} proposal needs {count} one point")
    if not math.isfinite(proposal.cost):
        return rejected(Reason.MALFORMED, "its cost is not a finite number")
    needed, last = "velocity" if mode is ControlMode.VELOCITY else "position", -math.inf
    for number, (time, *vectors) in enumerate(points, start=1):
        if not (abs(time) <= LONGEST_TIME and time - last >= SHORTEST_STEP - 1e-9):
            rule = (
                f"times must rise by {SHORTEST_STEP * 1000:g} ms or more, and stay within {LONGEST_TIME:g} s"
            )
            return rejected(Reason.MALFORMED, f"point {number} is at {time:g} s; {rule}")
        last = time
        for kind, vector in zip(("position", "velocity", "acceleration"), vectors, strict=True):
            if len(vector) != len(names) and (vector or kind == needed):
                detail = f"point {number} has {len(vector)} values of {kind}, for {len(names)} joints"
                return rejected(Reason.MALFORMED, detail)
            if not math.hypot(*vector) < _LARGEST:
                joint = max(range(len(vector)), key=lambda j: (math.isnan(vector[j]), abs(vector[j])))
                detail = f"the {kind} of {names[joint]} at point {number} is {vector[joint]:g}"
                return rejected(Reason.MALFORMED, detail, names[joint])
    return None


def draft(mode: ControlMode, course: Course, start: Start, pace: Pace, grippers: Mask) -> Draft | Finding:
    """Of a position or a trajectory."""
    times, q, dq, _ = course
    gap = float(np.abs(q[0] - start.q)[~grippers | (len(times) == 1)].max())
    slow_move = max(0.2, 1.5 * gap / min(pace.align_speed, float(pace.velocity.min())))
    if mode is ControlMode.POSITION:
        return Draft(np.array([times[0] if times[0] >= SHORTEST_STEP else slow_move]), q, 0.0 * q)

    late, resting = start.time - start.origin, not any(start.dq)
    if resting and times[0] == 0.0 and (len(times) == 1 or gap > _harmless_gap(times[1], late)):
        detail = f"it starts {gap:.2f} rad from the arm, which goes there slowly first"
        note = Finding(Verdict.LIMITED, Reason.ALIGNING, detail, "", gap, ALIGNED_WITHIN)
        return Draft(times + slow_move, q, dq, (0.0,), note if gap > ALIGNED_WITHIN else PASSED, slow_move)
    is_target = len(times) == 1 or times[-1] <= min(_SERVO_TIME, late + SHORTEST_STEP)
    if is_target and times[-1] >= 0.0 and -FRESH_FOR <= times[-1] - late < BLENDS[0] - 1e-9:
        # Time 0 says nothing of how fast to go, so a far target is still approached slowly.
        is_far = times[-1] == 0.0 and gap > pace.align_speed * FRESH_FOR
        return _target(q[-1], start, pace, grippers, slow_move if is_far else times[-1] - late)
    if not (ahead := times - late >= SHORTEST_STEP / 2.0).any():
        return rejected(Reason.LATE, f"all of it was already past, by {late - times[-1]:.3f} s")
    times, q, dq, blends = times[ahead] - late, q[ahead], dq[ahead], tuple(BLENDS)
    if resting and (late == 0.0 or course.times[0] - late >= BLENDS[0]):
        travel = np.abs(q[: np.searchsorted(times, BLENDS[0]) + 1] - start.q)[:, ~grippers].max()
        can_roll = times[0] < BLENDS[0] < times[-1] / 2.0 and travel <= _ROLLING_START
        blends = (0.0, BLENDS[0]) if can_roll else (0.0,)
    return Draft(times, q, dq, blends)


def _target(q: Array, start: Start, pace: Pace, grippers: Mask, due: float) -> Draft:
    """A servo loop's: it is gone after from the commanded state, and the next one takes over on the way."""
    arm, shortest = np.flatnonzero(~grippers).tolist(), max(due, _SERVO_TIME)
    takes = reaching_time((q - start.q)[arm], np.array(start.dq)[arm], pace.of(arm), shortest)
    slowed = Finding(Verdict.LIMITED, Reason.VELOCITY, f"the limits make it take {takes:.2f} s to get there")
    note = slowed if takes > max(shortest, BLENDS[0]) else PASSED
    return Draft(np.array([takes]), q[None], 0.0 * q[None], note=note)


def _harmless_gap(first_step: float, late: float) -> float:
    """A late start is blended. Otherwise the first step closes the gap, with a jerk of gap / step^3."""
    return ALIGNED_WITHIN if late else _SAME_POSE * min(1.0, first_step / _SAME_POSE_STEP) ** 3


def velocity_draft(point: Point, start: Start, pace: Pace) -> Draft | Finding:
    """Ramps to the velocity, keeps it for the point's time, and ramps to rest."""
    until = min(point.time or VELOCITY_TIME, LONGEST_VELOCITY_TIME) - (start.time - start.origin)
    if until <= 0.0:
        return rejected(Reason.LATE, f"its time was already past, by {-until:.3f} s")
    excess = max(1.0, float((np.abs(point.dq) / pace.velocity).max()))
    v, gently = np.array(point.dq) / excess, _GENTLY * pace.acceleration
    ramp, brake = (max(0.02, float((np.abs(change) / gently).max())) for change in (v - start.dq, v))
    keep = max(0.01, until - ramp)
    q = start.q + np.cumsum([(v + start.dq) / 2.0 * ramp, v * keep, v / 2.0 * brake], axis=0)
    slowed = Finding(Verdict.LIMITED, Reason.VELOCITY, f"it was {excess:.2f} times the speed limit")
    note = slowed if excess > 1.0 else PASSED
    return Draft(np.cumsum([ramp, keep, brake]), q, np.array([v, v, 0.0 * v]), note=note)


def knots(
    draft: Draft, start: Start, pace: Pace, grippers: Mask, blend: float, stretch: float
) -> tuple[Array, Array, Array]:
    """Times, positions and velocities. `stretch` slows it all, and `blend` leaves out the first points."""
    kept = draft.times >= min(blend, draft.times[-1]) - 1e-9
    times = np.concatenate([[0.0], np.maximum(draft.times[kept], blend) * stretch])
    q, given = np.vstack([start.q, draft.q[kept]]), np.vstack([start.dq, draft.dq[kept] / stretch])
    if len(times) > 2 and np.isnan(given[-1, 0]):
        given[-1] = _running_out(times[-1] - times[-2], (q[-1] - q[-2]) * ~grippers, pace)
    dq = np.where(np.isnan(given), monotone_velocities(times, q), given)
    if (first := int(kept.argmax())) and len(times) > 2 and np.isnan(given[1, 0]):
        dq[1] = _joining_velocity(draft, first, start, dq[1] * stretch, stretch) / stretch
    dq[-1, grippers] = 0.0
    if dq[-1].any():  # It passes its last point, and comes back to rest on it.
        tail = max(0.05, _tail_time(dq[-1], pace))
        return np.append(times, times[-1] + tail), np.vstack([q, q[-1]]), np.vstack([dq, 0.0 * dq[-1]])
    return times, q, dq


def _joining_velocity(draft: Draft, first: int, start: Start, monotone: Array, stretch: float) -> Array:
    """At the blend's end: the trajectory's own, unless `monotone` keeps closer to the points left out.

    Near a turn, `monotone` disagrees with the dense points that follow. At a corner, its own would overshoot.
    """
    around, time = slice(first - 1, first + 2), draft.times[first]
    own = monotone_velocities(draft.times[around], draft.q[around])[1]
    halfway = np.array([np.interp(time / 2.0, draft.times, column) for column in draft.q.T])
    # The velocity with which the blend's cubic would pass through that.
    exact = np.multiply(start.dq, stretch) + (4.0 * (start.q + draft.q[first]) - 8.0 * halfway) / time
    return np.where(np.abs(own - exact) <= np.abs(monotone - exact), own, monotone)


def _running_out(step: float, travel: Array, pace: Pace) -> Array:
    """The velocity at a last point that has none: zero, unless a short run past it spares a harsh stop."""
    v: Array = travel / step
    can_stop = (np.abs(v) <= np.minimum(pace.acceleration * step / 4.0, pace.jerk * step**2 / 6.0)).all()
    overshoot = 4.0 / 27.0 * np.abs(v).max() * _tail_time(v, pace)
    return 0.0 * v if can_stop or overshoot > ALIGNED_WITHIN else v


def _tail_time(v: Array, pace: Pace) -> float:
    return float((4.0 * np.abs(v) / (_GENTLY * pace.acceleration)).max())
