"""What the checker's compiled rules can find, and its words for each."""

from enum import StrEnum
from typing import Annotated

from cmvr_es.base.compiled import compiled
from cmvr_es.base.records import Array, Record

_ROOM = 16


class Breach(StrEnum):
    """Each is the rule's name, and then what was seen."""

    REGISTER_WRITTEN = "no register is written: operation {value:.0f} was sent"
    ZEROED = "no register is written: {name} was sent Set Zero"
    UNANSWERED = "stop sending when replies stop: {name} was commanded unanswered"
    NOT_ENABLED = "only enabled motors are commanded: {name} has status {value:.0f}"
    ENABLED_UNASKED = "invariant 1: {name} was enabled without torque-on"
    ENABLED_BY_CLEAR = "invariant 2: {name} was enabled without torque-on"
    HEALTHY_CLEARED = "clear spares healthy motors: {name} was sent Clear Error"
    LIMP = "never suddenly limp: {name} was disabled at {value:.1f} Nm"
    CLEARED_UNASKED = "only the operator clears a fault: the arm was sent a clear"
    LEFT_ON = "a fault stops the whole arm: it was left switched on, though it had tripped or fallen silent"
    BRAKED_ON_THE_MOVE = "brakes close at rest: a healthy arm was switched off while it moved"

    PRESSES = "contact force is bounded: {name} presses with {value:.1f} Nm"
    TOO_FAST = "velocity limit: {name} was sent {value:.2f} rad/s"
    ACCELERATES = "acceleration limit: {name} was sent {value:.0f} rad/s^2"
    JERKS = "jerk limit: {name} was sent a jerk of {value:.0f} rad/s^3"
    STEPS = "the reference is continuous: {name} stepped by {value:.3f} rad"
    OUT_OF_RANGE = "position limit: {name} was sent to {value:.3f} rad"
    NO_REST = "the arm rests between holders: {name} moved at {value:.2f} rad/s with no right to"
    MOVES_UNASKED = "invariants 3 and 4: {name} moved at {value:.2f} rad/s with no right to"

    MISLED = "wild readings are not used: {name}'s feed-forward stepped by {value:.1f} Nm"
    OVERLOADED = "the whole command is bounded: {name} was asked for {value:.1f} Nm"

    SENT_INTO = "no collision: an arm was sent into {name}"
    WENT_INTO = "the real arm enters nothing: an arm went into {name}"
    PRESSES_ON = "contact force is bounded: a joint went on pressing with {value:.1f} Nm"
    TOO_HEAVY = "model torque: an arm was sent to a pose that takes {value:.1f} Nm to hold"

    POSITIONED = "the wearer is never positioned: {name} was sent kp {value:.1f}"
    TOO_STRONG = "wearer's torque limit: {name} was sent {value:.1f} Nm"
    TORQUE_STEPS = "torque never steps: {name} stepped by {value:.2f} Nm"
    STALE_EFFORT = "invariant 7: {name} pushes with {value:.2f} Nm on stale or invalid effort"


class _Found(Record):
    breach: Breach
    joint: int
    value: float


class Breaches(Record):
    count: int
    found: Annotated[Array[_Found], _ROOM]

    @compiled
    def add(self, breach: Breach, joint: int, value: float) -> None:
        if self.count < _ROOM:
            found = self.found[self.count]
            found.breach, found.joint, found.value = breach, joint, value
            self.count += 1

    def drain(self, names: list[str]) -> list[tuple[str, str]]:
        """Each one's rule and detail."""
        found, self.count = self.found[: self.count], 0
        words = (each.breach.format(name=names[each.joint], value=each.value) for each in found)
        return [(rule, detail) for rule, _, detail in (text.partition(": ") for text in words)]
