"""Chooses where a simulated arm starts, and where its wall stands, by rehearsing the wearer's script."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from cmvr_es.algorithms.collision import ENTRIES as COLLISION_ENTRIES
from cmvr_es.algorithms.collision import PathChecker
from cmvr_es.base.compiled import entry, prepare
from cmvr_es.base.joint_records import Reading, Target
from cmvr_es.base.joints import Vector, zeros
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import Array, Dynamics, RigidBody
from cmvr_es.base.models.sizing import manipulability, sampled_poses, size_of, tool_jacobian
from cmvr_es.base.records import Record, fill
from cmvr_es.base.settings.loading import load_ume_settings
from cmvr_es.base.settings.robot import GateSettings
from cmvr_es.control.ume.coupling import Coupling
from cmvr_es.sim.operator import FREE_UNTIL, STEADY_FROM, WALL_X, Operator
from cmvr_es.sim.rig import hanging_pose

_STEP, _FREE_SECONDS = 0.025, 3.0
_PLACES = [(0.42, 0.15), (0.42, 0.35), (0.3, 0.3), (0.35, -0.15), (0.5, 0.0), (0.25, 0.5)]
"""For the tool: forward and up from the second joint, as shares of the reach."""
_SEEDS, _ITERATIONS, _REHEARSED = 5, 20, 10
_ROOM, _ROOMY = 0.03, 0.8
"""Metres between the links; and radians to a joint's limit."""
_DEPTH = 0.3
"""The share of the wearer's reach for the wall that lies beyond it."""


class Stage(NamedTuple):
    start: Vector
    wall_x: float


class _Rehearsal(Record):
    coupling: Coupling
    leader: Dynamics
    wearer: Reading
    target: Target

    @entry
    def step(self, begins: bool) -> None:
        self.leader.place(self.wearer.q, 0)
        if begins:
            self.coupling.seed(self.leader, self.wearer, self.target.q)
        self.coupling.aim(self.leader, self.wearer, _STEP, self.target)


STAGING_ENTRIES = (_Rehearsal.step, *COLLISION_ENTRIES)


@cache
def stage_for(model: ArmModel) -> Stage:
    """Raises `InputError` for an arm that cannot be teleoperated."""
    if model.names_motors and model.shoulder:
        return Stage(hanging_pose(model), WALL_X)
    prepare(*STAGING_ENTRIES)
    director = _Director(model)
    starts = director.likely_starts() if director.rehearsal.coupling.follows_pose else [hanging_pose(model)]
    return min(map(director.rehearse, starts))[1]


