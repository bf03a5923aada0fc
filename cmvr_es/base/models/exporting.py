"""Writes an `ArmModel` as a URDF or as a model file."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from numpy.typing import ArrayLike

from cmvr_es.base.models.description import ArmModel, Box, Joint, Point
from cmvr_es.base.models.mounting import rounded

BASE_LINK = "base_link"
_DAMIAO_LIMITS = {"DM4310": (7.0, 20.0), "DM4340": (27.0, 5.0), "DM8009": (40.0, 16.0)}
"""Peak Nm, and rad/s."""
_UNKNOWN_SPEED = 4.0


def as_toml(model: ArmModel) -> str:
    document = model.model_dump(mode="json", exclude_defaults=True)
    tables = [("[[joints]]", joint) for joint in document.pop("joints")]
    tables += [(f"[{key}]", document.pop(key)) for key in ("shoulder", "wrist", "tool") if key in document]
    blocks = [_lines(document), *([title, *_lines(table)] for title, table in tables)]
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _lines(table: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _lines(value, f"{key}.")
        else:
            yield f"{prefix}{key} = {json.dumps(value, ensure_ascii=False)}"


def as_urdf(models: Sequence[ArmModel]) -> str:
    """Links are drawn as their boxes. Every link's axes are the base frame's at the zero pose."""
    robot = Element("robot", name="cmvr_es")
    torso = dict.fromkeys(box for model in models for box in model.torso)
    _add_boxes(SubElement(robot, "link", name=BASE_LINK), tuple(torso), (0.0, 0.0, 0.0))
    for model in models:
        _add_arm(robot, model)
    ElementTree.indent(robot)
    return ElementTree.tostring(robot, encoding="unicode") + "\n"


def _add_arm(robot: Element, model: ArmModel) -> None:
    frames = [(BASE_LINK, (0.0, 0.0, 0.0))]
    for name, joint, link in zip(model.joint_names, model.joints, model.links, strict=False):
        body = SubElement(robot, "link", name=f"{name}_link")
        inertial = SubElement(body, "inertial")
        SubElement(inertial, "origin", xyz=_text(np.subtract(link.com, link.point)))
        SubElement(inertial, "mass", value=repr(link.mass))
        keys = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")
        SubElement(inertial, "inertia", dict(zip(keys, map(repr, link.inertia), strict=True)))
        _add_boxes(body, link.boxes, link.point)
        _add_motion(_add_joint(robot, name, f"{name}_link", frames[-1], link.point), joint, link.axis)
        frames.append((f"{name}_link", link.point))
    tool, parent = model.tool, frames[model.tool.after_joint]
    SubElement(robot, "link", name=f"{model.side}_tcp")
    fixed = _add_joint(robot, f"{model.side}_tcp_joint", f"{model.side}_tcp", parent, tool.position)
    next(fixed.iter("origin")).set("rpy", _text(_roll_pitch_yaw(tool.rotation)))
    for name, joint in list(zip(model.joint_names, model.joints, strict=True))[len(model.links) :]:
        SubElement(robot, "link", name=f"{name}_link")
        _add_motion(_add_joint(robot, name, f"{name}_link", parent, tool.position), joint, (0.0, 0.0, 1.0))


def _add_joint(robot: Element, name: str, child: str, parent: tuple[str, Point], at: Point) -> Element:
    joint = SubElement(robot, "joint", name=name, type="fixed")
    SubElement(joint, "parent", link=parent[0])
    SubElement(joint, "child", link=child)
    SubElement(joint, "origin", xyz=_text(np.subtract(at, parent[1])))
    return joint


def _add_motion(element: Element, joint: Joint, axis: Point) -> None:
    element.set("type", "revolute")
    SubElement(element, "axis", xyz=_text(axis))
    torque, speed = _DAMIAO_LIMITS.get(joint.motor or "", (0.0, _UNKNOWN_SPEED))
    limits = (*joint.range, joint.max_torque or torque, joint.max_velocity or speed)
    SubElement(
        element, "limit", dict(zip(("lower", "upper", "effort", "velocity"), map(repr, limits), strict=True))
    )
    if joint.friction:
        SubElement(element, "dynamics", friction=repr(joint.friction[0]), damping=repr(joint.friction[1]))


def _add_boxes(link: Element, boxes: Sequence[Box], origin: Point) -> None:
    for low, high in boxes:
        for kind in ("visual", "collision"):
            shape = SubElement(link, kind)
            SubElement(shape, "origin", xyz=_text(np.add(low, high) / 2.0 - origin))
            SubElement(SubElement(shape, "geometry"), "box", size=_text(np.subtract(high, low)))


def _roll_pitch_yaw(rotation: tuple[Point, Point, Point]) -> ArrayLike:
    """Roll is taken after yaw is undone, so that the two agree even where pitch is a quarter turn."""
    m = np.array(rotation)
    yaw = np.arctan2(m[1, 0], m[0, 0])
    level = np.cos(yaw) * m[1] - np.sin(yaw) * m[0]
    return np.arctan2(-level[2], level[1]), np.arctan2(-m[2, 0], np.hypot(m[0, 0], m[1, 0])), yaw


def _text(values: ArrayLike) -> str:
    return " ".join(map(repr, rounded(values, 9)))
