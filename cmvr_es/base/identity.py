"""The models and calibrations that an edge's settings name, and the hashes that both edges compare."""

from typing import NamedTuple

from cmvr_es.base.errors import InputError
from cmvr_es.base.joints import Side
from cmvr_es.base.messages import UNITS, ArmIdentity
from cmvr_es.base.models.description import ArmModel, load_model
from cmvr_es.base.settings.calibration import Calibration, load_calibration
from cmvr_es.base.settings.common import EdgeSettings
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings


class LocalArm(NamedTuple):
    model: ArmModel
    calibration: Calibration


def local_arm(settings: EdgeSettings, side: Side) -> LocalArm:
    model = local_model(settings, side)
    return LocalArm(model, load_calibration(settings.arm(side).calibration, settings.joint_count))


def local_model(settings: EdgeSettings, side: Side) -> ArmModel:
    kind = "ume" if isinstance(settings, UmeSettings) else "openarm"
    return _fitting_model(settings.arm(side).model or f"{kind}_{side}", settings, side)


def follower_model(settings: UmeSettings, side: Side) -> ArmModel:
    return _fitting_model(settings.arm(side).follower_model or f"openarm_{side}", settings, side)


def identities(settings: RobotSettings | UmeSettings) -> tuple[ArmIdentity, ...]:
    """What this edge believes of each robot arm. A peer is taken to be uncalibrated unless told otherwise."""
    found = []
    for side in settings.sides:
        model, calibration = local_arm(settings, side)
        ours = calibration.fingerprint()
        peer_joints = settings.joint_count if isinstance(settings, UmeSettings) else 8
        theirs = settings.arm(side).peer_calibration_hash or load_calibration(None, peer_joints).fingerprint()
        if isinstance(settings, UmeSettings):
            model, ours, theirs = follower_model(settings, side), theirs, ours
        found.append(ArmIdentity(side, model.fingerprint(), model.joint_names, UNITS, ours, theirs))
    return tuple(found)


def _fitting_model(name: str, settings: EdgeSettings, side: Side) -> ArmModel:
    model = load_model(name)
    if model.side != side:
        raise InputError(f"{side}: the model {name} is of a {model.side} arm. Name a {side} one.")
    if len(model.joints) != settings.joint_count:
        raise InputError(f"joint_count: the model {name} has {len(model.joints)} joints. Make them agree.")
    return model
