"""One spell of motion under one permit: waiting for a command, aligning, following, and command expiry."""

from collections.abc import Sequence

from cmvr_es.config.robot import RobotSettings
from cmvr_es.edges.robot.follower import Follower
from cmvr_es.edges.robot.samples import Setpoint
from cmvr_es.joints import Vector, clamp, joined
from cmvr_es.safety.alignment import Alignment, GripperHold
from cmvr_es.safety.contact import leashed
from cmvr_es.safety.lease import Permit
from cmvr_es.safety.limiter import Limits
from cmvr_es.safety.link import Watchdog

Aim = tuple[list[float], list[float]]
"""Target positions and velocities."""

_CONTACT_TIME = 0.1
"""Seconds. Inertia looks like contact too, but only briefly."""


class EngagementEndedError(Exception):
    """Its message is the reason."""


class Engagement:
    """It has its own watchdog, in the servo thread, so that it ends on time even if Trio has stalled."""

    def __init__(
        self,
        now: float,
        permit: Permit,
        settings: RobotSettings,
        followers: Sequence[Follower],
        limits: Limits,
    ) -> None:
        self.permit = permit
        self.aligned = False
        self.expired = False
        self._servo, self._followers, self._limits = settings.servo, followers, limits
        self._names = [name for follower in followers for name in follower.model.joint_names]
        self._leash = joined(follower.contact.leash for follower in followers)
        self._watchdog = Watchdog(now, settings.link.watchdog_ms / 1000.0)
        self._setpoint: Setpoint | None = None
        self._goal: Aim = ([], [])
        self._alignment: Alignment | None = None
        self._clear_at = now
        self._grippers: list[GripperHold] | None = None

    def aim(self, now: float, setpoint: Setpoint | None, reference: Vector, q: Vector) -> Aim | None:
        """Where to go in this tick, or None to brake."""
        if setpoint is not None and setpoint is not self._setpoint and now < setpoint.expires_at:
            self._take(setpoint)
        if self._watchdog.expired(now):
            raise EngagementEndedError(f"link watchdog: no command for {self._watchdog.timeout * 1000:g} ms")
        if self._setpoint is None:
            return None
        if now >= self._setpoint.expires_at:
            self.expired, self._alignment = True, None
            return None
        elapsed = now - self._setpoint.received_at
        velocity = list(self._goal[1])
        target = [x + v * elapsed for x, v in zip(self._goal[0], velocity, strict=True)]
        for gripper in self._hold_grippers(reference, q) if self._grippers is None else self._grippers:
            gripper.apply(target, velocity)
        if not self.aligned:
            target, velocity = self._align(now, target, velocity, reference, q)
        return leashed(target, velocity, q, self._leash)

    def _take(self, setpoint: Setpoint) -> None:
        lower, upper, fastest, _, _ = self._limits
        target = [clamp(x, low, high) for x, low, high in zip(setpoint.q, lower, upper, strict=True)]
        velocity = [
            clamp(v, -most, most) if x == goal else 0.0
            for v, most, x, goal in zip(setpoint.dq, fastest, setpoint.q, target, strict=True)
        ]
        if self.expired:
            for name, new, old in zip(self._names, target, self._goal[0], strict=True):
                if abs(new - old) > self._servo.resume_tolerance:
                    raise EngagementEndedError(f"commands paused, and {name} moved {abs(new - old):.2f} rad")
        self._watchdog.feed(setpoint.received_at)
        self._setpoint, self._goal, self.expired = setpoint, (target, velocity), False

    def _hold_grippers(self, reference: Vector, q: Vector) -> list[GripperHold]:
        self._grippers = []
        for follower in self._followers:
            if (own := follower.model.gripper) is not None:
                joint = follower.joints.start + own
                closed, kp = self._limits.upper[joint], self._servo.kp[own]
                self._grippers.append(GripperHold(joint, reference[joint], q[joint], closed, kp))
        return self._grippers

    def _align(
        self, now: float, target: list[float], velocity: list[float], reference: Vector, q: Vector
    ) -> Aim:
        if self._alignment is None:
            self._alignment = Alignment(now, self._servo, reference, q, target)
        if not (problem := self._alignment.problem(now, self._names, reference, q)):
            self._clear_at = now
        elif now - self._clear_at >= _CONTACT_TIME:
            raise EngagementEndedError(problem)
        reachable, _ = leashed(target, velocity, q, self._leash)
        error = max(abs(goal - x) for goal, x in zip(reachable, reference, strict=True))
        self.aligned = not problem and self._alignment.finished(now, error)
        return self._alignment.blend(now, target, velocity)
