"""The checker's own geometry: does the commanded pose overlap anything? It shares no code with the gate."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cmvr_es.base.models.description import ArmModel, Box
from cmvr_es.base.models.rigid_body import Array
from cmvr_es.devices.frames import Batch
from cmvr_es.sim.campaign.follower_watch import FollowerWatch
from cmvr_es.sim.campaign.link_watch import LinkWatch
from cmvr_es.sim.campaign.record import Record

_PERIOD = 0.04
_MOUNTED_LINKS = 2
"""They touch the torso by construction."""
_IDENTITY = np.eye(3)


class Solid(NamedTuple):
    centre: Array
    half_edges: Array
    """One a row."""
    radius: float


def solid(box: Box, rotation: Array = _IDENTITY, shift: Array | float = 0.0) -> Solid:
    low, high = np.array(box)
    half = (high - low) / 2.0
    return Solid(rotation @ (low + half) + shift, (rotation * half).T, math.hypot(*half))


def overlap(a: Solid, b: Solid) -> bool:
    """Two boxes are apart exactly when a face's normal, or an edge of each crossed, separates them."""
    if math.dist(a.centre, b.centre) > a.radius + b.radius:
        return False
    edges, between = np.vstack([a.half_edges, b.half_edges]), a.centre - b.centre

    def separates(axes: Array) -> bool:
        return bool((np.abs(axes @ between) > np.abs(axes @ edges.T).sum(axis=1) + 1e-12).any())

    return not (separates(edges) or separates(np.cross(edges[:3, None], edges[3:]).reshape(9, 3)))


def free_links(model: ArmModel, q: Sequence[float]) -> list[Solid]:
    rotation, shift, solids = _IDENTITY, np.zeros(3), []
    for index, (link, angle) in enumerate(zip(model.links, q, strict=False)):
        x, y, z = link.axis
        cross = np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])
        turn = _IDENTITY + math.sin(angle) * cross + (1.0 - math.cos(angle)) * cross @ cross
        rotation, shift = rotation @ turn, shift + rotation @ (_IDENTITY - turn) @ link.point
        if index >= _MOUNTED_LINKS:
            solids += [solid(box, rotation, shift) for box in link.boxes]
    return solids


def _commanded_pose(arm: FollowerWatch) -> list[float]:
    """Empty unless every joint is being positioned, and has a believable encoder."""
    motors = arm.rules.bus.motors[: arm.rules.bus.count]
    pose = [motor.last.q for motor in motors if motor.last.exists and motor.last.kp and not motor.jumped]
    return pose if len(pose) == len(motors) else []


class PoseWatch:
    """A limp arm may come to rest anywhere, so only being driven from a clear pose into overlap counts."""

    def __init__(self, record: Record, link: LinkWatch, arms: Sequence[FollowerWatch]) -> None:
        self._record, self._link, self._arms = record, link, arms
        self._torso = [solid(box) for box in arms[0].model.torso]
        self._checked_at = -math.inf
        self._clear_of: set[str] = set()

    def on_sent(self, now: float, batch: Batch) -> None:
        if now < self._checked_at + _PERIOD:
            return
        was_clear_of = self._clear_of if now < self._checked_at + 2.0 * _PERIOD else set()
        self._checked_at, self._clear_of = now, set()
        poses = [_commanded_pose(arm) for arm in self._arms]
        if all(poses) and self._link.moving_arms:
            for thing, links, solids in self._neighbours(poses):
                if not any(itertools.starmap(overlap, itertools.product(links, solids))):
                    self._clear_of.add(thing)
                elif thing in was_clear_of:
                    self._record.violate("no collision", f"an arm was sent into {thing}")

    def _neighbours(self, poses: Sequence[Sequence[float]]) -> Iterator[tuple[str, list[Solid], list[Solid]]]:
        """Each thing's name, the links that must keep out of it, and its solids."""
        arms = [free_links(arm.model, q) for arm, q in zip(self._arms, poses, strict=True)]
        links = [link for arm in arms for link in arm]
        yield "the torso", links, self._torso
        if len(arms) == 2:
            yield "the other arm", arms[0], arms[1]
        for obstacle in self._link.obstacles:
            half = np.array(obstacle.size) / 2.0
            box = Solid(np.array(obstacle.position), np.diag(half), math.hypot(*half))
            yield f"obstacle {obstacle.id}", links, [box]
