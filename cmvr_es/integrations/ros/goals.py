"""Runs one control_msgs/FollowJointTrajectory goal through the gate, and holds it to its tolerances."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import trio

from cmvr_es.base.joints import Vector
from cmvr_es.base.proposals import MAX_POINTS, PASSED, rejected
from cmvr_es.client import Finding, Outcome, Point, Reason, Robot, RobotState
from cmvr_es.integrations.ros.trajectories import Code, JointNames, Trajectory, read_trajectory, seconds

_FEEDBACK_PERIOD = 0.05
_AT_GOAL = 0.04
"""Radians between the reference and the last point, which the gate may have clamped or offset."""


class Result(NamedTuple):
    code: Code
    finding: Finding

    @property
    def text(self) -> str:
        return f"{self.finding.reason}: {self.finding.detail}" if self.finding.detail else ""


class Feedback(NamedTuple):
    """For the goal's joints, in its order.

    What is desired is the robot's reference, however it was slowed.
    """

    elapsed: float
    desired: Point
    actual: Point
    error: Point


class Tolerance(NamedTuple):
    """Zero or less is none."""

    joint: int
    position: float
    velocity: float


class Goal:
    def __init__(self, request: Any, names: JointNames, now: float, stamp_tolerance: float) -> None:
        """Raises `RefusedError`. `now` is the ROS time at which it arrived."""
        self.trajectory: Trajectory = read_trajectory(request.trajectory, names, now, stamp_tolerance)
        self.has_started = False
        self._names = names
        self._on_path = self._tolerances(request.path_tolerance)
        self._at_end = self._tolerances(request.goal_tolerance)
        self._grace = seconds(request.goal_time_tolerance)

    async def run(self, robot: Robot, tell: Callable[[Feedback], None]) -> Result:
        """The caller must stop the arm if this fails or is cancelled."""
        await trio.sleep(max(0.0, -(self.trajectory.age or 0.0)))
        held = (await robot.state()).reference
        points, began = self.trajectory.filled(held), trio.current_time()
        end, due = points[-1].q, began + points[-1].time + self._grace if self._grace > 0.0 else math.inf
        breach: Result | None = None

        async def watch() -> None:
            nonlocal breach
            breach = await self._watch(robot, tell, end, due)
            nursery.cancel_scope.cancel()

        async with trio.open_nursery() as nursery:
            nursery.start_soon(watch)
            outcome = await self._move(robot, points, held)
            nursery.cancel_scope.cancel()
        if breach:
            return breach
        state = await robot.state()
        if not outcome.completed:
            finding = outcome.findings[-1]
            if finding.reason is Reason.BLOCKED and self._has_run(state, end):
                return Result(Code.GOAL_TOLERANCE_VIOLATED, finding)
            return self.ended_by(finding)
        while (miss := self._miss(state, end)) and trio.current_time() < due < math.inf:
            state = await robot.state(after=state)
        if miss:
            return Result(Code.GOAL_TOLERANCE_VIOLATED, miss)
        return Result(Code.SUCCESSFUL, outcome.findings[-1] if outcome.findings else PASSED)

    def ended_by(self, finding: Finding) -> Result:
        return Result(Code.PATH_TOLERANCE_VIOLATED if self.has_started else Code.INVALID_GOAL, finding)

    async def _move(self, robot: Robot, points: list[Point], held: Vector) -> Outcome:
        if len(points) > MAX_POINTS:
            if (first := points[0]).time > 0.0:  # `follow` would not keep the first point's time.
                still = (0.0,) * len(held)
                points = [Point(0.0, held, first.dq and still, first.ddq and still), *points]
            self.has_started = True
            return await robot.follow(points)
        if not (gate := (await robot.send(points)).gate).accepted:
            return Outcome.of([gate])
        self.has_started = True
        return await robot.wait()

    async def _watch(self, robot: Robot, tell: Callable[[Feedback], None], end: Vector, due: float) -> Result:
        """Returns only once a tolerance is passed."""
        first = before = state = await robot.state()
        speeds = np.zeros(len(end))
        while True:
            state = await robot.state(after=state)
            errors = np.subtract(state.reference, state.q)
            if (span := (state.time - state.age) - (before.time - before.age)) >= _FEEDBACK_PERIOD:
                speeds, before = np.subtract(state.reference, before.reference) / span, state
                lag = speeds - state.dq
                pairs = (state.reference, speeds), (state.q, state.dq), (errors, lag)
                elapsed = state.time - first.time
                tell(Feedback(elapsed, *(Point(elapsed, self._own(q), self._own(dq)) for q, dq in pairs)))
            else:
                lag = 0.0 * speeds
            if excess := self._excess(self._on_path, errors, lag, "path"):
                return Result(Code.PATH_TOLERANCE_VIOLATED, excess)
            if trio.current_time() > due and not self._has_run(state, end):
                detail = f"it was still on its way {self._grace:g} s after its time. Allow it longer"
                return Result(Code.GOAL_TOLERANCE_VIOLATED, rejected(Reason.LATE, detail))

    def _own(self, values: Any) -> Vector:
        return tuple(float(values[joint]) for joint in self.trajectory.joints)

    def _has_run(self, state: RobotState, end: Vector) -> bool:
        return max(map(abs, self._own(np.subtract(end, state.reference)))) <= _AT_GOAL

    def _miss(self, state: RobotState, end: Vector) -> Finding | None:
        return self._excess(self._at_end, np.subtract(end, state.q), state.dq, "goal")

    def _excess(self, tolerances: Iterable[Tolerance], q: Any, dq: Any, kind: str) -> Finding | None:
        for joint, position, velocity in tolerances:
            for reason, error, bound, unit in (
                (Reason.POSITION, abs(float(q[joint])), position, "rad"),
                (Reason.VELOCITY, abs(float(dq[joint])), velocity, "rad/s"),
            ):
                if 0.0 < bound < error:
                    name = self._names.ours[joint]
                    detail = f"{name} is off by {error:.4f} {unit}, and its {kind} tolerance is {bound:g}"
                    return rejected(reason, detail, name, error, bound)
        return None

    def _tolerances(self, given: Any) -> list[Tolerance]:
        joints = self._names.indices([tolerance.name for tolerance in given])
        return [Tolerance(joint, t.position, t.velocity) for joint, t in zip(joints, given, strict=True)]
