"""The one pass over one edge's file. Every time in here is on that edge's own clock."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from cmvr_es.recording.episodes import Span, Spans
from cmvr_es.recording.labels import read_labels
from cmvr_es.recording.reader import Progress, Recording
from cmvr_es.recording.schema import Message, Topic
from cmvr_es.tools.report.bounded import Capped
from cmvr_es.tools.report.gate import GateWatch
from cmvr_es.tools.report.link import LinkWatch
from cmvr_es.tools.report.loop import LoopWatch
from cmvr_es.tools.report.motion import MotionWatch, Tally
from cmvr_es.tools.report.stutters import Clues

LATCHES = ("fault", "estop")


@dataclass
class Spell:
    start: float
    end: float
    mode: str


class Stop(NamedTuple):
    """An engagement ended, or an edge latched."""

    time: float
    edge: str
    mode: str
    reason: str
    was: str
    """The mode before it."""


@dataclass
class CameraGap:
    start: float
    end: float
    """Infinite if no picture came again."""
    camera: str
    reason: str


class Gap(NamedTuple):
    start: float
    end: float
    edge: str
    ticks: int
    others: int


class Logged(NamedTuple):
    time: float
    edge: str
    level: str
    text: str


class EdgeSummary:
    def __init__(self, recording: Recording, progress: Progress | None = None) -> None:
        self.recording, self.edge = recording, recording.header.edge
        self.clues = Clues()
        self.loop = LoopWatch(self.edge, recording.header.rate_hz, self.clues)
        self.link = LinkWatch(self.edge, self.clues)
        self.motion = MotionWatch(recording.header, self.clues)
        self.gate = GateWatch(recording.header, self.clues)
        self.modes, self.stops = Capped[Spell](4000), Capped[Stop]()
        self.gaps, self.warnings = Capped[Gap](), Capped[Logged](200)
        self.camera_gaps, self.labels = Capped[CameraGap](), read_labels(recording)
        self._open_gaps: dict[str, CameraGap] = {}
        self.start = self.end = recording.header.started_at
        self._spans, self._tallies = Spans(), dict[int, Tally]()
        self._spell = Spell(-math.inf, -math.inf, "")
        self._before: Message = None
        self._link: Message = None
        self._read(progress)

    @property
    def ends_engaged(self) -> bool:
        return bool(self._before and self._before.outputs.engagement)

    def clamp(self, time: float) -> float:
        """To the stretch that the file's ticks cover."""
        return min(max(time, self.start), self.end)

    def episodes(self) -> list[tuple[Span, Tally]]:
        """As they were marked, without `labels`. A file with no marks is one only once it has a label."""
        marked = [span for span in self._spans.all() if span.number or span.number in self.labels]
        return [(span, self._tallies.get(span.number, self.motion.since_mark)) for span in marked]

    def _read(self, progress: Progress | None) -> None:
        outgoing = Topic.CLIENT if self.edge == "ume" else Topic.ROBOT
        for topic, time, message in self.recording.records(progress=progress):
            match topic:
                case Topic.TICK:
                    self._tick(message)
                case Topic.CLIENT | Topic.ROBOT:
                    (self.link.sent if topic is outgoing else self.link.received)(time, message)
                case Topic.GATE:
                    self.gate.answered(message)
                case Topic.EPISODE:
                    self._mark(message)
                case Topic.GAP:
                    self.gaps.append(
                        Gap(message.after, message.time, self.edge, message.ticks, message.others)
                    )
                    self.link.gap(message.others)
                case Topic.CAMERA_GAP:
                    self._camera_gap(message)
                case Topic.EVENT if message.level != "INFO":
                    self.warnings.append(Logged(message.time, self.edge, message.level, message.text))
        self.link.finish()

    def _tick(self, tick: Message) -> None:
        inputs = tick.inputs
        if self._link is None or inputs.WhichOneof("link"):
            self._link = link = inputs.robot if self.edge == "ume" else inputs.authority
            if link.HasField("state" if self.edge == "ume" else "setpoint"):
                self.link.used((link if self.edge == "ume" else link.setpoint).received_at)
        self.loop.see(tick)
        self.motion.see(tick, self._link)
        self.gate.see(tick, self._link)
        self._follow_mode(tick)
        if self._before is None:
            self.start = tick.time
        self._before, self.end = tick, tick.time

    def _follow_mode(self, tick: Message) -> None:
        before, outputs = self._before, tick.outputs
        latched = outputs.mode in LATCHES and outputs.mode != self._spell.mode
        released = before is not None and before.outputs.engagement and not outputs.engagement
        if latched or released:
            self.stops.append(Stop(tick.time, self.edge, outputs.mode, outputs.reason, self._spell.mode))
        if released and "link watchdog" in outputs.reason:
            self.link.watchdog_tripped(tick.time)
        unbroken = before is not None and tick.index == before.index + 1
        if unbroken:
            self._spell.end = tick.time
        if not unbroken or outputs.mode != self._spell.mode:
            self._spell = Spell(tick.time, tick.time, outputs.mode)
            self.modes.append(self._spell)

    def _camera_gap(self, message: Message) -> None:
        """One gap is told when it begins, when its reason changes, and when it ends."""
        if (gap := self._open_gaps.pop(message.camera, None)) is None or gap.start != message.after:
            self.camera_gaps.append(gap := CameraGap(message.after, math.inf, message.camera, message.reason))
        if message.HasField("until"):
            gap.end = message.until
        else:
            self._open_gaps[message.camera] = gap

    def _mark(self, mark: Message) -> None:
        """An episode's ticks are those since the mark before its end, or since the file began."""
        span = self._spans.see(mark)
        if mark.action != "start":
            self._tallies.setdefault(span.number, self.motion.since_mark)
        self.motion.since_mark = Tally()
