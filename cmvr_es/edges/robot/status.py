"""What the servo thread tells the robot's sessions."""

from typing import NamedTuple

from cmvr_es.base.joints import Vector
from cmvr_es.base.messages import RobotMode
from cmvr_es.base.proposals import Finding
from cmvr_es.control.robot.records import Permit, RobotTick
from cmvr_es.edges.status import EdgeStatus


class Ended(NamedTuple):
    """The newest permit that is used up, and why."""

    epoch: int
    reason: str


class Estopped(NamedTuple):
    """The newest software stop. Sessions compare `number` to pass each one on once."""

    number: int
    reason: str
    session: str


class Halted(NamedTuple):
    """The newest run that was cut short, and why."""

    run: int
    finding: Finding


class RobotStatus(EdgeStatus):
    mode: RobotMode

    def __init__(self, record: RobotTick) -> None:
        super().__init__(record.tick)
        self._outputs = outputs = record.outputs
        self._count = self.tick.arm_count * self.tick.readings[0].count
        self.mode, self.at_rest, self.effort_valid = outputs.mode, outputs.at_rest, outputs.effort_valid
        self.error, self.estop_input = outputs.error, outputs.estop_input

    @property
    def permit(self) -> Permit | None:
        return self._outputs.permit if self._outputs.permit.epoch else None

    @property
    def ended(self) -> Ended:
        return Ended(self._outputs.ended_epoch, str(self._outputs.ended_because))

    @property
    def estopped(self) -> Estopped:
        return Estopped(self._outputs.estops, str(self._outputs.estop_reason), self._outputs.estop_session)

    @property
    def reference(self) -> Vector:
        return tuple(self._outputs.reference[: self._count])

    @property
    def effort(self) -> Vector:
        return tuple(self._outputs.effort[: self._count])

    @property
    def gate(self) -> Finding:
        return self._outputs.gate.finding()

    @property
    def warning(self) -> str:
        return str(self._outputs.strain)

    @property
    def halted(self) -> Halted:
        return Halted(self._outputs.halted_run, self._outputs.halted_because.finding())
