"""Says when the flight recorder should save what it has."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cmvr_es.base.faults import LINK_FAILURES, Fault
from cmvr_es.base.messages import RobotMode, UmeMode
from cmvr_es.recording.recorder.flight import AFTER

_LATCHES = (RobotMode.FAULT, RobotMode.ESTOP, UmeMode.FAULT, UmeMode.ESTOP)
_TROUBLE_LASTS = 0.5
"""Seconds."""


class FaultWatch:
    """A dump is due a little after a fault, an estop, or a link that failed during an engagement.

    The robot tells the exoskeleton why it has let go only in words. There, that counts as the link's failure
    if the link has just been half a watchdog behind.
    """

    def __init__(self, edge: str, watchdog: float) -> None:
        """`watchdog` is the link's, in seconds."""
        self.reason: str | None = None
        self.due = math.inf
        self._is_ume, self._watchdog = edge == "ume", watchdog
        self._modes: list[str] = [*(UmeMode if self._is_ume else RobotMode)]
        self._mode, self._engagement, self._troubled_at = -1, 0, -math.inf

    def see(self, rows: NDArray[Any]) -> None:
        """Takes an array of the edge's records."""
        if not len(rows):
            return
        tick, outputs = rows["tick"], rows["outputs"]
        engagement = outputs["intent"]["engagement"] if self._is_ume else outputs["permit"]["epoch"]
        modes, engagements = np.append(self._mode, outputs["mode"]), np.append(self._engagement, engagement)
        new_mode, ended = modes[1:] != modes[:-1], (engagements[:-1] != 0) & (engagement == 0)
        troubled_at = self._troubled(rows)
        for row in np.flatnonzero(new_mode | ended).tolist():
            time, mode = float(tick["time"][row]), self._modes[modes[row + 1]]
            why = Fault.from_buffer_copy(tick["reason"][row : row + 1].view(np.uint8).data)
            troubled = time - troubled_at[row] < _TROUBLE_LASTS
            link_failed = why.code in LINK_FAILURES or (troubled and _was_let_go(rows[row], engagements[row]))
            if self.reason is None and ((new_mode[row] and mode in _LATCHES) or (ended[row] and link_failed)):
                self.reason, self.due = str(why) or str(mode), time + AFTER
        self._mode, self._engagement, self._troubled_at = modes[-1], engagement[-1], troubled_at[-1]

    def take(self) -> str:
        reason, self.reason, self.due = self.reason or "", None, math.inf
        return reason

    def _troubled(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        """For each tick, when the exoskeleton's link was last far behind."""
        if not self._is_ume:
            return np.full(len(rows), -math.inf)
        time, view = rows["tick"]["time"], rows["robot"]
        behind = time - view["received_at"] + view["round_trip"] >= self._watchdog / 2.0
        return np.maximum.accumulate(np.where(behind & (view["state"]["count"] > 0), time, self._troubled_at))


def _was_let_go(record: Any, engagement: int) -> bool:
    return bool(record["robot"]["has_released"] and record["robot"]["released_engagement"] == engagement)
