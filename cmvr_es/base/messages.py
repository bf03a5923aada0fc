"""The protocol as plain immutable values; protos/ documents each field. Times here are in seconds."""

from enum import StrEnum
from typing import NamedTuple

from cmvr_es.base.joints import Vector
from cmvr_es.base.pictures import Camera
from cmvr_es.base.proposals import Answer, ControlFrame, Pose

PROTOCOL_VERSION = 1
UNITS = "rad,rad/s,Nm"


class ClientKind(StrEnum):
    TELEOPERATOR = "teleoperator"
    OBSERVER = "observer"
    PLANNER = "planner"


class RobotMode(StrEnum):
    PASSIVE = "passive"
    HOLDING = "holding"
    ALIGNING = "aligning"
    FOLLOWING = "following"
    STOPPING = "stopping"
    FAULT = "fault"
    ESTOP = "estop"


class UmeMode(StrEnum):
    PASSIVE = "passive"
    FLOATING = "floating"
    ALIGNING = "aligning"
    ENGAGED = "engaged"
    FAULT = "fault"
    ESTOP = "estop"


class EffortSource(StrEnum):
    NONE = "none"
    MOTOR_CURRENT = "motor_current"
    TORQUE_SENSOR = "torque_sensor"


class EventKind(StrEnum):
    RELEASED = "released"
    ESTOP = "estop"
    CLOSING = "closing"


class EstopInput(StrEnum):
    ABSENT = "absent"
    RELEASED = "released"
    PRESSED = "pressed"


class ErrorCode(StrEnum):
    NONE = "none"
    DEVICE = "device"
    TRACKING = "tracking"
    ESTOP = "estop"


class ArmIdentity(NamedTuple):
    name: str
    model_hash: str
    joints: tuple[str, ...]
    units: str
    calibration_hash: str
    leader_calibration_hash: str = ""


class Open(NamedTuple):
    version: int
    kind: ClientKind | None
    state_rate_hz: float
    arms: tuple[ArmIdentity, ...] = ()


class Engage(NamedTuple):
    engagement: int


class Release(NamedTuple):
    reason: str


class Command(NamedTuple):
    valid_for: float
    q: Vector
    dq: Vector


class Heartbeat(NamedTuple):
    pass


class Estop(NamedTuple):
    reason: str


class Opened(NamedTuple):
    version: int
    state_rate_hz: float
    watchdog: float
    arms: tuple[ArmIdentity, ...]
    heartbeat: float = 0.0
    cameras: tuple[Camera, ...] = ()


class Refused(NamedTuple):
    reasons: tuple[str, ...]


class State(NamedTuple):
    time: float
    age: float
    mode: RobotMode
    engagement: int
    q: Vector
    dq: Vector
    reference: Vector
    torque: Vector
    effort: Vector
    effort_source: EffortSource
    effort_valid: bool
    held_back: bool = False


class Status(NamedTuple):
    answer: Answer
    state: State
    running: int
    remaining: float
    base: Pose
    tools: tuple[Pose, ...]
    estop_input: EstopInput
    zone_violation: bool
    least_distance: float
    load: float
    error: ErrorCode
    reason: str


class Refusal(NamedTuple):
    session: str
    frame: ControlFrame
    status: Status


class Event(NamedTuple):
    kind: EventKind
    reason: str
    engagement: int = 0


class OperationKind(StrEnum):
    """Spelled as on the control socket."""

    EPISODE_START = "episode-start"
    EPISODE_STOP = "episode-stop"
    EPISODE_DISCARD = "episode-discard"
    HOME = "home"


class Operation(NamedTuple):
    session: str
    kind: OperationKind | None
    """None is one that this version does not know."""
    task: str | None = None
    success: bool | None = None


ClientBody = Open | Engage | Release | Command | Heartbeat | Estop | ControlFrame
RobotBody = Opened | Refused | State | Event | Status


class ClientFrame(NamedTuple):
    session: str
    sequence: int
    echo: int
    body: ClientBody | None
    """None is a kind of message that this version does not know."""


class RobotFrame(NamedTuple):
    session: str
    sequence: int
    echo: int
    body: RobotBody | None
    """None is a kind of message that this version does not know."""
