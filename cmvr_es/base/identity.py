"""The models and calibrations that an edge's settings name, and the hashes that both edges compare."""

import math
from typing import NamedTuple

from cmvr_es.base.errors import InputError
from cmvr_es.base.joints import Side
from cmvr_es.base.messages import UNITS, ArmIdentity
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.options import DEFAULT_OPTIONS, ModelOptions
from cmvr_es.base.settings.calibration import Calibration, load_calibration
from cmvr_es.base.settings.common import EdgeSettings
from cmvr_es.base.settings.fields import DEFAULT_JOINT_COUNT
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings

_NEAREST_BASES = 0.1
"""Metres."""


class LocalArm(NamedTuple):
    model: ArmModel
    calibration: Calibration


def local_arm(settings: EdgeSettings, side: Side) -> LocalArm:
    model = local_model(settings, side)
    return LocalArm(model, load_calibration(settings.arm(side).calibration, settings.joint_count))


def local_model(settings: EdgeSettings, side: Side) -> ArmModel:
    arm = settings.arm(side)
    if isinstance(settings, RobotSettings):
        model = _model_for(side, name := arm.model or f"openarm_{side}", arm.description)
        _check_limits(settings, model)
        if settings.arms == "both" and side == "left":
            _check_pair(local_model(settings, "right"), model)
    else:
        model = _model_for(side, name := arm.model or f"ume_{side}", DEFAULT_OPTIONS)
    if len(model.joints) != settings.joint_count:
        raise InputError(f"joint_count: the model {name} has {len(model.joints)} joints. Make them agree.")
    return model


def follower_model(settings: UmeSettings, side: Side) -> ArmModel:
    arm = settings.arm(side)
    return _model_for(side, arm.follower_model or f"openarm_{side}", arm.description)


def identities(settings: RobotSettings | UmeSettings) -> tuple[ArmIdentity, ...]:
    """What this edge believes of each robot arm. A peer is taken to be uncalibrated unless told otherwise."""
    found = []
    for side in settings.sides:
        model, calibration = local_arm(settings, side)
        ours = calibration.fingerprint()
        if isinstance(settings, UmeSettings):
            model = follower_model(settings, side)
        peer_joints = len(model.joints) if isinstance(settings, UmeSettings) else DEFAULT_JOINT_COUNT
        theirs = settings.arm(side).peer_calibration_hash or load_calibration(None, peer_joints).fingerprint()
        if isinstance(settings, UmeSettings):
            ours, theirs = theirs, ours
        found.append(ArmIdentity(side, model.fingerprint(), model.joint_names, UNITS, ours, theirs))
    return tuple(found)


def _model_for(side: Side, name: str, options: ModelOptions) -> ArmModel:
    model = load_model(name, side, options)
    if model.side != side:
        raise InputError(f"{side}: the model {name} is of a {model.side} arm. Name a {side} one.")
    return model


def _check_limits(settings: RobotSettings, model: ArmModel) -> None:
    if model.names_motors:
        return
    servo, tables = settings.servo, ("servo.max_velocity", "servo.max_acceleration", "gate.max_torque")
    for key, values in zip(
        tables, (servo.max_velocity, servo.max_acceleration, settings.gate.max_torque), strict=True
    ):
        for name, joint, value in zip(model.joint_names, model.joints, values, strict=False):
            if value > (most := getattr(joint, key.split(".")[1]) or value):
                raise InputError(f"{key}: {value:g} is above the model's {most:g} for {name}. Lower it.")


def _check_pair(right: ArmModel, left: ArmModel) -> None:
    if right.names_motors != left.names_motors:
        raise InputError(
            "left.model: only one arm has Damiao motors, and the two share their servo gains. "
            'Name the same kind of arm for both, or set arms = "right" or "left".'
        )
    if not left.names_motors and math.dist(right.links[0].point, left.links[0].point) < _NEAREST_BASES:
        raise InputError(
            "left.description.mount_position: both arms stand in the same place. Say where each one is, "
            "at both edges, such as [0, 0.4, 0] for the left and [0, -0.4, 0] for the right."
        )
