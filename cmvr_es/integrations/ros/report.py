"""What `/controller_status` says."""

from enum import IntEnum
from typing import NamedTuple

from cmvr_es.client import Finding, RobotMode, Status, Verdict
from cmvr_es.integrations.ros.lease import LeaseState


class Level(IntEnum):
    """As in diagnostic_msgs/DiagnosticStatus."""

    OK = 0
    WARN = 1
    ERROR = 2


class Report(NamedTuple):
    lease: LeaseState
    finding: Finding
    """The newest verdict, of the gate or the bridge. While locked, it is the cause."""
    sequence: int
    """Of the last control frame whose proposal the gate answered."""
    status: Status | None
    """None with no link."""
    link_problem: str

    @property
    def level(self) -> Level:
        stopped = not self.status or self.status.state.mode in (RobotMode.ESTOP, RobotMode.FAULT)
        if stopped or self.lease is LeaseState.LOCKED:
            return Level.ERROR
        return Level.OK if self.finding.verdict is Verdict.PASS else Level.WARN

    @property
    def message(self) -> str:
        if not self.status:
            return f"no link to the robot: {self.link_problem}"
        if self.lease is LeaseState.LOCKED:
            return f"proposals are refused until acquire is called: {self.finding.detail}"
        return self.finding.detail or self.status.state.mode

    def values(self) -> dict[str, str]:
        values = {"mode": "disconnected", "lease": self.lease, "sequence": self.sequence}
        values |= self.finding._asdict()
        if status := self.status:
            values |= {"mode": status.state.mode, "robot_reason": status.reason}
            keys = (
                "running",
                "remaining",
                "load",
                "least_distance",
                "estop_input",
                "zone_violation",
                "error",
            )
            values |= {key: getattr(status, key) for key in keys}
        return {
            key: f"{value:.6g}" if isinstance(value, float) else str(value) for key, value in values.items()
        }
