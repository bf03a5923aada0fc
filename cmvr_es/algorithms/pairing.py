"""Decides how the exoskeleton drives a given follower, and refuses one that it cannot."""

from typing import NamedTuple

from cmvr_es.algorithms.effort import elbow_sign
from cmvr_es.base.errors import InputError
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.sizing import size_of
from cmvr_es.base.settings.ume import RetargetingSettings

_USUAL_SCALE = 0.75
"""Of the ratio of the two arms' reaches. A hand is swung further than a tool need go."""
_LEAST_MOTION = 0.02
"""Of the reach, for each radian."""
_ELBOW_BEND, _LEAST_BEND = (0.0, 2.3), 1.0
"""Radians: a person's, and how much of it the follower must have."""


class Pairing(NamedTuple):
    follows_pose: bool
    """If not, the follower's shoulder, elbow and wrist copy the wearer's."""
    scale: float


def pair(leader: ArmModel, follower: ArmModel, settings: RetargetingSettings) -> Pairing:
    key, spare = f"{leader.side}.follower_model", follower.joints[follower.tool.after_joint :]
    is_human = bool(follower.shoulder and follower.wrist) and follower.tool.after_joint == 7
    if settings.mode == "joints" or (settings.mode == "auto" and is_human):
        if not (is_human and len(spare) <= 1 and leader.shoulder and leader.wrist):
            raise InputError(
                f"{key}: copying joints needs a follower that is shaped like a person's arm: seven joints, "
                'and shoulder and wrist frames. Set retargeting.mode = "pose".'
            )
        if settings.scale is not None:
            raise InputError('retargeting.scale: copied joints have none. Set retargeting.mode = "pose".')
        _check_elbow(leader, follower, key)
        return Pairing(False, 1.0)
    if [joint.name for joint in spare] not in ([], ["gripper"]):
        raise InputError(f"{key}: only a joint named gripper may come after the tool. Correct the model.")
    if size_of(follower).least_motion < _LEAST_MOTION * size_of(follower).reach:
        raise InputError(
            f"{key}: its tool cannot move in all three directions, so it cannot follow a hand. Check its "
            "joints and tool with `cmvr-es model`. A planner can still drive it."
        )
    usual = min(1.0, _USUAL_SCALE * size_of(follower).reach / size_of(leader).reach)
    return Pairing(True, settings.scale or round(usual, 2))


def _check_elbow(leader: ArmModel, follower: ArmModel, key: str) -> None:
    sign = elbow_sign(leader, follower) * (1.0 if leader.side == "right" else -1.0)
    low, high = sorted(sign * end for end in follower.joints[3].range)
    if min(high, _ELBOW_BEND[1]) - max(low, _ELBOW_BEND[0]) < _LEAST_BEND:
        raise InputError(
            f"{key}: {follower.joint_names[3]} does not bend as a person's elbow does, and would sit "
            'on its limit. Correct its axis and range, or set retargeting.mode = "pose".'
        )
