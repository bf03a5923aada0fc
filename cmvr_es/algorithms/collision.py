"""Proves whole paths clear, and not only points on them.

No point of a solid can move further than its reach times the joints' travel. So one distance, taken in the
middle of a piece of path, clears the whole piece if it is large enough. A piece that it does not is halved.
"""

from collections import defaultdict
from collections.abc import Generator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmvr_es.algorithms.geometry import FAR, Geometry
from cmvr_es.algorithms.obstacles import Track
from cmvr_es.base.joints import Vector
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import Array
from cmvr_es.base.proposals import Finding, Reason, rejected
from cmvr_es.base.settings.robot import GateSettings

RESOLUTION = 0.003
"""Metres. Pieces are halved no further than this, so a margin may be entered by this much."""
_NUDGE = 1e-3
"""Radians."""

Indices = NDArray[np.intp]


class Hit(NamedTuple):
    pair: int
    pose: Array
    finding: Finding


class Clearance:
    """Poses are as `Geometry`'s, and a path has one a row. It holds scratch state: one for each thread."""

    def __init__(self, models: Sequence[ArmModel], settings: GateSettings) -> None:
        self._geometry, self._settings = Geometry(models, settings), settings
        self._surroundings: tuple[Sequence[Track], float] | None = None
        self._at = np.zeros(sum(len(model.joints) for model in models) + 1)
        self.surround((), 0.0)

    def surround(self, tracks: Sequence[Track], stopping_distance: float) -> None:
        if self._surroundings == (tracks, stopping_distance):
            return
        self._surroundings, settings = (tracks, stopping_distance), self._settings
        self._geometry.set_obstacles(tracks)
        pairs, wide = self._geometry.pairs, max(settings.obstacle_margin, stopping_distance)
        self._all = np.arange(len(pairs))
        self._reach = np.reshape([p.moving.reach + p.other.reach for p in pairs], (-1, len(self._at)))
        self._margin = np.array([wide if p.reason is Reason.OBSTACLE else settings.margin for p in pairs])
        self._alike: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        for index, pair in enumerate(pairs):
            self._alike[pair.names].append(index)
        self._at_least = np.full(len(pairs), -np.inf)
        """Lower bounds on the distances at `_at`. They spare most queries, and never change a result."""

    def sweep(self, path: Array, most_pieces: int) -> Generator[None, None, Hit | None]:
        """The first place where the path enters a margin. Yields after each piece.

        An arm that starts inside a margin may move as long as that takes it no deeper, so it can back away.
        Whatever cannot be proved clear within `most_pieces` counts as a hit.
        """
        pieces = [(path, self._all)]
        while pieces:
            piece, pairs = pieces.pop()
            low, high = piece.min(axis=0), piece.max(axis=0)
            middle = (low + high) / 2.0
            slack = (self._reach @ (high - middle))[pairs]
            doubtful = self._closer_than(middle, pairs, self._margin[pairs] + slack)
            if doubtful.any():
                if hit := self._deeper(path[0], middle, pairs[doubtful & (slack <= RESOLUTION)]):
                    return hit
                if (pairs := pairs[doubtful & (slack > RESOLUTION)]).size:
                    if (most_pieces := most_pieces - 2) <= 0:
                        return self._hit(int(pairs[np.argmin(self._at_least[pairs])]), middle)
                    if len(piece) == 2:
                        piece = np.array([piece[0], middle, piece[1]])
                    half = len(piece) // 2
                    pieces += [(piece[half:], pairs), (piece[: half + 1], pairs)]
            yield
        return None

    def intrusions(self, pose: Array) -> list[Finding]:
        """Every margin that this one pose is inside, deepest first."""
        inside = self._all[self._closer_than(pose, self._all, self._margin)]
        return sorted((self._hit(pair, pose).finding for pair in inside), key=lambda finding: finding.value)

    def least_distance(self, pose: Array) -> float:
        """To an obstacle or a keep-out zone."""
        outer = (Reason.OBSTACLE, Reason.KEEP_OUT_ZONE)
        pairs = [index for index, pair in enumerate(self._geometry.pairs) if pair.reason in outer]
        return min(self._geometry.distances(pose, pairs), default=FAR)

    def closing_joints(self, hit: Hit, direction: Vector) -> set[int]:
        """The joints whose motion in this direction brings the hit's two solids together."""
        (before,), closing = self._geometry.distances(hit.pose, [hit.pair]), set()
        for joint, sense in enumerate(direction):
            if sense and self._reach[hit.pair, joint]:
                nudged = hit.pose.copy()
                nudged[joint] += _NUDGE if sense > 0.0 else -_NUDGE
                if self._geometry.distances(nudged, [hit.pair])[0] < before:
                    closing.add(joint)
        return closing

    def _closer_than(self, pose: Array, pairs: Indices, needed: Array) -> NDArray[np.bool_]:
        self._at_least -= self._reach @ np.abs(pose - self._at)
        self._at = pose
        closer = self._at_least[pairs] < needed
        if closer.any():
            self._at_least[pairs[closer]] = self._geometry.distances(pose, pairs[closer].tolist())
            closer = self._at_least[pairs] < needed
        return closer

    def _deeper(self, start: Array, pose: Array, pairs: Indices) -> Hit | None:
        """A link that is inside a margin, and closer to that thing than if the arm had stayed at `start`."""
        for pair in pairs[self._at_least[pairs] < self._margin[pairs]].tolist():
            alike = self._alike[self._geometry.pairs[pair].names]
            if self._at_least[pair] < min(self._geometry.distances(np.append(start[:-1], pose[-1]), alike)):
                return self._hit(pair, pose)
        return None

    def _hit(self, pair: int, pose: Array) -> Hit:
        moving, other, reason = self._geometry.pairs[pair]
        distance, margin = float(self._at_least[pair]), float(self._margin[pair])
        detail = f"{moving.name} would come within {margin * 1000:.0f} mm of {other.name}"
        return Hit(pair, pose, rejected(reason, detail, moving.joint, distance, margin))
