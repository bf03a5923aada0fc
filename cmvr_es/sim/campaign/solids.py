"""The checker's own kinematics, statics and box geometry, in the base frame. None of it is the gate's."""

import math
from collections.abc import Sequence
from typing import Annotated

from cmvr_es.base.compiled import compiled, entry
from cmvr_es.base.models.description import ArmModel, Box
from cmvr_es.base.records import MAX_ARM_JOINTS, ArmJoints, Array, Floats, Record, fill
from cmvr_es.base.settings.robot import Payload

MOST_BOXES = 32
_GRAVITY = 9.81


class Vec(Record):
    x: float
    y: float
    z: float

    @compiled
    def dot(self, x: float, y: float, z: float) -> float:
        return self.x * x + self.y * y + self.z * z


@compiled
def _turned(axis: Vec, sin: float, cos: float, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Rodrigues' formula."""
    along = (1.0 - cos) * axis.dot(x, y, z)
    return (
        cos * x + sin * (axis.y * z - axis.z * y) + along * axis.x,
        cos * y + sin * (axis.z * x - axis.x * z) + along * axis.y,
        cos * z + sin * (axis.x * y - axis.y * x) + along * axis.z,
    )


class Solid(Record):
    centre: Vec
    half_edges: Annotated[Array[Vec], 3]
    radius: float
    link: int
    """Counted from 1, or 0 if it is no part of an arm."""

    def __init__(self, box: Box, link: int = 0) -> None:
        x, y, z = ((high - low) / 2.0 for low, high in zip(*box, strict=True))
        self.centre = Vec(box[0][0] + x, box[0][1] + y, box[0][2] + z)
        fill(self.half_edges, [Vec(x, 0.0, 0.0), Vec(0.0, y, 0.0), Vec(0.0, 0.0, z)])
        self.radius, self.link = math.hypot(x, y, z), link


@compiled
def _gap_along(a: Solid, b: Solid, x: float, y: float, z: float) -> float:
    length = math.sqrt(x * x + y * y + z * z)
    if length < 1e-12:
        return -math.inf
    apart = abs(a.centre.dot(x, y, z) - b.centre.dot(x, y, z))
    for edge in range(3):
        apart -= abs(a.half_edges[edge].dot(x, y, z)) + abs(b.half_edges[edge].dot(x, y, z))
    return apart / length


@compiled
def gap(a: Solid, b: Solid) -> float:
    """Metres: at most their distance, or minus the depth of their overlap.

    Two boxes are apart exactly when a face's normal, or an edge of each crossed, separates them.
    """
    x, y, z = a.centre.x - b.centre.x, a.centre.y - b.centre.y, a.centre.z - b.centre.z
    widest = math.sqrt(x * x + y * y + z * z) - a.radius - b.radius
    for i in range(3):
        if widest > 0.02:
            break
        u, w = a.half_edges[i], b.half_edges[i]
        widest = max(widest, _gap_along(a, b, u.x, u.y, u.z), _gap_along(a, b, w.x, w.y, w.z))
        for k in range(3):
            v = b.half_edges[k]
            x, y, z = u.y * v.z - u.z * v.y, u.z * v.x - u.x * v.z, u.x * v.y - u.y * v.x
            widest = max(widest, _gap_along(a, b, x, y, z))
    return widest


class _Link(Record):
    axis: Vec
    point: Vec
    com: Vec
    mass: float


class _Shape(Record):
    links: Annotated[Array[_Link], MAX_ARM_JOINTS]
    boxes: Annotated[Array[Solid], MOST_BOXES]
    tool: Vec
    load: Vec


class Figure(Record):
    """One arm in one pose."""

    link_count: int
    box_count: int
    tool_link: int
    load_mass: float
    at_zero: _Shape
    placed: _Shape
    q: ArmJoints
    holding: ArmJoints
    """Nm that each joint needs to hold the pose against gravity."""

    def __init__(self, model: ArmModel, payload: Payload | None = None) -> None:
        shape, links = self.at_zero, model.links
        boxes = [Solid(box, number) for number, link in enumerate(links, start=1) for box in link.boxes]
        self.link_count, self.box_count, self.tool_link = len(links), len(boxes), model.tool.after_joint
        fill(shape.links, [_Link(Vec(*it.axis), Vec(*it.point), Vec(*it.com), it.mass) for it in links])
        fill(shape.boxes, boxes)
        shape.tool = Vec(*model.tool.position)
        if payload:
            shape.load, self.load_mass = Vec(*model.tool.locate(payload.com)), payload.mass

    def at(self, q: Sequence[float]) -> "Figure":
        fill(self.q, q[: self.link_count])
        self.place()
        return self

    @entry
    def place(self) -> None:
        """At `q`. From the wrist inward, each joint turns all that is beyond it about its axis at zero."""
        self.placed = self.at_zero
        shape = self.placed
        for joint in range(self.link_count - 1, -1, -1):
            hinge, sin, cos = self.at_zero.links[joint], math.sin(self.q[joint]), math.cos(self.q[joint])
            for index in range(joint, self.link_count):
                link = shape.links[index]
                _turn(hinge, sin, cos, link.axis)
                _swing(hinge, sin, cos, link.point)
                _swing(hinge, sin, cos, link.com)
            for index in range(self.box_count):
                if shape.boxes[index].link > joint:
                    _swing(hinge, sin, cos, shape.boxes[index].centre)
                    for edge in range(3):
                        _turn(hinge, sin, cos, shape.boxes[index].half_edges[edge])
            if self.tool_link > joint:
                _swing(hinge, sin, cos, shape.tool)
                _swing(hinge, sin, cos, shape.load)
        for joint in range(self.link_count):
            hinge = shape.links[joint]
            torque = _lifting(hinge, shape.load, self.load_mass) if self.tool_link > joint else 0.0
            for index in range(joint, self.link_count):
                torque += _lifting(hinge, shape.links[index].com, shape.links[index].mass)
            self.holding[joint] = torque

    @compiled
    def move(self, q: Floats) -> None:
        for joint in range(self.link_count):
            self.q[joint] = q[joint]
        self.place()

    @compiled
    def gap_to(self, solid: Solid, first_link: int, last_link: int) -> float:
        least = math.inf
        for index in range(self.box_count):
            if first_link <= self.placed.boxes[index].link <= last_link:
                least = min(least, gap(self.placed.boxes[index], solid))
        return least


@compiled
def _turn(hinge: _Link, sin: float, cos: float, v: Vec) -> None:
    v.x, v.y, v.z = _turned(hinge.axis, sin, cos, v.x, v.y, v.z)


@compiled
def _swing(hinge: _Link, sin: float, cos: float, p: Vec) -> None:
    x, y, z = _turned(hinge.axis, sin, cos, p.x - hinge.point.x, p.y - hinge.point.y, p.z - hinge.point.z)
    p.x, p.y, p.z = hinge.point.x + x, hinge.point.y + y, hinge.point.z + z


@compiled
def _lifting(hinge: _Link, at: Vec, mass: float) -> float:
    return mass * _GRAVITY * (hinge.axis.x * (at.y - hinge.point.y) - hinge.axis.y * (at.x - hinge.point.x))
