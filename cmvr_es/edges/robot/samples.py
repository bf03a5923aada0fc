"""What the robot's sessions and its servo thread tell each other. Times are on the robot's clock."""

from typing import NamedTuple

from cmvr_es.joints import ArmReading, Vector
from cmvr_es.messages import RobotMode
from cmvr_es.safety.lease import Permit


class Setpoint(NamedTuple):
    sequence: int
    received_at: float
    expires_at: float
    q: Vector
    dq: Vector


class Authority(NamedTuple):
    """The latest-only command slot. A setpoint cannot exist apart from the permit that it came under."""

    permit: Permit | None = None
    setpoint: Setpoint | None = None
    reason: str = ""
    """Why there is no permit."""


class Ended(NamedTuple):
    """The newest permit that is used up, and why."""

    epoch: int = 0
    reason: str = ""


class Estopped(NamedTuple):
    """The newest software stop. Sessions compare `number` to pass each one on once."""

    number: int = 0
    reason: str = ""
    session: str | None = None


class RobotStatus(NamedTuple):
    mode: RobotMode
    reason: str | None
    settling: bool
    readings: tuple[ArmReading, ...]
    permit: Permit | None
    ended: Ended
    estopped: Estopped
    reference: Vector
    effort: Vector
    effort_valid: bool
