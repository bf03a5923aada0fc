"""Whether the measured arm has reached the end of a plan."""

import math
from collections.abc import Sequence

import numpy as np

from cmvr_es.base.joints import Vector
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import Array, RigidBody
from cmvr_es.base.proposals import Finding, Reason, rejected

TOOL_WITHIN, SAG_WITHIN = 0.02, 0.05
"""Metres from the goal. The second is for an arm that a weight in its hand holds down."""
JOINT_WITHIN = 0.15
"""Radians."""
ARRIVAL_TIME = 0.5
"""Seconds that the arm has to get there, once its reference is at rest."""
STILL = 0.1
"""rad/s. A quicker arm may only be swinging through its goal."""
_NUDGE, _SHORTEST_LEVER = 1e-4, 0.05
"""Radians; and metres, under which a joint's torque says more of its friction than of a force."""


class Arrival:
    def __init__(self, models: Sequence[ArmModel], kp: Vector) -> None:
        self._kp = np.array(kp)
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
            sags = distance > TOOL_WITHIN and _is_weight(body, measured[joints], self._kp * errors)
            within = SAG_WITHIN if sags else TOOL_WITHIN
            if distance > within:
                what = f"the {model.side} tool is blocked {distance * 1000:.0f} mm from its goal"
                return _blocked(what, name, distance, within)
            if error > JOINT_WITHIN:
                return _blocked(f"{name} is blocked {error:.2f} rad from its goal", name, error, JOINT_WITHIN)
        return None


def _is_weight(body: RigidBody, q: Vector, torque: Array) -> bool:
    """Whether the force with which these torques push the tool is more upward than sideways."""
    tool = body.tool_pose(q)[0]
    nudged = [body.tool_pose(tuple(row))[0] for row in (q + _NUDGE * np.eye(len(q))).tolist()]
    levers = np.subtract(nudged, tool) / _NUDGE
    x, y, z = np.linalg.solve(levers.T @ levers + _SHORTEST_LEVER**2 * np.eye(3), levers.T @ torque)
    return bool(z > math.hypot(x, y))


def _blocked(what: str, joint: str, value: float, bound: float) -> Finding:
    detail = f"{what}: move back from what it is pressing on, or declare its load as the payload"
    return rejected(Reason.BLOCKED, detail, joint, value, bound)
