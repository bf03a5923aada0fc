"""An arm's model file: geometry, masses, ranges and motors, in the base frame with all joints at zero.

The base frame has x forward, y left and z up.
"""

import math
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from cmvr_es.errors import InputError
from cmvr_es.files import AnyCase, Table, read_toml, validate
from cmvr_es.joints import Side, Vector

FORMAT_VERSION = 1
_BUILT_IN = Path(__file__).parent

Point = tuple[float, float, float]
Box = tuple[Point, Point]
"""The low and the high corner, in metres."""


class Link(Table):
    """A revolute joint's axis, and the rigid body that it moves."""

    axis: Point
    point: Point
    mass: Annotated[float, Field(gt=0)]
    com: Point
    inertia: tuple[float, float, float, float, float, float]
    """About the centre of mass: xx yy zz xy xz yz, in kg m^2."""
    boxes: tuple[Box, ...] = ()

    @model_validator(mode="after")
    def _is_a_possible_body(self) -> Self:
        if abs((length := math.hypot(*self.axis)) - 1.0) > 1e-3:
            raise ValueError(f"axis has length {length:.3f}. Give a unit vector.")
        xx, yy, zz, xy, xz, yz = self.inertia
        least, middle, most = np.linalg.eigvalsh([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
        if least <= 0.0 or least + middle < most:
            raise ValueError("inertia is that of no rigid body. Write it as xx, yy, zz, xy, xz, yz.")
        return self


class Joint(Table):
    name: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]
    motor: str
    range: tuple[float, float]
    link: Link | None = None
    """Absent for a gripper motor that is not part of the rigid-body model."""

    @model_validator(mode="after")
    def _range_is_ordered(self) -> Self:
        if self.range[0] >= self.range[1]:
            raise ValueError(f"the range of {self.name} is empty. Write it as [low, high].")
        return self


class Frame(Table):
    after_joint: Annotated[int, Field(ge=1)]
    position: Point
    rotation: tuple[Point, Point, Point]

    def locate(self, point: Point) -> Vector:
        """Where a point of this frame is in the base frame, with all joints at zero."""
        return tuple((np.array(self.rotation) @ point + self.position).tolist())


class ArmModel(Table):
    format_version: Literal[1]
    side: Annotated[Side, AnyCase]
    joints: Annotated[tuple[Joint, ...], Field(min_length=1, max_length=15)]
    shoulder: Frame | None = None
    wrist: Frame | None = None
    tool: Frame
    torso: tuple[Box, ...] = ()

    @model_validator(mode="after")
    def _links_form_a_chain(self) -> Self:
        count = len(self.links)
        if any(joint.link is None for joint in self.joints[:count]):
            raise ValueError("a joint without a link comes before one with a link. Put it last.")
        if any(frame and frame.after_joint > count for frame in (self.shoulder, self.wrist, self.tool)):
            raise ValueError(f"a frame's after_joint is past the last link. Use 1 to {count}.")
        return self

    @property
    def links(self) -> tuple[Link, ...]:
        return tuple(joint.link for joint in self.joints if joint.link)

    @property
    def joint_names(self) -> tuple[str, ...]:
        return tuple(f"{self.side}_{joint.name}" for joint in self.joints)

    @property
    def lower(self) -> Vector:
        return tuple(joint.range[0] for joint in self.joints)

    @property
    def upper(self) -> Vector:
        return tuple(joint.range[1] for joint in self.joints)

    @property
    def gripper(self) -> int | None:
        """The index of the joint named `gripper`. A follower's gripper closes toward its upper limit."""
        return next((i for i, joint in enumerate(self.joints) if joint.name == "gripper"), None)


@cache
def load_model(name: str) -> ArmModel:
    """`name` is a built-in model such as `openarm_right`, or the path of a model file."""
    path = Path(name) if name.endswith(".toml") else _BUILT_IN / f"{name}.toml"
    if not name.endswith(".toml") and not path.is_file():
        known = ", ".join(sorted(file.stem for file in _BUILT_IN.glob("*.toml")))
        raise InputError(f"there is no built-in model {name!r}. Use one of {known}, or a .toml file.")
    return validate(ArmModel, read_toml(path, FORMAT_VERSION), path)
