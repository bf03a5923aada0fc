"""Gathers what is known of each arm from the edges' status documents, and judges how fresh it is."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cmvr_es.base.joints import Side, Vector
from cmvr_es.tools.view.stops import LATCHED, StopTracker

Documents = Mapping[str, Mapping[str, Any]]
"""Status documents by edge: `ume`, `robot` or both."""
STALE_AFTER = 0.7
"""Seconds until one arm turns grey. It is under the page's own limit, so that the other arm can stay live."""
_ASK_THE_ROBOT = "its own panel or page gives the reason"


@dataclass
class Party:
    """The leader or the follower, as last seen. A pose outlasts the news of it, and is then stale."""

    mode: str = "not heard yet"
    q: dict[Side, Vector] = field(default_factory=dict)
    seen_at: float = -math.inf

    def see(self, document: Mapping[str, Any], mode: str, prefix: str) -> None:
        """`prefix` picks the keys of each arm: its own, or those of the robot as heard."""
        self.mode, arms, poses = mode, document["arms"].values(), _column(document, f"{prefix}q")
        self.q.update(poses)
        if len(poses) == len(arms):
            # From the edge's own time, since the document may have waited in a pipe, or be a repeat.
            self.seen_at = document["time"] - max(arm[f"{prefix}age_ms"] for arm in arms) / 1000.0

    def age(self, now: float) -> float | None:
        """None while it is fresh."""
        return now - self.seen_at if now - self.seen_at > STALE_AFTER else None


@dataclass
class Snapshot:
    leader: Party = field(default_factory=Party)
    follower: Party = field(default_factory=Party)
    target: dict[Side, Vector] = field(default_factory=dict)
    effort: dict[Side, Vector] = field(default_factory=dict)
    """Only while the robot vouches for it."""
    feedback: dict[Side, Vector] = field(default_factory=dict)
    """Nm that the exoskeleton puts on its wearer."""
    scene: Mapping[str, Any] = field(default_factory=dict)
    gate: Mapping[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    stops: dict[str, StopTracker] = field(default_factory=lambda: defaultdict(StopTracker))
    """By edge."""

    def take(self, documents: Documents) -> None:
        ume, robot = documents.get("ume"), documents.get("robot")
        self.notes = [note for edge in documents.values() for note in _notes(edge)]
        for edge, document in documents.items():
            self.stops[edge].see(document["mode"], document["reason"], document["time"])
        if robot:
            self.follower.see(robot, robot["mode"], "")
            self.effort = _column(robot, "effort") if robot["effort"]["valid"] else {}
            self.target = _column(robot, "reference") if robot["mode"] != "passive" else {}
            self.gate, self.scene = robot["gate"], robot.get("scene", {})
        elif ume and ume["robot_mode"] and ume["session"]:
            self.follower.see(ume, ume["robot_mode"], "robot_")
            self.effort = _column(ume, "robot_effort")
            reason = _ASK_THE_ROBOT if ume["robot_mode"] in LATCHED else None
            self.stops["robot"].see(ume["robot_mode"], reason, ume["time"])
        if ume:
            self.leader.see(ume, ume["mode"] + (", clutched" if ume["clutched"] else ""), "")
            self.target, self.feedback = _column(ume, "target"), _column(ume, "feedback")

    def seen_at(self, now: float) -> float | None:
        """Of the oldest pose that is drawn as live, or else of the newest."""
        parties = [party for party in (self.leader, self.follower) if math.isfinite(party.seen_at)]
        live = [party.seen_at for party in parties if party.age(now) is None]
        return min(live) if live else max((party.seen_at for party in parties), default=None)


def _notes(document: Mapping[str, Any]) -> list[str]:
    notes = [*document["warnings"], document["link"]["problem"]]
    return [f"{document['edge']}-edge: {note}" for note in notes if note]


def _column(document: Mapping[str, Any], key: str) -> dict[Side, Vector]:
    found = {side: arm[key] for side, arm in document["arms"].items() if arm[key]}
    return {side: tuple(values) for side, values in found.items() if all(map(math.isfinite, values))}
