"""The poses that faults send the robot to, for any arm."""

import math
from enum import Enum
from functools import cache

from cmvr_es.base.joints import Side, Vector, clamp
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.sizing import sampled_poses
from cmvr_es.sim.campaign.solids import Figure, Solid
from cmvr_es.sim.staging import stage_for

_MIRROR = (-1.0, -1.0, -1.0, 1.0, -1.0, -1.0, -1.0, 1.0)
"""From a right OpenArm's pose to the left's."""
_FOREARM = 4


class Pose(Enum):
    """Each value is the right OpenArm's."""

    RAISED = (0.6, 0.6, 0.0, 1.0, 0.0, 0.0, 0.0, -0.5)
    REACHING = (1.2, 1.0, 0.0, 0.4, 0.0, 0.0, 0.0, -0.5)
    HANDS_CROSSED = (0.8, 0.0, -0.6, 1.2, 0.0, 0.0, 0.0, -0.5)
    IN_THE_TORSO = (0.0, 0.0, -1.5, 1.5, 0.0, 0.0, 0.0, -0.5)
    FORWARD = (1.4, 0.15, 0.0, 0.2, 0.0, 0.0, 0.0, -0.9)
    SIDEWAYS = (0.2, 1.35, 0.0, 0.3, 0.0, 0.0, 0.0, -0.9)


_TURNS = {Pose.REACHING: 1.0, Pose.HANDS_CROSSED: -0.6, Pose.FORWARD: 0.8, Pose.SIDEWAYS: -0.8}
"""Radians of any other arm's first joint, from where it starts."""


def is_like_openarm(model: ArmModel) -> bool:
    return model.names_motors and model.shoulder is not None and len(model.joints) == len(_MIRROR)


def mirrored(right: Vector, side: Side) -> Vector:
    return right if side == "right" else tuple(sign * q for sign, q in zip(_MIRROR, right, strict=True))


@cache
def angles(model: ArmModel, pose: Pose) -> Vector:
    if is_like_openarm(model):
        return mirrored(pose.value, model.side)
    start = stage_for(model).start
    if pose is Pose.IN_THE_TORSO:
        return _nearest_the_torso(model, start)
    turn = _TURNS.get(pose, 0.0) * (1.0 if model.side == "right" else -1.0)
    return (clamp(start[0] + turn, *model.joints[0].range), *start[1:])


def twisted(model: ArmModel, twist: float) -> Vector:
    """`RAISED`, with one wrist joint turned. A quarter turn of `twist` takes it to its nearer limit."""
    q, joint = list(angles(model, Pose.RAISED)), min(_FOREARM, model.tool.after_joint - 1)
    if is_like_openarm(model):
        q[joint] = twist if model.side == "right" else -twist
    else:
        room = min((end - q[joint] for end in model.joints[joint].range), key=abs)
        q[joint] += room * twist / (math.pi / 2.0)
    return tuple(q)


def _nearest_the_torso(model: ArmModel, start: Vector) -> Vector:
    """Its hand is inside, or as near as the arm can fold."""
    figure, torso, count = Figure(model), [Solid(box) for box in model.torso], model.tool.after_joint

    def distance(q: Vector) -> float:
        tool = figure.at(q).placed.tool
        centres = (box.centre for box in torso)
        return min((math.dist((tool.x, tool.y, tool.z), (c.x, c.y, c.z)) for c in centres), default=0.0)

    folds = sampled_poses(model)[:, 1:count].clip(-math.pi, math.pi).tolist()
    return min(((start[0], *fold, *start[count:]) for fold in folds), key=distance)
