"""A first pass over a recording. An episode's fate is known only from marks that come after its ticks."""

import math
from typing import NamedTuple

from cmvr_es.recording.episodes import Span, Spans
from cmvr_es.recording.labels import apply_labels
from cmvr_es.recording.reader import Progress, Recording
from cmvr_es.recording.schema import Topic
from cmvr_es.recording.values import Gap

LONGEST_PAUSE, LONGEST_PAUSE_IN_PERIODS = 0.05, 4
"""Ticks further apart than both of these, the first in seconds, have a gap between them."""


class Part(NamedTuple):
    """One episode, without its samples."""

    span: Span
    cut_off: bool
    gaps: tuple[Gap, ...]


class Outline(NamedTuple):
    parts: list[Part]
    """In time order, the discarded ones too."""
    ticks: int
    """A file that is still being written will have more by the second pass."""
    resumptions: frozenset[int]
    """The index of each tick that follows a gap."""
    objects: tuple[str, ...]
    """The names of the scene's."""


def outline_of(recording: Recording, progress: Progress | None = None) -> Outline:
    header, spans, ticks = recording.header, Spans(), 0
    gaps: dict[int, Gap] = {}
    origin, longest = header.started_at, max(LONGEST_PAUSE, LONGEST_PAUSE_IN_PERIODS / header.rate_hz)
    next_index, previous = 0, math.nan
    objects: tuple[str, ...] = ()
    for topic, _, message in recording.records([Topic.TICK, Topic.EPISODE, Topic.SCENE], progress):
        if topic is Topic.SCENE:
            objects = objects or tuple(dict.fromkeys(each.name for each in message.objects))
            continue
        if topic is Topic.EPISODE:
            spans.see(message)
            continue
        index, time = message.index, message.time - origin
        # A flight dump, or a later file, begins in the middle of a run, with nothing missing.
        dropped = index - next_index if ticks or header.begins_with_the_run else 0
        if dropped or time - previous > longest:
            gaps[index] = Gap(previous if ticks else 0.0, time, dropped)
        ticks, next_index, previous = ticks + 1, index + 1, time

    def part(span: Span) -> Part:
        start, stop = span.start - origin, span.stop - origin
        inside = tuple(gap for gap in gaps.values() if gap.start < stop and start < gap.stop)
        return Part(span, span.cut_off if span.number else recording.truncated, inside)

    apply_labels(recording, labelled := spans.all())
    return Outline([part(span) for span in labelled], ticks, frozenset(gaps), objects)
