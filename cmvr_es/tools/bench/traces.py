"""Latency and lateness, from the recordings of two edges that ran on one clock."""

from array import array
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cmvr_es.base.errors import CmvrError
from cmvr_es.recording.reader import Recording
from cmvr_es.recording.schema import Message, Topic

_REMEMBERED_TARGETS = 400


class Window(NamedTuple):
    start: float
    end: float


class Punctuality:
    """One edge's ticks within a window. Times are in seconds."""

    def __init__(self, recording: Recording, window: Window) -> None:
        self.woke_late, self.took = array("d"), array("d")
        self.longest_gap = 0.0
        """Between two ticks. It is what the local watchdog looks at."""
        self._recording, self._window, self._period = recording, window, 1.0 / recording.header.rate_hz
        self._deadlines = self._on_time = 0

    @property
    def late_pct(self) -> float:
        """Deadlines that were skipped, or whose batch left after the next one."""
        return 100.0 * (1.0 - self._on_time / self._deadlines)

    def ticks(self) -> Iterator[Message]:
        """Counts each as it is read."""
        before, period = None, self._period
        for _, _, tick in self._recording.records([Topic.TICK]):
            if not self._window.start <= tick.time <= self._window.end:
                continue
            if before and tick.index != before.index + 1:
                raise CmvrError("the recorder dropped ticks, so this computer is too busy to be measured.")
            self._deadlines += round((_slot(tick, period) - _slot(before, period)) / period) if before else 1
            self.longest_gap = max(self.longest_gap, tick.time - before.time if before else 0.0)
            self._on_time += tick.woke_late % period + tick.took <= period
            self.woke_late.append(tick.woke_late)
            self.took.append(tick.took)
            yield (before := tick)


def _slot(tick: Message, period: float) -> float:
    """The last deadline before it began."""
    return float(tick.time - tick.woke_late % period)


def latencies(leader: Punctuality, follower: Punctuality) -> Sequence[float]:
    """From the start of the leader's tick that read a pose, to the follower's first batch from it."""
    found, leading = array("d"), leader.ticks()
    sampled: OrderedDict[bytes, float] = OrderedDict()
    read_until, sequence = 0.0, None
    for tick in follower.ticks():
        while read_until < tick.time and (lead := next(leading, None)):
            read_until = lead.time
            if lead.outputs.target_time == lead.time:
                sampled[_key([q for arm in lead.outputs.arms for q in arm.target])] = lead.time
                if len(sampled) > _REMEMBERED_TARGETS:
                    sampled.popitem(last=False)
        setpoint = tick.inputs.authority.setpoint
        if setpoint.q and setpoint.sequence != sequence:
            sequence = setpoint.sequence
            if (began := sampled.get(_key(setpoint.q))) and began < setpoint.received_at:
                found.append(tick.time + tick.took - began)
    for _ in leading:
        pass
    return found


def _key(q: Sequence[float]) -> bytes:
    """Outputs are recorded as floats. The operator never stops, so no pose comes twice in a row."""
    return array("f", q).tobytes()
