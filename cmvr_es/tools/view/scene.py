"""Turns a snapshot into solids, each with its role. No browser is involved."""

from collections import defaultdict
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

import numpy as np

from cmvr_es.algorithms.retarget import GripperRetargeter, Retargeter
from cmvr_es.base.joint_records import Target
from cmvr_es.base.joints import Side, Vector, zeros
from cmvr_es.base.models.rigid_body import Array, Dynamics
from cmvr_es.base.proposals import Shape
from cmvr_es.tools import colours
from cmvr_es.tools.view.figure import Figure
from cmvr_es.tools.view.snapshot import Snapshot
from cmvr_es.tools.view.solids import Solid, ball, box, cage, rod
from cmvr_es.tools.view.stage import Stage

CONTACT_FORCE = 4.0
"""Newtons. Less than this is not drawn: it may be friction, or an error in the model."""
FELT_FORCE = 0.5
_METRES_A_NEWTON, _LONGEST_FORCE = 0.02, 0.5
_SAME_PLACE = 0.005
"""Metres."""
_PREVIEW_SPEED = 6.0


class Role(Enum):
    """Its name in the legend, its colour and its opacity."""

    LEADER = ("leader", colours.LEADER, 1.0)
    FOLLOWER = ("follower", colours.FOLLOWER, 1.0)
    TARGET = ("target", (0, 190, 140), 0.45)
    CONTACT = ("contact force", (225, 20, 40), 1.0)
    FELT = ("felt force", (200, 0, 200), 1.0)
    OBJECT = ("object", (150, 45, 30), 1.0)
    FIXTURE = ("fixture", (70, 110, 100), 0.6)
    GROUND = ("table or ground", (194, 163, 122), 1.0)
    OBSTACLE = ("obstacle", (130, 70, 190), 0.7)
    KEEP_OUT = ("keep-out zone", (225, 90, 160), 0.3)
    WORKSPACE = ("workspace", (86, 180, 233), 1.0)
    WALL = ("simulated wall", (120, 150, 180), 0.25)
    STALE = ("stale", (130, 130, 130), 0.4)
    BODY = ("body or stand", (150, 157, 168), 1.0)
    FLOOR = ("floor, in 0.2 m squares", (205, 208, 214), 1.0)

    def __init__(self, label: str, colour: tuple[int, int, int], opacity: float) -> None:
        self.label, self.colour, self.opacity = label, colour, opacity


class Picture(NamedTuple):
    solids: dict[Role, list[Solid]]
    target: dict[Side, Vector]
    force: dict[Side, float]
    """Newtons, for each arm that is in contact."""
    felt: dict[Side, float]
    """Newtons at each of the wearer's hands."""
    arms: list[Solid]
    """What must stay in frame: the arms, and any contact."""


class _Preview:
    """Where `engage` would send the robot: a wrong zero or sign shows before anything has torque."""

    def __init__(self, stage: Stage, side: Side) -> None:
        leader, follower = stage.leaders[side], stage.followers[side]
        self._body, self._rest = Dynamics(leader), zeros(len(follower.joints))
        self._arm = Retargeter(leader, follower, _PREVIEW_SPEED)
        self._gripper = GripperRetargeter(leader, follower, _PREVIEW_SPEED, stage.gripper_closed.get(side))

    def target(self, q: Vector, follower_q: Vector | None) -> Vector:
        leader, follower = Target.of(q, zeros(len(q))), Target.of(follower_q or self._rest, self._rest)
        self._body.place(leader.q)
        self._arm.seed(self._body, leader.q, follower.q, 0)
        self._arm.step(self._body, leader.q, leader.dq, 0.0, follower, 0)
        self._gripper.seed(q[-1])
        return (*follower.positions, self._gripper.joint.q)[: len(self._rest)]


