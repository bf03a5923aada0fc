"""What the view must know of a rig beyond its status documents."""

import socket
from typing import Self

from pydantic import BaseModel, ConfigDict

from cmvr_es.algorithms.pairing import pair
from cmvr_es.base.identity import follower_model, local_arm
from cmvr_es.base.joints import Side, Vector
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.settings.common import SIMULATED
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.tools.view.meshes import Part, parts_of
from cmvr_es.tools.view.props import Props, props_of

_BEHIND, _SHOULDER_HEIGHT = 0.8, 0.71
"""Metres."""
_CLEAR_OF_GUARD = 0.1
"""Radians, so that the guard does not push back on a wearer who overshoots a little."""


class Stage(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    title: str = ""
    followers: dict[Side, ArmModel] = {}
    meshes: dict[Side, list[Part]] = {}
    """Of each follower, if its file has any."""
    leaders: dict[Side, ArmModel] = {}
    """Empty at the robot, which is never told the leader's own joints."""
    copied: list[Side] = []
    """Where the follower copies the leader's joints. Elsewhere its tool follows the hand."""
    gripper_closed: dict[Side, float | None] = {}
    wall_x: float | None = None
    props: Props | None = None
    draggable: dict[Side, tuple[Vector, Vector]] = {}
    """The lower and upper angles of each arm that the page may move. Empty unless both ends are simulated."""

    @classmethod
    def of(cls, *edges: RobotSettings | UmeSettings) -> Self:
        names = " and ".join(f"{settings.edge}-edge" for settings in edges)
        stage = cls(title=f"{names} on {socket.gethostname()}")
        for settings in edges:
            local = {side: local_arm(settings, side).model for side in settings.sides}
            if isinstance(settings, RobotSettings):
                stage.followers = local
                stage.wall_x = None if settings.is_physical else settings.simulation.wall_x
                stage.props = props_of(settings) if settings.simulation.scene else None
            else:
                stage.leaders = local
                stage.followers = {side: follower_model(settings, side) for side in local}
                stage.gripper_closed = {side: settings.arm(side).gripper_closed for side in local}
                stage.copied = [
                    side
                    for side, leader in local.items()
                    if not pair(leader, stage.followers[side], settings.retargeting).follows_pose
                ]
                if _are_both_simulated(edges):
                    stage.draggable = {side: _free_range(settings, local[side]) for side in local}
        settings = edges[-1]
        for side in settings.sides:
            arm = settings.arm(side)
            name = settings.arm(side).follower_model if isinstance(settings, UmeSettings) else arm.model
            stage.meshes[side] = parts_of(name, side, arm.description)
        return stage

    @property
    def floor(self) -> float:
        """Its height in the robot's base frame, whose origin some makers put at the shoulder."""
        arms = self.followers.values()
        corners = [low for arm in arms for low, _ in arm.torso] + [arm.tool.position for arm in arms]
        return min([0.0, *(z for _, _, z in corners)])

    @property
    def leader_origin(self) -> tuple[float, float, float]:
        """Behind the robot, facing the same way, and level with its shoulders if it has any."""
        arms = self.followers.values()
        shoulders = [arm.shoulder.position[2] for arm in arms if arm.shoulder]
        rearmost = min([0.0, *(arm.links[0].point[0] for arm in arms)])
        return rearmost - _BEHIND, 0.0, max(shoulders, default=self.floor + _SHOULDER_HEIGHT)


def _are_both_simulated(edges: tuple[RobotSettings | UmeSettings, ...]) -> bool:
    """One edge alone cannot know what its peer is, and an emulator's socket may lead anywhere."""
    return {settings.edge for settings in edges} == {"robot", "ume"} and all(
        settings.arm(side).interface == SIMULATED for settings in edges for side in settings.sides
    )


def _free_range(settings: UmeSettings, model: ArmModel) -> tuple[Vector, Vector]:
    lower, upper = settings.guard.range(model.side)
    margins = [min(_CLEAR_OF_GUARD, (high - low) / 4.0) for low, high in zip(lower, upper, strict=True)]
    return (
        tuple(max(low + margin, end) for low, margin, end in zip(lower, margins, model.lower, strict=True)),
        tuple(min(high - margin, end) for high, margin, end in zip(upper, margins, model.upper, strict=True)),
    )
