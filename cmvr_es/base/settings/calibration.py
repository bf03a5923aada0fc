"""An arm's calibration file: joint angle = direction * (motor angle - offset)."""

from pathlib import Path
from typing import Annotated, Literal

from cmvr_es.base.files import Table, read_toml, validate
from cmvr_es.base.settings.fields import Angles, PerJoint

FORMAT_VERSION = 1


class Calibration(Table):
    format_version: Literal[1]
    offset: Angles
    direction: Annotated[tuple[Literal[1, -1], ...], PerJoint]


def load_calibration(path: Path | None, joint_count: int) -> Calibration:
    """With no file, motor angle = joint angle, as on a simulated arm."""
    identity = {"format_version": FORMAT_VERSION, "offset": 0.0, "direction": 1}
    document = read_toml(path, FORMAT_VERSION) if path else identity
    return validate(Calibration, document, path, joint_count=joint_count)
