"""What a planner has said about the world. It can only add constraints."""

import math
from collections.abc import Sequence
from itertools import count, pairwise
from typing import Annotated, NamedTuple

from cmvr_es.base.compiled import compiled
from cmvr_es.base.faults import Code
from cmvr_es.base.joints import Vector, zeros
from cmvr_es.base.proposals import (
    MAX_OBSTACLES,
    MAX_WAYPOINTS,
    Finding,
    Health,
    Obstacle,
    Reason,
    Shape,
    Verdict,
    WorldState,
    rejected,
)
from cmvr_es.base.records import Array, Floats, Record, Triple, c_type, fill

_FARTHEST = 1000.0
"""Metres, or metres a second."""
_HORIZON = 3600.0
"""Seconds: the longest lifetime, and how far a velocity is extrapolated."""
_versions = count(1, MAX_OBSTACLES + 1)
"""With room between them, for each obstacle to expire."""


class Track(NamedTuple):
    """An obstacle on the robot's clock. It moves straight from centre to centre, and stays at the last."""

    name: str
    shape: Shape
    size: Vector
    times: Vector
    centres: tuple[Vector, ...]
    expires_at: float

    def centre(self, time: float) -> Vector:
        _Obstacle(self).locate(time, centre := c_type(Triple)())
        return tuple(centre)

    @property
    def top_speed(self) -> float:
        legs = zip(pairwise(self.centres), pairwise(self.times), strict=True)
        return max((math.dist(*ends) / (end - start) for ends, (start, end) in legs), default=0.0)


class _Obstacle(Record):
    """A `Track`, for compiled code."""

    name: str
    shape: Shape
    size: Triple
    top_speed: float
    expires_at: float
    count: int
    times: Annotated[Floats, MAX_WAYPOINTS + 1]
    centres: Annotated[Array[Triple], MAX_WAYPOINTS + 1]

    def __init__(self, track: Track) -> None:
        self.name, self.shape, self.top_speed = f"obstacle {track.name!r}", track.shape, track.top_speed
        self.count, self.size[:] = len(track.times), track.size
        self.expires_at = track.expires_at
        fill(self.times, track.times)
        for index, centre in enumerate(track.centres):
            self.centres[index][:] = centre

    @compiled
    def locate(self, time: float, centre: Floats) -> None:
        after = 0
        while after < self.count and self.times[after] <= time:
            after += 1
        before, after = max(after - 1, 0), min(after, self.count - 1)
        span = self.times[after] - self.times[before]
        share = (time - self.times[before]) / span if after > before else 0.0
        for axis in range(3):
            a, b = self.centres[before][axis], self.centres[after][axis]
            centre[axis] = a + share * (b - a)


class Obstacles(Record):
    """As zeros, there are none."""

    version: int
    """The same only while the obstacles are."""
    count: int
    each: Annotated[Array[_Obstacle], MAX_OBSTACLES]

    def take(self, tracks: Sequence[Track]) -> None:
        self.version, self.count = next(_versions) if tracks else 0, len(tracks)
        fill(self.each, map(_Obstacle, tracks))

    @compiled
    def drop_expired(self, now: float) -> None:
        for index in range(self.count - 1, -1, -1):
            if now >= self.each[index].expires_at:
                self.count, self.version = self.count - 1, self.version + 1
                self.each[index] = self.each[self.count]


