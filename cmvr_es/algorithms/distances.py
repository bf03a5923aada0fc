"""Distances between the robot's solids and all that they must keep clear of. Base frame, metres.

A pose here is every joint's angle, then the time.
"""

import math
from collections.abc import Sequence
from typing import Annotated

import mujoco

from cmvr_es.algorithms.geometry import FAR, Geometry, Part
from cmvr_es.algorithms.obstacles import Obstacles
from cmvr_es.base.compiled import compiled
from cmvr_es.base.errors import InputError
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.native import DOUBLE, address_of, memcpy, mj_geom_distance, mj_kinematics
from cmvr_es.base.proposals import MAX_OBSTACLES, Reason, Shape
from cmvr_es.base.records import MAX_JOINTS, Array, Floats, Int32, Joints, Name, Record, Triple, fill
from cmvr_es.base.settings.robot import GateSettings

Pose = Annotated[Floats, MAX_JOINTS + 1]
MAX_SOLIDS, MAX_PAIRS = 512, 8192
_BOX, _SPHERE, _CYLINDER = (
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}")) for name in ("BOX", "SPHERE", "CYLINDER")
)
_NUDGES, _NUDGE = 8, 1e-12
"""How many, and the step in metres."""


class Solid(Record):
    """It lies within `radius` of a box about `centre`, with the base frame's axes and these `half` sides."""

    geom: int
    name: Name
    joint: Name
    reach: Pose
    """The most that any of its points moves for each radian of each joint, and last for each second."""
    centre: Triple
    half: Triple
    radius: float
    size: Triple
    extent: Triple
    """A link's half sides along its own axes, and its half extents along the base's, as last placed."""
    travel: float
    """Scratch: the most that it moves over some change of pose."""
    travelled: float
    """The sum of those, over every pose that has been examined."""


class Pair(Record):
    moving: int
    other: int
    reason: Reason
    margin: float
    at_least: float
    """A lower bound on the distance, when it was last measured."""
    travelled: float
    """Its two solids', then. Less what they have travelled since, the bound holds, and may spare a query."""
    level: int
    """The depth to which a sweep has yet to prove it clear."""


