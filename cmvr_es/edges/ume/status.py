"""What the exoskeleton's link and its haptic loop tell each other, as Trio sees it. Times are the UME's."""

from typing import NamedTuple

from cmvr_es.base.joints import Vector
from cmvr_es.base.messages import Event, State, UmeMode
from cmvr_es.control.ume.records import UmeTick, ViewRecord
from cmvr_es.edges.status import EdgeStatus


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

    def record(self) -> ViewRecord:
        record = ViewRecord()
        session, state, record.received_at, record.held_up, record.round_trip, released, record.problem = self
        record.session = session or ""
        if state:
            record.state.take(state)
        if released:
            record.has_released = True
            record.released_engagement, record.released_because = released.engagement, released.reason
        return record


class UmeStatus(EdgeStatus):
    mode: UmeMode

    def __init__(self, record: UmeTick) -> None:
        super().__init__(record.tick)
        self._outputs = outputs = record.outputs
        self.mode, self.intent, self.feedback_level = outputs.mode, outputs.intent, outputs.feedback_level

    @property
    def feedback(self) -> tuple[Vector, ...]:
        """For each arm, in Nm."""
        count, torque = self.tick.readings[0].count, self._outputs.feedback
        return tuple(tuple(torque[arm * count : (arm + 1) * count]) for arm in range(self.tick.arm_count))

    @property
    def warning(self) -> str:
        return str(self._outputs.warning)

    @property
    def is_clutched(self) -> bool:
        return self._outputs.is_clutched

    @property
    def feedback_problem(self) -> str | None:
        return str(self._outputs.feedback_problem) or None
