"""The Safety Gate's long check: passes, slows or rejects each proposal as a whole, and chooses among them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cmvr_es.algorithms import collision, shaping
from cmvr_es.algorithms.collision import PathChecker
from cmvr_es.algorithms.obstacles import ObstacleSet
from cmvr_es.algorithms.pursuit import Pace, pursue
from cmvr_es.algorithms.shaping import Course, Draft, Start
from cmvr_es.algorithms.spline import Samples, Spline, sample
from cmvr_es.algorithms.steps import Steps
from cmvr_es.base.compiled import prepare
from cmvr_es.base.faults import Objection
from cmvr_es.base.joints import Vector, zeros
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import Array
from cmvr_es.base.proposals import (
    PASSED,
    ControlFrame,
    ControlMode,
    Finding,
    Proposal,
    Reason,
    Strategy,
    Verdict,
    rejected,
)
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.control.conditioning import CLAMPED_WITHIN, RANGE_TOLERANCE, Conditioner, Seen
from cmvr_es.control.robot.limiter import limits_for
from cmvr_es.control.robot.torque import ModelTorque

VETTING_ENTRIES = (*collision.ENTRIES, ModelTorque.compute, ModelTorque.tool_speed)
MOST_STRETCH = 50.0
_ATTEMPTS = 8
_TOOL_SPEED_SHARE = 0.97
"""The rest is for the peaks between samples, and for catching up."""
_SWING = 0.1
"""Seconds for which the real arm swings on past a hard stop.

It is more than the servo thread will predict.
"""
_PIECES, _PIECES_A_POINT = 4000, 40
_COOL, _HOT = 40.0, 80.0
"""Degrees Celsius between which using a joint goes from free to dear."""


class Vetted(NamedTuple):
    finding: Finding
    spline: Spline | None = None
    aligning_for: float = 0.0
    score: float = 0.0
    """By the frame's strategy; lower is better."""


class Choice(NamedTuple):
    findings: tuple[Finding, ...]
    chosen: int | None
    outcome: Vetted


class _Excess(NamedTuple):
    """Something that going slower would mend."""

    stretch: float
    finding: Finding
    in_splice: bool = False


