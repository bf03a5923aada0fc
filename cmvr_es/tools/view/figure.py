"""An arm as solids: its meshes if it has any, or else its boxes, or else its motors and a limb."""

from collections.abc import Iterator, Sequence

import numpy as np

from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import Array, RigidBody
from cmvr_es.sim.scene_model import finger_gap
from cmvr_es.tools.view.meshes import Part
from cmvr_es.tools.view.props import HandPart
from cmvr_es.tools.view.solids import Solid, ball, box, rod

_ELBOW = 3
_DAMPING = 0.03
"""Metres. A force with less leverage than this on every joint cannot be told from noise."""


class Figure:
    def __init__(
        self,
        model: ArmModel,
        origin: Sequence[float] = (0.0, 0.0, 0.0),
        hand: Sequence[HandPart] = (),
        meshes: Sequence[Part] = (),
    ) -> None:
        """`origin` is where its base stands in the scene. A `hand` replaces the last link's shapes."""
        self.model, self.body, self._origin, self._hand = model, RigidBody(model), np.array(origin), hand
        last, links = model.tool.after_joint, range(1, len(model.links) + 1)
        drawn = [part for part in meshes if part.link and not (hand and part.link >= last)]
        self._fingers = [part for part in drawn if part.closed != part.opened]
        self._parts = [(p.link, solid) for p in drawn if p.closed == p.opened for solid in p.at(0.0)]
        bare = [n for n in links if not (hand and n >= last) and all(part.link != n for part in drawn)]
        self._parts += [(n, box(*corners)) for n in bare for corners in model.links[n - 1].boxes]
        if drawn and not (hand or self._fingers or last in bare) and model.gripper is not None:
            self._parts.append((last, box(*model.links[last - 1].boxes[-1])))  # One that the settings added.
        if not (meshes or any(link.boxes for link in model.links)):
            self._parts = [(n, part) for n, part in (*_skeleton(model), *_limb(model)) if n in bare]

    def solids(self, q: Sequence[float]) -> list[Solid]:
        body, model, parts = self.body, self.model, list(self._parts)
        gap = finger_gap(model, q[model.gripper or 0])
        for solid, axis in self._hand:
            parts.append((model.tool.after_joint, solid.moved(np.eye(3), np.multiply(axis, gap))))
        for finger in self._fingers:
            opening = gap / finger_gap(model, model.lower[model.gripper or 0])
            parts += [(finger.link, solid) for solid in finger.at(opening)]
        body.place(q)
        return [part.moved(body.rotations[n], body.translations[n] + self._origin) for n, part in parts]

    def tool(self, q: Sequence[float]) -> Array:
        return np.array(self.body.tool_pose(q)[0] + self._origin)

    def tool_force(self, q: Sequence[float], effort: Sequence[float]) -> Array:
        """The force, in N, that the tool would have to exert to explain `effort` best."""
        tool, joints = self.tool(q) - self._origin, self.model.tool.after_joint
        levers = np.cross(self.body.axes[:joints], tool - self.body.anchors[:joints])
        normal = levers.T @ levers + _DAMPING**2 * np.eye(3)
        return np.asarray(np.linalg.solve(normal, levers.T @ np.array(effort[:joints])), dtype=np.float64)


def _skeleton(model: ArmModel) -> Iterator[tuple[int, Solid]]:
    """A disc on each axis, and a strut to the next. Each comes with the number of the link that moves it."""
    ends = [*(link.point for link in model.links[1:]), model.tool.position]
    for number, (link, end) in enumerate(zip(model.links, ends, strict=True), start=1):
        half = 0.012 * np.array(link.axis)
        yield number, rod(link.point - half, link.point + half, 0.05)
        yield number, rod(link.point, end, 0.01)


def _limb(model: ArmModel) -> Iterator[tuple[int, Solid]]:
    """The arm inside an exoskeleton, whose pose is far easier to judge than the linkage's."""
    if not (model.shoulder and model.wrist and len(model.links) > _ELBOW):
        return
    shoulder, wrist, hinge = model.shoulder, model.wrist, model.links[_ELBOW]
    axis = np.array(hinge.axis)
    elbow = hinge.point + axis * (np.subtract(shoulder.position, hinge.point) @ axis)
    yield shoulder.after_joint, ball(shoulder.position, 0.1)
    yield shoulder.after_joint, rod(shoulder.position, elbow, 0.07)
    yield _ELBOW + 1, ball(elbow, 0.075)
    yield _ELBOW + 1, rod(elbow, wrist.position, 0.055)
    yield wrist.after_joint, ball(wrist.position, 0.06)
    yield wrist.after_joint, rod(wrist.position, model.tool.position, 0.04)
