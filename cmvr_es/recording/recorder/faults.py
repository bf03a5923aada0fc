"""Says when the flight recorder should save what it has."""

import math

from cmvr_es.edges.robot.status import RobotStatus
from cmvr_es.recording.entries import Ticked
from cmvr_es.recording.recorder.flight import AFTER

_LATCHES = ("fault", "estop")
_LINK_FAILURES = ("link ", "the stream was closed")
"""How the reason for a stop begins."""


class FaultWatch:
    """A dump is due a little after a fault, an estop, or a link that failed during an engagement."""

    def __init__(self) -> None:
        self.reason: str | None = None
        self.due = math.inf
        self._mode, self._engaged = "", False

    def see(self, tick: Ticked) -> None:
        status = tick.outputs.status
        engaged = bool(status.permit if isinstance(status, RobotStatus) else status.intent.engagement)
        latched = status.mode != self._mode and status.mode in _LATCHES
        link_failed = self._engaged and not engaged and (status.reason or "").startswith(_LINK_FAILURES)
        if (latched or link_failed) and self.reason is None:
            self.reason, self.due = status.reason or status.mode, tick.time + AFTER
        self._mode, self._engaged = status.mode, engaged

    def take(self) -> str:
        reason, self.reason, self.due = self.reason or "", None, math.inf
        return reason
