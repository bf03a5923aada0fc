"""How punctual an edge's loop was, and whether a pause was the computer's doing or the controller's."""

from collections import deque

from cmvr_es.recording.schema import Message
from cmvr_es.tools.report.bounded import Envelope, Histogram
from cmvr_es.tools.report.stutters import Cause, Clues, Stutter, ms

PAUSE = 0.015
"""Seconds beyond its period for which a loop must pause to count as a stutter: half a command's life."""
FULL, FULL_TICKS, OUT_OF = 0.9, 12, 16
"""A loop is overloaded once 12 of 16 ticks take 90% of the period. Fewer were only interrupted."""
PERIOD, LOAD = range(2)
"""The channels of `history`."""


class LoopWatch:
    def __init__(self, edge: str, rate_hz: float, clues: Clues) -> None:
        self.ticks = self._intervals = 0
        self.periods, self.durations = Histogram(), Histogram()
        self.history = Envelope(2, 2.0 / rate_hz)
        self._edge, self._period, self._clues = edge, 1.0 / rate_hz, clues
        self._load = self._busy = self._elapsed = 0.0
        self._before: Message = None
        self._full: deque[tuple[int, float]] = deque(maxlen=FULL_TICKS)
        """The index and time of the last ticks that filled their period."""

    @property
    def mean_load(self) -> float:
        return self._busy / self._period / max(1, self.ticks)

    @property
    def skipped(self) -> int:
        """Deadlines that passed with no tick."""
        return max(0, round(self._elapsed / self._period) - self._intervals)

    def see(self, tick: Message) -> None:
        before, self._before = self._before, tick
        self.ticks += 1
        self._busy += tick.took
        self.durations.add(tick.took)
        self._load += (tick.took / self._period - self._load) / OUT_OF
        if before is None or tick.index != before.index + 1:
            return  # A gap in the recording is no pause of the loop.
        interval = tick.time - before.time
        self.periods.add(interval)
        self.history.add(tick.time, interval, self._load)
        self._elapsed, self._intervals = self._elapsed + interval, self._intervals + 1
        if before.outputs.engagement:
            self._judge(before, tick, interval)

    def _judge(self, before: Message, tick: Message, interval: float) -> None:
        if full := tick.took >= FULL * self._period:
            self._full.append((tick.index, tick.time))
        if full and len(self._full) == FULL_TICKS and tick.index - self._full[0][0] < OUT_OF:
            took = f"{tick.took * 1000:.1f} ms of a {self._period * 1000:.3g} ms period"
            evidence = f"tick after tick ran long, taking up to {took}"
            start, end = self._full[0][1], tick.time + tick.took
            self._clues.note(Stutter(start, end, Cause.LOAD, self._edge, evidence, tick.took))
        elif interval - self._period >= PAUSE:
            where = "inside one tick" if before.took > interval / 2.0 else "between ticks"
            evidence = f"the loop paused for {ms(interval)} {where}"
            weight = 1.0 + interval  # More than anything that is only inferred from frames.
            self._clues.note(Stutter(before.time, tick.time, Cause.JITTER, self._edge, evidence, weight))
