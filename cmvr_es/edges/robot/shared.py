"""What everything on the robot's Trio side shares, and the executor: the only writer of the command slot."""

from collections import deque
from collections.abc import Awaitable, Callable, Sequence

import trio

from cmvr_es.algorithms.geometry import unboxed_links
from cmvr_es.algorithms.obstacles import Track
from cmvr_es.base.identity import identities
from cmvr_es.base.joints import joined
from cmvr_es.base.messages import EffortSource, Refusal, State
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.proposals import Answer, ControlFrame, Verdict
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.control.arrival import Arrival
from cmvr_es.control.robot.records import Permit, Setpoint
from cmvr_es.control.vetting import Vetter
from cmvr_es.edges.robot.lease import Lease
from cmvr_es.edges.robot.loop import ServoLoop
from cmvr_es.edges.robot.proximity import ProximityMonitor
from cmvr_es.edges.robot.slot import CommandSlot, PlannerInput
from cmvr_es.edges.robot.status import RobotStatus

KEPT_REFUSALS = 16


class Robot:
    def __init__(
        self,
        loop: ServoLoop,
        settings: RobotSettings,
        models: Sequence[ArmModel],
        effort_source: EffortSource,
    ) -> None:
        self.loop, self.settings, self.link, self.effort_source = loop, settings, settings.link, effort_source
        self.arms = identities(settings)
        self.lease = Lease(settings.planner.teleoperator_preempts)
        self.vetter = Vetter(settings, models)
        """For the lease holder alone."""
        self.arrival = Arrival(models, settings.servo.kp)
        self.proximity = ProximityMonitor(settings, models)
        self.last_obstacles: tuple[Track, ...] = ()
        """Those that the servo thread was last given. They bind whoever comes next, until they expire."""
        self.unboxed = unboxed_links(models)
        self.refusals: deque[Refusal] = deque(maxlen=KEPT_REFUSALS)
        self.answer_taps: list[Callable[[ControlFrame, Answer], None]] = []
        """Told of each of the gate's decisions about a control frame. They must not block or raise."""

    @property
    def status(self) -> RobotStatus:
        status = self.loop.status
        assert status is not None, "the server starts after the first tick"
        return status

    def state(self, status: RobotStatus, own: Permit | None) -> State:
        """As seen by the client whose permit, if it has one, is `own`."""
        readings, source, now = status.readings, self.effort_source, trio.current_time()
        age = min(now - min([reading.time for reading in readings]), 1000.0)
        verified = source is not EffortSource.NONE
        return State(
            now - age,
            age,
            status.mode,
            own.engagement if own and own == status.permit else 0,
            joined([reading.q for reading in readings]),
            joined([reading.dq for reading in readings]),
            status.reference,
            joined([reading.torque for reading in readings]) if verified else (),
            status.effort if verified else (),
            source,
            status.effort_valid and age * 1000.0 <= self.link.max_valid_for_ms,
            status.gate.verdict is Verdict.LIMITED,
        )


class Executor:
    """The permit is in the servo thread's slot only while `run` lives, however that ends."""

    def __init__(self, robot: Robot, permit: Permit) -> None:
        self.permit = permit
        self.reason = "robot-edge is exiting"
        self._link_failed = False
        self._robot = robot
        self._scope = trio.CancelScope()

    async def run(
        self,
        work: Callable[["Executor"], Awaitable[None]] | None,
        task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
    ) -> None:
        slot = self._robot.loop.link
        try:
            with self._scope:
                self.offer(None)
                task_status.started()
                if work:
                    await work(self)
                await trio.sleep_forever()
        finally:
            self._robot.lease.release(self.permit)
            if slot.peek().permit == self.permit:
                slot.send(CommandSlot(reason=self.reason, link_failed=self._link_failed))

    def offer(self, aim: Setpoint | PlannerInput | None) -> None:
        if self._robot.lease.holder == self.permit:
            self._robot.loop.link.send(CommandSlot(self.permit, aim))
            if isinstance(aim, PlannerInput):
                self._robot.last_obstacles = aim.obstacle_set.tracks

    def end(self, reason: str, link_failed: bool = False) -> None:
        self.reason, self._link_failed = reason, link_failed
        self._scope.cancel()

    def lost_because(self, status: RobotStatus) -> str | None:
        if (holder := self._robot.lease.holder) != self.permit:
            return f"a {holder.kind if holder else 'teleoperator'} took over"
        return status.ended.reason if status.ended.epoch >= self.permit.epoch else None
