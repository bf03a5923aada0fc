"""The shapes of a simulated scene, from the model that the robot's physics runs on."""

from typing import NamedTuple

import mujoco
import numpy as np

from cmvr_es.base.joints import Side, Vector
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.sim.scene_model import ROBOT, scene_model
from cmvr_es.tools.view.meshes import is_mesh, solids_of
from cmvr_es.tools.view.solids import Solid


class HandPart(NamedTuple):
    solid: Solid
    """At the arm's zero pose, with the fingers together."""
    opens_along: Vector


class Props(NamedTuple):
    """What can be touched, and any mesh."""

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
    for body in range(model.nbody):
        place = data.xmat[body].reshape(3, 3), data.xpos[body]
        solids = [solid.moved(*place) for solid in solids_of(model, _drawn(model, body))]
        root = model.body(model.body_rootid[body])
        if body in palms or body in fingers:
            side, axis = fingers.get(body) or (palms[body], (0.0, 0.0, 0.0))
            props.hands.setdefault(side, []).extend(HandPart(solid, tuple(axis)) for solid in solids)
        elif root.name.startswith(ROBOT):
            continue
        elif root.jntnum[0] and model.jnt_type[root.jntadr[0]] == mujoco.mjtJoint.mjJNT_FREE:
            back = np.transpose(data.xmat[root.id].reshape(3, 3))
            parts = props.objects.setdefault(root.name or f"object_{root.id}", [])
            parts.extend(solid.moved(back, -back @ data.xpos[root.id]) for solid in solids)
        else:
            (props.fixtures if body else props.ground).extend(solids)
    return props


def _drawn(model: mujoco.MjModel, body: int) -> list[int]:
    """A body's meshes that touch nothing are how it looks, and its other shapes only stand in for them."""
    geoms = np.flatnonzero(model.geom_bodyid == body).tolist()
    touchable = [geom for geom in geoms if model.geom_contype[geom] or model.geom_conaffinity[geom]]
    visual = [geom for geom in geoms if geom not in touchable and is_mesh(model, geom)]
    if body:
        return visual or touchable
    return [geom for geom in visual + touchable if not model.geom(geom).name.startswith(ROBOT)]
