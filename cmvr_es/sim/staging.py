"""Chooses where a simulated arm starts, and where its wall stands, by rehearsing the wearer's script."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from cmvr_es.algorithms.collision import ENTRIES as COLLISION_ENTRIES
from cmvr_es.algorithms.collision import PathChecker
from cmvr_es.base.compiled import entry, prepare
from cmvr_es.base.joint_records import Reading, Target
from cmvr_es.base.joints import Vector, clamp, zeros
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import Array, Dynamics, RigidBody
from cmvr_es.base.models.sizing import manipulability, sampled_poses, servo_defaults, size_of, tool_jacobian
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
_ROOM, _ROOMY = 0.04, 0.8
"""Metres between the links; and radians to a joint's limit."""
_GENTLE, _EFFORT = 0.6, 0.6
"""The share of the swing that starts are compared at, and of its limits that an arm is then asked for."""
_DEPTH = 0.15
"""The share of the wearer's reach for the wall that lies beyond it."""


class Stage(NamedTuple):
    start: Vector
    wall_x: float
    swing: float = 1.0
    """The share of the wearer's usual swing that the arm has the speed for."""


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
    if model == load_model(f"openarm_{model.side}"):
        return Stage(hanging_pose(model), WALL_X)
    prepare(*STAGING_ENTRIES)
    director = _Director(model)
    if model.names_motors:  # It has no brakes.
        return Stage(hanging_pose(model), director.wall_x(hanging_pose(model), 1.0))
    starts = director.likely_starts() if director.rehearsal.coupling.follows_pose else [hanging_pose(model)]
    start = min(starts, key=director.cost)
    swing = director.swing_from(start)
    return Stage(start, director.wall_x(start, swing), swing)


class _Director:
    def __init__(self, model: ArmModel) -> None:
        leader, settings = load_model(f"ume_{model.side}"), load_ume_settings(None, {"arms": model.side})
        self.rehearsal = _Rehearsal(Coupling(leader, model, settings, 0), Dynamics(leader))
        self._model, self._body, self._size = model, RigidBody(model), size_of(model)
        self._count, self._hanging = model.tool.after_joint, hanging_pose(model)
        self._lower, self._upper = (np.array(ends[: self._count]) for ends in (model.lower, model.upper))
        self._limits = {} if model.names_motors else servo_defaults(model)
        self._checker = PathChecker([model], GateSettings.model_construct(margin=_ROOM))
        self._free, self._press = _script(model, "free", _GENTLE), _script(model, "wall", _GENTLE)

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
            + 3.0
            * max(
                (1.0 - near.value / _ROOM for near in self._checker.intrusions(np.append(pose, 0.0))),
                default=0.0,
            )
            + 0.05 * np.abs(q).mean()
        )

    def cost(self, start: Vector) -> float:
        """How badly the demo would go from there."""
        free, press = self._follow(start, self._free), self._follow(start, self._press)
        poses = [*free[:: len(free) // 8].tolist(), *press[::-1][:: len(press) // 6].tolist()]
        advance = self._forward(press[-1]) - self._forward(press[0])
        cost = max(self._awkwardness(tuple(pose)) for pose in poses) + max(map(self._strain, (free, press)))
        return cost + 5.0 * max(0.0, 1.0 - advance / (0.38 * self._size.reach))

    def swing_from(self, start: Vector) -> float:
        return round(clamp(_GENTLE * _EFFORT / self._strain(self._follow(start, self._free)), 0.2, 1.0), 2)

    def wall_x(self, start: Vector, swing: float) -> float:
        """Clear of the free swing, and short of the press."""
        forward = list(map(self._forward, self._follow(start, _script(self._model, "wall", swing))))
        free = max(forward[: round((FREE_UNTIL + 0.5) / _STEP)])
        return round(
            max(0.15, forward[-1] - _DEPTH * (forward[-1] - forward[0]), (free + forward[-1]) / 2.0), 3
        )

    def _forward(self, q: Array) -> float:
        return self._body.tool_pose(q.tolist())[0][0]

    def _strain(self, path: Array) -> float:
        """The largest share of a limit on speed or acceleration that it needs."""
        limits = self._limits["servo.max_velocity"], self._limits["servo.max_acceleration"]
        shares = [np.diff(path, order, axis=0) / _STEP**order / most for order, most in enumerate(limits, 1)]
        return max(1e-3, *(float(np.abs(share[:, : self._count]).max()) for share in shares))

    def _follow(self, start: Vector, script: Array) -> Array:
        rehearsal, path = self.rehearsal, []
        fill(rehearsal.target.q, start)
        for number, (q, dq) in enumerate(
            zip(script.tolist(), np.array(np.gradient(script, _STEP, axis=0)).tolist(), strict=True)
        ):
            fill(rehearsal.wearer.q, q)
            fill(rehearsal.wearer.dq, dq)
            rehearsal.step(number == 0)
            path.append(rehearsal.target.positions)
        return np.array(path)


def _script(model: ArmModel, scenario: str, swing: float) -> Array:
    wearer = Operator(model.side, scenario)
    wearer.swing_wide()  # It goes furthest forward and back, and the campaign uses the same stage.
    wearer.waits_to_reach, wearer.swing = False, swing
    seconds = STEADY_FROM if scenario == "wall" else _FREE_SECONDS
    return np.array([wearer.aim(time) for time in np.arange(0.0, seconds, _STEP).tolist()])
