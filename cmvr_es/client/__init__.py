"""Drives or watches a robot from a planner or a policy. docs/how-to/planners.md is the manual."""

from cmvr_es.base.errors import CameraError, CmvrError, InputError, LinkError
from cmvr_es.base.messages import Refusal, RobotMode, Status
from cmvr_es.base.proposals import (
    Action,
    Answer,
    Constraints,
    Finding,
    Health,
    Obstacle,
    Point,
    Pose,
    Quality,
    Reason,
    Shape,
    Strategy,
    Verdict,
    Waypoint,
    WorldState,
)
from cmvr_es.client.blocking import (
    BlockingObserver,
    BlockingRobot,
    BlockingTeleoperator,
    connect,
    connect_teleoperator,
    observe,
)
from cmvr_es.client.errors import (
    LeaseError,
    LeaseLostError,
    RejectedError,
    ThinkTimeoutError,
    UnreachableError,
)
from cmvr_es.client.opening import open_observer, open_robot, open_teleoperator
from cmvr_es.client.pictures import Picture
from cmvr_es.client.robot import Observer, Robot
from cmvr_es.client.teleoperator import Teleoperator
from cmvr_es.client.values import Outcome, RobotState, Tls

__all__ = [
    "Action",
    "Answer",
    "BlockingObserver",
    "BlockingRobot",
    "BlockingTeleoperator",
    "CameraError",
    "CmvrError",
    "Constraints",
    "Finding",
    "Health",
    "InputError",
    "LeaseError",
    "LeaseLostError",
    "LinkError",
    "Observer",
    "Obstacle",
    "Outcome",
    "Picture",
    "Point",
    "Pose",
    "Quality",
    "Reason",
    "Refusal",
    "RejectedError",
    "Robot",
    "RobotMode",
    "RobotState",
    "Shape",
    "Status",
    "Strategy",
    "Teleoperator",
    "ThinkTimeoutError",
    "Tls",
    "UnreachableError",
    "Verdict",
    "Waypoint",
    "WorldState",
    "connect",
    "connect_teleoperator",
    "observe",
    "open_observer",
    "open_robot",
    "open_teleoperator",
]
