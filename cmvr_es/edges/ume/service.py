"""ume-edge's nursery tree: the haptic loop's thread, and the link that reconnects around it."""

from collections.abc import Mapping

import trio

from cmvr_es.base.identity import identities, local_arm
from cmvr_es.base.joints import Side
from cmvr_es.base.messages import UmeMode
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.devices.arm import RobotArm, check_capabilities
from cmvr_es.edges.base import Document, Edge, widest_gap
from cmvr_es.edges.ume.link import UmeTeleopTask
from cmvr_es.edges.ume.loop import UmeHapticLoop
from cmvr_es.edges.ume.status import RobotView, UmeStatus
from cmvr_es.wire.stream import Connect


class UmeEdge(Edge[RobotView, UmeStatus]):
    name = "ume"
    loop: UmeHapticLoop

    def __init__(self, settings: UmeSettings, arms: Mapping[Side, RobotArm], connect: Connect) -> None:
        self._models = [local_arm(settings, side).model for side in settings.sides]
        for arm, model in zip(arms.values(), self._models, strict=True):
            check_capabilities(arm, model)
        loop = UmeHapticLoop(settings, arms)
        super().__init__(settings, loop)
        self._guard = settings.guard
        self._task = UmeTeleopTask(loop, connect, settings.link, identities(settings))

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
            names = [name for model in self._models for name in model.joint_names]
            document["alignment"] = widest_gap(names, intent.target.positions, view.state.q)
        document["link"] = {
            "age_ms": (trio.current_time() - view.received_at) * 1000.0 if view.session else None,
            "round_trip_ms": min(view.round_trip, 99.0) * 1000.0 if view.session else None,
            "problem": None if view.session else view.problem,
        }
        for index, (model, feedback) in enumerate(zip(self._models, status.feedback, strict=True)):
            joints = slice(index * len(model.joints), (index + 1) * len(model.joints))
            document["arms"][model.side].update(_robot_as_heard(view, joints))
            lower, upper = self._guard.range(model.side)
            document["arms"][model.side].update(
                joints=model.joint_names,
                lower=lower,
                upper=upper,
                feedback=feedback,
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
