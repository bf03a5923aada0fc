"""Turns an arm description into MuJoCo's XML. Every body's axes are the base frame's at the zero pose."""

import copy
from collections.abc import Iterable, Mapping
from functools import lru_cache

import mujoco
import numpy as np

from cmvr_es.base.models.description import ArmModel, Point


def numbers(values: Iterable[float]) -> str:
    return " ".join(repr(float(value)) for value in values)


def chain_xml(model: ArmModel, mass_scale: float = 1.0, extras: Mapping[int, str] | None = None) -> str:
    """The arm's nested bodies. `extras` maps a link's number to XML placed in it, in base coordinates."""
    opening = []
    for number, (name, link) in enumerate(zip(model.joint_names, model.links, strict=False), start=1):
        opening.append(
            f'<body name="{name}">'
            f'<joint name="{name}" axis="{numbers(link.axis)}" pos="{numbers(link.point)}"/>'
            f'<inertial pos="{numbers(link.com)}" mass="{link.mass * mass_scale!r}" '
            f'fullinertia="{numbers(mass_scale * value for value in link.inertia)}"/>'
            f"{(extras or {}).get(number, '')}"
        )
    return "".join(opening) + "</body>" * len(opening)


def box_attributes(low: Point, high: Point) -> str:
    centre, half = np.add(high, low) / 2, np.subtract(high, low) / 2
    return f'type="box" pos="{numbers(centre)}" size="{numbers(half)}"'


def document_xml(world: str, sections: str = "") -> str:
    return f'<mujoco><compiler angle="radian"/><worldbody>{world}</worldbody>{sections}</mujoco>'


def build_model(xml: str) -> mujoco.MjModel:
    """The caller's own copy. Copying is far quicker than compiling the same text again."""
    return copy.copy(_compile(xml))


@lru_cache(maxsize=64)
def _compile(xml: str) -> mujoco.MjModel:
    return mujoco.MjModel.from_xml_string(xml)
