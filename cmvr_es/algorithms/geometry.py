"""Lists the solids that must stay apart, and builds their MuJoCo model. Base frame, metres."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from cmvr_es.base.errors import InputError
from cmvr_es.base.models.description import ArmModel, Box
from cmvr_es.base.models.mjcf import box_attributes, build_model, chain_xml, document_xml, numbers
from cmvr_es.base.models.mounting import corners
from cmvr_es.base.models.rigid_body import Array
from cmvr_es.base.models.shapes import can_meet
from cmvr_es.base.proposals import MAX_OBSTACLES, Reason
from cmvr_es.base.settings.robot import GateSettings, Region

FAR = 10.0
"""Distances are not told apart beyond this."""
_SHORTEST_LINK = 0.02
"""Metres. A shorter one lies inside its neighbours, and needs no box."""


class Part(NamedTuple):
    """A link or the torso may be several of these under one name."""

    geom: int
    name: str
    reach: tuple[float, ...]
    """The most that any of its points moves for each radian of each joint."""
    joint: str = ""
    link: int = 0
    """0 for one that is fixed, and has the base frame's axes."""


class Geometry:
    """Obstacle n has the model's geom n."""

    def __init__(self, models: Sequence[ArmModel], settings: GateSettings) -> None:
        names = [name for model in models for name in model.joint_names]
        self._still = (0.0,) * len(names)
        torso = dict.fromkeys(box for model in models for box in model.torso)
        fixed = [("the torso", box, Reason.TORSO) for box in torso]
        fixed += [(f"zone {z.name!r}", (z.low, z.high), Reason.KEEP_OUT_ZONE) for z in settings.keep_out]
        fixed += [("the workspace's edge", box, Reason.WORKSPACE) for box in _walls(settings.workspace)]
        world = '<geom size="1"/>' * MAX_OBSTACLES
        world += "".join(f"<geom {box_attributes(*box)}/>" for _, box, _ in fixed)
        world += "".join(chain_xml(model, extras=_link_xml(model)) for model in models)
        self.model = build_model(document_xml(world))
        self.data = mujoco.MjData(self.model)
        self.linked = [names.index(self.model.joint(j).name) for j in range(self.model.njnt)]
        """For each of the model's joints, its index among the robot's."""

        arms = [self._parts(model, names.index(model.joint_names[0])) for model in models]
        self.links, tools = [part for arm in arms for part in arm[:-1]], [arm[-1] for arm in arms]
        if settings.keep_out and (bare := unboxed_links(models)):
            raise InputError(f"gate.keep_out: {bare} Give it boxes in the model file, or remove the zones.")
        free = [
            part
            for model, arm in zip(models, arms, strict=True)
            for part in arm[:-1]
            if can_meet(model, 0, part.link)
        ]
        exposed = {Reason.TORSO: free, Reason.KEEP_OUT_ZONE: self.links}
        self.pairs = [
            (part, Part(geom, name, self._still), reason)
            for geom, (name, _, reason) in enumerate(fixed, start=MAX_OBSTACLES)
            for part in exposed.get(reason, tools)
        ]
        """The moving part, the other, and what it means if they meet. Obstacles are not among them."""
        for one, other in itertools.combinations(arms, 2):
            both = itertools.product(one[:-1], other[:-1])
            self.pairs += [(a, b, Reason.OTHER_ARM) for a, b in both if a in free or b in free]
        for model, arm in zip(models, arms, strict=True):
            both = itertools.product(arm[:-1], arm[:-1])
            self.pairs += [self._folded(a, b) for a, b in both if can_meet(model, b.link, a.link)]

    def _parts(self, model: ArmModel, first: int) -> list[Part]:
        """Each link's boxes, and last the tool point."""
        shapes = [
            (f"{model.side} link {number}", f"{model.side} {number}.{index}", number, corners(box))
            for number, link in enumerate(model.links, start=1)
            for index, box in enumerate(link.boxes)
        ]
        shapes.append(
            (f"the {model.side} tool", model.side, model.tool.after_joint, np.array([model.tool.position]))
        )
        parts = []
        for name, geom, number, points in shapes:
            reach = (*self._still[:first], *_reach(model, number, points), *self._still[first + number :])
            parts.append(Part(self.model.geom(geom).id, name, reach, model.joint_names[number - 1], number))
        return parts

    def _folded(self, outer: Part, inner: Part) -> tuple[Part, Part, Reason]:
        """The joints that carry both links do not change the distance between them."""
        between = tuple(0.0 if both else own for own, both in zip(outer.reach, inner.reach, strict=True))
        return outer._replace(reach=between), inner._replace(reach=self._still), Reason.OWN_ARM


def unboxed_links(models: Sequence[ArmModel]) -> str | None:
    """Says which link nothing could be kept clear of, if there is one."""
    for model in models:
        ends = [*(link.point for link in model.links[1:]), model.tool.position]
        for number, (link, end) in enumerate(zip(model.links, ends, strict=True), start=1):
            if not link.boxes and math.dist(link.point, end) > _SHORTEST_LINK:
                return f"link {number} of the {model.side} arm has no link.boxes, so it cannot be checked."
    return None


def _link_xml(model: ArmModel) -> dict[int, str]:
    xml = {
        number: "".join(
            f'<geom name="{model.side} {number}.{index}" {box_attributes(*box)}/>'
            for index, box in enumerate(link.boxes)
        )
        for number, link in enumerate(model.links, start=1)
    }
    xml[model.tool.after_joint] += (
        f'<geom name="{model.side}" size="1e-4" pos="{numbers(model.tool.position)}"/>'
    )
    return xml


def _reach(model: ArmModel, number: int, points: Array) -> list[float]:
    """For joints 1 to `number`, a bound on how far from its axis any of that link's `points` can be."""
    reach, beyond = [], 0.0
    for link in reversed(model.links[:number]):
        offsets = points - link.point
        reach.append(beyond + float(np.linalg.norm(np.cross(offsets, link.axis), axis=1).max()))
        beyond += float(np.linalg.norm(offsets, axis=1).max())
        points = np.array([link.point])
    return reach[::-1]


def _walls(workspace: Region | None) -> list[Box]:
    """Six slabs that enclose it."""
    if workspace is None:
        return []
    walls = []
    for axis in range(3):
        for near, far in ((workspace.low[axis], -2.0 * FAR), (workspace.high[axis], 2.0 * FAR)):
            low, high = [-2.0 * FAR] * 3, [2.0 * FAR] * 3
            low[axis], high[axis] = sorted((near, far))
            walls.append(((low[0], low[1], low[2]), (high[0], high[1], high[2])))
    return walls
