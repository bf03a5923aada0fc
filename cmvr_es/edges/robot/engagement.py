"""One spell of motion under one permit, in the servo thread."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from cmvr_es.base.joints import Vector, joined
from cmvr_es.base.messages import RobotMode
from cmvr_es.base.proposals import Finding
from cmvr_es.control.gate import SafetyGate
from cmvr_es.edges.robot.follower import Follower
from cmvr_es.edges.robot.lease import Permit
from cmvr_es.edges.robot.samples import Course, Halted, Setpoint
from cmvr_es.wire.sequence import Watchdog

Aim = tuple[list[float], list[float]]
"""Target positions and velocities."""


class EngagementEndedError(Exception):
    """Its message is the reason."""


class Engagement(ABC):
    """It has its own watchdog, so that it ends on time even if Trio has stalled."""

    def __init__(
        self, now: float, permit: Permit, timeout: float, followers: Sequence[Follower], gate: SafetyGate
    ) -> None:
        self.permit = permit
        self.mode: RobotMode | None = RobotMode.ALIGNING
        """None while the arm brakes or holds."""
        self.halted = Halted()
        self._gate, self._watchdog = gate, Watchdog(now, timeout)
        self._names = [name for follower in followers for name in follower.model.joint_names]
        self._leash = joined(follower.contact.leash for follower in followers)

    @abstractmethod
    def aim(self, now: float, offered: Setpoint | Course | None, q: Vector, dq: Vector) -> Aim | None:
        """Where to go in this tick, or None to brake. `q` and `dq` are measured."""

    @abstractmethod
    def interrupt(self, finding: Finding) -> None:
        """The gate did not let the arm go where it was aimed."""

    def _check_watchdog(self, now: float, food: str) -> None:
        if self._watchdog.expired(now):
            raise EngagementEndedError(f"link watchdog: no {food} for {self._watchdog.timeout * 1000:g} ms")
