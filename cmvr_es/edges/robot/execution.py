"""A planner's engagement in the servo thread: samples its vetted spline, and knows when to give it up."""

from collections.abc import Sequence

from cmvr_es.base.joints import Vector, clamp
from cmvr_es.base.messages import RobotMode
from cmvr_es.base.proposals import Finding, Reason, rejected
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.control.contact import leashed
from cmvr_es.control.gate import SafetyGate
from cmvr_es.edges.robot.engagement import Aim, Engagement
from cmvr_es.edges.robot.follower import Follower
from cmvr_es.edges.robot.lease import Permit
from cmvr_es.edges.robot.samples import Course, Halted, Plan, Setpoint

SETTLING = 0.1
"""Seconds after a plan's end for which its last point is still tracked."""


class TrajectoryTracker(Engagement):
    def __init__(
        self,
        now: float,
        permit: Permit,
        settings: RobotSettings,
        followers: Sequence[Follower],
        gate: SafetyGate,
    ) -> None:
        super().__init__(now, permit, settings.planner.watchdog, followers, gate)
        self._tolerance = settings.servo.resume_tolerance
        self._plan: Plan | None = None
        self._aimed_at = now

    def aim(self, now: float, offered: Setpoint | Course | None, q: Vector, dq: Vector) -> Aim | None:
        before, self._aimed_at, self.mode = self._aimed_at, now, None
        if isinstance(offered, Course):
            self._watchdog.feed(offered.heard_at)
        self._check_watchdog(now, "heartbeat")
        if not isinstance(offered, Course) or (plan := offered.plan) is None:
            return None
        if plan.run <= self.halted.run or now > plan.spline.end + SETTLING:
            return None
        # The limiter steps on from where the last tick left it, so it is given that instant's position.
        self._plan, (target, _), (_, velocity) = plan, plan.spline.at(before), plan.spline.at(now)
        if problem := offered.obstacle_set.problem(now) or self._lag(target):
            self.interrupt(problem)
            return None
        self._gate.clearance.surround(offered.obstacle_set.tracks, plan.stopping_distance)
        self.mode = RobotMode.ALIGNING if now < plan.aligning_until else RobotMode.FOLLOWING
        reachable, speeds = leashed(target, velocity, q, self._leash)
        # Inertia pulls the leash taut too. A joint that is under way keeps its speed, or it never catches up.
        return reachable, [
            speed or clamp(measured, min(planned, 0.0), max(planned, 0.0))
            for speed, measured, planned in zip(speeds, dq, velocity, strict=True)
        ]

    def interrupt(self, finding: Finding) -> None:
        """Off its path, the rest of a plan has not been vetted."""
        if self._plan:
            self.halted = Halted(self._plan.run, finding)

    def _lag(self, target: Vector) -> Finding | None:
        for name, goal, x in zip(self._names, target, self._gate.limiter.q, strict=True):
            if abs(goal - x) > self._tolerance and not name.endswith("gripper"):
                detail = f"{name} is {abs(goal - x):.2f} rad behind: it may be pressing on something"
                return rejected(Reason.BLOCKED, detail, name, abs(goal - x), self._tolerance)
        return None
