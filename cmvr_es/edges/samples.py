"""What goes into a tick and what comes out: immutable values, the same in a thread, a test or a replay."""

import math
from typing import Generic, NamedTuple, Protocol, TypeVar

from cmvr_es.base.joints import ArmOutput, ArmReading
from cmvr_es.control.modes import Control

Link = TypeVar("Link")
Status = TypeVar("Status")

STOPS = frozenset({Control.ESTOP, Control.DISENGAGE, Control.TORQUE_OFF})


class Order(NamedTuple):
    control: Control
    reason: str = ""
    session: str | None = None
    """The session that it came over, or None if it was given at this edge."""


class Deadman(NamedTuple):
    """A switch that must go on saying yes: an emergency stop's input, or a hold-to-run pedal."""

    until: float = math.inf
    reason: str = ""
    """What to tell the operator from then on."""


class Inputs(NamedTuple, Generic[Link]):
    readings: tuple[ArmReading, ...]
    link: Link
    orders: tuple[Order, ...] = ()
    exiting: bool = False
    deadman: Deadman = Deadman()


class Outputs(NamedTuple, Generic[Status]):
    arms: tuple[ArmOutput, ...]
    status: Status
    refusals: tuple[str | None, ...]
    """For each order, why it was refused, or None."""
    finished: bool
    """The edge is exiting, and the motors have been left as the settings ask."""


class Tick(Protocol[Link, Status]):
    def step(self, now: float, inputs: Inputs[Link]) -> Outputs[Status]:
        """A function of its arguments and its own past. It reads no clock and does no I/O."""
