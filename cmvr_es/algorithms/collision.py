"""Proves whole paths clear, and not only points on them.

No point of a solid can move further than its reach times the joints' travel. So one distance, taken in the
middle of a piece of path, clears the whole piece if it is large enough. A piece that it does not is halved.
"""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from cmvr_es.algorithms.distances import MAX_PAIRS, Distances, Pair, Pose
from cmvr_es.algorithms.geometry import FAR
from cmvr_es.algorithms.obstacles import Obstacles, Track
from cmvr_es.algorithms.steps import Steps
from cmvr_es.base.compiled import compiled, entry
from cmvr_es.base.faults import Code, Objection
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import Array as Rows
from cmvr_es.base.proposals import Finding, Reason, Verdict
from cmvr_es.base.records import Array, Floats, Record, fill
from cmvr_es.base.settings.robot import GateSettings

RESOLUTION = 0.003
"""Metres. Pieces are halved no further than this, so a margin may be entered by this much."""
_GIVE = 0.005
"""Metres of a wide margin that the real arm may use, so that its reference can still reach that margin."""
_NUDGE = 1e-3
"""Radians."""
_MOST_POSES, _DEEPEST = 256, 64


class _Piece(Record):
    """From one pose of the path to a later one. Between two neighbours, it may be a share of the way only."""

    first: int
    last: int
    begins: float
    ends: float
    level: int


