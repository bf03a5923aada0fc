"""What the robot's sessions and its servo thread tell each other. Times are on the robot's clock."""

from typing import NamedTuple

from cmvr_es.algorithms.obstacles import ObstacleSet
from cmvr_es.algorithms.spline import Spline
from cmvr_es.base.joints import ArmReading, Vector
from cmvr_es.base.messages import ErrorCode, EstopInput, RobotMode
from cmvr_es.base.proposals import PASSED, Finding
from cmvr_es.edges.robot.lease import Permit


class Setpoint(NamedTuple):
    sequence: int
    received_at: float
    expires_at: float
    q: Vector
    dq: Vector


class Plan(NamedTuple):
    """Vetted motion, which ends at rest."""

    run: int
    """Counts spells of unbroken motion within an engagement. A spliced plan keeps its predecessor's."""
    spline: Spline
    aligning_until: float
    stopping_distance: float


class Course(NamedTuple):
    """A planner's counterpart of a setpoint."""

    heard_at: float
    plan: Plan | None
    obstacle_set: ObstacleSet


class Halted(NamedTuple):
    """The newest run that was cut short, and why. Nothing spliced onto it will be followed."""

    run: int = 0
    finding: Finding = PASSED


class Authority(NamedTuple):
    """The latest-only command slot. A setpoint cannot exist apart from the permit that it came under."""

    permit: Permit | None = None
    setpoint: Setpoint | Course | None = None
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
    at_rest: bool
    gate: Finding
    halted: Halted
    error: ErrorCode
    estop_input: EstopInput
