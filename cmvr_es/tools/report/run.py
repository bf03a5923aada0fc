"""One run, from one edge's file or both. Every time in here is in seconds since its first tick."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from cmvr_es.base.errors import InputError
from cmvr_es.recording.episodes import Span
from cmvr_es.recording.reader import Progress, Recording
from cmvr_es.tools.report.clocks import Clock
from cmvr_es.tools.report.motion import Tally
from cmvr_es.tools.report.stutters import weigh
from cmvr_es.tools.report.summary import EdgeSummary

_MOSTLY = 0.95


class Episode(NamedTuple):
    number: int
    task: str
    edge: str
    start: float
    end: float
    discarded: bool
    success: bool | None
    tally: Tally
    stutters: int
    flaws: list[str]

    @property
    def quality(self) -> str:
        return "discarded" if self.discarded else "flawed" if self.flaws else "good"


class Run:
    """Raises `InputError` for files that are not two ends of one run."""

    def __init__(self, recordings: Sequence[Recording], progress: Progress = lambda done: None) -> None:
        """`progress` counts through the files' bytes as if they were one."""
        self.summaries = {summary.edge: summary for summary in _summaries(recordings, progress)}
        self.clocks = {edge: Clock() for edge in self.summaries}
        if len(self.summaries) == 2:
            self.clocks["robot"] = _robot_clock(self.summaries["ume"], self.summaries["robot"])
        edges = [(summary, self.clocks[edge]) for edge, summary in self.summaries.items()]
        zero = min(clock(summary.start) for summary, clock in edges)
        for clock in self.clocks.values():
            clock.zero = zero
        self.duration = max(clock(summary.end) for summary, clock in edges)

        self.stutters = weigh(
            (replace(c, start=at(c.start), end=at(c.end)) for s, at in edges for c in s.clues),
            (replace(c, start=at(c.start), end=at(c.end)) for s, at in edges for c in s.link.hiccups),
        )
        self.stops = sorted(stop._replace(time=at(stop.time)) for s, at in edges for stop in s.stops)
        self.warnings = sorted(line._replace(time=at(line.time)) for s, at in edges for line in s.warnings)
        self.gaps = sorted(g._replace(start=at(g.start), end=at(g.end)) for s, at in edges for g in s.gaps)
        self.camera_gaps = [
            replace(gap, start=at(s.clamp(gap.start)), end=at(s.clamp(gap.end)))
            for s, at in edges
            for gap in s.camera_gaps
        ]
        self.modes = {
            s.edge: [replace(spell, start=at(spell.start), end=at(spell.end)) for spell in s.modes]
            for s, at in edges
        }
        gated = self.nearest("robot")
        at = self.clocks[gated.edge]
        self.interventions = [replace(i, start=at(i.start), end=at(i.end)) for i in gated.gate.interventions]
        self.episodes = self._episodes()

    def nearest(self, edge: str) -> EdgeSummary:
        """That edge's summary if it was given, or else the other's, which knows of it at second hand."""
        return next(
            (s for s in self.summaries.values() if s.edge == edge), next(iter(self.summaries.values()))
        )

    @property
    def gap_count(self) -> int:
        return sum(summary.gaps.total for summary in self.summaries.values())

    @property
    def omitted(self) -> int:
        """Entries that were left out of the middle of lists that grew too long."""
        return sum(
            entries.omitted
            for s in self.summaries.values()
            for entries in (
                s.clues,
                s.stops,
                s.gaps,
                s.camera_gaps,
                s.modes,
                s.warnings,
                s.gate.interventions,
            )
        )

    def _episodes(self) -> list[Episode]:
        """A mark may have gone to both edges. The robot's account is preferred, unless it is cut off.

        A label counts whichever file it was given to, and the preferred one's has the last word.
        """
        marked = [
            (summary, *episode) for summary in self.summaries.values() for episode in summary.episodes()
        ]
        episodes: list[Episode] = []
        for summary, span, tally in sorted(marked, key=lambda one: _preference(*one[:2])):
            new = self._episode(summary, span, tally)
            twins = [n for n, old in enumerate(episodes) if old.edge != new.edge and _mostly_shared(old, new)]
            if not twins:
                episodes.append(new._replace(**self._labels(new)))
            for n in twins if new.number else ():
                old = episodes[n]
                merged = old._replace(success=new.success) if old.success is None else old
                episodes[n] = merged._replace(**self._labels(new) | self._labels(old))
        return sorted(episodes, key=lambda episode: episode.start)

    def _labels(self, episode: Episode) -> dict[str, Any]:
        return self.nearest(episode.edge).labels.get(episode.number, {})

    def _episode(self, summary: EdgeSummary, span: Span, tally: Tally) -> Episode:
        at = self.clocks[summary.edge]
        start, end = (at(summary.clamp(time)) for time in (span.start, span.stop))
        stutters = sum(s.start < end and s.end >= start for s in self.stutters)
        gaps = sum(gap.start < end and gap.end > start for gap in self.gaps)
        blind = sum(gap.start < end and gap.end > start for gap in self.camera_gaps)
        stop = next((stop for stop in self.stops if start < stop.time < end), None)
        idle = tally.ticks - tally.following
        flaws = {
            "the file lacks its start or its end": span.cut_off,
            counted(gaps, "gap"): gaps,
            counted(blind, "camera gap"): blind,
            counted(stutters, "stutter"): stutters,
            f"stopped: {stop and stop.reason}": stop,
            "the robot never followed": not tally.following,
            f"not following for {idle / max(1, tally.ticks):.0%} of it": 0 < tally.following < idle,
            "feedback was off for part of it": tally.without_feedback > (1.0 - _MOSTLY) * tally.following,
        }
        found = [flaw for flaw, present in flaws.items() if present]
        return Episode(
            span.number,
            span.task,
            summary.edge,
            start,
            end,
            span.discarded,
            span.success,
            tally,
            stutters,
            found,
        )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _preference(summary: EdgeSummary, span: Span) -> tuple[bool, ...]:
    return not span.number, span.cut_off, summary.edge != "robot"


def _mostly_shared(one: Episode, other: Episode) -> bool:
    shared = min(one.end, other.end) - max(one.start, other.start)
    return shared >= 0.5 * min(one.end - one.start, other.end - other.start)


def _summaries(recordings: Sequence[Recording], progress: Progress) -> Iterator[EdgeSummary]:
    """The exoskeleton's comes first."""
    if len({recording.header.edge for recording in recordings}) < len(recordings):
        first, second = recordings
        raise InputError(
            f"{first.path} and {second.path} are both from {first.header.edge}-edge. "
            "Name one file, or one from each edge."
        )
    before = 0

    def advance(done: int) -> None:
        progress(before + done)

    for recording in sorted(recordings, key=lambda recording: recording.header.edge != "ume"):
        yield EdgeSummary(recording, advance)
        before += recording.size


def _robot_clock(ume: EdgeSummary, robot: EdgeSummary) -> Clock:
    if anchors := ume.link.anchors.within(robot.link.sessions):
        return Clock(anchors)
    raise InputError(
        f"{ume.recording.path} and {robot.recording.path} share no session, so they cannot be aligned. "
        "Name two files of one run, or report on each alone."
    )
