"""What the robot's sessions and its servo step tell each other. Times are on the robot's clock."""

from cmvr_es.algorithms.obstacles import Obstacles
from cmvr_es.algorithms.spline import Knots
from cmvr_es.base.faults import Fault, Objection
from cmvr_es.base.joint_records import Target
from cmvr_es.base.messages import ClientKind, ErrorCode, EstopInput, RobotMode
from cmvr_es.base.records import Joints, Record, UInt64
from cmvr_es.control.tick import Tick


class Permit(Record):
    """The right to move the robot, for one engagement of one session."""

    epoch: int
    """Never used twice, so a permit that was lost can never be mistaken for a new one. 0 is no permit."""
    session: str
    kind: ClientKind
    engagement: int


class Setpoint(Record):
    sequence: UInt64
    received_at: float
    expires_at: float
    target: Target


class SlotRecord(Record):
    """The latest-only command slot. A setpoint cannot exist apart from the permit that it came under."""

    permit: Permit
    reason: Fault
    """Why there is no permit."""
    setpoint: Setpoint
    has_planner: bool
    heard_at: float
    """When the planner was."""


class Guidance(Record):
    """A planner's vetted motion and its world. It is large and seldom new, so it has a channel of its own."""

    number: int
    epoch: int
    """Of the permit that it came under. It means nothing under any other."""
    run: int
    """0 if there is no plan."""
    aligning_until: float
    stopping_distance: float
    expires_at: float
    doubt: Objection
    obstacles: Obstacles
    knots: Knots


class RobotOutputs(Record):
    mode: RobotMode
    permit: Permit
    """The one that is being obeyed."""
    ended_epoch: int
    """Of the newest permit that is used up."""
    ended_because: Fault
    estops: int
    """Counts software stops, so that sessions can pass each one on once."""
    estop_reason: Fault
    estop_session: str
    reference: Joints
    effort: Joints
    effort_valid: bool
    at_rest: bool
    gate: Objection
    halted_run: int
    """The newest that was cut short. Nothing spliced onto it will be followed."""
    halted_because: Objection
    strain: Fault
    """Which joint went on pushing at rest, and has been eased."""
    error: ErrorCode
    estop_input: EstopInput


class RobotTick(Record):
    tick: Tick
    slot: SlotRecord
    guidance_number: int
    """Of the guidance that was in force, or 0."""
    outputs: RobotOutputs
