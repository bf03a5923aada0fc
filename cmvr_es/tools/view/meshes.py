"""Solids from MuJoCo's shapes, and an arm's own from its URDF or MJCF. No hash depends on them."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from cmvr_es.base.errors import InputError
from cmvr_es.base.joints import Side, Vector
from cmvr_es.base.models.importing import PlacedBody, placed_bodies
from cmvr_es.base.models.loading import ROBOT_FILES
from cmvr_es.base.models.options import ModelOptions
from cmvr_es.base.models.rigid_body import Array
from cmvr_es.base.models.robot_file import read_robot_file
from cmvr_es.base.proposals import Shape
from cmvr_es.tools.view.solids import Solid, surface

log = logging.getLogger(__name__)

_GEOM = mujoco.mjtGeom
_ROUND = {
    int(_GEOM.mjGEOM_SPHERE): Shape.SPHERE,
    int(_GEOM.mjGEOM_ELLIPSOID): Shape.SPHERE,
    int(_GEOM.mjGEOM_CYLINDER): Shape.CYLINDER,
    int(_GEOM.mjGEOM_CAPSULE): Shape.CYLINDER,
}
"""Any other shape but a mesh is drawn as the box around it."""


class Part(NamedTuple):
    """One body of an arm."""

    link: int
    """The number of the link that carries it. The base is 0."""
    solids: list[Solid]
    """In its own frame."""
    closed: Vector
    opened: Vector
    """Its pose with the arm's joints at zero. Only a finger's two differ."""

    def at(self, opening: float) -> list[Solid]:
        """`opening` runs from 0 to 1."""
        closed, opened = np.array(self.closed), np.array(self.opened)
        opened[3:] *= np.copysign(1.0, opened[3:] @ closed[3:])
        pose = closed + opening * (opened - closed)
        pose[3:] /= np.linalg.norm(pose[3:])
        return [solid.placed(tuple(pose.tolist())) for solid in self.solids]


def is_mesh(model: mujoco.MjModel, geom: int) -> bool:
    return bool(model.geom_type[geom] == _GEOM.mjGEOM_MESH)


def solids_of(model: mujoco.MjModel, geoms: Iterable[int]) -> list[Solid]:
    """Of one body, in its frame. Its meshes are joined, since makers split them by colour into dozens."""
    solids, faces = [], []
    vertices: list[Array] = []
    for geom in geoms:
        mujoco.mju_quat2Mat(turn := np.empty(9), model.geom_quat[geom])
        rotation, position = turn.reshape(3, 3), model.geom_pos[geom]
        if is_mesh(model, geom):
            mesh = model.geom_dataid[geom]
            own_faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
            own_vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
            faces.append(own_faces + sum(len(each) for each in vertices))
            vertices.append(own_vertices @ rotation.T + position)
        elif model.geom_type[geom] != _GEOM.mjGEOM_PLANE:
            centre, half = model.geom_aabb[geom].reshape(2, 3).tolist()
            shape, size = _ROUND.get(int(model.geom_type[geom]), Shape.BOX), tuple(2.0 * x for x in half)
            solids.append(Solid(shape, size, centre).moved(rotation, position))
    return [*solids, surface(np.vstack(vertices), np.vstack(faces))] if faces else solids


def parts_of(name: str | None, side: Side, options: ModelOptions) -> list[Part]:
    """Empty unless `name` is a URDF or an MJCF with meshes."""
    if (path := Path(name or "")).suffix.lower() not in ROBOT_FILES:
        return []
    try:
        file = read_robot_file(path, options.mesh_folders, visual=True)
    except InputError as error:
        log.warning("the 3D view draws the collision shapes instead of the visual ones: %s", error)
        file = read_robot_file(path, options.mesh_folders)
    return list(_parts(file.model, placed_bodies(file, side, options))) if file.model.nmesh else []


def _parts(model: mujoco.MjModel, bodies: Iterable[PlacedBody]) -> Iterator[Part]:
    for body in bodies:
        if solids := solids_of(model, np.flatnonzero(model.geom_bodyid == body.number)):
            yield Part(body.link, solids, body.closed, body.opened)
