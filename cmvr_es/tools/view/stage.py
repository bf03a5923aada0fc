"""What the view must know of a rig beyond its status documents."""

from typing import Self

from pydantic import BaseModel

from cmvr_es.base.identity import follower_model, local_arm
from cmvr_es.base.joints import Side
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings


class Stage(BaseModel):
    followers: dict[Side, ArmModel] = {}
    leaders: dict[Side, ArmModel] = {}
    """Empty at the robot, which is never told the leader's own joints."""
    gripper_closed: dict[Side, float | None] = {}
    wall_x: float | None = None

    @classmethod
    def of(cls, *edges: RobotSettings | UmeSettings) -> Self:
        stage = cls()
        for settings in edges:
            local = {side: local_arm(settings, side).model for side in settings.sides}
            if isinstance(settings, RobotSettings):
                stage.followers = local
                stage.wall_x = None if settings.is_physical else settings.simulation.wall_x
            else:
                stage.leaders = local
                stage.followers = {side: follower_model(settings, side) for side in local}
                stage.gripper_closed = {side: settings.arm(side).gripper_closed for side in local}
        return stage