class Clearance(Record):
    """It holds scratch state: one for each thread.

    An arm that starts inside a margin may move as long as that takes it no deeper, so it can back away.
    Whatever cannot be proved clear within `pieces_left` counts as a hit.
    """

    start: Pose
    end: Pose
    """Of the reference's stop, in the gate."""
    pieces_left: int
    is_forecast: bool
    """The path is the real arm's, and `start` is its reference. Hits then come one at a time."""
    hit: int
    """The pair whose margin the path enters, or -1."""
    objection: Objection
    at: Pose
    """Where the pairs' lower bounds hold. After a hit, where it is."""
    middle: Pose
    corner: Pose
    stayed: Pose
    waiting: int
    suspect_count: int
    suspects: Annotated[Array[int], MAX_PAIRS]
    """The pairs that the path as a whole did not clear. Its pieces need look at no others."""
    stack: Annotated[Array[_Piece], _DEEPEST]
    path: Annotated[Array[Pose], _MOST_POSES]
    distances: Distances

    def __init__(self, models: Sequence[ArmModel], settings: GateSettings) -> None:
        self.distances = Distances(models, settings)

    @entry
    def surround(self, obstacles: Obstacles, stopping_distance: float) -> None:
        self.distances.surround(obstacles, stopping_distance)

    @entry
    def begin(self, poses: int) -> None:
        """Of a sweep along the first `poses` of `path`."""
        self.hit, self.waiting = -1, 0
        self._push(0, poses - 1, 0.0, 1.0, 0)
        for index in range(self.distances.pair_count):
            self.distances.pairs[index].level = 0

    @entry
    def examine_next(self) -> bool:
        """Examines one piece. Returns whether the sweep goes on."""
        self.waiting -= 1
        piece, distances = self.stack[self.waiting], self.distances
        first, last, begins, ends, level = piece.first, piece.last, piece.begins, piece.ends, piece.level
        self._enclose(piece)
        self._move_to(self.middle)
        distances.bound_travel(self.middle, self.corner)
        placed, nearest = False, -1
        count = self.suspect_count if level else distances.pair_count
        self.suspect_count = count if level else 0
        for place in range(count):
            index = self.suspects[place] if level else place
            pair = distances.pairs[index]
            if pair.level < level:
                continue
            pair.level, slack, margin = level, distances.travel(pair), self._margin(pair)
            if distances.still_at_least(pair) >= margin + slack:
                continue
            if not placed:
                distances.place(self.at)
            placed = True
            distances.measure(pair, margin + slack)
            if slack <= RESOLUTION:
                if pair.at_least < margin:
                    if self._is_hit(index):
                        return False
                    placed = False
            elif not pair.at_least >= margin + slack:
                pair.level = level + 1
                if not level:
                    self.suspects[self.suspect_count], self.suspect_count = index, self.suspect_count + 1
                if nearest < 0 or pair.at_least < distances.pairs[nearest].at_least:
                    nearest = index
        if nearest < 0:
            return self.waiting > 0
        self.pieces_left -= 2
        if self.pieces_left <= 0 or self.waiting + 2 > _DEEPEST:
            return self._object(nearest)
        if last - first > 1:
            half = first + (last - first + 1) // 2
            self._push(half, last, 0.0, 1.0, level + 1)
            self._push(first, half, 0.0, 1.0, level + 1)
        else:
            self._push(first, last, (begins + ends) / 2.0, ends, level + 1)
            self._push(first, last, begins, (begins + ends) / 2.0, level + 1)
        return True

    @compiled
    def _is_hit(self, index: int) -> bool:
        """For a pair that is inside its margin."""
        pair, waiting = self.distances.pairs[index], self.waiting
        if not self.is_forecast:
            return pair.at_least < self._distance_from(self.start, pair) and not self._object(index)
        begins = self._distance_from(self.start, pair)
        is_leaving = begins < pair.margin and self._distance_from(self.end, pair) > begins
        if is_leaving or begins < pair.margin - 2.0 * RESOLUTION:
            pair.level = -1  # The reference is in there itself, and its own sweep lets it go no deeper.
        elif self._is_closed_by_the_reference(pair) or pair.at_least < self._distance_from(
            self.path[0], pair
        ):
            self._object(index)
            # The piece goes back on the stack, so that the sweep can go on without this pair.
            pair.level, self.waiting = -1, waiting + 1
            return True
        return False

    @compiled
    def _is_closed_by_the_reference(self, pair: Pair) -> bool:
        """However slowly: an arm that sags would otherwise creep in, while each stop looks no deeper."""
        distances, longest = self.distances, 0.0
        for joint in range(distances.time):
            longest = max(longest, abs(self.end[joint] - self.start[joint]))
        if longest == 0.0:
            return False
        self.stayed = self.at
        for joint in range(distances.time):
            self.stayed[joint] += _NUDGE * (self.end[joint] - self.start[joint]) / longest
        distances.place(self.stayed)
        return distances.exact(pair) < pair.at_least

    @compiled
    def _margin(self, pair: Pair) -> float:
        return pair.margin - (_GIVE if self.is_forecast and pair.margin >= 3.0 * _GIVE else 0.0)

    @compiled
    def _push(self, first: int, last: int, begins: float, ends: float, level: int) -> None:
        piece = self.stack[self.waiting]
        piece.first, piece.last, piece.begins, piece.ends, piece.level = first, last, begins, ends, level
        self.waiting += 1

    @compiled
    def _enclose(self, piece: _Piece) -> None:
        """Finds the `middle` and a `corner` of the box of poses that holds the piece."""
        for joint in range(self.distances.time + 1):
            a, b = self.path[piece.first][joint], self.path[piece.last][joint]
            a, b = a + piece.begins * (b - a), a + piece.ends * (b - a)
            low, high = min(a, b), max(a, b)
            for pose in range(piece.first + 1, piece.last):
                low, high = min(low, self.path[pose][joint]), max(high, self.path[pose][joint])
            self.middle[joint], self.corner[joint] = (low + high) / 2.0, high

    @compiled
    def _move_to(self, pose: Floats) -> None:
        self.distances.move(self.at, pose)
        self.at = pose

    @compiled
    def _distance_from(self, pose: Floats, pair: Pair) -> float:
        """Between the same two things, all their boxes counted, if the arm had stayed at `pose`."""
        distances, least = self.distances, math.inf
        self.stayed = pose
        self.stayed[distances.time] = self.at[distances.time]
        distances.place(self.stayed)
        moving, other = distances.name_of(pair.moving), distances.name_of(pair.other)
        for index in range(distances.pair_count):
            alike = distances.pairs[index]
            if distances.name_of(alike.moving) == moving and distances.name_of(alike.other) == other:
                least = min(least, distances.exact(alike))
        return least

    @compiled
    def _object(self, index: int) -> bool:
        distances, objection = self.distances, self.objection
        pair = distances.pairs[index]
        moving, other = distances.solids[pair.moving], distances.name_of(pair.other)
        objection.verdict, objection.reason = Verdict.REJECTED, pair.reason
        objection.fault.set(Code.TOO_NEAR, moving.joint, pair.at_least, pair.margin, other)
        objection.fault.subject, self.hit, self.waiting = moving.name, index, 0
        return False

    @compiled
    def closing_joints(self) -> int:
        """A bit for each joint whose motion from `start` toward `end` closes the hit's gap."""
        distances, start, end, nudged, closing = self.distances, self.start, self.end, self.middle, 0
        pair = distances.pairs[self.hit]
        distances.place(self.at)
        before, moving, other = (
            distances.exact(pair),
            distances.solids[pair.moving],
            distances.solids[pair.other],
        )
        for joint in range(distances.time):
            if end[joint] != start[joint] and moving.reach[joint] + other.reach[joint] > 0.0:
                self.middle = self.at
                nudged[joint] += _NUDGE if end[joint] > start[joint] else -_NUDGE
                distances.place(nudged)
                closing |= (1 if distances.exact(pair) < before else 0) << joint
        return closing

    @compiled
    def leading_joints(self) -> int:
        """A bit for each joint whose travel from `start` has brought the hit about, though it closes no gap
        there: it takes the arm behind an edge, into which another joint then swings back."""
        distances, start, stayed, leading = self.distances, self.start, self.middle, 0
        pair = distances.pairs[self.hit]
        distances.place(self.at)
        gap = distances.exact(pair)
        for joint in range(distances.time):
            if (self.at[joint] - start[joint]) * (self.end[joint] - start[joint]) > 0.0:
                self.middle = self.at
                stayed[joint] = start[joint]
                distances.place(stayed)
                leading |= (1 if distances.exact(pair) > gap + RESOLUTION else 0) << joint
        return leading

    @entry
    def next_intrusion(self, index: int) -> int:
        """The first pair from `index` on whose margin `start` is inside, or -1. Fills `objection`."""
        distances = self.distances
        self._move_to(self.start)
        distances.place(self.at)
        for later in range(index, distances.pair_count):
            pair = distances.pairs[later]
            distances.measure(pair, pair.margin)
            if pair.at_least < pair.margin:
                self._object(later)
                return later
        return -1

    @entry
    def least_distance_at_start(self) -> float:
        """To an obstacle or a keep-out zone."""
        distances, least = self.distances, FAR
        distances.place(self.start)
        for index in range(distances.pair_count):
            pair = distances.pairs[index]
            if pair.reason == Reason.OBSTACLE or pair.reason == Reason.KEEP_OUT_ZONE:
                least = min(least, distances.at_least(pair, least))
        return least


