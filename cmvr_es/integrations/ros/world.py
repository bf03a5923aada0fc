"""Keeps the obstacles that visualization_msgs/MarkerArray messages add, replace and delete."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from cmvr_es.base.joints import Vector
from cmvr_es.base.models.exporting import BASE_LINK
from cmvr_es.base.proposals import MAX_OBSTACLES, rejected
from cmvr_es.client import Finding, Obstacle, Reason, Shape, Verdict
from cmvr_es.integrations.ros.trajectories import RefusedError, seconds

_SHAPES = {1: Shape.BOX, 2: Shape.SPHERE, 3: Shape.CYLINDER}
_TEXT, _DELETE, _DELETE_ALL = 9, 2, 3
_MOST_KEPT = 1000


class _Entry(NamedTuple):
    content: Obstacle | Finding
    """A finding says why the marker is no obstacle that we can place."""
    expires_at: float
    message: int
    """The number of the array that last had it."""


class World:
    """Times are on the caller's clock."""

    def __init__(self, world_frame: str = "") -> None:
        self.messages = 0
        self._frames = [BASE_LINK, *filter(None, [world_frame.lstrip("/")])]
        self._entries: dict[str, _Entry] = {}
        self._overflowed = False

    def update(self, markers: Iterable[Any], now: float) -> None:
        self.messages += 1
        self._forget(now)
        for marker in markers:
            name = f"{marker.ns[:80]}/{marker.id}"
            if marker.action == _DELETE_ALL:
                prefix = f"{marker.ns[:80]}/" if marker.ns else ""
                self._entries = {key: e for key, e in self._entries.items() if not key.startswith(prefix)}
                self._overflowed &= bool(prefix)
            elif marker.action == _DELETE or marker.type == _TEXT:
                self._entries.pop(name, None)
            elif len(self._entries) >= _MOST_KEPT and name not in self._entries:
                self._overflowed = True
            else:
                try:
                    content: Obstacle | Finding = self._obstacle(name, marker)
                except RefusedError as error:
                    content = error.finding
                expires_at = now + (seconds(marker.lifetime) or math.inf)
                self._entries[name] = _Entry(content, expires_at, self.messages)

    def obstacles(self) -> tuple[Obstacle, ...]:
        return tuple(e.content for e in self._entries.values() if isinstance(e.content, Obstacle))

    def problem(self, now: float) -> Finding | None:
        """Why the arm may not move. Not knowing the world is never "all clear"."""
        self._forget(now)
        if self._overflowed or len(self._entries) > MAX_OBSTACLES:
            detail = f"there are over {MAX_OBSTACLES} markers. Send DELETEALL, and then fewer"
            return rejected(Reason.TOO_LARGE, detail, "", len(self._entries), MAX_OBSTACLES)
        for name, entry in self._entries.items():
            if isinstance(entry.content, Finding):
                return entry.content
            if now >= entry.expires_at:
                detail = f"marker {name} has expired, and no world state has come since. Publish one"
                return Finding(Verdict.TIMEOUT, Reason.WORLD_EXPIRED, detail)
        return None

    def _forget(self, now: float) -> None:
        """An expired marker is gone only if a later array shows that its publisher outlived it."""
        self._entries = {
            name: e for name, e in self._entries.items() if now < e.expires_at or e.message == self.messages
        }

    def _obstacle(self, name: str, marker: Any) -> Obstacle:
        if (frame := marker.header.frame_id.lstrip("/")) not in self._frames:
            detail = f"marker {name} is in the frame {frame[:80]!r}, which the bridge cannot place"
            raise RefusedError(Reason.WORLD_UNHEALTHY, f"{detail}. Give it in {' or '.join(self._frames)}")
        if (shape := _SHAPES.get(marker.type)) is None:
            detail = f"marker {name} is of type {marker.type}. Use CUBE, SPHERE or CYLINDER"
            raise RefusedError(Reason.MALFORMED, detail)
        size, position, turn = _xyz(marker.scale), _xyz(marker.pose.position), marker.pose.orientation
        if not math.isfinite(sum((*size, *position, *_xyz(turn), turn.w))) or min(size) <= 0.0:
            raise RefusedError(Reason.MALFORMED, f"marker {name} needs a finite pose, and a scale above zero")
        if shape is Shape.SPHERE and min(size) == max(size):
            return Obstacle(name, size, position, shape)
        if shape is Shape.CYLINDER and size[0] == size[1] and turn.x == turn.y == 0.0:
            return Obstacle(name, size, position, shape)
        return Obstacle(name, _enclosing(size, turn.w, _xyz(turn)), position, Shape.BOX)


def _xyz(vector: Any) -> Vector:
    return vector.x, vector.y, vector.z


def _enclosing(size: Vector, w: float, xyz: Vector) -> Vector:
    """The gate's boxes lie along the base's axes. A quaternion of zeros is no turn, as RViz reads it."""
    length = math.hypot(w, *xyz) or 1.0
    cross = np.cross(np.eye(3), np.divide(xyz, length))
    rotation = np.eye(3) + 2.0 * (w / length * cross + cross @ cross)
    return tuple((np.abs(rotation) @ size).tolist())
