"""What a gripper must read when it is closed, and how far it should open."""

import math
from typing import NamedTuple

from cmvr_es.algorithms.retarget import GRIPPER_CLOSED
from cmvr_es.base.identity import follower_model
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings

_TOLERANCE = math.radians(5.0)


class Gripper(NamedTuple):
    joint: int
    closed: float
    """The joint angle that the edge takes as closed. The offset is chosen to make it so."""
    opening: int
    """The sign of the joint angle's change as it opens."""
    least_travel: float
    most_travel: float
    if_short: str

    def disagreement(self, travel: float) -> str | None:
        opens = f"the gripper opens {math.degrees(travel):.0f} degrees"
        if travel < self.least_travel - _TOLERANCE:
            return f"{opens}, but the model needs {math.degrees(self.least_travel):.0f}. {self.if_short}"
        if travel > self.most_travel + _TOLERANCE:
            return (
                f"{opens}, but the model allows {math.degrees(self.most_travel):.0f}. Check that it is the "
                "gripper that the model describes, or widen its range in a model file."
            )
        return None


def gripper_of(settings: RobotSettings | UmeSettings, model: ArmModel) -> Gripper | None:
    if (index := model.gripper) is None:
        return None
    low, high = model.joints[index].range
    if isinstance(settings, RobotSettings):
        fix = "The robot would drive it into its stop: free it, or narrow its range in a model file."
        return Gripper(index, high, -1, high - low, high - low, fix)
    closed, follower = settings.arm(model.side).gripper_closed, follower_model(settings, model.side)
    closed = GRIPPER_CLOSED[model.side] if closed is None else closed
    needed = 0.0 if (theirs := follower.gripper) is None else follower.upper[theirs] - follower.lower[theirs]
    opening, room = (1, high - closed) if model.side == "right" else (-1, closed - low)
    fix = "The robot's gripper will not open fully: check that nothing is in this one's way."
    return Gripper(index, closed, opening, needed, room, fix)