class ObstacleSet(NamedTuple):
    tracks: tuple[Track, ...] = ()
    expires_at: float = math.inf
    doubt: Finding | None = None
    """Why the newest world state cannot be believed."""

    def problem(self, now: float) -> Finding | None:
        """Not knowing the world is never "all clear"."""
        if self.doubt is None and now >= self.expires_at:
            return Finding(Verdict.TIMEOUT, Reason.WORLD_EXPIRED, Code.WORLD_EXPIRED.wording)
        return self.doubt

    def with_those_left(self, tracks: Sequence[Track], now: float) -> "ObstacleSet":
        """Adds what an earlier holder of the lease saw, unless it has expired or is known anew."""
        names = {track.name for track in self.tracks}
        left = tuple(track for track in tracks if now < track.expires_at and track.name not in names)
        if len(self.tracks) + len(left) > MAX_OBSTACLES:
            detail = (
                f"with the last planner's, over {MAX_OBSTACLES} obstacles are alive: reuse their ids, or wait"
            )
            return self._replace(doubt=rejected(Reason.TOO_LARGE, detail))
        return self._replace(tracks=self.tracks + left) if left else self

    def updated(
        self, world: WorldState, observed_at: float, min_confidence: float, stale: bool
    ) -> "ObstacleSet":
        """An obstacle goes only when its lifetime is over and a trusted world state no longer has it."""
        if flaw := _flaw(world):
            return self._replace(doubt=flaw)
        doubt = rejected(Reason.LATE, "the world state was too old when it arrived") if stale else None
        if world.health is not Health.HEALTHY or not world.confidence >= min_confidence:
            detail = f"the planner is {world.health}, with confidence {world.confidence:g}"
            doubt = rejected(Reason.WORLD_UNHEALTHY, detail, "", world.confidence, min_confidence)
        fresh = tuple(_track(obstacle, observed_at, world.lifetime) for obstacle in world.obstacles)
        names = {track.name for track in fresh}
        kept = tuple(t for t in self.tracks if t.name not in names and (doubt or t.expires_at > observed_at))
        if len(fresh + kept) > MAX_OBSTACLES:
            detail = (
                f"{len(fresh + kept)} obstacles are alive, and the limit is {MAX_OBSTACLES}: reuse their ids"
            )
            return self._replace(doubt=rejected(Reason.TOO_LARGE, detail))
        expires_at = min([observed_at + world.lifetime, *(track.expires_at for track in fresh)])
        return ObstacleSet(fresh + kept, expires_at, doubt)


def _track(obstacle: Obstacle, at: float, lifetime: float) -> Track:
    path = [(waypoint.time, waypoint.position) for waypoint in obstacle.path if waypoint.time > 0.0]
    if not path and any(obstacle.velocity):
        ahead = zip(obstacle.position, obstacle.velocity, strict=True)
        path = [(_HORIZON, tuple(x + v * _HORIZON for x, v in ahead))]
    times, centres = zip((0.0, obstacle.position), *path, strict=True)
    expires_at = at + (obstacle.lifetime or lifetime)
    return Track(
        obstacle.id, obstacle.shape, obstacle.size, tuple(at + t for t in times), centres, expires_at
    )


def _flaw(world: WorldState) -> Finding | None:
    if not 0.0 <= world.lifetime <= _HORIZON:
        return rejected(Reason.MALFORMED, f"the world state's lifetime must be 0 to {_HORIZON:g} s")
    for obstacle in world.obstacles:
        if len(obstacle.path) > MAX_WAYPOINTS:
            return rejected(Reason.TOO_LARGE, f"obstacle {obstacle.id!r} has over {MAX_WAYPOINTS} waypoints")
        vectors = [obstacle.size, obstacle.position, obstacle.velocity or zeros(3)]
        vectors += [waypoint.position for waypoint in obstacle.path]
        times = [0.0, *(waypoint.time for waypoint in obstacle.path if waypoint.time != 0.0)]
        if not all(len(vector) == 3 and math.hypot(*vector) <= _FARTHEST for vector in vectors):
            need = "three finite numbers for its size, position, velocity and each waypoint"
        elif min(obstacle.size) <= 0.0:
            need = "a size above zero"
        elif not all(a + 1e-4 <= b <= _HORIZON for a, b in pairwise(times)):
            need = "waypoint times that increase from zero"
        elif not 0.0 <= obstacle.lifetime <= _HORIZON:
            need = f"a lifetime of 0 to {_HORIZON:g} s"
        else:
            continue
        return rejected(Reason.MALFORMED, f"obstacle {obstacle.id!r} needs {need}")
    return None
