"""A chain of CiA 402 drives on EtherCAT, one for each joint. docs/settings.md explains each key."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictFloat, StrictInt, model_validator

from cmvr_es.base.files import AnyCase, Table
from cmvr_es.base.settings.fields import PerJoint

ETHERCAT_BACKEND = "ethercat"

Identifiers = Annotated[tuple[Annotated[StrictInt, Field(ge=0, lt=2**32)], ...], PerJoint]
Aliases = Annotated[tuple[Annotated[StrictInt, Field(ge=1, lt=2**16)], ...], PerJoint]
Counts = Annotated[tuple[Annotated[StrictInt, Field(ge=16, le=2**30)], ...], PerJoint]
Figures = Annotated[tuple[Annotated[StrictFloat, Field(ge=0.001, le=10_000)], ...], PerJoint]


class EthercatSettings(Table):
    mode: Annotated[Literal["position", "torque"], AnyCase]
    vendor_id: Identifiers
    product_code: Identifiers
    counts_per_turn: Counts | None = None
    """Of the motor. Unset, this and the next two are read from each drive."""
    gear_ratio: Figures | None = None
    """Turns of the motor for one of the joint."""
    rated_torque: Figures | None = None
    """Nm, at the motor."""
    aliases: Aliases | None = None
    serials: Identifiers | None = None

    @model_validator(mode="after")
    def _tells_the_drives_apart(self) -> Self:
        for key, values in (("aliases", self.aliases), ("serials", self.serials)):
            if values and len(set(values)) < len(values):
                raise ValueError(f"{key} has the same number twice. Give each drive's own.")
        return self
