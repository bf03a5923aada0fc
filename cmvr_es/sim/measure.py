"""The demo's figures, from the two edges' status documents. Both must be on one computer's clock."""

import math
import statistics
from collections.abc import Mapping
from typing import Any

from cmvr_es.sim.operator import FREE_UNTIL, STEADY_FROM

Document = Mapping[str, Any]

_OVERLOADED = 0.2
"""Late or skipped deadlines for each tick that ran."""


class Measurements:
    def __init__(self, scenario: str) -> None:
        self.faults: list[str] = []
        self.engaged = self.overloaded = False
        self.recordings: dict[str, str] = {}
        """Each edge's file."""
        self._has_wall = scenario == "wall"
        self._expected_stops = (None, "a teleoperator took over") if scenario == "planner" else (None,)
        self._first: tuple[Document, Document] | None = None
        self._loop_hz: float | None = None
        self._errors: list[float] = []
        self._forces: dict[str, list[float]] = {}
        self._opposing: dict[str, list[float]] = {}

    def phase(self, ume: Document) -> str:
        if self._first is None or not self.engaged:
            return "waiting"
        elapsed = ume["time"] - self._first[0]["time"]
        if not self._has_wall or elapsed < FREE_UNTIL:
            return "moving freely"
        return "reaching for the wall" if elapsed < STEADY_FROM else "pressing on the wall"

    def add(self, ume: Document, robot: Document) -> None:
        self.engaged = ume["mode"] == "engaged"
        self.overloaded = any(s["loop"]["late"] > _OVERLOADED * s["loop"]["ticks"] for s in (ume, robot))
        for status in (ume, robot):
            fault = f"{status['edge']}-edge: {status['reason']}"
            if status["reason"] not in self._expected_stops and fault not in self.faults:
                self.faults.append(fault)
        if not self.engaged:
            return
        self._first = first = self._first or (ume, robot)
        if ume["time"] > first[0]["time"] and robot["time"] > first[1]["time"]:
            self._loop_hz = min(
                (now["loop"]["ticks"] - then["loop"]["ticks"]) / (now["time"] - then["time"])
                for now, then in zip((ume, robot), first, strict=True)
            )
        if self.phase(ume) == "moving freely":
            self._errors += tracking_errors(ume, robot)
        elif self.phase(ume) == "pressing on the wall":
            self._add_contact(ume, robot)

    def _add_contact(self, ume: Document, robot: Document) -> None:
        for side, arm in ume["arms"].items():
            self._forces.setdefault(side, []).append(robot["arms"][side]["simulation"]["contact_force_n"])
            for name, felt, push in zip(
                arm["joints"], arm["feedback"], arm["simulation"]["push"], strict=True
            ):
                self._opposing.setdefault(name, []).append(-felt if push > 0 else felt)

    def summary(self) -> dict[str, Any]:
        """A figure that the run gave no chance to measure is None. With two arms, forces are the worse's."""
        errors, forces = self._errors, self._forces.values()
        rms = math.degrees(math.sqrt(statistics.fmean(e * e for e in errors))) if errors else None
        return {
            "engaged": self.engaged,
            "loop_hz": self._loop_hz,
            "tracking_rms_deg": rms,
            "contact_force_n": min(map(statistics.fmean, forces), default=None),
            "contact_force_sd_n": max(map(statistics.pstdev, forces), default=None),
            "feedback_nm": max(map(statistics.fmean, self._opposing.values()), key=abs, default=None),
            "faults": self.faults,
        } | ({"recordings": self.recordings} if self.recordings else {})


def tracking_errors(ume: Document, robot: Document) -> list[float]:
    """The leader's target minus the follower's pose at one instant, so the link's delay is part of it."""
    if ume["target_time"] is None:
        return []
    gap = robot["time"] - ume["target_time"]
    return [
        target + speed * gap - q
        for side, arm in ume["arms"].items()
        for target, speed, q in zip(arm["target"], arm["target_dq"], robot["arms"][side]["q"], strict=True)
    ]
