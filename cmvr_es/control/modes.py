"""What each edge does when something stops it, and which commands each mode takes: the one table."""

import math
from enum import Enum, IntEnum, StrEnum, auto
from typing import Annotated

from cmvr_es.base.compiled import compiled
from cmvr_es.base.faults import ESTOP_LATCHED, FAULT_LATCHED, Code, Fault
from cmvr_es.base.messages import RobotMode, UmeMode
from cmvr_es.base.records import MAX_ARM_JOINTS, MAX_ARMS, Array, Record, fill


class Control(StrEnum):
    """The operator's commands, by their names on the control socket."""

    TORQUE_ON = "torque-on"
    TORQUE_OFF = "torque-off"
    ENGAGE = "engage"
    DISENGAGE = "disengage"
    ESTOP = "estop"
    CLEAR = "clear"
    CLUTCH = "clutch"
    UNCLUTCH = "unclutch"


STOPS = (Control.ESTOP, Control.DISENGAGE, Control.TORQUE_OFF, Control.CLUTCH)


class Cause(IntEnum):
    RELEASED = 0
    """`disengage`, a link watchdog, a closed stream, a lost lease, or a stop at the other edge."""
    TORQUE_OFF = 1
    FAULT = 2
    """A bus, motor, tracking or local watchdog fault at this edge, other than `STALLED`."""
    PEER_ESTOP = 3
    ESTOP = 4
    STALLED = 5
    """The exoskeleton's loop stalled, and its motors are still enabled and healthy."""


class Drive(Enum):
    """What an arm's motors are doing, once any engagement has ended."""

    STAY = auto()
    """The follower brakes and holds; the exoskeleton goes on compensating."""
    DAMP = auto()
    """Ramps to damping only, and stays enabled."""
    LOWER = auto()
    """Ramps down under damping, then Disable."""


class Latch(IntEnum):
    """In order of precedence. Only `clear` lifts one."""

    NONE = 0
    FAULT = 1
    ESTOP = 2


class Reaction(Record):
    """Every reaction also ends the engagement, so that only a new `engage` moves the robot."""

    latch: Latch
    follower: Drive
    exoskeleton: Drive
    """After a fault, for the faulted arm alone: the other one floats."""


# These arms have no brakes, so no row goes suddenly limp.
REACTIONS = {
    Cause.RELEASED: Reaction(Latch.NONE, Drive.STAY, Drive.STAY),
    Cause.TORQUE_OFF: Reaction(Latch.NONE, Drive.LOWER, Drive.LOWER),
    Cause.FAULT: Reaction(Latch.FAULT, Drive.STAY, Drive.LOWER),
    Cause.PEER_ESTOP: Reaction(Latch.ESTOP, Drive.STAY, Drive.STAY),
    Cause.ESTOP: Reaction(Latch.ESTOP, Drive.STAY, Drive.DAMP),
    Cause.STALLED: Reaction(Latch.FAULT, Drive.STAY, Drive.STAY),
}

WAY_ON: dict[str, Control | None] = {
    RobotMode.PASSIVE: Control.TORQUE_ON,
    RobotMode.HOLDING: Control.ENGAGE,
    UmeMode.FLOATING: Control.ENGAGE,
    RobotMode.FAULT: Control.CLEAR,
    RobotMode.ESTOP: Control.CLEAR,
}
"""The command that goes on from each mode that waits for one. The edges share the other three names."""


_NO_FAULT = MAX_ARM_JOINTS + 1


class Interlock(Record):
    """An edge's latch, and the reason for its last stop."""

    latch: Latch
    reason: Fault
    reactions: Annotated[Array[Reaction], len(Cause)]
    healthy: Annotated[Array[int], MAX_ARMS]
    """For each arm that has a fault, how many joints are still driven."""
    new_fault_at: float

    def __init__(self) -> None:
        self.new_fault_at = -math.inf
        fill(self.healthy, [_NO_FAULT] * MAX_ARMS)
        fill(self.reactions, [REACTIONS[cause] for cause in Cause])

    @compiled
    def stop(self, cause: Cause, reason: Fault) -> Reaction:
        reaction = self.reactions[cause]
        # The reason for a latch is the one that the operator must act on, so a lesser stop leaves it.
        if not self.latch or reaction.latch > self.latch:
            self.latch, self.reason = reaction.latch, reason
        return reaction

    @compiled
    def notice(self, now: float, arm: int, has_fault: bool, driven: int) -> None:
        healthy = driven if has_fault else _NO_FAULT
        if healthy < self.healthy[arm]:
            self.new_fault_at = now
        self.healthy[arm] = healthy

    @compiled
    def refuses_clear(self, now: float, why: Fault) -> bool:
        """A clear that arrives with a fault was given before it, and must not lift it unseen."""
        return now == self.new_fault_at and why.set(Code.NEWER_FAULT)

    @compiled
    def clear(self) -> None:
        self.latch = Latch.NONE

    @compiled
    def refuses(self, why: Fault) -> bool:
        """Whether nothing may be enabled or engaged just now."""
        if self.latch:
            why.copy_within(self.reason, FAULT_LATCHED if self.latch == Latch.FAULT else ESTOP_LATCHED)
        return self.latch != Latch.NONE