class Distances(Record):
    """Solid n is obstacle n, for n below `MAX_OBSTACLES`. It holds scratch state: one for each thread."""

    time: int
    """The index of the time in a pose, which is also the number of joints."""
    solid_count: int
    link_count: int
    """The links' solids follow the obstacles'."""
    fixed_pairs: int
    pair_count: int
    obstacle_margin: float
    stopping_distance: float
    obstacles: Obstacles
    linked: Annotated[Array[int], MAX_JOINTS]
    linked_count: int
    staged: Joints
    staged_type: Annotated[Array[Int32], 1]
    model: int
    data: int
    qpos: int
    geom_xpos: int
    geom_xmat: int
    geom_type: int
    geom_size: int
    geometry: object
    solids: Annotated[Array[Solid], MAX_SOLIDS]
    pairs: Annotated[Array[Pair], MAX_PAIRS]

    def __init__(self, models: Sequence[ArmModel], settings: GateSettings) -> None:
        self.geometry = geometry = Geometry(models, settings)
        model, data = geometry.model, geometry.data
        parts = dict.fromkeys([*geometry.links, *(part for pair in geometry.pairs for part in pair[:2])])
        index = {part: place for place, part in enumerate(parts, start=MAX_OBSTACLES)}
        self.time, self.link_count = sum(len(arm.joints) for arm in models), len(geometry.links)
        self.solid_count, self.fixed_pairs = MAX_OBSTACLES + len(parts), len(geometry.pairs)
        if self.solid_count > MAX_SOLIDS or self.fixed_pairs + MAX_OBSTACLES * self.link_count > MAX_PAIRS:
            raise InputError("the models have too many collision boxes. Use 20 or fewer for each arm.")
        for part, place in index.items():
            self.solids[place] = _solid(part, model)
        for place, (moving, other, reason) in enumerate(geometry.pairs):
            self.pairs[place] = Pair(index[moving], index[other], reason, settings.margin, -math.inf)
        self.pair_count, self.obstacle_margin = self.fixed_pairs, settings.obstacle_margin
        fill(self.linked, geometry.linked)
        self.linked_count, self.model, self.data = model.nq, model._address, data._address
        assert model.nq == len(geometry.linked)
        assert model.geom_type.itemsize == 4
        self.qpos, self.geom_xpos = data.qpos.ctypes.data, data.geom_xpos.ctypes.data
        self.geom_xmat = data.geom_xmat.ctypes.data
        self.geom_type, self.geom_size = model.geom_type.ctypes.data, model.geom_size.ctypes.data

    @compiled
    def surround(self, obstacles: Obstacles, stopping_distance: float) -> None:
        if obstacles.version == self.obstacles.version and stopping_distance == self.stopping_distance:
            return
        self.obstacles, self.stopping_distance, self.pair_count = (
            obstacles,
            stopping_distance,
            self.fixed_pairs,
        )
        for number in range(obstacles.count):
            self._shape_obstacle(number)
            for link in range(MAX_OBSTACLES, MAX_OBSTACLES + self.link_count):
                pair = self.pairs[self.pair_count]
                pair.moving, pair.other, pair.reason, pair.at_least = link, number, Reason.OBSTACLE, -math.inf
                pair.margin = max(self.obstacle_margin, stopping_distance)
                self.pair_count += 1

    @compiled
    def _shape_obstacle(self, number: int) -> None:
        obstacle, solid, size = self.obstacles.each[number], self.solids[number], self.staged
        x, y, z = obstacle.size[0] / 2.0, obstacle.size[1] / 2.0, obstacle.size[2] / 2.0
        self.staged_type[0], size[0], size[1], size[2] = _BOX, x, y, z
        if obstacle.shape == Shape.SPHERE:
            x = y = z = max(x, max(y, z))
            self.staged_type[0], size[0], size[1], size[2] = _SPHERE, x, 0.0, 0.0
        elif obstacle.shape == Shape.CYLINDER:
            x = y = max(x, y)
            self.staged_type[0], size[0], size[1], size[2] = _CYLINDER, x, z, 0.0
        memcpy(self.geom_type + 4 * number, address_of(self.staged_type), 4)
        memcpy(self.geom_size + 3 * DOUBLE * number, address_of(size), 3 * DOUBLE)
        solid.geom, solid.reach[self.time] = number, obstacle.top_speed
        solid.half[0], solid.half[1], solid.half[2] = x, y, z

    @compiled
    def name_of(self, solid: int) -> str:
        return self.obstacles.each[solid].name if solid < MAX_OBSTACLES else self.solids[solid].name

    @compiled
    def place(self, pose: Floats) -> None:
        for joint in range(self.linked_count):
            self.staged[joint] = pose[self.linked[joint]]
        memcpy(self.qpos, address_of(self.staged), DOUBLE * self.linked_count)
        mj_kinematics(self.model, self.data)
        for number in range(self.obstacles.count):
            centre = self.solids[number].centre
            self.obstacles.each[number].locate(pose[self.time], centre)
            memcpy(self.geom_xpos + 3 * DOUBLE * number, address_of(centre), 3 * DOUBLE)
        for number in range(MAX_OBSTACLES, self.solid_count):
            solid = self.solids[number]
            memcpy(address_of(solid.centre), self.geom_xpos + 3 * DOUBLE * solid.geom, 3 * DOUBLE)
            if solid.radius > 0.0:
                self._measure_extent(solid)

    @compiled
    def _measure_extent(self, link: Solid) -> None:
        rotation = self.staged
        memcpy(address_of(rotation), self.geom_xmat + 9 * DOUBLE * link.geom, 9 * DOUBLE)
        for axis in range(3):
            extent = 0.0
            for side in range(3):
                extent += abs(rotation[3 * axis + side]) * link.size[side]
            link.extent[axis] = extent

    @compiled
    def exact(self, pair: Pair) -> float:
        """As last placed. Negative where the solids overlap."""
        moving, other = self.solids[pair.moving], self.solids[pair.other]
        distance: float = mj_geom_distance(self.model, self.data, moving.geom, other.geom, FAR, 0)
        return distance if distance != 0.0 else self._nudged(moving, other)

    @compiled
    def _nudged(self, moving: Solid, other: Solid) -> float:
        """MuJoCo 3 gives exactly 0 for one in 25 pairs of boxes, however far apart. It is a matter of
        rounding, so a nudge cures it. If none does, the solids count as touching."""
        place, distance = self.geom_xpos + 3 * DOUBLE * moving.geom, 0.0
        for attempt in range(1, _NUDGES + 1):
            for axis in range(3):
                self.staged[axis] = moving.centre[axis] + _NUDGE * attempt / (axis + 1)
            memcpy(place, address_of(self.staged), 3 * DOUBLE)
            distance = mj_geom_distance(self.model, self.data, moving.geom, other.geom, FAR, 0)
            if distance != 0.0:
                break
        memcpy(place, address_of(moving.centre), 3 * DOUBLE)
        return distance

    @compiled
    def at_least(self, pair: Pair, needed: float) -> float:
        """As last placed: exact, unless a much cheaper lower bound is `needed` or more.

        That bounds only a gap, and not the depth of an overlap.
        """
        moving, other = self.solids[pair.moving], self.solids[pair.other]
        squared = boxed = 0.0
        for axis in range(3):
            gap = max(0.0, abs(moving.centre[axis] - other.centre[axis]) - other.half[axis])
            squared += gap * gap
            gap = max(0.0, gap - moving.extent[axis] - other.extent[axis])
            boxed += gap * gap
        bound = math.sqrt(squared) - moving.radius - other.radius
        if boxed > 0.0:
            bound = max(bound, math.sqrt(boxed))
        return min(bound, FAR) if bound >= max(needed, 0.0) else self.exact(pair)

    @compiled
    def bound_travel(self, start: Floats, end: Floats) -> None:
        """Sets each solid's `travel`."""
        for number in range(self.solid_count):
            solid, travel = self.solids[number], 0.0
            for joint in range(self.time if number < MAX_OBSTACLES else 0, self.time + 1):
                travel += solid.reach[joint] * abs(end[joint] - start[joint])
            solid.travel = travel

    @compiled
    def move(self, start: Floats, end: Floats) -> None:
        self.bound_travel(start, end)
        for number in range(self.solid_count):
            solid = self.solids[number]
            solid.travelled += solid.travel if solid.travel < 2.0 * FAR else 2.0 * FAR  # Also for NaN.

    @compiled
    def still_at_least(self, pair: Pair) -> float:
        travelled = self.solids[pair.moving].travelled + self.solids[pair.other].travelled
        return pair.at_least - (travelled - pair.travelled)

    @compiled
    def measure(self, pair: Pair, needed: float) -> None:
        pair.at_least = self.at_least(pair, needed)
        pair.travelled = self.solids[pair.moving].travelled + self.solids[pair.other].travelled

    @compiled
    def travel(self, pair: Pair) -> float:
        return self.solids[pair.moving].travel + self.solids[pair.other].travel


def _solid(part: Part, model: mujoco.MjModel) -> Solid:
    solid = Solid(part.geom, part.name, part.joint)
    fill(solid.reach, part.reach)
    if part.link:
        solid.radius = model.geom_rbound[part.geom]
        fill(solid.size, model.geom_aabb[part.geom, 3:])
    else:
        fill(solid.half, model.geom_size[part.geom])
    return solid
