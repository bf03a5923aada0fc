"""Puts a trajectory through the robot's own Safety Gate, with no robot."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cmvr_es.algorithms.obstacles import ObstacleSet
from cmvr_es.algorithms.shaping import SHORTEST_STEP, Start
from cmvr_es.algorithms.smoothing import smooth
from cmvr_es.algorithms.spline import Spline
from cmvr_es.algorithms.steps import finish
from cmvr_es.base.identity import local_arm
from cmvr_es.base.joints import Vector, zeros
from cmvr_es.base.proposals import PASSED, ControlFrame, ControlMode, Point, Proposal, Quality, Verdict
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.client.trajectories.reading import Trajectory
from cmvr_es.control.conditioning import CLAMPED_WITHIN
from cmvr_es.control.vetting import Vetted, Vetter

_MOST_REASONS = 10
_SUSPICIOUS_STEP = 4.0
"""Seconds. Many rows this far apart are more likely to be in milliseconds."""


class Checked(NamedTuple):
    verdict: Verdict
    reasons: tuple[str, ...]
    points: tuple[Point, ...] = ()
    """Every joint of the robot, as the gate would run them, timed from the first row. Empty if rejected."""
    spline: Spline | None = None
    """What the gate would run."""


class Checker:
    def __init__(self, settings: RobotSettings) -> None:
        self._vetter = Vetter(settings, [local_arm(settings, side).model for side in settings.sides])
        self.joints = tuple(self._vetter.names)

    def check(self, trajectory: Trajectory, rest: Vector | None = None) -> Checked:
        """It starts at rest on the first row. Joints that it leaves out stay at `rest`, or at zero."""
        if reasons := self.flaws(trajectory):
            return Checked(Verdict.REJECTED, reasons)
        q = np.tile(rest or zeros(len(self.joints)), (len(trajectory.times), 1))
        q[:, [self.joints.index(name) for name in trajectory.joints]] = trajectory.q
        lower, upper, *_ = self._vetter.limits
        start = np.where(np.isin(self.joints, trajectory.joints), np.clip(q[0], lower, upper), q[0])
        # The gate lets an arm stay in a margin that it is already in. A file has no such excuse.
        if intrusions := self._vetter.clearance.intrusions(np.append(start, 0.0)):
            details = dict.fromkeys(f"line {trajectory.lines[0]}: {found.detail}" for found in intrusions)
            return Checked(Verdict.REJECTED, _capped(iter(details)))
        times, change = np.array(_from_zero(trajectory)), PASSED
        if (np.diff(times) < SHORTEST_STEP - 1e-9).any():  # Closer than the gate takes them.
            smoothed = finish(smooth(times, q, np.full(len(start), True)))
            times, q, change = smoothed.times, smoothed.q, smoothed.finding(self.joints)
        points = tuple(map(Point, times.tolist(), map(tuple, q.tolist())))
        finding, spline, *_ = self._vet(points, tuple(start.tolist()))
        if spline is None:
            return Checked(finding.verdict, (finding.detail,))
        reasons = tuple(found.detail for found in (finding, change) if found.verdict is not Verdict.PASS)
        return Checked(
            Verdict.LIMITED if reasons else Verdict.PASS, reasons, tuple(map(Point, *spline)), spline
        )

    def flaws(self, trajectory: Trajectory) -> tuple[str, ...]:
        """What rejects it wherever the other joints are."""
        return _capped(_meaningless(trajectory)) or self._out_of_range(trajectory)

    def _vet(self, points: tuple[Point, ...], start: Vector) -> Vetted:
        still = zeros(len(self.joints))
        frame = ControlFrame(ControlMode.TRAJECTORY, Quality.HIGH, (Proposal(points),))
        return finish(self._vetter.vet(frame, Start(0.0, start, still, 0.0), ObstacleSet(), still)).outcome

    def _out_of_range(self, trajectory: Trajectory) -> tuple[str, ...]:
        """Each joint's first row that is."""
        lower, upper, *_ = self._vetter.limits
        reasons, in_degrees = [], False
        for name, values in zip(trajectory.joints, trajectory.q.T, strict=True):
            low, high = lower[self.joints.index(name)], upper[self.joints.index(name)]
            if (beyond := np.abs(values - np.clip(values, low, high)) > CLAMPED_WITHIN).any():
                row = int(beyond.argmax())
                where = f"line {trajectory.lines[row]}: {name} is {values[row]:g} rad"
                reasons.append(f"{where}, and its range is {low:.3f} to {high:.3f}")
                in_degrees |= math.pi < np.abs(values).max() <= 360.0 and np.abs(values).max() > 1.5 * high
        if in_degrees:
            reasons.append("the values look like degrees: if they are, add --angle-unit deg")
        return tuple(reasons)


def warnings_about(trajectory: Trajectory) -> tuple[str, ...]:
    """What is allowed, but probably not meant."""
    found = list(trajectory.notes)
    steps = np.diff(trajectory.times[np.isfinite(trajectory.times)])
    if len(steps) >= 4 and (step := float(np.median(steps))) >= _SUSPICIOUS_STEP:
        found.append(f"rows are {step:g} s apart: if the times are in milliseconds, add --time-unit ms")
    return tuple(found)


def _from_zero(trajectory: Trajectory) -> list[float]:
    """To the microsecond, which is all that is left of a Unix time."""
    first = float(trajectory.times[0])
    return [round(time - first, 6) for time in trajectory.times.tolist()]


def _meaningless(trajectory: Trajectory) -> Iterator[str]:
    names, before = ("time", *trajectory.joints), -math.inf
    for line, time, q in zip(trajectory.lines, trajectory.times.tolist(), trajectory.q.tolist(), strict=True):
        for name, value in zip(names, (time, *q), strict=True):
            if not math.isfinite(value):
                yield f"line {line}: {name} is {value}, which is not a finite number"
        if math.isfinite(time):
            if time < before:
                yield f"line {line}: time goes back, from {before} s to {time} s"
            elif round(time - before, 6) == 0.0:
                yield f"line {line}: time must rise, from {before} s"
            before = time


def _capped(reasons: Iterator[str]) -> tuple[str, ...]:
    first = tuple(reason for _, reason in zip(range(_MOST_REASONS), reasons, strict=False))
    more = sum(1 for _ in reasons)
    return (*first, f"and {more} more") if more else first
