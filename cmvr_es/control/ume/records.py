"""What the exoskeleton's link and its haptic step tell each other. Times are on the UME's clock."""

from cmvr_es.base.faults import Fault
from cmvr_es.base.joint_records import Target
from cmvr_es.base.messages import EffortSource, RobotMode, State, UmeMode
from cmvr_es.base.records import MAX_JOINTS, Joints, Record
from cmvr_es.control.tick import Tick
from cmvr_es.control.ume.attitude import ImuSample


class StateRecord(Record):
    """The robot's `State`. As zeros, there is none."""

    count: int
    time: float
    age: float
    mode: RobotMode
    engagement: int
    q: Joints
    dq: Joints
    reference: Joints
    torque_count: int
    torque: Joints
    effort_count: int
    effort: Joints
    effort_source: EffortSource
    effort_valid: bool
    held_back: bool

    def take(self, state: State) -> None:
        """A peer may send any number of efforts. Too many are cut short, and stay too many."""
        count = self.count = len(state.q)
        self.time, self.age, self.mode, self.engagement = state[:4]
        self.q[:count], self.dq[:count], self.reference[:count] = state.q, state.dq, state.reference
        torque, effort = state.torque[:MAX_JOINTS], state.effort[:MAX_JOINTS]
        self.torque_count, self.torque[: len(torque)] = len(torque), torque
        self.effort_count, self.effort[: len(effort)] = len(effort), effort
        self.effort_source, self.effort_valid, self.held_back = state[-3:]


class ViewRecord(Record):
    """A `RobotView`, which documents the fields."""

    session: str
    state: StateRecord
    received_at: float
    held_up: float
    round_trip: float
    has_released: bool
    released_engagement: int
    released_because: str
    problem: str


class Intent(Record):
    """All that the step wants of the robot. The sender compares it with what it has already said."""

    number: int
    """Rises with each change."""
    session: str
    engagement: int
    """0 while disengaged."""
    reason: Fault
    estops: int
    """How many have been given at this edge."""
    is_estopped: bool
    """One of them is still latched."""
    sampled_at: float
    target: Target


class UmeOutputs(Record):
    mode: UmeMode
    intent: Intent
    feedback: Joints
    feedback_level: float
    feedback_problem: Fault
    """Why an engaged wearer is feeling nothing, if they are not."""
    is_clutched: bool
    warning: Fault


class UmeTick(Record):
    tick: Tick
    robot: ViewRecord
    imu: ImuSample
    outputs: UmeOutputs
