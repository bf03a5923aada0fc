"""What the exoskeleton's link and its haptic loop tell each other. Times are on the UME's clock."""

from typing import NamedTuple

from cmvr_es.base.joints import ArmReading, Vector
from cmvr_es.base.messages import Event, State, UmeMode


class RobotView(NamedTuple):
    """The newest that is known of the robot."""

    session: str | None = None
    state: State | None = None
    received_at: float = 0.0
    held_up: float = 0.0
    """How much longer than usual `state` was on its way."""
    round_trip: float = 0.0
    released: Event | None = None
    """Repeated in every later view of the session, so that overwriting cannot lose it."""
    problem: str = "not connected yet"
    """Why there is no session."""


class Intent(NamedTuple):
    """All that the loop wants of the robot. The sender compares it with what it has already said."""

    session: str | None = None
    engagement: int = 0
    """0 while disengaged."""
    reason: str = ""
    estops: int = 0
    """How many have been given at this edge."""
    sampled_at: float = 0.0
    q: Vector = ()
    dq: Vector = ()


class UmeStatus(NamedTuple):
    mode: UmeMode
    reason: str | None
    settling: bool
    readings: tuple[ArmReading, ...]
    intent: Intent
    feedback: tuple[Vector, ...]
    feedback_level: float
    feedback_problem: str | None
