"""How large, heavy and strong an arm is over its whole range, and the servo settings that follow."""

import math
from functools import cache
from random import Random
from typing import Any, NamedTuple

import numpy as np

from cmvr_es.base.joints import Vector, zeros
from cmvr_es.base.models.description import ArmModel, Joint
from cmvr_es.base.models.rigid_body import Array, RigidBody

_POSES = 96
_BANDWIDTH, _DAMPING_RATIO = 14.0, 0.7
"""Rad/s at which a joint swings on its spring."""
_TOOL_STIFFNESS, _CONTACT_FORCE = 600.0, 40.0
"""N/m and N, at a joint's usual lever."""
_PRESSING = 25.0
"""Newtons."""
_SHORTEST_LEVER = 0.2
"""As a share of the reach."""
_CONTACT_SHARE = 0.45
"""The most of a joint's torque that its spring may use, and that its acceleration may."""
_BRISK, _UNFORESEEN = 20.0, 0.4
"""Rad/s²; and the share of an acceleration that the spring must be able to give, beside the feed-forward."""
_ROTOR_A_NEWTON_METRE = 0.002
"""Kg m² for each Nm, where a model gives no rotor inertia. Geared servos have 0.0003 to 0.006."""
_FASTEST, _HARDEST, _JERK_TIME = 4.0, 40.0, 0.01
_GRIPPER_STIFFNESS, _GRIPPER_LAG = 8.0, 0.015
"""Contact torques for each radian; and seconds."""


class Size(NamedTuple):
    """Arrays have a value for each joint up to the tool."""

    reach: float
    """Metres from the first joint to the tool, at most."""
    lever: Array
    """Metres from each axis to the tool, usually."""
    inertia: Array
    """Kg m² of the links, in the heavier poses."""
    weight: Array
    """Nm that hold the arm up, at most."""
    dexterity: float
    """The best `manipulability`."""
    least_motion: float
    """Metres that the tool moves for a radian, in its worst direction and its best pose."""


def sampled_poses(model: ArmModel) -> Array:
    """The same on every computer."""
    chance, ranges = Random(0), [joint.range for joint in model.joints[: len(model.links)]]
    return np.array([[chance.uniform(*ends) for ends in ranges] for _ in range(_POSES)])


def tool_jacobian(body: RigidBody, model: ArmModel, q: Vector) -> Array:
    """Six rows, velocity then angular velocity, in the base frame."""
    tool, count = body.tool_pose(q)[0], model.tool.after_joint
    return np.vstack([np.cross(body.axes[:count], tool - body.anchors[:count]).T, body.axes[:count].T])


def manipulability(jacobian: Array, reach: float) -> float:
    """Zero at a singularity. With fewer than six joints, only the tool's position counts."""
    rows = np.vstack([jacobian[:3] / reach, jacobian[3:]])[: 6 if jacobian.shape[1] >= 6 else 3]
    return math.sqrt(max(0.0, np.linalg.det(rows @ rows.T)))


@cache
def size_of(model: ArmModel) -> Size:
    body, count, rest = RigidBody(model), model.tool.after_joint, zeros(len(model.links))
    poses = [tuple(pose) for pose in sampled_poses(model).tolist()]
    jacobians = np.array([tool_jacobian(body, model, q) for q in poses])
    reach = max(0.01, *(math.dist(body.tool_pose(q)[0], model.links[0].point) for q in poses))
    weights = np.array([body.torque(q, rest)[:count] for q in poses])
    pushed = [
        [body.torque(q, rest, unit)[j] for j, unit in enumerate(np.eye(count, len(rest)).tolist())]
        for q in poses
    ]
    return Size(
        reach,
        np.median(np.linalg.norm(jacobians[:, :3], axis=1), axis=0),
        np.quantile(pushed - weights, 0.75, axis=0),
        np.abs(weights).max(axis=0),
        max(manipulability(jacobian, reach) for jacobian in jacobians),
        float(np.linalg.svd(jacobians[:, :3], compute_uv=False)[:, -1].max()) if count >= 3 else 0.0,
    )


def likely_torque_limits(model: ArmModel) -> Vector:
    """For joints whose file gives none: enough to carry the arm, move it briskly and press on something."""
    size = size_of(model)
    push = np.maximum(_CONTACT_FORCE * _levers(size), _BRISK * size.inertia)
    return tuple((np.maximum(push / _CONTACT_SHARE, 1.5 * size.weight + push)).tolist())


def rotor_inertias(model: ArmModel) -> Vector:
    """The model's, or a guess. Files often give a torque limit of 1,000, which says nothing of the motor."""
    likely = (*likely_torque_limits(model), *(1.0,) * len(model.joints))
    return tuple(
        _ROTOR_A_NEWTON_METRE * min(joint.max_torque or torque, torque)
        if joint.rotor_inertia is None
        else joint.rotor_inertia
        for joint, torque in zip(model.joints, likely, strict=False)
    )


def servo_defaults(model: ArmModel) -> dict[str, Any]:
    """By dotted key, for an arm whose model gives its joints' torques."""
    size, rotors = size_of(model), rotor_inertias(model)
    joints = [
        _arm_joint(joint, _levers(size)[j], size.inertia[j] + rotors[j])
        if j < model.tool.after_joint
        else _gripper_joint(joint)
        for j, joint in enumerate(model.joints)
    ]
    # Three digits, rounded down, so that they stay within the model's limits and read well.
    each = {key: [_tidy(joint[key]) for joint in joints] for key in joints[0]}
    return each | {"servo.contact_force": _PRESSING}


def _levers(size: Size) -> Array:
    return np.maximum(size.lever, _SHORTEST_LEVER * size.reach)


def _arm_joint(joint: Joint, lever: float, inertia: float) -> dict[str, float]:
    usable = _CONTACT_SHARE * (joint.max_torque or 0.0)
    acceleration = min(joint.max_acceleration or _BRISK, _HARDEST, max(1.0, usable / inertia))
    contact = min(usable, max(_CONTACT_FORCE * lever, _UNFORESEEN * acceleration * inertia))
    kp = max(_BANDWIDTH**2 * inertia, _TOOL_STIFFNESS * lever**2)
    return _settings(joint, kp, 2.0 * _DAMPING_RATIO * math.sqrt(kp * inertia), contact, acceleration)


def _gripper_joint(joint: Joint) -> dict[str, float]:
    contact = _CONTACT_SHARE * (joint.max_torque or 0.0)
    kp = _GRIPPER_STIFFNESS * contact
    return _settings(joint, kp, _GRIPPER_LAG * kp, contact, joint.max_acceleration or _HARDEST)


def _settings(joint: Joint, kp: float, kd: float, contact: float, acceleration: float) -> dict[str, float]:
    return {
        "servo.kp": kp,
        "servo.kd": kd,
        "servo.lowering_kd": kd,
        "servo.contact_torque": contact,
        "servo.holding_torque": contact,
        "servo.max_velocity": min(joint.max_velocity or _FASTEST, _FASTEST),
        "servo.max_acceleration": acceleration,
        "servo.max_jerk": acceleration / _JERK_TIME,
        "gate.max_torque": joint.max_torque or 0.0,
    }


def _tidy(value: float) -> float:
    digits = 2 - math.floor(math.log10(value))
    return round(math.floor(value * 10.0**digits + 1e-6) / 10.0**digits, digits)
