"""robot-edge's nursery tree: the servo thread, and a server with one session a stream."""

from collections.abc import Mapping

import trio

from cmvr_es.config.robot import RobotSettings
from cmvr_es.devices.arm import RobotArm, check_capabilities
from cmvr_es.edges.base import Document, Edge
from cmvr_es.edges.device import DeviceLoop, LastResort
from cmvr_es.edges.identity import identities, local_arm
from cmvr_es.edges.robot.samples import Authority, RobotStatus
from cmvr_es.edges.robot.server import ArmTeleopService
from cmvr_es.edges.robot.session import Robot
from cmvr_es.edges.robot.tick import RobotTick
from cmvr_es.joints import Side
from cmvr_es.messages import EffortSource
from cmvr_es.wire.stream import Serve


def verified_effort_source(settings: RobotSettings, arms: Mapping[Side, RobotArm]) -> EffortSource:
    """Every backend must declare the same one and, on hardware, the settings must confirm it."""
    declared = {arm.capabilities.effort_source for arm in arms.values()}
    confirmed = settings.hardware.effort_verified or not settings.is_physical
    return declared.pop() if confirmed and len(declared) == 1 else EffortSource.NONE


class RobotEdge(Edge[Authority, RobotStatus]):
    name = "robot"

    def __init__(self, settings: RobotSettings, arms: Mapping[Side, RobotArm], serve: Serve) -> None:
        self._models = [local_arm(settings, side).model for side in settings.sides]
        for arm, model in zip(arms.values(), self._models, strict=True):
            check_capabilities(arm, model)
        servo, source = settings.servo, verified_effort_source(settings, arms)
        rate_hz = min(servo.rate_hz, *(arm.capabilities.max_rate_hz for arm in arms.values()))
        tick = RobotTick(settings, self._models, rate_hz, source is not EffortSource.NONE)
        last_resort = LastResort(settings.hardware.on_exit == "hold", servo.lowering_s, servo.lowering_kd)
        super().__init__(settings, DeviceLoop(tick, arms, Authority(), rate_hz, last_resort))
        self._robot = Robot(self.loop, settings.link, identities(settings), source)
        self._serve = serve
        self.service = ArmTeleopService(self._robot)

    async def _run_link(self, task_status: trio.TaskStatus[None]) -> None:
        await self._serve(self.service, task_status)

    def _describe(self, status: RobotStatus, document: Document) -> None:
        session, holder = self.service.controller, self._robot.lease.holder
        document["session"] = session.id if session else None
        document["lease"] = holder.kind if holder else None
        document["effort"] = {"source": self._robot.effort_source, "valid": status.effort_valid}
        document["link"] = {
            "age_ms": (trio.current_time() - session.heard_at) * 1000.0 if session else None,
            "round_trip_ms": min(session.ledger.round_trip, 99.0) * 1000.0 if session else None,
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
