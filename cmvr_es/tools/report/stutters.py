"""The five causes of a stutter, and how clues from one or both edges are weighed into a verdict."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from cmvr_es.tools.report.bounded import Capped

SAME_STUTTER = 0.1
"""Seconds. Clues of one kind that are closer than this are one stutter."""
_SLACK = 0.01
"""Seconds by which two edges may disagree on when something happened."""
_EXPLAINING_SHARE = 0.4


class Cause(StrEnum):
    JITTER = "local_jitter"
    LINK = "link"
    LOAD = "controller_load"
    PROPOSAL = "rough_proposal"
    GATE = "gate_limiting"


_EXPLAINED_BY = {
    Cause.JITTER: (Cause.LOAD,),
    Cause.LINK: (Cause.LOAD, Cause.JITTER),
    Cause.GATE: (Cause.PROPOSAL,),
}
"""A paused computer makes the link look silent, an overloaded one pauses, and a rough target gets limited."""


@dataclass
class Stutter:
    start: float
    end: float
    cause: Cause
    edge: str | None
    """The one that is to blame, if either is."""
    evidence: str
    weight: float = 0.0
    """Among clues of one cause, the weightiest one's evidence is told."""

    def absorb(self, other: "Stutter") -> None:
        self.start, self.end = min(self.start, other.start), max(self.end, other.end)
        if other.weight > self.weight:
            self.evidence, self.weight = other.evidence, other.weight

    def touches(self, other: "Stutter") -> bool:
        return other.start - SAME_STUTTER <= self.end and self.start <= other.end + SAME_STUTTER


class Clues(Capped[Stutter]):
    """What one file suggests. Give them roughly in time order."""

    def __init__(self) -> None:
        super().__init__()
        self._newest: dict[tuple[Cause, str | None], Stutter] = {}

    def note(self, clue: Stutter) -> None:
        if (newest := self._newest.get((clue.cause, clue.edge))) and newest.touches(clue):
            newest.absorb(clue)
        else:
            self._newest[clue.cause, clue.edge] = clue
            self.append(clue)


def weigh(clues: Iterable[Stutter], hiccups: Iterable[Stutter]) -> list[Stutter]:
    """Joins what both edges saw of one event, and drops what is only the effect of something else.

    `hiccups` are pauses too short to be stutters. They matter only where they account for a silent link.
    """
    alibis = _Stretches(hiccups, 0.0)
    found = _joined(_blamed_fairly(clue, alibis) for clue in _joined(clues))
    roots = {
        (cause, edge): _Stretches(
            (root for root in found if root.cause in causes and edge in (None, root.edge)), _SLACK
        )
        for cause, causes in _EXPLAINED_BY.items()
        for edge in (None, "ume", "robot")
    }
    return [c for c in found if c.cause not in _EXPLAINED_BY or not roots[c.cause, c.edge].explain(c)]


class _Stretches:
    def __init__(self, stutters: Iterable[Stutter], slack: float) -> None:
        self._stutters = list(stutters)
        self._starts = np.array([stutter.start - slack for stutter in self._stutters])
        self._ends = np.array([stutter.end + slack for stutter in self._stutters])

    def explain(self, effect: Stutter) -> Stutter | None:
        """If together they cover enough of it, the one that covers most."""
        overlaps = np.minimum(self._ends, effect.end) - np.maximum(self._starts, effect.start)
        covered = overlaps[overlaps >= 0.0]
        if len(covered) and covered.sum() >= _EXPLAINING_SHARE * (effect.end - effect.start):
            return self._stutters[int(overlaps.argmax())]
        return None


def _blamed_fairly(clue: Stutter, alibis: _Stretches) -> Stutter:
    hiccup = alibis.explain(clue) if clue.cause is Cause.LINK else None
    return replace(hiccup, start=clue.start, end=clue.end) if hiccup else clue


def _joined(clues: Iterable[Stutter]) -> list[Stutter]:
    joined = []
    newest: dict[tuple[Cause, str | None], Stutter] = {}
    for clue in sorted(clues, key=lambda clue: clue.start):
        if (last := newest.get(kind := (clue.cause, clue.edge))) and last.touches(clue):
            last.absorb(clue)
        else:
            newest[kind] = replace(clue)
            joined.append(newest[kind])
    return joined


def ms(seconds: float) -> str:
    return f"{seconds * 1000.0:,.0f} ms"
