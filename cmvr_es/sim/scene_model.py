"""Builds one MuJoCo world of the robot's arms, with fingers that grasp, and the things around them."""

from collections.abc import Sequence
from pathlib import Path

import mujoco
import numpy as np

from cmvr_es.base.identity import local_model
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.mjcf import box_attributes, chain_xml, document_xml, numbers
from cmvr_es.base.models.rigid_body import Array
from cmvr_es.base.models.robot_file import explained
from cmvr_es.base.models.sizing import size_of
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.sim.plant import MASS_ERROR, actuators_xml, gripper_xml, payload_xml, wall_xml

ROBOT = "robot/"
"""Begins the name of all that is the robot's."""
_PICK = Path(__file__).with_name("pick.xml")
_BEFORE_A_PERSON = (0.38, 0.0, -0.42)
"""Metres from the shoulders to the built-in table's origin."""
_OPENING, _FINGER, _PALM = 0.088, (0.014, 0.005, 0.035), 0.06
"""Metres: between open fingers where the model does not say; a finger's half sides; and from tool to palm."""
_FINGERTIP = 0.012
"""Metres that a finger reaches past the tool."""
_LINK, _DARK = 'rgba="0.9 0.62 0.1 1"', 'rgba="0.25 0.27 0.3 1"'
_TOUCHES = {"right": 'contype="2" conaffinity="5"', "left": 'contype="4" conaffinity="3"'}
"""An arm meets the scene and the other arm, and not itself."""


def scene_model(settings: RobotSettings) -> mujoco.MjModel:
    """In the base frame. The same settings give the same model, in any process."""
    models, simulation = [local_model(settings, side) for side in settings.sides], settings.simulation
    path = named if (named := Path(simulation.scene or "")).suffix else _PICK
    with explained(path):
        spec = mujoco.MjSpec.from_file(str(path))
        if path == _PICK:
            _stand_the_table(spec, models, simulation.scene == "pick")
        for key in spec.keys:  # They would have the wrong length.
            spec.delete(key)
        robot = mujoco.MjSpec.from_string(_robot_xml(models, settings))
        spec.attach(robot, frame=spec.worldbody.add_frame(), prefix=ROBOT)
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10.0  # Or a grasp creeps.
        spec.option.tolerance = 1e-6
        return spec.compile()


def _stand_the_table(spec: mujoco.MjSpec, models: Sequence[ArmModel], is_laid: bool) -> None:
    """For the first arm. A left one gets its mirror image."""
    model, world = models[0], spec.worldbody
    if model.shoulder:
        origin = np.add(_BEFORE_A_PERSON, (0.0, 0.0, model.shoulder.position[2]))
    else:
        foot = min((low[2] for low, _ in model.torso), default=0.0)
        origin = np.array(
            [model.links[0].point[0] + 0.5 * size_of(model).reach, model.links[0].point[1] + 0.2, foot]
        )
    for part in (*world.bodies, *world.geoms, *world.cameras, *world.lights):
        part.pos = origin + part.pos * np.array(
            [1.0, -1.0 if model.side == "left" and model.shoulder else 1.0, 1.0]
        )
    for part in () if is_laid else (*world.bodies, *world.geoms):
        spec.delete(part)


def _robot_xml(models: Sequence[ArmModel], settings: RobotSettings) -> str:
    torso = dict.fromkeys(box for model in models for box in model.torso)
    world = "".join(f'<geom {box_attributes(*box)} {_DARK} contype="0" conaffinity="0"/>' for box in torso)
    world += wall_xml(settings.simulation.wall_x)
    linkages = sensors = ""
    for model in models:
        shapes = {
            number: "".join(
                f"<geom {box_attributes(*box)} {_LINK} {_TOUCHES[model.side]}/>" for box in link.boxes
            )
            for number, link in enumerate(model.links, start=1)
        }
        last = model.tool.after_joint
        shapes[last] = _hand_xml(model, shapes[last]) + payload_xml(model, settings.simulation.payload)
        world += chain_xml(model, MASS_ERROR, shapes)
        linkages += _linkage_xml(model)
        sensors += f'<touch name="{model.side}" site="{model.side}_touch"/>'
    actuators = "".join(map(actuators_xml, models))
    return document_xml(world, f"{linkages}<actuator>{actuators}</actuator><sensor>{sensors}</sensor>")


