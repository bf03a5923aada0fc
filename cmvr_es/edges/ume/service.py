"""ume-edge's nursery tree: the haptic loop's thread, and the link that reconnects around it."""

from collections.abc import Mapping
from functools import partial

import trio

from cmvr_es.base.identity import follower_model, identities, local_arm
from cmvr_es.base.joints import Side
from cmvr_es.base.messages import UmeMode
from cmvr_es.base.pacing import Pacer
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.devices.arm import RobotArm, check_capabilities
from cmvr_es.devices.imu import OpenPort, open_serial
from cmvr_es.edges.base import Document, Edge, widest_gap
from cmvr_es.edges.ume.imu import read_imu
from cmvr_es.edges.ume.link import UmeTeleopTask
from cmvr_es.edges.ume.loop import UmeHapticLoop
from cmvr_es.edges.ume.status import RobotView, UmeStatus
from cmvr_es.wire.stream import Connect


class UmeEdge(Edge[RobotView, UmeStatus]):
    name = "ume"
    loop: UmeHapticLoop

    def __init__(
        self,
        settings: UmeSettings,
        arms: Mapping[Side, RobotArm],
        connect: Connect,
        open_imu: OpenPort | None = None,
    ) -> None:
        """`open_imu` stands in for the serial port that the settings name."""
        self._models = [local_arm(settings, side).model for side in settings.sides]
        for arm, model in zip(arms.values(), self._models, strict=True):
            check_capabilities(arm, model)
        loop = UmeHapticLoop(settings, arms)
        super().__init__(settings, loop)
        self._guard, self._imu, self._open_imu = settings.guard, settings.imu, open_imu
        self._followers = [follower_model(settings, side) for side in settings.sides]
        self._task = UmeTeleopTask(loop, connect, settings.link, identities(settings))

    async def run(self, pacer: Pacer, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        async with trio.open_nursery() as inputs:
            if imu := self._imu:
                inputs.start_soon(
                    read_imu, imu, self._open_imu or partial(open_serial, imu.port), self.loop.cycle.imu
                )
            await super().run(pacer, task_status)
            inputs.cancel_scope.cancel()

    async def _run_link(self, task_status: trio.TaskStatus[None]) -> None:
        task_status.started()
        await self._task.run()

    def _describe(self, status: UmeStatus, document: Document) -> None:
        view, intent = self.loop.link.peek(), status.intent
        document["session"] = view.session
        document["robot_mode"] = view.state.mode if view.state else None
        document["held_back"] = bool(view.state and view.state.held_back)
        document["feedback"] = {"level": status.feedback_level, "problem": status.feedback_problem}
        document["target_time"] = intent.sampled_at if intent.engagement else None
        if status.mode is UmeMode.ALIGNING and intent.target.positions and view.state:
            names = [name for model in self._followers for name in model.joint_names]
            document["alignment"] = widest_gap(names, intent.target.positions, view.state.q)
        document["link"] = {
            "age_ms": (trio.current_time() - view.received_at) * 1000.0 if view.session else None,
            "round_trip_ms": min(view.round_trip, 99.0) * 1000.0 if view.session else None,
            "problem": None if view.session else view.problem,
        }
        first, follows_pose = 0, self.loop.controller.leaders[0].coupling.follows_pose
        document["clutched"] = status.is_clutched if follows_pose else None
        for model, follower, feedback in zip(self._models, self._followers, status.feedback, strict=True):
            joints = slice(first, first := first + len(follower.joints))
            document["arms"][model.side].update(_robot_as_heard(view, joints))
            lower, upper = self._guard.range(model.side)
            document["arms"][model.side].update(
                joints=model.joint_names,
                lower=lower,
                upper=upper,
                feedback=feedback,
                robot_joints=follower.joint_names,
                target=intent.target.positions[joints] or None,
                target_dq=intent.target.velocities[joints] or None,
            )


def _robot_as_heard(view: RobotView, joints: slice) -> Document:
    if not (state := view.state):
        return dict.fromkeys(("robot_q", "robot_effort", "robot_age_ms"))
    age = trio.current_time() - view.received_at + view.held_up + state.age
    return {
        "robot_q": state.q[joints],
        "robot_effort": state.effort[joints] if state.effort_valid else None,
        "robot_age_ms": min(age, 99.0) * 1000.0,
    }
