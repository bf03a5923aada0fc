"""An arm's calibration file: joint angle = direction * (motor angle - offset)."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, StrictInt

from cmvr_es.base.files import Table, read_toml, validate
from cmvr_es.base.settings.fields import Angles, PerJoint

FORMAT_VERSION = 1


class Adapter(Table):
    """One channel of a CAN adapter, as Linux describes it."""

    port: Annotated[str, Field(min_length=1, max_length=256)]
    serial: Annotated[str, Field(min_length=1, max_length=256)] | None = None
    channel: Annotated[StrictInt, Field(ge=0)] = 0

    def __str__(self) -> str:
        serial = f" with serial {self.serial}" if self.serial else ""
        return f"{f'channel {self.channel} of ' if self.channel else ''}the adapter{serial} at {self.port}"


class Calibration(Table):
    format_version: Literal[1]
    offset: Angles
    direction: Annotated[tuple[Literal[1, -1], ...], PerJoint]
    motor_serials: Annotated[tuple[Annotated[StrictInt, Field(ge=0, lt=2**32)], ...], PerJoint] | None = None
    adapter: Adapter | None = None

    @property
    def has_identity(self) -> bool:
        return bool(self.motor_serials or self.adapter)

    def fingerprint(self) -> str:
        """Of the angles alone: which hardware they belong to is no concern of the other edge's."""
        return Table.fingerprint(self.model_copy(update={"motor_serials": None, "adapter": None}))


def load_calibration(path: Path | None, joint_count: int) -> Calibration:
    """With no file, motor angle = joint angle, as on a simulated arm."""
    identity = {"format_version": FORMAT_VERSION, "offset": 0.0, "direction": 1}
    document = read_toml(path, FORMAT_VERSION) if path else identity
    return validate(Calibration, document, path, joint_count=joint_count)
