"""What settings can say about a model that its file leaves open."""

from typing import Annotated

from pydantic import Field, StrictBool, StrictFloat

from cmvr_es.base.files import Table
from cmvr_es.base.settings.fields import Angle, NearbyPath

Metres = Annotated[StrictFloat, Field(ge=-9, le=9)]


class AddedGripper(Table):
    """One that the model leaves out, on the last joint's axis. Metres and kilograms."""

    length: Annotated[StrictFloat, Field(ge=0.01, le=1)]
    width: Annotated[StrictFloat, Field(ge=0.01, le=1)]
    opening: Annotated[StrictFloat, Field(ge=0.005, le=1)]
    mass: Annotated[StrictFloat, Field(gt=0, le=50)]


class ModelOptions(Table):
    """Names are the URDF's or the MJCF's own."""

    joints: Annotated[tuple[str, ...], Field(min_length=1, max_length=15)] | None = None
    tool: str | None = None
    gripper: str | StrictBool | None = None
    motors: tuple[str, ...] | None = None
    added_gripper: AddedGripper | None = None
    mesh_folders: tuple[NearbyPath, ...] = ()
    mount_position: tuple[Metres, Metres, Metres] = (0.0, 0.0, 0.0)
    mount_rpy: tuple[Angle, Angle, Angle] = (0.0, 0.0, 0.0)
    """Roll, pitch and yaw about the base frame's fixed axes, as in a URDF."""


DEFAULT_OPTIONS = ModelOptions()
