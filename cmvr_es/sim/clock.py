"""A mock clock for long batches of runs. It keeps time as Trio's own does, with less work a sleep."""

import heapq
import itertools
import math

import trio
from trio._core._run import GLOBAL_RUN_CONTEXT


class JumpingClock(trio.abc.Clock, trio.abc.Instrument):
    """It jumps to the next deadline when no task can run. Give it to `trio.run` as an instrument too."""

    def __init__(self) -> None:
        self.now = 0.0
        self._idle_until: float | None = None
        self._sleepers: list[tuple[float, int, list[trio.lowlevel.Task]]] = []
        self._numbers = itertools.count()

    def start_clock(self) -> None:
        self._runnable = GLOBAL_RUN_CONTEXT.runner.runq  # `current_statistics` would cost as much as a tick.

    def current_time(self) -> float:
        return self.now

    def deadline_to_sleep_time(self, deadline: float) -> float:
        """Trio asks only when it has nothing to run. It then polls its descriptors, which may wake a task."""
        self._idle_until = min(deadline, self._sleepers[0][0]) if self._sleepers else deadline
        return 0.0 if self._idle_until < math.inf else math.inf

    def after_io_wait(self, timeout: float) -> None:
        until, self._idle_until = self._idle_until, None
        if until is None or until == math.inf or self._runnable:
            return
        self.now = max(self.now, until)
        while self._sleepers and self._sleepers[0][0] <= self.now:
            for task in heapq.heappop(self._sleepers)[2]:
                trio.lowlevel.reschedule(task)

    async def sleep_until(self, deadline: float) -> None:
        sleeper = [trio.lowlevel.current_task()]

        def abort(_: object) -> trio.lowlevel.Abort:
            sleeper.clear()
            return trio.lowlevel.Abort.SUCCEEDED

        heapq.heappush(self._sleepers, (deadline, next(self._numbers), sleeper))
        await trio.lowlevel.wait_task_rescheduled(abort)
