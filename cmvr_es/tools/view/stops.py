"""Tells from an edge's successive status documents whether it is stopped, why, and since when."""

from typing import NamedTuple

_MOVING, LATCHED = ("aligning", "following", "engaged"), ("fault", "estop")


class Stop(NamedTuple):
    """Times are the edge's."""

    mode: str
    reason: str
    after: float | None
    """When it was last seen not to have happened, unless it came before the view began."""
    by: float


class StopTracker:
    """A document gives the reason for the last stop, however long ago that was, and not its time."""

    def __init__(self) -> None:
        self.last: Stop | None = None
        self.is_in_force = False
        """Until the arm moves again, or a latch is cleared."""
        self._mode = ""
        self._time: float | None = None

    def see(self, mode: str, reason: str | None, time: float) -> None:
        was, is_latched = self._mode, mode in LATCHED
        if is_latched and mode == was and self.last:  # Another fault may have come on top.
            self.last = self.last._replace(reason=reason or self.last.reason)
        elif reason and (is_latched or self._is_new(mode, reason)):
            self.last = Stop(mode, reason, self._time, time)
            self.is_in_force = is_latched or (bool(was) and mode not in _MOVING)
        elif mode in _MOVING or was in LATCHED:
            self.is_in_force = False
        self._mode, self._time = mode, time

    def _is_new(self, mode: str, reason: str) -> bool:
        if self._mode in _MOVING and mode not in _MOVING:
            return True
        return self.last is None or not self.last.reason.startswith(reason)
