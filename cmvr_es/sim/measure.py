"""The demo's figures, from the two edges' status documents. Both must be on one computer's clock."""

import math
import statistics
from collections.abc import Iterable, Mapping
from typing import Any

from cmvr_es.base.joints import Side
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import RigidBody
from cmvr_es.sim.operator import FREE_UNTIL, STEADY_FROM

Document = Mapping[str, Any]

_OVERLOADED = 0.2
"""Late or skipped deadlines for each tick that ran."""


class Measurements:
    def __init__(self, scenario: str, models: Mapping[Side, ArmModel]) -> None:
        self.models, self._bodies = models, {side: RigidBody(model) for side, model in models.items()}
        self._tool_errors: list[float] = []
        self.faults: list[str] = []
        self.engaged = self.overloaded = False
        self.by_hand = False
        """A person moves the wearer from the 3D view, so the script's phases no longer apply."""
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
        if self.by_hand:
            return "moved by hand from the 3D view, until you press q or Ctrl-C"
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
            self._add_tool_errors(ume, robot)
        elif self.phase(ume) == "pressing on the wall":
            self._add_contact(ume, robot)

    def _add_tool_errors(self, ume: Document, robot: Document) -> None:
        for side, target in _targets(ume, robot["time"]).items():
            body, q = self._bodies[side], robot["arms"][side]["q"]
            self._tool_errors.append(math.dist(body.tool_pose(target)[0], body.tool_pose(q)[0]))

    def _add_contact(self, ume: Document, robot: Document) -> None:
        for side, arm in ume["arms"].items():
            self._forces.setdefault(side, []).append(robot["arms"][side]["simulation"]["contact_force_n"])
            for name, felt, push in zip(
                arm["joints"], arm["feedback"], arm["simulation"]["push"], strict=True
            ):
                self._opposing.setdefault(name, []).append(-felt if push > 0 else felt)

    def summary(self) -> dict[str, Any]:
        """A figure that the run gave no chance to measure is None. With two arms, forces are the worse's."""
        forces = self._forces.values()
        return {
            "engaged": self.engaged,
            "loop_hz": self._loop_hz,
            "tracking_rms_deg": _rms(map(math.degrees, self._errors)),
            "tool_error_mm": _rms(1000.0 * error for error in self._tool_errors),
            "contact_force_n": min(map(statistics.fmean, forces), default=None),
            "contact_force_sd_n": max(map(statistics.pstdev, forces), default=None),
            "feedback_nm": max(map(statistics.fmean, self._opposing.values()), key=abs, default=None),
            "faults": self.faults,
        } | ({"recordings": self.recordings} if self.recordings else {})


def tracking_errors(ume: Document, robot: Document) -> list[float]:
    """The leader's target minus the follower's pose at one instant, so the link's delay is part of it."""
    return [
        target - q
        for side, targets in _targets(ume, robot["time"]).items()
        for target, q in zip(targets, robot["arms"][side]["q"], strict=True)
    ]


def _targets(ume: Document, time: float) -> dict[Side, list[float]]:
    if ume["target_time"] is None:
        return {}
    gap = time - ume["target_time"]
    return {
        side: [target + speed * gap for target, speed in zip(arm["target"], arm["target_dq"], strict=True)]
        for side, arm in ume["arms"].items()
    }


def _rms(values: Iterable[float]) -> float | None:
    squares = [value * value for value in values]
    return math.sqrt(statistics.fmean(squares)) if squares else None
