"""Calls a synchronous tick on absolute deadlines: in a thread, or in a task for the mock clock."""

import gc
import logging
import math
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import trio

from cmvr_es.base.priority import Loan, may_use_realtime, set_priority

log = logging.getLogger(__name__)

_MOST_LOAD, _LOAD_WHILE_TRIO_STARVES = 0.7, 0.35
"""The share of the time that ticks may take."""
_MOST_OVERDRAFT = 0.003
"""Seconds by which they may run ahead of that share."""
_LOAD_SMOOTHING = 0.01
_TRIO_PULSE, _TRIO_LATE, _TRIO_RECOVERY = 0.02, 0.012, 0.1
_TRIO_PRIORITY = 1

Clock = Callable[[], float]
Tick = Callable[[float], bool]
"""Takes `now`; returns whether to go on."""


class MonotonicClock(trio.abc.Clock):
    """Trio time without the random offset, so that processes on one machine can compare timestamps."""

    def start_clock(self) -> None:
        pass

    def current_time(self) -> float:
        return time.monotonic()

    def deadline_to_sleep_time(self, deadline: float) -> float:
        return deadline - time.monotonic()


def edge_clock() -> Clock:
    """Trio's own clock, in a form that a thread may call."""
    return trio.lowlevel.current_clock().current_time


class Timing(NamedTuple):
    ticks: int
    skipped: int
    overran: int
    """Ticks that ended after the next one was due."""
    worst_wake: float
    """The latest start among the recent ticks, in seconds after its deadline."""
    rate_hz: float
    """Over the recent ticks."""


class Schedule:
    """Deadlines on a fixed grid. Missed ones are skipped and counted, never made up in a burst."""

    def __init__(self, rate_hz: float) -> None:
        self.rate_hz, self.period = rate_hz, 1.0 / rate_hz
        self.trio_due = math.inf
        """When the Trio thread should next show that it is getting to run."""
        self.load = 0.0
        """The share of its period that a tick has lately taken."""
        self._due: float | None = None
        self._overdraft = self._give_way_until = 0.0
        self._ticks = self._skipped = self._overran = 0
        self._recent: deque[tuple[float, float]] = deque(maxlen=round(rate_hz / 2))

    def lateness(self, started: float) -> float:
        """Of the tick that is under way."""
        return 0.0 if self._due is None else started - self._due

    def advance(self, started: float, ended: float) -> float:
        """Accounts for one tick, and returns the next deadline."""
        due = started if self._due is None else self._due
        missed = max(0, int((started - due) / self.period))
        self._recent.append((started, started - due))
        self._ticks += 1
        self.load += _LOAD_SMOOTHING * ((ended - started) / self.period - self.load)
        self._skipped += missed
        self._due = due + (missed + 1) * self.period
        self._overran += ended > self._due
        # An overloaded real-time thread would starve the link. Leaving out a tick is the gentler failure.
        if started > self.trio_due + _TRIO_LATE:
            self._give_way_until = started + _TRIO_RECOVERY
        allowance = self.period * (_LOAD_WHILE_TRIO_STARVES if started < self._give_way_until else _MOST_LOAD)
        self._overdraft = max(
            0.0, self._overdraft + min(ended - started, 2.0 * self.period) - allowance * (missed + 1)
        )
        while self._overdraft > _MOST_OVERDRAFT:
            self._overdraft -= allowance
            self._due += self.period
            self._skipped += 1
        return self._due

    def timing(self) -> Timing:
        """Safe from any thread."""
        recent = self._recent.copy()
        span = recent[-1][0] - recent[0][0] if recent else 0.0
        worst = max((wake for _, wake in recent), default=0.0)
        rate = (len(recent) - 1) / span if span else 0.0
        return Timing(self._ticks, self._skipped, self._overran, worst, rate)


Pacer = Callable[[Tick, Schedule], Awaitable[None]]
"""Runs a tick until it returns False. Cancellation does not end it: the tick must stop its motors first."""


async def pace_in_task(tick: Tick, schedule: Schedule) -> None:
    with trio.CancelScope(shield=True):
        while tick(now := trio.current_time()):
            await trio.sleep_until(schedule.advance(now, now))


class ThreadPacer:
    def __init__(self, priority: int) -> None:
        self._priority = priority

    async def __call__(self, tick: Tick, schedule: Schedule) -> None:
        if self._priority and not may_use_realtime(self._priority):
            log.warning(
                "Real-time scheduling was refused, so the loop will be less punctual. "
                "Raise this user's rtprio limit to %d to allow it.",
                self._priority,
            )
            self._priority = 0
        with trio.CancelScope(shield=True):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._pulse, schedule)
                run = partial(self._run, tick, schedule, edge_clock(), threading.get_native_id())
                await trio.to_thread.run_sync(run, thread_name="device")
                nursery.cancel_scope.cancel()

    async def _pulse(self, schedule: Schedule) -> None:
        while True:
            schedule.trio_due = trio.current_time() + _TRIO_PULSE
            await trio.sleep_until(schedule.trio_due)

    def _run(self, tick: Tick, schedule: Schedule, clock: Clock, trio_thread: int) -> None:
        def lend(ahead: bool) -> None:
            if self._priority > _TRIO_PRIORITY:
                with suppress(OSError):  # It is not worth the loop.
                    set_priority(_TRIO_PRIORITY if ahead else 0, trio_thread)

        loan = Loan(lend)
        set_priority(self._priority)
        try:
            while tick(now := clock()):
                loan.review(now)
                ended = clock()
                # Sleeping even when late lets the Trio thread have the GIL.
                time.sleep(max(schedule.advance(now, ended) - ended, 0.0))
        finally:
            lend(False)
            set_priority(0)  # Trio reuses its worker threads.


def tune_interpreter(cpu: int | None) -> None:
    """Call once, after start-up and before any thread is started."""
    if cpu is not None:
        # On one processor, Trio cannot run while a real-time tick does, so it cannot take the GIL each time
        # that a system call or MuJoCo gives it away.
        os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[cpu]})
    # At the default of 5 ms, a thread that wants the GIL waits four whole ticks for it.
    sys.setswitchinterval(100e-6)
    gc.collect()
    gc.freeze()
