"""A task's world: it is reset from a seed, watched, and judged. Its physics runs in another thread."""

import math
from collections.abc import Mapping
from random import Random
from typing import Annotated, Any, NamedTuple

import mujoco
import numpy as np

from cmvr_es.base.channels import Channel, FromDevice
from cmvr_es.base.compiled import compiled
from cmvr_es.base.errors import InputError
from cmvr_es.base.joints import Vector
from cmvr_es.base.native import DOUBLE, address_of, memcpy, size_of
from cmvr_es.base.records import Floats, Record
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.sim.scene_model import ROBOT, scene_model

MOST_COORDINATES = 256
_MOST_TURN = 0.25
"""Radians about the upright, at a reset."""
_AT_REST, _LET_GO = 0.03, 0.05
"""M/s; and metres from an object to the nearest finger."""
_Coordinates = Annotated[Floats, MOST_COORDINATES]


class _State(Record):
    time: float
    resets: int
    qpos: _Coordinates
    qvel: _Coordinates


class SceneCore(Record):
    """The physics thread's side. The robot's coordinates follow the scene's own, and are never reset."""

    qpos: int
    qvel: int
    nq: int
    nv: int
    own_nq: int
    own_nv: int
    state: _State
    wanted: _State
    resets: Channel
    states: Channel

    @compiled
    def take_reset(self) -> None:
        if self.resets.fetch(address_of(self.wanted), size_of(self.wanted)):
            memcpy(self.qpos, address_of(self.wanted.qpos), DOUBLE * self.own_nq)
            memcpy(self.qvel, address_of(self.wanted.qvel), DOUBLE * self.own_nv)
            self.state.resets = self.wanted.resets

    @compiled
    def publish(self, time: float) -> None:
        self.state.time = time
        memcpy(address_of(self.state.qpos), self.qpos, DOUBLE * self.nq)
        memcpy(address_of(self.state.qvel), self.qvel, DOUBLE * self.nv)
        self.states.publish(address_of(self.state), size_of(self.state))


class Snapshot(NamedTuple):
    time: float
    """When the physics was so, on the edge's clock."""
    qpos: Vector
    """Of `scene_model`."""


class SceneView(NamedTuple):
    time: float
    seed: int | None
    objects: dict[str, Vector]
    """Each free body's x, y, z, and its quaternion w, x, y, z, in the base frame."""
    goal: Vector | None
    success: bool | None
    """None in a scene with no goal."""


class Scene:
    """Trio's side. `model` and `data` belong to the physics."""

    def __init__(self, settings: RobotSettings) -> None:
        self.model = model = scene_model(settings)
        self.data, self._seen = mujoco.MjData(model), mujoco.MjData(model)
        if model.nq > MOST_COORDINATES:
            raise InputError(
                f"simulation.scene: has {model.nq} coordinates, over {MOST_COORDINATES}. Remove objects."
            )
        first = next(joint for joint in range(model.njnt) if model.joint(joint).name.startswith(ROBOT))
        self.core = SceneCore(self.data.qpos.ctypes.data, self.data.qvel.ctypes.data, model.nq, model.nv)
        self.core.own_nq, self.core.own_nv = model.jnt_qposadr[first], model.jnt_dofadr[first]
        self.core.resets, self.core.states = Channel(_State), Channel(_State)
        self._states, self._scatter = FromDevice(self.core.states, _State), settings.simulation.scatter
        self._free = np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_FREE)
        self._fingers = [
            g for g in range(model.ngeom) if model.body(model.geom_bodyid[g]).name.endswith("_finger")
        ]
        self._goal = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SITE, "goal")
        self._seeds: list[int | None] = [None, None]
        """The one before the newest reset, and that one's."""
        self._resets = 0

    def reset(self, seed: int) -> None:
        """Puts all back as the file has it, with each free body moved and turned a little.

        It takes a step.
        """
        chance, self._resets = Random(seed), self._resets + 1
        qpos = self.model.qpos0.copy()
        for at in self.model.jnt_qposadr[self._free]:
            qpos[at : at + 2] += [chance.uniform(-self._scatter, self._scatter) for _ in "xy"]
            half = chance.uniform(-_MOST_TURN, _MOST_TURN) / 2.0 * bool(self._scatter)
            turn = np.array([math.cos(half), 0.0, 0.0, math.sin(half)])
            mujoco.mju_mulQuat(qpos[at + 3 : at + 7], turn, qpos[at + 3 : at + 7].copy())
        state = _State(resets=self._resets)
        state.qpos[: len(qpos)], self._seeds = qpos.tolist(), [self._seeds[1], seed]
        self.core.resets.send(state)

    @property
    def is_resetting(self) -> bool:
        return self._states.peek().resets != self._resets

    def snapshot(self) -> Snapshot:
        state = self._states.peek()
        return Snapshot(state.time, tuple(state.qpos[: self.model.nq]))

    def view(self) -> SceneView:
        model, data, state = self.model, self._seen, self._states.peek()
        data.qpos[:], data.qvel[:] = state.qpos[: model.nq], state.qvel[: model.nv]
        mujoco.mj_kinematics(model, data)
        objects = {
            model.body(body).name or f"object_{body}": (*data.xpos[body].tolist(), *data.xquat[body].tolist())
            for body in model.jnt_bodyid[self._free]
        }
        has_goal = self._goal >= 0 and len(self._free) > 0
        goal = tuple(data.site_xpos[self._goal].tolist()) if has_goal else None
        seed = self._seeds[state.resets == self._resets]
        return SceneView(state.time, seed, objects, goal, self._is_done() if has_goal else None)

    def _is_done(self) -> bool:
        """The first free body lies in the goal, at rest, and no finger is on it."""
        model, data, joint = self.model, self._seen, self._free[0]
        body, dof = model.jnt_bodyid[joint], model.jnt_dofadr[joint]
        within = data.site_xmat[self._goal].reshape(3, 3).T @ (data.xipos[body] - data.site_xpos[self._goal])
        size = model.site_size[self._goal]
        is_box = model.site_type[self._goal] == mujoco.mjtGeom.mjGEOM_BOX
        is_inside = np.all(np.abs(within) <= size) if is_box else np.linalg.norm(within) <= size[0]
        if not is_inside or np.linalg.norm(data.qvel[dof : dof + 3]) > _AT_REST:
            return False
        shapes = np.flatnonzero(model.geom_bodyid == body)
        gaps = (
            mujoco.mj_geomDistance(model, data, a, b, _LET_GO, None) for a in shapes for b in self._fingers
        )
        return all(gap >= 0.002 for gap in gaps)

    def document(self) -> Mapping[str, Any]:
        return self.view()._asdict()