class _Director:
    def __init__(self, model: ArmModel) -> None:
        leader, settings = load_model(f"ume_{model.side}"), load_ume_settings(None, {"arms": model.side})
        self.rehearsal = _Rehearsal(Coupling(leader, model, settings, 0), Dynamics(leader))
        self._model, self._body, self._size = model, RigidBody(model), size_of(model)
        self._count, self._hanging = model.tool.after_joint, hanging_pose(model)
        self._lower, self._upper = (np.array(ends[: self._count]) for ends in (model.lower, model.upper))
        self._checker = PathChecker([model], GateSettings.model_construct(margin=_ROOM))
        self._free, self._press = (
            _script(model, *part) for part in (("free", _FREE_SECONDS), ("wall", STEADY_FROM))
        )

    def likely_starts(self) -> list[Vector]:
        """Poses with the tool in front of the arm, the most promising first."""
        seeds = np.clip(sampled_poses(self._model)[:, : self._count], -math.pi, math.pi)
        poses = [
            self._reach(self._model.links[1].point + self._size.reach * np.array([x, 0.0, z]), 0.7 * seed)
            for number, (x, z) in enumerate(_PLACES)
            for seed in seeds[number * _SEEDS :][:_SEEDS]
        ]
        return sorted(poses, key=self._awkwardness)[:_REHEARSED]

    def _reach(self, goal: Array, q: Array) -> Vector:
        """The hand is turned forward and down, where that is free."""
        margin = np.minimum(0.5, (self._upper - self._lower) / 4.0)
        for _ in range(_ITERATIONS):
            jacobian = tool_jacobian(self._body, self._model, pose := self._whole(q))
            tool, axis = np.array(self._body.tool_pose(pose)[0]), self._body.axes[self._count - 1]
            pointing = axis * np.sign(axis @ (tool - self._body.anchors[self._count - 2]) + 1e-9)
            rows = np.vstack([jacobian[:3] / self._size.reach, 0.15 * np.cross(jacobian[3:].T, pointing).T])
            error = np.concatenate([(goal - tool) / self._size.reach, 0.15 * ((0.6, 0.0, -0.8) - pointing)])
            step = np.linalg.solve(rows.T @ rows + 0.01 * np.eye(self._count), rows.T @ error)
            q = np.clip(q + np.clip(step, -0.6, 0.6), self._lower + margin, self._upper - margin)
        return self._whole(np.round(q, 2))

    def _whole(self, q: Array) -> Vector:
        return (*q.tolist(), *self._hanging[self._count :])

    def _awkwardness(self, pose: Vector) -> float:
        """Of one pose. Near 0 is good, and 1 or more is to be avoided."""
        model, body, size, q = self._model, self._body, self._size, np.array(pose[: self._count])
        dexterity = manipulability(tool_jacobian(body, model, pose), size.reach) / size.dexterity
        lowest = min(body.anchors[1:, 2].min(), body.tool_pose(pose)[0][2]) - model.links[0].point[2]
        limits = [joint.max_torque or math.inf for joint in model.joints]
        load = np.abs(np.divide(body.torque(pose, zeros(len(pose))), limits)).max()
        room = np.minimum(q - self._lower, self._upper - q).min()
        return float(
            0.05 / (dexterity + 0.01)
            + max(0.0, 1.0 - room / _ROOMY) ** 2
            + max(0.0, -lowest / size.reach)
            + 10.0 * max(0.0, load - 0.5)
            + 3.0 * bool(self._checker.intrusions(np.append(pose, 0.0)))
            + 0.05 * np.abs(q).mean()
        )

    def rehearse(self, start: Vector) -> tuple[float, Stage]:
        """How badly the demo would go from there."""
        free, press = self._follow(start, self._free), self._follow(start, self._press)
        forward = [self._body.tool_pose(q)[0][0] for q in press.tolist()]
        swing = max(forward[: round((FREE_UNTIL + 0.3) / _STEP)])
        wall = forward[-1] - _DEPTH * (forward[-1] - swing)
        poses = [*free[:: len(free) // 8].tolist(), *press[::-1][:: len(press) // 6].tolist()]
        limits = [joint.max_velocity or math.inf for joint in self._model.joints]
        hurry = np.abs(np.diff(free, axis=0) / _STEP / limits).max()
        lurch = np.abs(np.diff(free[:, : self._count], 2, axis=0)).max() / _STEP**2
        cost = max(self._awkwardness(tuple(pose)) for pose in poses) + hurry**2 + lurch / 20.0
        cost += 3.0 * max(0.0, 1.0 - (forward[-1] - swing) / (0.15 * self._size.reach))
        return float(cost), Stage(start, max(0.15, round(wall, 3)))

    def _follow(self, start: Vector, script: Array) -> Array:
        rehearsal, path = self.rehearsal, []
        fill(rehearsal.target.q, start)
        for number, (q, dq) in enumerate(
            zip(script.tolist(), np.gradient(script, _STEP, axis=0).tolist(), strict=True)
        ):
            fill(rehearsal.wearer.q, q)
            fill(rehearsal.wearer.dq, dq)
            rehearsal.step(number == 0)
            path.append(rehearsal.target.positions)
        return np.array(path)


def _script(model: ArmModel, scenario: str, seconds: float) -> Array:
    wearer = Operator(model.side, scenario)
    wearer.waits_to_reach = False
    return np.array([wearer.aim(time) for time in np.arange(0.0, seconds, _STEP).tolist()])
