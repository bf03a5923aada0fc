"""Leader against follower, effort against feedback, and whether the motion that was asked for was rough."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from cmvr_es.recording.header import Header
from cmvr_es.recording.schema import Message
from cmvr_es.tools.report.bounded import Envelope
from cmvr_es.tools.report.stutters import Cause, Clues, Stutter

SWING, QUICK_TURN, TURNS = 0.01, 0.15, 4
"""A target shakes if it turns back by 0.01 rad four times running, each within 0.15 s of the last."""
_STALE = 0.5
"""Seconds. An older reading, like the blank one before the motors first answer, is not drawn."""
_FOLLOWING = ("following", "engaged")


class Signal(IntEnum):
    LEADER = 0
    """In the robot's joints. Under a planner, it is the reference."""
    FOLLOWER = 1
    EFFORT = 2
    FEEDBACK = 3
    """In the exoskeleton's joints."""


@dataclass
class Tally:
    """Sums over a stretch of ticks."""

    ticks: int = 0
    following: int = 0
    without_feedback: int = 0
    squared_error: float = 0.0
    peak_effort: float | None = None

    @property
    def tracking_rms(self) -> float | None:
        """Radians, over the joints but the grippers, while following."""
        return math.sqrt(self.squared_error / self.following) if self.following else None

    def add(self, error: float | None, effort: float, without_feedback: bool) -> None:
        self.ticks += 1
        if error is not None and math.isfinite(error):
            self.following += 1
            self.squared_error += error
            self.without_feedback += without_feedback
        if math.isfinite(effort):
            self.peak_effort = max(self.peak_effort or 0.0, effort)


class _Turns:
    """Counts how often one joint's target has lately turned back."""

    def __init__(self, q: float) -> None:
        self.count, self.since, self.swing = 0, 0.0, 0.0
        self._direction, self._furthest, self._turned_from, self._turned_at = 1.0, q, q, -math.inf

    def shakes(self, time: float, q: float) -> bool:
        onward = (q - self._furthest) * self._direction
        if onward > 0.0:
            self._furthest = q
        if not onward <= -SWING:
            return False
        if time - self._turned_at > QUICK_TURN:
            self.count, self.since = 0, time
        self.count, self.swing = self.count + 1, abs(self._furthest - self._turned_from)
        self._direction, self._turned_at = -self._direction, time
        self._turned_from, self._furthest = self._furthest, q
        return self.count >= TURNS


class MotionWatch:
    def __init__(self, header: Header, clues: Clues) -> None:
        self.joints, self.ume_joints = header.robot_joints, header.ume_joints
        self.history = Envelope(self.channel(Signal.FEEDBACK, len(self.ume_joints)), 2.0 / header.rate_hz)
        self.whole, self.since_mark = Tally(), Tally()
        self._ume, self._clues = header.edge == "ume", clues
        self._limbs = [index for index, name in enumerate(self.joints) if not name.endswith("gripper")]
        self._unknown = [math.nan] * len(self.joints)
        self._turns: list[_Turns] = []

    def channel(self, signal: Signal, joint: int) -> int:
        return signal * len(self.joints) + joint

    def see(self, tick: Message, link: Message) -> None:
        """`link` is the newest `RobotView` or `CommandSlot`."""
        outputs = tick.outputs
        *signals, feedback = self._at_ume(tick, link) if self._ume else self._at_robot(tick, link)
        leader, follower, effort = (
            values if len(values) == len(self.joints) else self._unknown for values in signals
        )
        if len(feedback) != len(self.ume_joints):
            feedback = [math.nan] * len(self.ume_joints)
        self.history.add(tick.time, *leader, *follower, *effort, *feedback)
        error = None
        if outputs.mode in _FOLLOWING and self._limbs:
            error = sum([(leader[j] - follower[j]) ** 2 for j in self._limbs]) / len(self._limbs)
            self._look_for_shaking(tick.time, leader)
        else:
            self._turns = []
        for tally in (self.whole, self.since_mark):
            tally.add(error, max(map(abs, effort), default=math.nan), bool(outputs.feedback_problem))

    def _at_ume(self, tick: Message, view: Message) -> tuple[Sequence[float], ...]:
        target = [x for arm in tick.outputs.arms for x in arm.target]
        feedback = [x for arm in tick.outputs.arms for x in arm.feedback]
        return target, view.state.q[:], view.state.effort[:] if view.state.effort_valid else (), feedback

    def _at_robot(self, tick: Message, authority: Message) -> tuple[Sequence[float], ...]:
        outputs, asked = tick.outputs, self._unknown
        if outputs.engagement:
            planned = authority.HasField("course")
            asked = [x for arm in outputs.arms for x in arm.reference] if planned else authority.setpoint.q[:]
        effort = [x for arm in outputs.arms for x in arm.effort] if outputs.effort_valid else []
        measured = [x for arm in tick.inputs.arms if tick.time - arm.time < _STALE for x in arm.q]
        return asked, measured, effort, ()

    def _look_for_shaking(self, time: float, target: Sequence[float]) -> None:
        self._turns = self._turns or [_Turns(q) for q in target]
        for name, turns, q in zip(self.joints, self._turns, target, strict=True):
            if turns.shakes(time, q) and time > turns.since:
                hertz = (turns.count - 1) / (time - turns.since) / 2.0
                evidence = (
                    f"the target for {name} shook by {math.degrees(turns.swing):.1f}° at {hertz:.0f} Hz"
                )
                self._clues.note(Stutter(turns.since, time, Cause.PROPOSAL, None, evidence, turns.swing))
