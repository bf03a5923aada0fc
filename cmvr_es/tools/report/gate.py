"""Each time that the Safety Gate changed or refused a motion, and who gave it cause."""

import math
from collections import Counter
from dataclasses import dataclass

from cmvr_es.base.proposals import Reason, Verdict
from cmvr_es.recording.header import Header
from cmvr_es.recording.schema import Message
from cmvr_es.tools.report.bounded import Capped
from cmvr_es.tools.report.stutters import SAME_STUTTER, Cause, Clues, Stutter

_CAUSES: dict[str, Cause | None] = {
    Reason.ACCELERATION: Cause.PROPOSAL,
    Reason.JERK: Cause.PROPOSAL,
    Reason.MALFORMED: Cause.PROPOSAL,
    Reason.TOO_LARGE: Cause.PROPOSAL,
    Reason.LOW_QUALITY: Cause.PROPOSAL,
    Reason.LATE: Cause.PROPOSAL,
    Reason.HEARTBEAT: Cause.LINK,
    Reason.ALIGNING: None,
    Reason.SUPERSEDED: None,
    Reason.RELEASED: None,
    Reason.NO_LEASE: None,
}
"""What an answer to a planner points to, where that is not the gate itself. None is no stutter."""
_LATENESS = {"too busy": Cause.LOAD, "too old when it arrived": Cause.LINK}
"""A late frame is the planner's doing, unless the gate's words say otherwise."""
_AT_THE_LIMIT = 0.99
_LINGERING = 0.15
"""Seconds. The gate goes on reporting an intervention for a little while after it."""


@dataclass
class Intervention:
    start: float
    end: float
    verdict: str
    reason: str
    detail: str


class GateWatch:
    def __init__(self, header: Header, clues: Clues) -> None:
        self.interventions = Capped[Intervention]()
        self.answers = Counter[str]()
        """How many of a planner's frames got each verdict."""
        self._ume, self._clues = header.edge == "ume", clues
        self._joints = header.robot_joints
        self._fastest = header.max_velocity * len(header.arms)
        self._ongoing = Intervention(-math.inf, -math.inf, "", "", "")
        self._aligning_at = -math.inf

    def see(self, tick: Message, link: Message) -> None:
        outputs = tick.outputs
        if outputs.mode == "aligning":
            self._aligning_at = tick.time
        if not outputs.engagement:
            return
        if self._ume:
            if link.state.held_back:
                self._limited(
                    tick.time, "held_back", "the robot said that its gate was holding the arm back", 0
                )
        elif outputs.HasField("gate"):
            self._limited(tick.time, outputs.gate.reason, outputs.gate.detail, 2)
        elif outputs.mode == "following" and link.HasField("setpoint"):
            self._look_for_speeding(tick, link.setpoint)

    def answered(self, decision: Message) -> None:
        time, gate = decision.time, decision.gate
        self.answers[gate.verdict] += 1
        if gate.verdict == Verdict.PASS:
            return
        self.interventions.append(Intervention(time, time, gate.verdict, gate.reason, gate.detail))
        cause = _CAUSES.get(gate.reason, Cause.GATE)
        if gate.reason == Reason.LATE:
            cause = next((blamed for words, blamed in _LATENESS.items() if words in gate.detail), cause)
        if cause:
            edge = "robot" if cause is Cause.LOAD else None
            evidence = f"a planner's frame was answered {gate.verdict}: {gate.detail}"
            self._clues.note(Stutter(time, time, cause, edge, evidence, 1))

    def _look_for_speeding(self, tick: Message, setpoint: Message) -> None:
        """The limiter reports nothing, so this compares what was asked for with what it let through."""
        allowed = [v for arm in tick.outputs.arms for v in arm.dq]
        for name, asked, speed, limit in zip(self._joints, setpoint.dq, allowed, self._fastest, strict=False):
            if abs(asked) > limit and abs(speed) >= _AT_THE_LIMIT * limit:
                detail = f"{name} was asked to move faster than servo.max_velocity, {limit:g} rad/s"
                self._limited(tick.time, Reason.VELOCITY.value, detail, 1)
                return

    def _limited(self, time: float, reason: str, detail: str, weight: float) -> None:
        if self._ongoing.reason != reason or time - self._ongoing.end > SAME_STUTTER:
            self._ongoing = Intervention(time, time, Verdict.LIMITED.value, reason, detail)
            self.interventions.append(self._ongoing)
        self._ongoing.end = time
        if time - self._aligning_at > _LINGERING:  # Steering round the torso is part of aligning.
            self._clues.note(Stutter(time, time, Cause.GATE, None, detail, weight))