def _hand_axes(model: ArmModel) -> Array:
    """Columns, at the zero pose: across a finger, along the way that the fingers open, and outward."""
    tool, axis = np.array(model.tool.position), np.array(model.links[-1].axis)
    if model.wrist:
        outward = np.array(model.wrist.rotation)[:, 0]
    else:
        outward = axis if axis @ (tool - model.links[max(-2, -len(model.links))].point) >= 0.0 else -axis
    sideways = min(np.array(model.tool.rotation).T[[1, 0]], key=lambda each: round(abs(each @ outward), 1))
    across = np.cross(sideways, outward) / np.linalg.norm(np.cross(sideways, outward))
    return np.column_stack([across, np.cross(outward, across), outward])


def _hand_xml(model: ArmModel, boxes: str) -> str:
    """The last link's boxes enclose its open fingers, so with a gripper a palm takes their place."""
    side, axes, tool = model.side, _hand_axes(model), np.array(model.tool.position)
    turned = f'xyaxes="{numbers(axes.T[:2].ravel())}"'
    eye = tool + axes @ (0.07 * np.sign(axes[0, 0] or 1.0), 0.0, -0.12)
    back = (eye - tool) / np.linalg.norm(eye - tool)
    xml = f'<camera name="{side}_wrist" pos="{numbers(eye)}" fovy="75" '
    xml += f'xyaxes="{numbers(axes[:, 1])} {numbers(np.cross(back, axes[:, 1]))}"/>'
    if model.gripper is None:
        return f'{xml}{boxes}<site name="{side}_touch" size="0.1" pos="{numbers(tool)}" rgba="0 0 0 0"/>'
    wrist, half = np.array(model.links[-1].point), _opening(model) / 2.0 + 2.0 * _FINGER[1]
    palm, look = tool - (_PALM + 0.01) * axes[:, 2], f"{_TOUCHES[side]} {_DARK}"
    xml += f'<geom type="box" size="0.022 {half!r} 0.012" pos="{numbers(palm)}" {turned} {look}/>'
    ends = numbers((*wrist, *palm))
    xml += f'<geom type="cylinder" size="0.028" fromto="{ends}" {_TOUCHES[side]} {_LINK}/>'
    xml += gripper_xml(model)  # Before the fingers, so that the arm's joints stay together.
    for finger, sign in ((f"{side}_inner_finger", 1.0), (f"{side}_outer_finger", -1.0)):
        centre = numbers(tool + axes @ (0.0, sign * _FINGER[1], _FINGERTIP - _FINGER[2]))
        touch = f'<site name="{side}_touch" size="0.1" pos="{centre}" rgba="0 0 0 0"/>' * (sign > 0)
        xml += (
            f'<body name="{finger}"><joint name="{finger}" type="slide" armature="0.3" '
            f'axis="{numbers(sign * axes[:, 1])}"/><geom type="box" size="{numbers(_FINGER)}" pos="{centre}" '
            f'{turned} {look} mass="0.01" friction="1.2 0.01" condim="4" solref="0.012 1"/>{touch}</body>'
        )
    return xml


def _opening(model: ArmModel) -> float:
    return model.joints[model.gripper or 0].opening or _OPENING


def finger_gap(model: ArmModel, angle: float) -> float:
    """Metres from the middle to each finger, at this angle of the gripper."""
    low, high = model.joints[model.gripper or 0].range
    return _opening(model) / 2.0 * (high - angle) / (high - low)


def _linkage_xml(model: ArmModel) -> str:
    """Ties each finger to the gripper's joint. As a tendon, MuJoCo makes it as stiff as the gearing needs."""
    if model.gripper is None:
        return ""
    at_zero, slope, xml = finger_gap(model, 0.0), finger_gap(model, 1.0) - finger_gap(model, 0.0), ""
    for finger in (f"{model.side}_inner_finger", f"{model.side}_outer_finger"):
        xml += (
            f'<tendon><fixed name="{finger}"><joint joint="{finger}" coef="1"/>'
            f'<joint joint="{model.joint_names[model.gripper]}" coef="{-slope!r}"/></fixed></tendon>'
            f'<equality><tendon tendon1="{finger}" polycoef="{at_zero!r} 0 0 0 0" solref="0.011 1" '
            'solimp="0.99 0.99 0.001"/></equality>'
        )
    return xml
