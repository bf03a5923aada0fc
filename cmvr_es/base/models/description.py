"""An arm's model file: geometry, masses, ranges and motors, in the base frame with all joints at zero.

The base frame has x forward, y left and z up.
"""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, field_validator, model_validator

from cmvr_es.base.files import AnyCase, Table
from cmvr_es.base.joints import Side, Vector

FORMAT_VERSION = 1
GRIPPER_RANGE = (-1.0, 0.0)
"""Open and closed. Whatever its mechanism, a maker's gripper counts as a joint that turns one radian."""

Point = tuple[float, float, float]
Positive = Annotated[float, Field(gt=0)]


def _has_volume(box: tuple[Point, Point]) -> tuple[Point, Point]:
    if any(low >= high for low, high in zip(*box, strict=True)):
        raise ValueError("the box is empty. Put each of the low corner's x, y and z below the high corner's.")
    return box


Box = Annotated[tuple[Point, Point], AfterValidator(_has_volume)]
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
    motor: str | None = None
    """A Damiao motor's type. Without one, the joint needs `max_torque`."""
    range: tuple[float, float]
    makers_name: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    max_torque: Positive | None = None
    """Nm"""
    max_velocity: Positive | None = None
    max_acceleration: Positive | None = None
    rotor_inertia: Annotated[float, Field(ge=0)] | None = None
    """Kg m², at the joint."""
    friction: tuple[Annotated[float, Field(ge=0)], Annotated[float, Field(ge=0)]] | None = None
    """Coulomb in Nm, and viscous in Nm s/rad."""
    opening: Positive | None = None
    """Metres between a gripper's fingers at the low end of its range."""
    guessed: tuple[Literal["range", "max_torque", "mass"], ...] = ()
    """The figures that its URDF or MJCF did not give."""
    link: Link | None = None
    """Absent for a gripper motor that is not part of the rigid-body model."""

    @model_validator(mode="after")
    def _range_is_ordered(self) -> Self:
        if self.range[0] >= self.range[1]:
            raise ValueError(f"the range of {self.name} is empty. Write it as [low, high].")
        if self.motor is None and self.max_torque is None:
            raise ValueError(f"{self.name} has no motor. Give a Damiao motor's type, or max_torque.")
        return self


class Frame(Table):
    after_joint: Annotated[int, Field(ge=1)]
    position: Point
    rotation: tuple[Point, Point, Point]

    @field_validator("rotation")
    @classmethod
    def _is_a_rotation(cls, rows: tuple[Point, Point, Point]) -> tuple[Point, Point, Point]:
        matrix = np.array(rows)
        if not np.allclose(matrix @ matrix.T, np.eye(3), atol=0.02) or np.linalg.det(matrix) < 0.0:
            raise ValueError("is not a rotation. Give three unit rows that are orthogonal and right-handed.")
        return rows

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
    unchecked_pairs: tuple[tuple[int, int], ...] = ()
    """Links, by number, that the gate lets touch. The torso is 0."""
    position_controlled: bool = False
    """For the simulator. On hardware, the backend says."""

    @field_validator("joints")
    @classmethod
    def _names_differ(cls, joints: tuple[Joint, ...]) -> tuple[Joint, ...]:
        names = [joint.name for joint in joints]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two are named {repeated[0]}. Give each its own name.")
        return joints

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
    def names_motors(self) -> bool:
        """If not, its joints' own figures say how strong it is."""
        return any(joint.motor for joint in self.joints)

    @property
    def gripper(self) -> int | None:
        """The index of the joint named `gripper`. A follower's gripper closes toward its upper limit."""
        return next((i for i, joint in enumerate(self.joints) if joint.name == "gripper"), None)
