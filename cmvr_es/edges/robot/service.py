"""robot-edge's nursery tree: the servo thread, and a server with one session a stream."""

from collections.abc import Mapping

import trio

from cmvr_es.algorithms.obstacles import ObstacleSet
from cmvr_es.base.identity import local_arm
from cmvr_es.base.joints import Side, Vector, clamp, joined
from cmvr_es.base.messages import EffortSource, RobotMode
from cmvr_es.base.pacing import Pacer
from cmvr_es.base.proposals import PASSED
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.control.robot.records import Setpoint
from cmvr_es.devices.arm import RobotArm, check_capabilities
from cmvr_es.edges.base import Document, Edge, widest_gap
from cmvr_es.edges.robot.estop_input import EstopWatcher
from cmvr_es.edges.robot.home import SESSION as HOME
from cmvr_es.edges.robot.home import go_home
from cmvr_es.edges.robot.loop import ServoLoop
from cmvr_es.edges.robot.planner_session import PlannerSession
from cmvr_es.edges.robot.server import ArmTeleopService
from cmvr_es.edges.robot.shared import Robot
from cmvr_es.edges.robot.slot import CommandSlot
from cmvr_es.edges.robot.status import RobotStatus
from cmvr_es.wire.stream import Serve


def verified_effort_source(settings: RobotSettings, arms: Mapping[Side, RobotArm]) -> EffortSource:
    """Every backend must declare the same one and, on hardware, the settings must confirm it."""
    declared = {arm.capabilities.effort_source for arm in arms.values()}
    confirmed = settings.hardware.effort_verified or not settings.has_interlocks
    return declared.pop() if confirmed and len(declared) == 1 else EffortSource.NONE


class RobotEdge(Edge[CommandSlot, RobotStatus]):
    name = "robot"
    loop: ServoLoop
    _clients: trio.Nursery

    def __init__(self, settings: RobotSettings, arms: Mapping[Side, RobotArm], serve: Serve) -> None:
        self._models = [local_arm(settings, side).model for side in settings.sides]
        for arm, model in zip(arms.values(), self._models, strict=True):
            check_capabilities(arm, model)
        source = verified_effort_source(settings, arms)
        super().__init__(settings, ServoLoop(settings, self._models, arms, source is not EffortSource.NONE))
        self.robot = Robot(self.loop, settings, self._models, source)
        self._serve = serve
        self.service = ArmTeleopService(self.robot, self.commands)
        self.commands["home"] = lambda request: self._clients.start(go_home, self.robot)

    async def run(self, pacer: Pacer, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        gate, patience = self.robot.settings.gate, self.robot.link.watchdog_ms / 1000.0
        async with trio.open_nursery() as inputs:
            if gate.estop_input:
                watcher = EstopWatcher(gate.estop_input, gate.estop_released, patience, self.loop.deadman)
                watcher.read()  # Before the first tick.
                inputs.start_soon(watcher.run)
            await super().run(pacer, task_status)
            inputs.cancel_scope.cancel()

    async def _run_link(self, task_status: trio.TaskStatus[None]) -> None:
        async with trio.open_nursery() as self._clients:
            await self._serve(self.service, task_status)

    def _describe(self, status: RobotStatus, document: Document) -> None:
        session, holder = self.service.controller, self.robot.lease.holder
        document["session"] = session.id if session else None
        document["lease"] = (HOME if holder.session == HOME else holder.kind) if holder else None
        document["gate"] = self._describe_gate(status, session.planner if session else None)
        if self.robot.unboxed and (len(self._models) > 1 or self._models[0].torso):
            document["warnings"].append(f"collisions are not prevented: {self.robot.unboxed}")
        document["effort"] = {"source": self.robot.effort_source, "valid": status.effort_valid}
        if status.mode is RobotMode.ALIGNING and (target := self._aligning_to()):
            names = [name for model in self._models for name in model.joint_names]
            document["alignment"] = widest_gap(names, target, joined([r.q for r in status.readings]))
        document["link"] = {
            "age_ms": (trio.current_time() - session.heard_at) * 1000.0 if session else None,
            "round_trip_ms": min(session.sequences.round_trip, 99.0) * 1000.0 if session else None,
            "problem": None if session else "no client is connected",
        }
        for index, model in enumerate(self._models):
            joints = slice(index * len(model.joints), (index + 1) * len(model.joints))
            document["arms"][model.side].update(
                joints=model.joint_names,
                lower=model.lower,
                upper=model.upper,
                reference=status.reference[joints],
                effort=status.effort[joints],
            )

    def _aligning_to(self) -> Vector | None:
        offered = self.loop.link.peek().aim
        if isinstance(offered, Setpoint):
            lower, upper = joined(m.lower for m in self._models), joined(m.upper for m in self._models)
            return tuple(map(clamp, offered.target.positions, lower, upper))
        return offered.plan.spline.at(offered.plan.aligning_until)[0] if offered and offered.plan else None

    def _describe_gate(self, status: RobotStatus, planner: PlannerSession | None) -> Document:
        now, gate = trio.current_time(), self.robot.settings.gate
        finding = planner.answer.gate if planner and status.gate == PASSED else status.gate
        obstacle_set = (
            planner.obstacle_set if planner else ObstacleSet().with_those_left(self.robot.last_obstacles, now)
        )
        return {
            "verdict": finding.verdict,
            "reason": finding.reason,
            "detail": finding.detail,
            "estop_input": status.estop_input,
            "task": planner.task if planner else None,
            "obstacles": [
                {"id": track.name, "shape": track.shape, "size": track.size, "position": track.centre(now)}
                for track in obstacle_set.tracks
            ],
            "keep_out": [zone.model_dump() for zone in gate.keep_out],
            "workspace": gate.workspace.model_dump() if gate.workspace else None,
        }
