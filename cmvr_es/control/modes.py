"""What each edge does when something stops it, and which commands each mode takes: the one table."""

from enum import StrEnum
from typing import NamedTuple

from cmvr_es.base.messages import RobotMode, UmeMode


class Control(StrEnum):
    """The operator's commands, by their names on the control socket."""

    TORQUE_ON = "torque-on"
    TORQUE_OFF = "torque-off"
    ENGAGE = "engage"
    DISENGAGE = "disengage"
    ESTOP = "estop"
    CLEAR = "clear"


class Cause(StrEnum):
    RELEASED = "released"
    """`disengage`, a link watchdog, a closed stream, a lost lease, or a stop at the other edge."""
    TORQUE_OFF = "torque-off"
    FAULT = "fault"
    """A bus, motor, tracking or local watchdog fault at this edge."""
    PEER_ESTOP = "peer estop"
    ESTOP = "estop"


class Drive(StrEnum):
    """What an arm's motors are doing, once any engagement has ended."""

    STAY = "stay"
    """The follower brakes and holds; the exoskeleton goes on compensating."""
    DAMP = "damp"
    """Ramps to damping only, and stays enabled."""
    LOWER = "lower"
    """Ramps down under damping, then Disable."""


class Latch(StrEnum):
    """In order of precedence. Only `clear` lifts one."""

    FAULT = "fault"
    ESTOP = "estop"


class Reaction(NamedTuple):
    """Every reaction also ends the engagement, so that only a new `engage` moves the robot."""

    latch: Latch | None
    follower: Drive
    exoskeleton: Drive
    """After a fault, for the faulted arm alone: the other one floats."""


# These arms have no brakes, so no row goes suddenly limp.
REACTIONS = {
    Cause.RELEASED: Reaction(None, Drive.STAY, Drive.STAY),
    Cause.TORQUE_OFF: Reaction(None, Drive.LOWER, Drive.LOWER),
    Cause.FAULT: Reaction(Latch.FAULT, Drive.STAY, Drive.LOWER),
    Cause.PEER_ESTOP: Reaction(Latch.ESTOP, Drive.STAY, Drive.STAY),
    Cause.ESTOP: Reaction(Latch.ESTOP, Drive.STAY, Drive.DAMP),
}

WAY_ON: dict[str, Control | None] = {
    RobotMode.PASSIVE: Control.TORQUE_ON,
    RobotMode.HOLDING: Control.ENGAGE,
    UmeMode.FLOATING: Control.ENGAGE,
    RobotMode.FAULT: Control.CLEAR,
    RobotMode.ESTOP: Control.CLEAR,
}
"""The command that goes on from each mode that waits for one. The edges share the other three names."""

MOTORS_DISABLED = "motors are disabled: send torque-on first"


class Interlock:
    """An edge's latch, and the reason for its last stop."""

    def __init__(self) -> None:
        self.latch: Latch | None = None
        self.reason: str | None = None

    def stop(self, cause: Cause, reason: str) -> Reaction:
        reaction = REACTIONS[cause]
        # The reason for a latch is the one that the operator must act on, so a lesser stop leaves it.
        if self.latch is None or (reaction.latch is Latch.ESTOP and self.latch is Latch.FAULT):
            self.latch, self.reason = reaction.latch, reason
        return reaction

    def clear(self) -> None:
        self.latch = None

    def refusal(self) -> str | None:
        """Why nothing may be enabled or engaged just now."""
        return f"{self.latch} is latched ({self.reason}): send clear first" if self.latch else None
