"""The solids that must stay apart, and the exact distance within each pair of them. Base frame, metres."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from cmvr_es.algorithms.obstacles import Track
from cmvr_es.base.models.description import ArmModel, Box
from cmvr_es.base.models.mjcf import box_attributes, chain_xml, document_xml, numbers
from cmvr_es.base.models.rigid_body import Array
from cmvr_es.base.proposals import MAX_OBSTACLES, Reason, Shape
from cmvr_es.base.settings.robot import GateSettings, Region

FAR = 10.0
"""Distances are not told apart beyond this."""
_FIRST_FREE_LINK = 3
"""The links before it are mounted on the torso, so their boxes touch it by construction."""
_FOLDING_LINKS = 4
"""An arm can strike a link of its own that is this many further back. Nearer ones are neighbours."""
_TYPES = {
    Shape.BOX: mujoco.mjtGeom.mjGEOM_BOX,
    Shape.SPHERE: mujoco.mjtGeom.mjGEOM_SPHERE,
    Shape.CYLINDER: mujoco.mjtGeom.mjGEOM_CYLINDER,
}


class Solid(NamedTuple):
    geom: int
    name: str
    reach: Array
    """The most that any of its points moves for each radian of each joint, and last for each second."""
    joint: str = ""
    link: int = 0


class Pair(NamedTuple):
    moving: Solid
    other: Solid
    reason: Reason

    @property
    def names(self) -> tuple[str, str]:
        """A link or the torso may be several boxes under one name."""
        return self.moving.name, self.other.name


class Geometry:
    """A pose here is every joint's angle, then the time. It holds scratch state: one for each thread."""

    def __init__(self, models: Sequence[ArmModel], settings: GateSettings) -> None:
        names = [name for model in models for name in model.joint_names]
        self._still = np.zeros(len(names) + 1)
        fixed = [("the torso", box, Reason.TORSO) for box in models[0].torso]
        fixed += [(f"zone {z.name!r}", (z.low, z.high), Reason.KEEP_OUT_ZONE) for z in settings.keep_out]
        fixed += [("the workspace's edge", box, Reason.WORKSPACE) for box in _walls(settings.workspace)]
        # The obstacles' places come first, so that obstacle n is geom n.
        world = '<geom size="1"/>' * MAX_OBSTACLES
        world += "".join(f"<geom {box_attributes(*box)}/>" for _, box, _ in fixed)
        world += "".join(chain_xml(model, extras=_link_xml(model)) for model in models)
        self._model = mujoco.MjModel.from_xml_string(document_xml(world))
        self._data = mujoco.MjData(self._model)
        self._q, self._centres = self._data.qpos, self._data.geom_xpos
        self._linked = np.array([names.index(self._model.joint(j).name) for j in range(self._model.njnt)])

        arms = [self._solids(model, names.index(model.joint_names[0])) for model in models]
        self._links, tools = [solid for arm in arms for solid in arm[:-1]], [arm[-1] for arm in arms]
        free = [[solid for solid in arm[:-1] if solid.link >= _FIRST_FREE_LINK] for arm in arms]
        exposed = {Reason.TORSO: [*itertools.chain(*free)], Reason.KEEP_OUT_ZONE: self._links}
        self._fixed = [
            Pair(solid, Solid(geom, name, self._still), reason)
            for geom, (name, _, reason) in enumerate(fixed, start=MAX_OBSTACLES)
            for solid in exposed.get(reason, tools)
        ]
        for one, other in itertools.combinations(free, 2):
            self._fixed += [Pair(a, b, Reason.OTHER_ARM) for a, b in itertools.product(one, other)]
        for arm in free:
            self._fixed += [_folded(a, b) for a in arm for b in arm if a.link - b.link >= _FOLDING_LINKS]
        self.pairs = self._fixed
        self._moving: list[tuple[int, Track]] = []

    def set_obstacles(self, tracks: Sequence[Track]) -> None:
        self.pairs, self._moving = list(self._fixed), []
        for geom, track in enumerate(tracks):
            x, y, z = (side / 2.0 for side in track.size)
            sizes = {
                Shape.BOX: (x, y, z),
                Shape.SPHERE: (max(x, y, z), 0, 0),
                Shape.CYLINDER: (max(x, y), z, 0),
            }
            self._model.geom_type[geom], self._model.geom_size[geom] = _TYPES[track.shape], sizes[track.shape]
            self._model.geom_pos[geom], self._model.geom_sameframe[geom] = track.centres[0], 0
            if len(track.times) > 1:
                self._moving.append((geom, track))
            obstacle = Solid(geom, f"obstacle {track.name!r}", np.append(self._still[1:], track.top_speed))
            self.pairs += [Pair(solid, obstacle, Reason.OBSTACLE) for solid in self._links]

    def distances(self, pose: Array, pairs: Iterable[int]) -> list[float]:
        """Negative where the solids overlap."""
        model, data, distance, known = self._model, self._data, mujoco.mj_geomDistance, self.pairs
        self._q[:] = pose[self._linked]
        mujoco.mj_kinematics(model, data)
        for geom, track in self._moving:
            self._centres[geom] = track.centre(pose[-1])
        return [distance(model, data, known[p].moving.geom, known[p].other.geom, FAR, None) for p in pairs]

    def _solids(self, model: ArmModel, first: int) -> list[Solid]:
        """Each link's boxes, and last the tool point."""
        parts = [
            (f"{model.side} link {number}", f"{model.side} {number}.{index}", number, _corners(box))
            for number, link in enumerate(model.links, start=1)
            for index, box in enumerate(link.boxes)
        ]
        parts.append(
            (f"the {model.side} tool", model.side, model.tool.after_joint, np.array([model.tool.position]))
        )
        solids = []
        for name, geom, number, points in parts:
            reach = self._still.copy()
            reach[first : first + number] = _reach(model, number, points)
            solids.append(
                Solid(self._model.geom(geom).id, name, reach, model.joint_names[number - 1], number)
            )
        return solids