class Vetter:
    """It holds scratch state, so it vets one frame at a time."""

    def __init__(self, settings: RobotSettings, models: Sequence[ArmModel]) -> None:
        prepare(*VETTING_ENTRIES)
        self.clearance = PathChecker(models, settings.gate)
        self.limits = limits_for(settings, models)
        self._lower, self._upper, self._velocity, self._acceleration, self._jerk = map(np.array, self.limits)
        self._torque = ModelTorque(settings, models)
        self.names = [name for model in models for name in model.joint_names]
        self._max_torque = settings.gate.max_torque * len(models)
        self._align_speed, self._max_tool_speed = settings.servo.align_speed, settings.gate.max_tool_speed
        self._conditioner = Conditioner(settings.servo, models, self._lower, self._upper)
        self._grippers = self._conditioner.grippers

    def vet(
        self,
        frame: ControlFrame,
        start: Start,
        obstacle_set: ObstacleSet,
        temperatures: Vector,
        seen: Seen | None = None,
    ) -> Steps[Choice]:
        speed, acceleration, stopping_distance = frame.constraints
        self.clearance.surround(obstacle_set.tracks, stopping_distance)
        pace = Pace(
            np.minimum(self._velocity, speed or np.inf),
            np.minimum(self._acceleration, acceleration or np.inf),
            self._jerk,
            self._align_speed,
        )
        warmth = np.clip((np.array(temperatures) - _COOL) / (_HOT - _COOL), 0.0, None)
        results: list[Vetted] = []
        for proposal in frame.proposals:
            results.append((yield from self._vet(frame, proposal, start, pace, warmth, seen)))
            if results[-1].spline and frame.strategy is Strategy.FIRST:
                break
        if not (scores := [(r.score, index) for index, r in enumerate(results) if r.spline]):
            none = Vetted(rejected(Reason.MALFORMED, "the frame has no proposal"))
            return Choice(tuple(r.finding for r in results), None, results[0] if results else none)
        best, chosen = min(scores)
        findings = [
            rejected(Reason.NOT_CHOSEN, f"acceptable, but not the {frame.strategy}", "", result.score, best)
            if result.spline and index != chosen
            else result.finding
            for index, result in enumerate(results)
        ]
        unread = rejected(Reason.NOT_CHOSEN, "an earlier one was acceptable")
        return Choice((*findings, *[unread] * (len(frame.proposals) - len(results))), chosen, results[chosen])

    def _draft(
        self, mode: ControlMode, proposal: Proposal, start: Start, pace: Pace, seen: Seen | None
    ) -> Steps[tuple[Draft, Array] | Finding]:
        """Also returns the accelerations that it states for the arms."""
        if flaw := shaping.flaw(mode, proposal, self.names):
            return flaw
        if mode is ControlMode.VELOCITY:
            drafted = shaping.velocity_draft(proposal.points[0], start, pace)
            if isinstance(drafted, Finding):
                return drafted
            beyond = self._out_of_range(drafted.q, drafted.times, start, RANGE_TOLERANCE)
            return beyond or (drafted, drafted.q[:0])
        course = Course.of(proposal.points)
        if beyond := self._out_of_range(
            course.q, course.times + start.origin - start.time, start, CLAMPED_WITHIN
        ):
            return beyond
        course, change = yield from self._conditioner.condition(course, start, pace, seen)
        drafted = shaping.draft(mode, course, start, pace, self._grippers)
        if isinstance(drafted, Finding):
            return drafted
        return drafted._replace(note=_both(change, drafted.note)), course.ddq * ~self._grippers

    def _vet(
        self,
        frame: ControlFrame,
        proposal: Proposal,
        start: Start,
        pace: Pace,
        warmth: Array,
        seen: Seen | None,
    ) -> Steps[Vetted]:
        prepared = yield from self._draft(frame.mode, proposal, start, pace, seen)
        if isinstance(prepared, Finding):
            return Vetted(prepared)
        drafted, stated = prepared[0], prepared[1][:, None]
        blends, stretch, finding = list(drafted.blends), 1.0, PASSED
        for _ in range(_ATTEMPTS):
            knots = shaping.knots(drafted, start, pace, self._grippers, blends[0], stretch)
            (times, q, dq), samples, lagging = yield from self._limit_grippers(knots, start, pace)
            excess = self._too_quick(samples, stated / stretch**2, start, pace)
            problem, torque = (excess, dq) if excess else (yield from self._inspect(samples, drafted, start))
            if isinstance(problem, Finding):
                return Vetted(problem)
            if problem is None:
                if stretch > 1.0:
                    finding = finding._replace(
                        detail=f"{finding.detail}: it takes {stretch:.2f} times as long"
                    )
                finding = _both(finding, _both(drafted.note, lagging))
                score = self._score(frame.strategy, proposal.cost, samples, torque, warmth)
                return Vetted(
                    finding, Spline.of(start.time + times, q, dq), drafted.aligning_for * stretch, score
                )
            can_blend = problem.in_splice and len(blends) > 1
            if stretch == 1.0 and not (can_blend and blends[0] == 0.0):
                finding = problem.finding._replace(verdict=Verdict.LIMITED)
            if can_blend:
                del blends[0]
            elif (stretch := stretch * problem.stretch) > MOST_STRETCH:
                break
            yield
        assert isinstance(problem, _Excess)
        return Vetted(
            problem.finding._replace(detail=f"{problem.finding.detail}, and slowing it did not help")
        )

    def _limit_grippers(
        self, knots: tuple[Array, Array, Array], start: Start, pace: Pace
    ) -> Steps[tuple[tuple[Array, Array, Array], Samples, Finding]]:
        """A gripper that is asked for too much falls behind by itself, so that it slows no arm."""
        samples, finding = sample(*knots), PASSED
        for joint in np.flatnonzero(self._grippers).tolist():
            only = np.arange(len(self.names)) == joint
            alone = Samples(samples.time, *(part * only for part in samples[1:]))
            if excess := self._too_quick(alone, samples.ddq[:0], start, pace):
                knots = yield from pursue(*knots, joint, pace)
                detail = f"{excess.finding.detail}: it follows as quickly as it may"
                samples, finding = (
                    sample(*knots),
                    excess.finding._replace(verdict=Verdict.LIMITED, detail=detail),
                )
        return knots, samples, finding

    def _too_quick(self, samples: Samples, stated: Array, start: Start, pace: Pace) -> _Excess | None:
        # An arm that is already faster than a newly tightened limit must be let slow down.
        fastest = np.broadcast_to(pace.velocity, samples.dq[:, :1].shape).copy()
        fastest[0] = np.maximum(fastest[0], np.minimum(1.1 * np.abs(start.dq), self._velocity))
        worst = None
        for reason, values, bound, order, unit in (
            (Reason.VELOCITY, samples.dq, fastest, 1, "rad/s"),
            (Reason.ACCELERATION, samples.ddq, pace.acceleration, 2, "rad/s^2"),
            (Reason.ACCELERATION, stated, pace.acceleration, 2, "rad/s^2"),
            (Reason.JERK, samples.jerk, self._jerk, 3, "rad/s^3"),
        ):
            shares = np.abs(values) / bound
            if shares.max(initial=0.0) > 1.0 + 1e-9:
                where = np.unravel_index(shares.argmax(), shares.shape)
                stretch, value, name = (
                    1.02 * shares[where] ** (1 / order),
                    values[where],
                    self.names[where[2]],
                )
                if worst is None or stretch > worst.stretch:
                    limit = abs(value) / shares[where]
                    detail = f"{name} would reach {abs(value):.4g} {unit}, and its limit is {limit:.4g}"
                    finding = rejected(reason, detail, name, float(value), float(limit))
                    worst = _Excess(float(stretch), finding, where[0] == 0)
        return worst

    def _inspect(
        self, samples: Samples, draft: Draft, start: Start
    ) -> Steps[tuple[_Excess | Finding | None, Array]]:
        """The dearer checks. Also returns each joint's torque along the way, as a share of its limit."""
        times, q, dq = (np.concatenate([*part[:, :-1], part[-1, -1:]]) for part in samples[:3])
        # Where the robot chose the velocities, its own splice may bulge a little. The limiter cuts that off.
        bulge = CLAMPED_WITHIN if np.isnan(draft.dq).all() else 2.0 * RANGE_TOLERANCE
        if beyond := self._out_of_range(q, times, start, bulge):
            return beyond, q
        pieces = _PIECES + _PIECES_A_POINT * len(draft.times)
        if hit := (yield from self.clearance.sweep(np.column_stack([q, start.time + times]), pieces)):
            return hit.finding._replace(detail=_timed(hit.finding.detail, hit.time - start.origin)), q

        problem, shares = yield from self._too_heavy(samples)
        if problem:
            return problem, shares
        # Where the arm would come to rest if it had to brake at each instant, and when.
        braking = np.abs(dq) / self._acceleration + self._acceleration / self._jerk
        rest = np.column_stack(
            [q + dq * (braking / 2.0 + _SWING), start.time + times + braking.max(axis=1) + _SWING]
        )
        rest[0] = (*start.q, start.time)
        if hit := (yield from self.clearance.sweep(rest, pieces)):
            detail = f"there would be no room to stop: {hit.finding.detail}"
            return _Excess(1.5, hit.finding._replace(reason=Reason.STOPPING_ROOM, detail=detail)), shares
        return None, shares

    def _too_heavy(self, samples: Samples) -> Steps[tuple[_Excess | Finding | None, Array]]:
        """Acceleration peaks at a segment's ends, so those are among the samples taken."""
        steps = [*range(0, samples.q.shape[1] - 1, 2), -1]
        q, dq, ddq = (part[:, steps].reshape(-1, part.shape[2]) for part in samples[1:4])
        torque, fastest = np.empty_like(q), 0.0
        for index, state in enumerate(zip(q.tolist(), dq.tolist(), ddq.tolist(), strict=True)):
            torque[index] = self._torque.needed_for(*state)
            fastest = max(fastest, self._torque.tool_speed()) if self._max_tool_speed else 0.0
            yield
        shares = np.abs(torque) / self._max_torque
        if (limit := self._max_tool_speed) and fastest > _TOOL_SPEED_SHARE * limit:
            detail = f"the tool would reach {fastest:.2f} m/s, and gate.max_tool_speed is {limit:g}"
            finding = rejected(Reason.VELOCITY, detail, "", fastest, limit)
            return _Excess(1.02 * fastest / (_TOOL_SPEED_SHARE * limit), finding), shares
        row, joint = np.unravel_index(shares.argmax(), shares.shape)
        if shares[row, joint] <= 1.0:
            return None, shares
        self._torque.object_to(int(joint), float(torque[row, joint]), objection := Objection())
        finding, limit = objection.finding(), self._max_torque[joint]
        still = zeros(q.shape[1])
        weight = self._torque.needed_for(q[row], still, still)[joint] * np.sign(torque[row, joint])
        if weight >= limit:
            return finding, shares
        return _Excess(1.05 * float((abs(finding.value) - weight) / (limit - weight)) ** 0.5, finding), shares

    def _out_of_range(self, q: Array, times: Array, start: Start, tolerance: float) -> Finding | None:
        """An arm that rests outside a limit may stay there, or move inward."""
        beyond = np.maximum(q - np.maximum(self._upper, start.q), np.minimum(self._lower, start.q) - q)
        row, joint = np.unravel_index(beyond.argmax(), beyond.shape)
        if beyond[row, joint] <= tolerance:
            return None
        name, value, low, high = self.names[joint], q[row, joint], self._lower[joint], self._upper[joint]
        detail = f"{name} would reach {value:.3f} rad, and its range is {low:.3f} to {high:.3f}"
        when = float(times[row]) + start.time - start.origin
        return rejected(
            Reason.POSITION, _timed(detail, when), name, float(value), float(np.clip(value, low, high))
        )

    def _score(
        self, strategy: Strategy, cost: float, samples: Samples, torque: Array, warmth: Array
    ) -> float:
        if strategy is Strategy.SMOOTHEST:
            return float(np.trapezoid((samples.ddq**2).sum(axis=2), samples.time).sum())
        use = np.abs(np.diff(samples.q, axis=1)).sum(axis=(0, 1)) + np.sqrt((torque**2).mean(axis=0))
        return cost + float(warmth @ use)


def _both(first: Finding, second: Finding) -> Finding:
    """The first that is no pass, with the words of both."""
    if Verdict.PASS in (first.verdict, second.verdict):
        return second if first.verdict is Verdict.PASS else first
    return first._replace(detail=f"{first.detail}; {second.detail}")


def _timed(detail: str, seconds: float) -> str:
    return f"at {seconds:.2f} s, {detail}"
