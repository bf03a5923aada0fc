"""A teleoperator's engagement in the servo thread: aligning, following, and command expiry."""

from collections.abc import Sequence

from cmvr_es.base.joints import Vector, clamp
from cmvr_es.base.messages import RobotMode
from cmvr_es.base.proposals import Finding
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.control.alignment import Alignment, GripperHold
from cmvr_es.control.contact import leashed
from cmvr_es.control.gate import SafetyGate
from cmvr_es.edges.robot.engagement import Aim, Engagement, EngagementEndedError
from cmvr_es.edges.robot.follower import Follower
from cmvr_es.edges.robot.lease import Permit
from cmvr_es.edges.robot.samples import Course, Setpoint

_CONTACT_TIME = 0.1
"""Seconds. Inertia looks like contact too, but only briefly."""


class Teleoperation(Engagement):
    def __init__(
        self,
        now: float,
        permit: Permit,
        settings: RobotSettings,
        followers: Sequence[Follower],
        gate: SafetyGate,
    ) -> None:
        super().__init__(now, permit, settings.link.watchdog_ms / 1000.0, followers, gate)
        gate.clearance.surround((), 0.0)
        self._aligned = self._expired = False
        self._servo, self._followers, self._limits = settings.servo, followers, gate.limits
        self._setpoint: Setpoint | None = None
        self._goal: Aim = ([], [])
        self._alignment: Alignment | None = None
        self._clear_at = now
        self._grippers: list[GripperHold] | None = None

    def aim(self, now: float, offered: Setpoint | Course | None, q: Vector, dq: Vector) -> Aim | None:
        if isinstance(offered, Setpoint) and offered is not self._setpoint and now < offered.expires_at:
            self._take(offered)
        self._check_watchdog(now, "command")
        if self._setpoint is None:
            return None
        if now >= self._setpoint.expires_at:
            self._expired, self._alignment, self.mode = True, None, None
            return None
        reference = self._gate.limiter.q
        if self._grippers is None and not self._gate.limiter.at_rest:
            return None  # After a hand-over, the arm comes to rest before the newcomer aligns.
        elapsed = now - self._setpoint.received_at
        velocity = list(self._goal[1])
        target = [x + v * elapsed for x, v in zip(self._goal[0], velocity, strict=True)]
        for gripper in self._hold_grippers(reference, q) if self._grippers is None else self._grippers:
            gripper.apply(target, velocity)
        if not self._aligned:
            target, velocity = self._align(now, target, velocity, q, dq)
        self.mode = RobotMode.FOLLOWING if self._aligned else RobotMode.ALIGNING
        return leashed(target, velocity, q, self._leash)

    def interrupt(self, finding: Finding) -> None:
        """A wearer who is being followed feels it, and backs away. One who is not yet must be told."""
        if self._alignment and not self._aligned and self._alignment.is_overdue(self._clear_at):
            raise EngagementEndedError(f"aligning is blocked, as {finding.detail}: match the robot's pose")

    def _take(self, setpoint: Setpoint) -> None:
        lower, upper, fastest, _, _ = self._limits
        target = [clamp(x, low, high) for x, low, high in zip(setpoint.q, lower, upper, strict=True)]
        velocity = [
            clamp(v, -most, most) if x == goal else 0.0
            for v, most, x, goal in zip(setpoint.dq, fastest, setpoint.q, target, strict=True)
        ]
        if self._expired:
            for name, new, old in zip(self._names, target, self._goal[0], strict=True):
                if abs(new - old) > self._servo.resume_tolerance:
                    raise EngagementEndedError(f"commands paused, and {name} moved {abs(new - old):.2f} rad")
        self._watchdog.feed(setpoint.received_at)
        self._setpoint, self._goal, self._expired = setpoint, (target, velocity), False

    def _hold_grippers(self, reference: Vector, q: Vector) -> list[GripperHold]:
        self._grippers = []
        for follower in self._followers:
            if (own := follower.model.gripper) is not None:
                joint = follower.joints.start + own
                closed, kp = self._limits.upper[joint], self._servo.kp[own]
                self._grippers.append(GripperHold(joint, reference[joint], q[joint], closed, kp))
        return self._grippers

    def _align(self, now: float, target: list[float], velocity: list[float], q: Vector, dq: Vector) -> Aim:
        reference = self._gate.limiter.q
        if self._alignment is None:
            self._alignment = Alignment(now, self._servo, reference, q, target)
        if not (problem := self._alignment.problem(now, self._names, reference, q, dq)):
            self._clear_at = now
        elif now - self._clear_at >= _CONTACT_TIME:
            raise EngagementEndedError(problem)
        reachable, _ = leashed(target, velocity, q, self._leash)
        error = max(abs(goal - x) for goal, x in zip(reachable, reference, strict=True))
        self._aligned = not problem and self._alignment.finished(now, error)
        return self._alignment.blend(now, target, velocity)