def _folded(outer: Solid, inner: Solid) -> Pair:
    """The joints that carry both links do not change the distance between them."""
    between = np.where(inner.reach > 0.0, 0.0, outer.reach)
    return Pair(outer._replace(reach=between), inner._replace(reach=0.0 * between), Reason.OWN_ARM)


def _link_xml(model: ArmModel) -> dict[int, str]:
    xml = {
        number: "".join(
            f'<geom name="{model.side} {number}.{index}" {box_attributes(*box)}/>'
            for index, box in enumerate(link.boxes)
        )
        for number, link in enumerate(model.links, start=1)
    }
    xml[model.tool.after_joint] += (
        f'<geom name="{model.side}" size="1e-4" pos="{numbers(model.tool.position)}"/>'
    )
    return xml


def _corners(box: Box) -> Array:
    return np.array(list(itertools.product(*zip(*box, strict=True))))


def _reach(model: ArmModel, number: int, points: Array) -> list[float]:
    """For joints 1 to `number`, a bound on how far from its axis any of that link's `points` can be."""
    reach, beyond = [], 0.0
    for link in reversed(model.links[:number]):
        offsets = points - link.point
        reach.append(beyond + float(np.linalg.norm(np.cross(offsets, link.axis), axis=1).max()))
        beyond += float(np.linalg.norm(offsets, axis=1).max())
        points = np.array([link.point])
    return reach[::-1]


def _walls(workspace: Region | None) -> list[Box]:
    """Six slabs that enclose it."""
    if workspace is None:
        return []
    walls = []
    for axis in range(3):
        for near, far in ((workspace.low[axis], -2.0 * FAR), (workspace.high[axis], 2.0 * FAR)):
            low, high = [-2.0 * FAR] * 3, [2.0 * FAR] * 3
            low[axis], high[axis] = sorted((near, far))
            walls.append(((low[0], low[1], low[2]), (high[0], high[1], high[2])))
    return walls
