"""Aims the camera, and widens its view until the arms fit in a window of any shape."""

import itertools
import math
from collections.abc import Iterable

import numpy as np

from cmvr_es.base.models.rigid_body import Array
from cmvr_es.base.models.sizing import size_of
from cmvr_es.tools.view.solids import Solid
from cmvr_es.tools.view.stage import Stage

_DISTANCE = 2.0
"""From the middle of the rig, in diagonals of it."""
_AHEAD = 0.8
"""The share of its reach that a robot is expected to use."""
_HEAD, _BACK = 0.25, 0.2
"""Metres that the wearer needs above and behind the shoulders."""
_SPARE = 1.06
"""So that the view widens in a few steps, and not with every frame."""


class Framing:
    """The view never narrows again, so the picture soon stands still. A person's own zoom is left alone."""

    def __init__(self, stage: Stage) -> None:
        points = np.array(_landmarks(stage))
        low, high = points.min(axis=0), points.max(axis=0)
        back = np.array([0.25, -1.0 if "right" in stage.followers else 1.0, 0.32])
        back /= np.linalg.norm(back)
        right = np.cross((0.0, 0.0, 1.0), back) / math.hypot(*back[:2])
        self.look_at: Array = (low + high) / 2.0
        self.position: Array = self.look_at + _DISTANCE * math.dist(low, high) * back
        self._axes = np.array([right, np.cross(back, right), -back])
        self._extent = _SPARE * self._tangents(points, np.zeros(len(points)))
        """The tangents of half the view's width and height."""

    def include(self, solids: Iterable[Solid]) -> None:
        if len(balls := np.array([(*solid.position, solid.radius) for solid in solids])):
            needed = self._tangents(balls[:, :3], balls[:, 3])
            self._extent = np.where(needed > self._extent, _SPARE * needed, self._extent)

    def field_of_view(self, aspect: float) -> float:
        """Radians from top to bottom, for a canvas that is `aspect` times as wide as it is high."""
        return 2.0 * math.atan(max(self._extent[0] / aspect, self._extent[1]))

    def _tangents(self, centres: Array, radii: Array) -> Array:
        seen = (centres - self.position) @ self._axes.T
        depths = np.maximum(seen[:, 2] - radii, 0.1)
        return np.asarray(((np.abs(seen[:, :2]) + radii[:, None]) / depths[:, None]).max(axis=0))


def _landmarks(stage: Stage) -> list[tuple[float, ...]]:
    points: list[tuple[float, ...]] = []
    for arm in stage.followers.values():
        (x, y, z), ahead = arm.links[0].point, _AHEAD * size_of(arm).reach
        top = z + (0.1 if arm.shoulder else ahead)
        points += itertools.product((x - _BACK, x + ahead), (y,), (stage.floor, top))
    if stage.leaders:
        x, y, z = stage.leader_origin
        points.append((x - _BACK, y, z + _HEAD))
    return points
