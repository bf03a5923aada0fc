"""The shapes of a simulated scene, from the model that the robot's physics runs on."""

from typing import NamedTuple

import mujoco
import numpy as np

from cmvr_es.base.joints import Side, Vector
from cmvr_es.base.proposals import Shape
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.sim.scene_model import ROBOT, scene_model
from cmvr_es.tools.view.solids import Solid

_GEOM = mujoco.mjtGeom
_ROUND = {
    int(_GEOM.mjGEOM_SPHERE): Shape.SPHERE,
    int(_GEOM.mjGEOM_ELLIPSOID): Shape.SPHERE,
    int(_GEOM.mjGEOM_CYLINDER): Shape.CYLINDER,
    int(_GEOM.mjGEOM_CAPSULE): Shape.CYLINDER,
}
"""Any other shape is drawn as the box around it."""


class HandPart(NamedTuple):
    solid: Solid
    """At the arm's zero pose, with the fingers together."""
    opens_along: Vector


class Props(NamedTuple):
    """Only what can be touched."""

    ground: list[Solid]
    """Of the world itself, such as the table."""
    fixtures: list[Solid]
    """Of bodies that are not free, such as the bin, as they are at the start."""
    objects: dict[str, list[Solid]]
    """Each in its own frame, by its name in the robot's status."""
    hands: dict[Side, list[HandPart]]


def props_of(settings: RobotSettings) -> Props:
    model, props = scene_model(settings), Props([], [], {}, {})
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    palms, fingers = {}, {}
    for side in settings.sides:
        for joint in range(model.njnt):
            if (name := model.joint(joint).name).startswith(f"{ROBOT}{side}_") and name.endswith("_finger"):
                body = model.jnt_bodyid[joint]
                palms[model.body_parentid[body]], fingers[body] = side, (side, data.xaxis[joint].tolist())
    for geom, body in enumerate(model.geom_bodyid):
        if model.geom_type[geom] == _GEOM.mjGEOM_PLANE or not (
            model.geom_contype[geom] or model.geom_conaffinity[geom]
        ):
            continue
        centre, half = model.geom_aabb[geom].reshape(2, 3).tolist()
        shape, size = _ROUND.get(int(model.geom_type[geom]), Shape.BOX), tuple(2.0 * x for x in half)
        solid = Solid(shape, size, centre).moved(data.geom_xmat[geom].reshape(3, 3), data.geom_xpos[geom])
        root = model.body(model.body_rootid[body])
        if body in palms or body in fingers:
            side, axis = fingers.get(body) or (palms[body], (0.0, 0.0, 0.0))
            props.hands.setdefault(side, []).append(HandPart(solid, tuple(axis)))
        elif root.name.startswith(ROBOT) or model.geom(geom).name.startswith(ROBOT):
            continue
        elif root.jntnum[0] and model.jnt_type[root.jntadr[0]] == mujoco.mjtJoint.mjJNT_FREE:
            back = np.transpose(data.xmat[root.id].reshape(3, 3))
            parts = props.objects.setdefault(root.name or f"object_{root.id}", [])
            parts.append(solid.moved(back, -back @ data.xpos[root.id]))
        else:
            (props.fixtures if body else props.ground).append(solid)
    return props
