"""One arm's joint angles as they are read, in degrees."""

import math
from typing import Any

from rich.table import Table
from rich.text import Text

from cmvr_es.base.joints import Vector
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.settings.calibration import Calibration

_RANGE_MARGIN = 5.0
"""Degrees. A joint that rests on its stop reads a little past its range."""


class Readout:
    def __init__(self, model: ArmModel, calibration: Calibration | None, motor_angles: Vector) -> None:
        """With no calibration, the angles are the motors' own."""
        self._model, self._calibration = model, calibration
        self._now = self._least = self._most = self._joint_degrees(motor_angles)

    def take(self, motor_angles: Vector) -> None:
        self._now = self._joint_degrees(motor_angles)
        self._least = tuple(map(min, self._least, self._now))
        self._most = tuple(map(max, self._most, self._now))

    def document(self) -> dict[str, Any]:
        return {
            "calibration_hash": self._calibration and self._calibration.fingerprint(),
            "joints": self._model.joint_names,
            "degrees": self._now,
            "least_degrees": self._least,
            "most_degrees": self._most,
        }

    def table(self) -> Table:
        calibration = self._calibration
        source = f"calibration {calibration.fingerprint()}" if calibration else "not calibrated: motor angles"
        table = Table(
            "joint", title=Text(f"{self._model.side} arm, {source}"), box=None, title_justify="left"
        )
        for heading in ("degrees", "least", "most", "range"):
            table.add_column(heading, justify="right", min_width=8)
        table.add_column()
        for joint, *angles in zip(self._model.joints, self._now, self._least, self._most, strict=True):
            low, high = map(math.degrees, joint.range)
            is_outside = calibration and not low - _RANGE_MARGIN <= angles[0] <= high + _RANGE_MARGIN
            cells = [f"{angle:z.1f}" for angle in angles]
            table.add_row(joint.name, *cells, f"{low:z.0f} to {high:z.0f}", "OUTSIDE" if is_outside else "")
        return table

    def _joint_degrees(self, angles: Vector) -> Vector:
        if calibration := self._calibration:
            mounting = zip(calibration.direction, angles, calibration.offset, strict=True)
            angles = tuple(direction * (angle - offset) for direction, angle, offset in mounting)
        return tuple(round(math.degrees(angle), 2) for angle in angles)
