"""What a planner proposes and what the Safety Gate finds, as plain values. protos/ documents each field."""

from enum import StrEnum
from typing import NamedTuple

from cmvr_es.base.joints import Vector

MAX_PROPOSALS, MAX_POINTS, MAX_OBSTACLES, MAX_WAYPOINTS = 8, 128, 32, 8
"""In one control frame. `MAX_POINTS` counts the points of all its proposals together."""


class ControlMode(StrEnum):
    IDLE = "idle"
    TRAJECTORY = "trajectory"
    VELOCITY = "velocity"
    POSITION = "position"
    EMERGENCY_STOP = "emergency_stop"


class Quality(StrEnum):
    """From worst to best."""

    INVALID = "invalid"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


class Action(StrEnum):
    MOVE = "move"
    GRASP = "grasp"
    PLACE = "place"
    WAIT = "wait"


class Strategy(StrEnum):
    FIRST = "first"
    CHEAPEST = "cheapest"
    SMOOTHEST = "smoothest"


class Shape(StrEnum):
    BOX = "box"
    SPHERE = "sphere"
    CYLINDER = "cylinder"


class Health(StrEnum):
    HEALTHY = "healthy"
    UNHEALTHY = "unhealthy"


class Point(NamedTuple):
    time: float
    q: Vector
    dq: Vector = ()
    ddq: Vector = ()


class Proposal(NamedTuple):
    points: tuple[Point, ...]
    cost: float = 0.0


class Constraints(NamedTuple):
    """They can only tighten the robot's own. 0 leaves one as it is."""

    max_speed: float = 0.0
    max_acceleration: float = 0.0
    stopping_distance: float = 0.0


class Waypoint(NamedTuple):
    time: float
    position: Vector


class Obstacle(NamedTuple):
    """In the robot's base frame. `size` is the box that encloses it, and `position` that box's centre."""

    id: str
    size: Vector
    position: Vector
    shape: Shape = Shape.BOX
    velocity: Vector = ()
    path: tuple[Waypoint, ...] = ()
    lifetime: float = 0.0
    category: str = ""


class WorldState(NamedTuple):
    obstacles: tuple[Obstacle, ...]
    lifetime: float
    health: Health = Health.HEALTHY
    confidence: float = 1.0
    task: str = ""
    progress: float = 0.0


class ControlFrame(NamedTuple):
    mode: ControlMode
    quality: Quality = Quality.INVALID
    proposals: tuple[Proposal, ...] = ()
    basis: int = 0
    action: Action = Action.MOVE
    strategy: Strategy = Strategy.FIRST
    constraints: Constraints = Constraints()
    world: WorldState | None = None
    time: float = 0.0

    @property
    def is_world_only(self) -> bool:
        """It updates the world, and leaves what is running alone."""
        moves = self.mode is ControlMode.TRAJECTORY and self.action is not Action.WAIT
        return moves and self.world is not None and not self.proposals


class Verdict(StrEnum):
    PASS = "pass"
    LIMITED = "limited"
    REJECTED = "rejected"
    TIMEOUT = "timeout"


class Reason(StrEnum):
    UNSPECIFIED = "unspecified"
    NONE = "none"
    MALFORMED = "malformed"
    TOO_LARGE = "too_large"
    NO_LEASE = "no_lease"
    LOW_QUALITY = "low_quality"
    LATE = "late"
    SUPERSEDED = "superseded"
    NOT_CHOSEN = "not_chosen"
    ALIGNING = "aligning"
    POSITION = "position"
    VELOCITY = "velocity"
    ACCELERATION = "acceleration"
    JERK = "jerk"
    TORQUE = "torque"
    TORSO = "torso"
    OTHER_ARM = "other_arm"
    OWN_ARM = "own_arm"
    KEEP_OUT_ZONE = "keep_out_zone"
    WORKSPACE = "workspace"
    OBSTACLE = "obstacle"
    STOPPING_ROOM = "stopping_room"
    WORLD_EXPIRED = "world_expired"
    WORLD_UNHEALTHY = "world_unhealthy"
    BLOCKED = "blocked"
    HEARTBEAT = "heartbeat"
    RELEASED = "released"


class Finding(NamedTuple):
    verdict: Verdict
    reason: Reason = Reason.NONE
    detail: str = ""
    """For people."""
    joint: str = ""
    value: float = 0.0
    bound: float = 0.0

    @property
    def accepted(self) -> bool:
        return self.verdict in (Verdict.PASS, Verdict.LIMITED)


PASSED = Finding(Verdict.PASS)


def rejected(reason: Reason, detail: str, joint: str = "", value: float = 0.0, bound: float = 0.0) -> Finding:
    return Finding(Verdict.REJECTED, reason, detail, joint, value, bound)


class Answer(NamedTuple):
    """What became of one control frame."""

    sequence: int
    gate: Finding
    chosen: int | None = None
    """The index of the proposal that runs."""
    findings: tuple[Finding, ...] = ()
    """One for each proposal."""


class Pose(NamedTuple):
    position: Vector
    orientation: Vector
    """A unit quaternion: w, x, y, z."""
