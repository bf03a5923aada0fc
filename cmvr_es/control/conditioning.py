"""Makes of a policy's raw points what it meant by them. The result is what the gate then vets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cmvr_es.algorithms import smoothing
from cmvr_es.algorithms.pursuit import Pace
from cmvr_es.algorithms.shaping import Course, Start
from cmvr_es.algorithms.smoothing import SMOOTHED_WITHIN, Mask
from cmvr_es.algorithms.spline import monotone_velocities
from cmvr_es.algorithms.steps import Steps
from cmvr_es.base.joints import Vector
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import Array
from cmvr_es.base.proposals import PASSED, Finding, Reason, Verdict
from cmvr_es.base.settings.robot import ServoSettings

RANGE_TOLERANCE, CLAMPED_WITHIN = 0.005, 0.035
"""Radians past a limit: as far as a pose that was measured there may read, and as far as is clamped."""
_FROM_MEASURED, _SAME_GRIP = 0.02, 0.003
"""Radians within which a point counts as a copy of the measured pose."""
_FADES_OVER = 0.3
"""Radians of travel over which a joint's static error stops being made up for."""
_HEAVIEST_LOAD = 0.6
"""The share of the contact torque above which an error is a push, which a planner must be able to end."""


class Seen(NamedTuple):
    """The state that a proposal was based on."""

    q: Vector
    reference: Vector


class Conditioner:
    def __init__(self, servo: ServoSettings, models: Sequence[ArmModel], lower: Array, upper: Array) -> None:
        self._names = [name for model in models for name in model.joint_names]
        self.grippers: Mask = np.array([j == m.gripper for m in models for j in range(len(m.joints))])
        sides = np.repeat(np.arange(len(models)), len(servo.kp))
        self._arms = [(sides == side) & ~self.grippers for side in range(len(models))]
        self._lower, self._upper = lower, upper
        self._most_sag = _HEAVIEST_LOAD * np.tile(np.divide(servo.contact_torque, servo.kp), len(models))

    def condition(
        self, course: Course, start: Start, pace: Pace, seen: Seen | None
    ) -> Steps[tuple[Course, Finding]]:
        """Its points are within `CLAMPED_WITHIN` of their ranges. The finding says what was changed."""
        resting_at = np.where(start.dq, self._lower, start.q)
        low, high = np.minimum(self._lower, resting_at), np.maximum(self._upper, resting_at)
        course, clamped = self._clamped(course, low, high)
        course, smoothed = yield from self._smoothed(course, pace)
        q = self._anchored(course, start, seen) if seen else course.q
        return course._replace(q=np.clip(q, low, high)), smoothed if clamped is PASSED else clamped

    def _clamped(self, course: Course, low: Array, high: Array) -> tuple[Course, Finding]:
        q = np.clip(course.q, low, high)
        beyond = np.abs(course.q - q)
        row, joint = np.unravel_index(beyond.argmax(), beyond.shape)
        name, value, limit = self._names[joint], float(course.q[row, joint]), float(q[row, joint])
        course = course._replace(q=q, dq=np.where(beyond > 0.0, 0.0 * course.dq, course.dq))
        if beyond[row, joint] <= RANGE_TOLERANCE:
            return course, PASSED
        detail = f"{name} would reach {value:.3f} rad, and is held at its limit of {limit:.3f}"
        return course, Finding(Verdict.LIMITED, Reason.POSITION, detail, name, value, limit)

    def _smoothed(self, course: Course, pace: Pace) -> Steps[tuple[Course, Finding]]:
        """Points that can be followed as they are stay as they are."""
        times, q, dq, _ = course
        if len(times) < 5 or not (rough := _too_rough(times, q, pace, dq)).any():
            return course, PASSED
        joints = rough | (~self.grippers & rough[~self.grippers].any())
        result = yield from smoothing.smooth(times, q, joints, lambda t, q: _too_rough(t, q, pace))
        if len(result.times) == len(times) and not result.moved.any():
            return course, PASSED
        strayed = np.abs(smoothing.resampled(times, result.times, result.q) - q)
        if strayed[:, ~self.grippers].max() > SMOOTHED_WITHIN:  # Thinning would lose a real excursion.
            return course, PASSED
        return Course(result.times, result.q, np.nan * result.q, result.q[:0]), result.finding(self._names)

    def _anchored(self, course: Course, start: Start, seen: Seen) -> Array:
        """A load holds the arm below its reference, so making the measured pose the reference would sink it.

        An arm whose points start from its measured pose keeps that offset. A gripper keeps its squeeze.
        """
        times, q, measured = course.times, course.q.copy(), np.array(seen.q)
        first, offset = q[0].copy(), seen.reference - measured
        if len(times) > 1 and 0.0 < times[0] <= 0.1:  # Back to the instant of the state.
            later = min(int(np.searchsorted(times, times[0] + 0.1)), len(times) - 1)
            first -= (q[later] - first) * times[0] / (times[later] - times[0])
        for arm in self._arms:
            near = arm & (np.abs(first - measured) <= _FROM_MEASURED) & (first != seen.reference)
            to_measured, to_reference = (np.linalg.norm((first - pose)[near]) for pose in seen)
            is_loaded = (np.abs(offset) <= self._most_sag)[arm].all()
            if is_loaded and 2 * near.sum() > arm.sum() and to_measured < 0.7 * to_reference:
                x = np.minimum(np.abs(q - measured) / _FADES_OVER, 1.0)
                q += near * offset * (1.0 - x * x * (3.0 - 2.0 * x))
        is_held = (np.abs(q - measured) <= _SAME_GRIP).all(axis=0) & (offset > _FROM_MEASURED)
        return np.where(self.grippers & is_held & np.equal(start.dq, 0.0), start.q, q)


def _too_rough(times: Array, q: Array, pace: Pace, given: Array | None = None) -> Mask:
    """Which joints pass their limits on acceleration or jerk. How it starts and ends is not judged here."""
    dq = monotone_velocities(times, q)
    dq = dq if given is None else np.where(np.isnan(given), dq, given)
    h, v0, v1 = np.diff(times)[1:-1, None], dq[1:-2], dq[2:-1]
    jerk = 6.0 * np.abs(v0 + v1 - 2.0 * np.diff(q, axis=0)[1:-1] / h) / h**2
    acceleration = np.abs(v1 - v0) / h + jerk * h / 2.0
    return np.asarray(((acceleration > pace.acceleration) | (jerk > pace.jerk)).any(axis=0))