class Scene:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        hands = stage.props.hands if stage.props else {}
        self._followers = {
            side: Figure(model, hand=hands.get(side, ()), meshes=stage.meshes[side])
            for side, model in stage.followers.items()
        }
        self._leaders = {side: Figure(model, stage.leader_origin) for side, model in stage.leaders.items()}
        self._previews = {side: _Preview(stage, side) for side in stage.copied}
        bases = {solid for side in stage.followers for solid in _base(stage, side)}
        self._bodies = [*bases, *(_wearer(stage.leader_origin) if stage.leaders else ())]

    def picture(self, seen: Snapshot, now: float) -> Picture:
        solids: dict[Role, list[Solid]] = defaultdict(list, {Role.BODY: self._bodies})
        leader_live, follower_live = seen.leader.age(now) is None, seen.follower.age(now) is None
        for side, q in seen.leader.q.items():
            solids[Role.LEADER if leader_live else Role.STALE] += self._leaders[side].solids(q)
        followers = {side: self._followers[side].solids(q) for side, q in seen.follower.q.items()}
        for arm in followers.values():
            solids[Role.FOLLOWER if follower_live else Role.STALE] += arm
        arms = [solid for role in (Role.LEADER, Role.FOLLOWER, Role.STALE) for solid in solids.get(role, ())]

        target_live = leader_live if self._leaders else follower_live
        target = (seen.target or self._preview(seen)) if target_live else {}
        for side, q in target.items():
            ghost = self._followers[side].solids(q)
            if side in followers:  # Where the two coincide, their surfaces would flicker.
                ghost = [a for a, b in zip(ghost, followers[side], strict=True) if a.gap(b) > _SAME_PLACE]
            solids[Role.TARGET] += ghost

        forces = {}
        for side in seen.effort.keys() & seen.follower.q.keys() if follower_live else ():
            figure, q = self._followers[side], seen.follower.q[side]
            force, tool = figure.tool_force(q, seen.effort[side]), figure.tool(q)
            if (newtons := float(np.linalg.norm(force))) >= CONTACT_FORCE:
                forces[side] = newtons
                solids[Role.CONTACT] += _arrow(tool, force, 0.08)
                arms += solids[Role.CONTACT]

        felt = {}
        for side in seen.feedback.keys() & seen.leader.q.keys() if leader_live else ():
            figure, q = self._leaders[side], seen.leader.q[side]
            force = figure.tool_force(q, seen.feedback[side])
            felt[side] = float(np.linalg.norm(force))
            if felt[side] >= FELT_FORCE:
                solids[Role.FELT] += _arrow(figure.tool(q), force, 0.05)

        for role, solid in self._surroundings(seen):
            solids[Role.STALE if role in (Role.OBSTACLE, Role.OBJECT) and not follower_live else role].append(
                solid
            )
        return Picture(dict(solids), target, forces, felt, arms)

    def _preview(self, seen: Snapshot) -> dict[Side, Vector]:
        """A robot that follows the hand has none, since `engage` leaves it where it is."""
        return {
            side: self._previews[side].target(q, seen.follower.q.get(side))
            for side, q in seen.leader.q.items()
            if side in self._previews
        }

    def _surroundings(self, seen: Snapshot) -> Iterator[tuple[Role, Solid]]:
        if props := self._stage.props:
            yield from ((Role.GROUND, solid) for solid in props.ground)
            yield from ((Role.FIXTURE, solid) for solid in props.fixtures)
            for name, pose in seen.scene.get("objects", {}).items():
                yield from ((Role.OBJECT, solid.placed(pose)) for solid in props.objects.get(name, ()))
        for obstacle in seen.gate.get("obstacles", ()):
            shape, size, position = obstacle["shape"], obstacle["size"], obstacle["position"]
            yield Role.OBSTACLE, Solid(Shape(shape), tuple(size), tuple(position))
        for zone in seen.gate.get("keep_out", ()):
            yield Role.KEEP_OUT, box(zone["low"], zone["high"])
        if workspace := seen.gate.get("workspace"):
            yield from ((Role.WORKSPACE, edge) for edge in cage(workspace["low"], workspace["high"]))
        if (x := self._stage.wall_x) is not None:
            floor, bases = (
                self._stage.floor,
                [arm.links[0].point[1] for arm in self._stage.followers.values()],
            )
            half = 0.45 + max(map(abs, bases))
            yield Role.WALL, box((x, -half, floor), (x + 0.01, half, floor + 0.85))


def _base(stage: Stage, side: Side) -> list[Solid]:
    meshes = [solid for part in stage.meshes[side] if not part.link for solid in part.at(0.0)]
    return meshes or [box(*corners) for corners in stage.followers[side].torso]


def _arrow(start: Array, force: Array, diameter: float) -> list[Solid]:
    end = start + force * min(_METRES_A_NEWTON, _LONGEST_FORCE / np.linalg.norm(force))
    return [ball(start, diameter), rod(start, end, 0.014)]


def _wearer(origin: Vector) -> list[Solid]:
    """A chest, a head and a nose, which show where the exoskeleton faces."""
    chest = box((0.03, -0.14, -0.42), (0.17, 0.14, 0.03))
    parts = [chest, ball((0.1, 0.0, 0.14), 0.18), ball((0.19, 0.0, 0.135), 0.035)]
    return [part.moved(np.eye(3), origin) for part in parts]
