"""Calls a synchronous tick on absolute deadlines: in a thread, or in a task for the mock clock."""

import gc
import logging
import os
import sys
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

import trio

from cmvr_es.base.compiled import compiled
from cmvr_es.base.records import Record

log = logging.getLogger(__name__)

_LOAD_SMOOTHING = 0.01
_WINDOW = 0.5
"""Seconds. The recent ticks are those of the window that is under way, and of the one before."""

Clock = Callable[[], float]
Tick = Callable[[float], bool]
"""Takes `now`; returns whether to go on."""


class MonotonicClock(trio.abc.Clock):
    """Trio time without the random offset, so that compiled code and other processes keep the same time."""

    def start_clock(self) -> None:
        pass

    def current_time(self) -> float:
        return time.monotonic()

    def deadline_to_sleep_time(self, deadline: float) -> float:
        return deadline - time.monotonic()


def edge_clock() -> Clock:
    """Trio's own clock, in a form that a thread may call."""
    return trio.lowlevel.current_clock().current_time


def sleeper() -> Callable[[float], Awaitable[None]]:
    """`trio.sleep_until`, unless this run's clock has its own, which then needs no cancel scope."""
    return getattr(trio.lowlevel.current_clock(), "sleep_until", trio.sleep_until)


class Timing(NamedTuple):
    ticks: int
    skipped: int
    overran: int
    """Ticks that ended after the next one was due."""
    worst_wake: float
    """The latest start among the recent ticks, in seconds after its deadline."""
    rate_hz: float
    """Over the recent ticks."""


class _Window(Record):
    began: float
    first_tick: int
    worst_wake: float


class Schedule(Record):
    """Deadlines on a fixed grid. Missed ones are skipped and counted, never made up in a burst."""

    rate_hz: float
    period: float
    due: float
    ticks: int
    skipped: int
    overran: int
    load: float
    """The share of its period that a tick has lately taken."""
    recent_rate_hz: float
    earlier: _Window
    window: _Window

    def __init__(self, rate_hz: float) -> None:
        self.rate_hz, self.period = rate_hz, 1.0 / rate_hz

    @compiled
    def lateness(self, started: float) -> float:
        """Of the tick that is under way."""
        return started - self.due if self.ticks else 0.0

    @compiled
    def advance(self, started: float, ended: float) -> float:
        """Accounts for one tick, and returns the next deadline."""
        window, late = self.window, self.lateness(started)
        if not self.ticks:
            self.due = self.earlier.began = window.began = started
        elif started - window.began >= _WINDOW:
            self.earlier = window
            window.began, window.first_tick, window.worst_wake = started, self.ticks, 0.0
        window.worst_wake = max(window.worst_wake, late)
        if started > self.earlier.began:
            self.recent_rate_hz = (self.ticks - self.earlier.first_tick) / (started - self.earlier.began)
        missed = max(0, int(late / self.period))
        self.ticks += 1
        self.skipped += missed
        self.load += _LOAD_SMOOTHING * ((ended - started) / self.period - self.load)
        self.due += (missed + 1) * self.period
        self.overran += 1 if ended > self.due else 0
        return self.due

    def timing(self) -> Timing:
        """From any thread. Each figure is whole, but they may be one tick apart."""
        worst = max(self.earlier.worst_wake, self.window.worst_wake)
        return Timing(self.ticks, self.skipped, self.overran, worst, self.recent_rate_hz)


class Pacer(Protocol):
    def __call__(
        self, tick: Tick, schedule: Schedule, compiled_loop: Callable[[], None] | None = None
    ) -> Awaitable[None]:
        """Runs a tick until it returns False. Cancellation does not end it: the tick must stop its motors.

        `compiled_loop` runs the same ticks by itself, on the monotonic clock. A pacer may leave them to it,
        and then goes on with `tick` when it returns.
        """


async def pace_in_task(
    tick: Tick, schedule: Schedule, compiled_loop: Callable[[], None] | None = None
) -> None:
    clock, sleep_until = edge_clock(), sleeper()
    with trio.CancelScope(shield=True):
        while tick(now := clock()):
            await sleep_until(schedule.advance(now, now))


class ThreadPacer:
    """`priority` is a real-time one, or 0. `cpu` counts among the processors that this process may use."""

    def __init__(self, priority: int, cpu: int | None = None) -> None:
        self._priority, self._cpu = priority, cpu

    async def __call__(
        self, tick: Tick, schedule: Schedule, compiled_loop: Callable[[], None] | None = None
    ) -> None:
        if self._priority and not may_use_realtime(self._priority):
            log.warning(
                "Real-time scheduling was refused, so the loop will be less punctual. "
                "Raise this user's rtprio limit to %d to allow it.",
                self._priority,
            )
            self._priority = 0
        if not compiled_loop:
            sys.setswitchinterval(100e-6)  # At the default, a tick in Python would wait 5 ms for the GIL.
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(
                self._run, tick, schedule, compiled_loop, edge_clock(), thread_name="device"
            )

    def _run(
        self, tick: Tick, schedule: Schedule, compiled_loop: Callable[[], None] | None, clock: Clock
    ) -> None:
        allowed = os.sched_getaffinity(0)
        try:
            if self._cpu is not None:
                os.sched_setaffinity(0, {sorted(allowed)[self._cpu]})
            set_priority(self._priority)
            if compiled_loop:
                compiled_loop()
            while tick(now := clock()):
                ended = clock()
                time.sleep(max(schedule.advance(now, ended) - ended, 0.0))
        finally:  # Trio reuses its worker threads.
            set_priority(0)
            os.sched_setaffinity(0, allowed)


def set_priority(priority: int) -> None:
    """For the calling thread; 0 is ordinary scheduling. Children do not inherit it."""
    policy = os.SCHED_FIFO if priority else os.SCHED_OTHER
    os.sched_setscheduler(0, policy | os.SCHED_RESET_ON_FORK, os.sched_param(priority))


def may_use_realtime(priority: int) -> bool:
    try:
        set_priority(priority)
    except PermissionError:
        return False
    set_priority(0)
    return True


def freeze_heap() -> None:
    """Call once, after start-up.

    A full collection would otherwise pause the link for tens of milliseconds.
    """
    gc.collect()
    gc.freeze()
