"""Whether the measured arm has reached the end of a plan."""

import math
from collections.abc import Sequence

from cmvr_es.base.joints import Vector
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import RigidBody
from cmvr_es.base.proposals import Finding, Reason, rejected

TOOL_WITHIN, SAG_WITHIN = 0.02, 0.045
"""Metres from the goal. The second is for a tool that is mostly below it, where a load would hold it."""
JOINT_WITHIN = 0.15
"""Radians."""
ARRIVAL_TIME = 0.5
"""Seconds that the arm has to get there, once its reference is at rest."""


class Arrival:
    def __init__(self, models: Sequence[ArmModel]) -> None:
        self._arms = [(model, RigidBody(model)) for model in models]

    def shortfall(self, goal: Vector, measured: Vector) -> Finding | None:
        for arm, (model, body) in enumerate(self._arms):
            joints = slice(arm * len(model.joints), (arm + 1) * len(model.joints))
            errors = [wanted - q for wanted, q in zip(goal[joints], measured[joints], strict=True)]
            if model.gripper is not None:  # One that stops short as it closes has grasped something.
                errors[model.gripper] = min(errors[model.gripper], 0.0)
            error, name = max(zip(map(abs, errors), model.joint_names, strict=True))
            wanted, tool = body.tool_pose(goal[joints])[0], body.tool_pose(measured[joints])[0]
            distance = math.dist(wanted, tool)
            within = SAG_WITHIN if wanted[2] - tool[2] >= distance / 2.0 else TOOL_WITHIN
            if distance > within:
                what = f"the {model.side} tool stopped {distance * 1000:.0f} mm from its goal"
                return _blocked(what, name, distance, within)
            if error > JOINT_WITHIN:
                return _blocked(f"{name} stopped {error:.2f} rad from its goal", name, error, JOINT_WITHIN)
        return None


def _blocked(what: str, joint: str, value: float, bound: float) -> Finding:
    detail = f"blocked: {what}. Move back from what it is pressing on, or declare its load as the payload"
    return rejected(Reason.BLOCKED, detail, joint, value, bound)
