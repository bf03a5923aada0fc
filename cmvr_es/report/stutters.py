"""The five causes of a stutter, and how clues from one or both edges are weighed into a verdict."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

from cmvr_es.report.bounded import Capped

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


def weigh(clues: Iterable[Stutter]) -> list[Stutter]:
    """Joins what both edges saw of one event, and drops what is only the effect of something else."""
    joined: dict[Cause, list[Stutter]] = {cause: [] for cause in Cause}
    newest: dict[tuple[Cause, str | None], Stutter] = {}
    for clue in sorted(clues, key=lambda clue: clue.start):
        if (last := newest.get(kind := (clue.cause, clue.edge))) and last.touches(clue):
            last.absorb(clue)
        else:
            newest[kind] = replace(clue)
            joined[clue.cause].append(newest[kind])
    kept = [
        clue
        for cause, found in joined.items()
        for clue in found
        if not any(_explains(other, clue) for root in _EXPLAINED_BY.get(cause, ()) for other in joined[root])
    ]
    return sorted(kept, key=lambda stutter: stutter.start)


def _explains(root: Stutter, effect: Stutter) -> bool:
    if root.start > effect.end + _SLACK or root.end < effect.start - _SLACK:
        return False
    if root.edge and effect.edge and root.edge != effect.edge:
        return False
    overlap = min(root.end + _SLACK, effect.end) - max(root.start - _SLACK, effect.start)
    return overlap >= _EXPLAINING_SHARE * (effect.end - effect.start)


def ms(seconds: float) -> str:
    return f"{seconds * 1000.0:,.0f} ms"
