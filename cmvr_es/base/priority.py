"""Real-time priority: the device thread's, and the little that it lends to Trio's."""

import os
import time
from collections.abc import Callable

_REVIEW_PERIOD = 0.1
_MOST_BUSY = 0.88
"""As a share of one processor. At 0.95, Linux suspends every real-time thread on it, the device's too."""


def set_priority(priority: int, thread: int = 0) -> None:
    """For one thread, by default the caller; 0 is ordinary scheduling. Children do not inherit it."""
    policy = os.SCHED_FIFO if priority else os.SCHED_OTHER
    os.sched_setscheduler(thread, policy | os.SCHED_RESET_ON_FORK, os.sched_param(priority))


def may_use_realtime(priority: int) -> bool:
    try:
        set_priority(priority)
    except PermissionError:
        return False
    set_priority(0)
    return True


class Loan:
    """Keeps Trio's thread ahead of ordinary programs, for as long as the edge has time to spare.

    If one of them preempts it while it holds the GIL, the device thread must wait too. The loan is the
    device thread's to review, because a Trio thread that is spinning would never give it back.
    """

    def __init__(self, lend: Callable[[bool], None], busy: Callable[[], float] = time.process_time) -> None:
        self._lend, self._busy = lend, busy
        self._lent = False
        self._reviewed: tuple[float, float] | None = None

    def review(self, now: float) -> None:
        then, busy_then = self._reviewed = self._reviewed or (now, self._busy())
        if now - then < _REVIEW_PERIOD:
            return
        self._reviewed = now, (busy := self._busy())
        if (spare := busy - busy_then < _MOST_BUSY * (now - then)) != self._lent:
            self._lend(spare)
            self._lent = spare