ENTRIES = (
    Clearance.surround,
    Clearance.begin,
    Clearance.examine_next,
    Clearance.next_intrusion,
    Clearance.least_distance_at_start,
)
"""What a `PathChecker` needs compiled."""


class Hit(NamedTuple):
    finding: Finding
    time: float


class PathChecker:
    """A `Clearance` for Python, with poses as rows of an array, and paths of any length."""

    def __init__(self, models: Sequence[ArmModel], settings: GateSettings) -> None:
        self._clearance = Clearance(models, settings)
        self._path = np.ctypeslib.as_array(self._clearance.path)
        self._obstacles = Obstacles()
        self._tracks: Sequence[Track] = ()

    def surround(self, tracks: Sequence[Track], stopping_distance: float) -> None:
        if tracks != self._tracks:
            self._tracks = tracks
            self._obstacles.take(tracks)
        self._clearance.surround(self._obstacles, stopping_distance)

    def sweep(self, path: Rows, most_pieces: int) -> Steps[Hit | None]:
        """Where the path first enters a margin. Yields after each piece."""
        clearance = self._clearance
        fill(clearance.start, path[0])
        clearance.pieces_left = most_pieces
        for first in range(0, max(1, len(path) - 1), _MOST_POSES - 1):
            part = path[first : first + _MOST_POSES]
            self._path[: len(part), : part.shape[1]] = part
            clearance.begin(len(part))
            while clearance.examine_next():
                yield
            if clearance.hit >= 0:
                return Hit(clearance.objection.finding(), clearance.at[clearance.distances.time])
        return None

    def intrusions(self, pose: Rows) -> list[Finding]:
        """Every margin that this one pose is inside, deepest first."""
        clearance, found, pair = self._clearance, [], -1
        fill(clearance.start, pose)
        while (pair := clearance.next_intrusion(pair + 1)) >= 0:
            found.append(clearance.objection.finding())
        return sorted(found, key=lambda finding: finding.value)

    def least_distance(self, pose: Rows) -> float:
        """To an obstacle or a keep-out zone."""
        fill(self._clearance.start, pose)
        return self._clearance.least_distance_at_start()
