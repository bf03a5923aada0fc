"""Collision boxes for an imported arm, and which of its links can meet."""

import itertools
import math
from collections.abc import Sequence

import mujoco
import numpy as np

from cmvr_es.base.models.description import ArmModel, Box, Link
from cmvr_es.base.models.mjcf import box_attributes, build_model, chain_xml, document_xml
from cmvr_es.base.models.mounting import box_around
from cmvr_es.base.models.rigid_body import Array
from cmvr_es.base.models.sizing import sampled_poses

_GEOM = mujoco.mjtGeom
_CUBE = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_BOX_FACES = np.array(
    [[0, 1, 3], [0, 2, 3], [4, 5, 7], [4, 6, 7], [0, 1, 5], [0, 4, 5], [2, 3, 7], [2, 6, 7]]
)
"""Triangles whose sides include all twelve edges."""
_CUTS, _WORTH_A_CUT = 9, 0.8
"""How many places are tried, and the share of its volume that a box must shrink to."""
_TOUCHING, _USUALLY = 0.008, 0.5
"""Metres, and a share of poses."""


def geom_points(model: mujoco.MjModel, data: mujoco.MjData, bodies: Sequence[int]) -> Array:
    """Triangles that enclose these bodies' shapes, as three rows each, in MuJoCo's world frame."""
    found = [np.empty((0, 3))]
    for geom in np.flatnonzero(np.isin(model.geom_bodyid, bodies)):
        if model.geom_type[geom] == _GEOM.mjGEOM_MESH:
            mesh = model.geom_dataid[geom]
            faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
            local = model.mesh_vert[model.mesh_vertadr[mesh] + faces.ravel()]
        elif model.geom_type[geom] in (int(_GEOM.mjGEOM_PLANE), int(_GEOM.mjGEOM_HFIELD)):
            continue
        else:
            local = (model.geom_aabb[geom, :3] + _CUBE * model.geom_aabb[geom, 3:])[_BOX_FACES.ravel()]
        found.append(local @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom])
    return np.vstack(found)


def boxes_around(triangles: Array) -> list[Box]:
    """One box, or two where that fits a bent or tapering link much better."""
    if not len(triangles):
        return []
    whole = box_around(triangles)
    starts, ends = triangles, np.roll(triangles.reshape(-1, 3, 3), 1, axis=1).reshape(-1, 3)
    axis = int(np.argmax(np.round(np.subtract(whole[1], whole[0]), 6)))
    choices = [(_WORTH_A_CUT * _volume([whole]), [whole])]
    for cut in np.linspace(whole[0][axis], whole[1][axis], _CUTS + 2)[1:-1]:
        is_low = starts[:, axis] < cut
        a, b = (points[is_low != (ends[:, axis] < cut)] for points in (starts, ends))
        on_the_cut = a + (b - a) * ((cut - a[:, axis]) / (b[:, axis] - a[:, axis]))[:, None]
        if is_low.any() and not is_low.all():
            halves = [box_around(np.vstack([starts[part], on_the_cut])) for part in (is_low, ~is_low)]
            choices.append((_volume(halves), halves))
    return min(choices)[1]


def _volume(boxes: Sequence[Box]) -> float:
    return round(sum(math.prod(np.subtract(high, low).tolist()) for low, high in boxes), 12)


def can_meet(model: ArmModel, inner: int, outer: int) -> bool:
    """Whether two links, counted from 1, are far enough apart along the arm to be checked. 0 is the torso.

    Links that are nearer than they are thick share a joint's housing. Their boxes overlap where the real
    parts are shaped to pass, and the joints' ranges are what keeps them apart.
    """
    between = model.links[inner:outer]
    length = sum(math.dist(a.point, b.point) for a, b in itertools.pairwise(between))
    thickness = sum(_thickness(model.links[number - 1]) for number in (inner, outer) if number)
    return length > thickness and (inner, outer) not in model.unchecked_pairs


def _thickness(link: Link) -> float:
    return max((min(high - low for low, high in zip(*box, strict=True)) for box in link.boxes), default=0.0)


def always_touching(model: ArmModel) -> list[tuple[int, int]]:
    """The links whose boxes meet in most poses. Keeping them apart would leave the arm nowhere to go."""
    groups = [model.torso, *(link.boxes for link in model.links)]
    xml = ["".join(f"<geom {box_attributes(*box)}/>" for box in boxes) for boxes in groups]
    solids = build_model(document_xml(xml[0] + chain_xml(model, extras=dict(enumerate(xml)))))
    data, poses = mujoco.MjData(solids), sampled_poses(model)
    geoms = [np.flatnonzero(solids.geom_bodyid == number) for number in range(len(groups))]
    touches = {pair: 0 for pair in itertools.combinations(range(len(groups)), 2) if can_meet(model, *pair)}
    for pose in poses:
        data.qpos[:] = pose
        mujoco.mj_kinematics(solids, data)
        for inner, outer in touches:
            pairs = itertools.product(geoms[inner], geoms[outer])
            gaps = (mujoco.mj_geomDistance(solids, data, a, b, 2.0 * _TOUCHING, None) for a, b in pairs)
            touches[inner, outer] += any(gap < _TOUCHING for gap in gaps)
    return [pair for pair, count in touches.items() if count > _USUALLY * len(poses)]
