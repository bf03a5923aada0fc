"""Gathers what is known of each arm from the edges' status documents, and judges how fresh it is."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cmvr_es.base.joints import Side, Vector

Documents = Mapping[str, Mapping[str, Any]]
"""Status documents by edge: `ume`, `robot` or both."""
STALE_AFTER = 1.0
"""Seconds. Long enough that a busy computer, which serves the view last, does not make it flicker."""


@dataclass
class Party:
    """The leader or the follower, as last seen. A pose outlasts the news of it, and is then stale."""

    mode: str = "not heard yet"
    q: dict[Side, Vector] = field(default_factory=dict)
    seen_at: float = -math.inf

    def see(self, document: Mapping[str, Any], mode: str, prefix: str, now: float) -> None:
        """`prefix` picks the keys of each arm: its own, or those of the robot as heard."""
        self.mode, arms, poses = mode, document["arms"].values(), _column(document, f"{prefix}q")
        self.q.update(poses)
        if len(poses) == len(arms):
            self.seen_at = now - max(arm[f"{prefix}age_ms"] for arm in arms) / 1000.0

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

    def take(self, documents: Documents, now: float) -> None:
        ume, robot = documents.get("ume"), documents.get("robot")
        self.notes = [note for edge in documents.values() for note in _notes(edge)]
        if robot:
            self.follower.see(robot, robot["mode"], "", now)
            self.effort = _column(robot, "effort") if robot["effort"]["valid"] else {}
            self.target = _column(robot, "reference") if robot["mode"] != "passive" else {}
            self.gate, self.scene = robot["gate"], robot.get("scene", {})
        elif ume and ume["robot_mode"] and ume["session"]:
            self.follower.see(ume, ume["robot_mode"], "robot_", now)
            self.effort = _column(ume, "robot_effort")
        if ume:
            self.leader.see(ume, ume["mode"] + (", clutched" if ume["clutched"] else ""), "", now)
            self.target, self.feedback = _column(ume, "target"), _column(ume, "feedback")

    def end(self) -> None:
        self.notes = ["The edge has ended."]
        self.leader.seen_at = self.follower.seen_at = -math.inf


def _notes(document: Mapping[str, Any]) -> list[str]:
    notes = [*document["warnings"], document["link"]["problem"]]
    if document["reason"]:
        notes.append(f"last stop: {document['reason']}")
    return [f"{document['edge']}-edge: {note}" for note in notes if note]


def _column(document: Mapping[str, Any], key: str) -> dict[Side, Vector]:
    found = {side: arm[key] for side, arm in document["arms"].items() if arm[key]}
    return {side: tuple(values) for side, values in found.items() if all(map(math.isfinite, values))}
