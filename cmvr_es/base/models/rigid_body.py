"""Kinematics and inverse dynamics of one arm, in its base frame."""

from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import NDArray

from cmvr_es.base.joints import Vector, zeros
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.mjcf import chain_xml, document_xml

Array = NDArray[np.float64]
EARTH_GRAVITY: Vector = (0.0, 0.0, -9.81)


class RigidBody:
    """Holds scratch state, so each thread needs its own. The arrays are views that each call rewrites."""

    def __init__(self, model: ArmModel, gravity: Vector = EARTH_GRAVITY) -> None:
        self._model = mujoco.MjModel.from_xml_string(document_xml(chain_xml(model)))
        self._model.opt.gravity[:] = gravity
        self._data = mujoco.MjData(self._model)
        self._tool = model.tool
        self._links = len(model.links)
        self._massless = zeros(len(model.joints) - self._links)
        self._torque = np.zeros(self._links)
        # Looking these up on MjData costs more than the computation that fills them.
        self._q, self._dq = self._data.qpos, self._data.qvel
        self.axes: Array = self._data.xaxis
        """Each joint's axis, one a row."""
        self.anchors: Array = self._data.xanchor
        """A point on each joint's axis."""
        self.rotations: Array = self._data.xmat.reshape(-1, 3, 3)
        """How far the link after joint n has turned from the zero pose; index 0 is the base."""
        self.translations: Array = self._data.xpos
        """With `rotations`, carries a point of link n from the zero pose to the present one."""

    def place(self, q: Sequence[float]) -> None:
        self._q[:] = q[: self._links]
        mujoco.mj_kinematics(self._model, self._data)

    def tool_pose(self, q: Sequence[float]) -> tuple[Vector, Vector]:
        """Its position, and its orientation as a quaternion: w, x, y, z. Also places the arm at `q`."""
        self.place(q)
        tool, quaternion = self._tool, np.empty(4)
        rotation = self.rotations[tool.after_joint]
        mujoco.mju_mat2Quat(quaternion, (rotation @ tool.rotation).ravel())
        position = rotation @ tool.position + self.translations[tool.after_joint]
        return tuple(position.tolist()), tuple(quaternion.tolist())

    def torque(self, q: Sequence[float], dq: Sequence[float], ddq: Sequence[float] | None = None) -> Vector:
        """Inverse dynamics, with zero acceleration unless it is given. Also places the arm at `q`."""
        model, data = self._model, self._data
        self.place(q)
        self._dq[:] = dq[: self._links]
        if ddq is not None:
            data.qacc[:] = ddq[: self._links]
        mujoco.mj_comPos(model, data)
        mujoco.mj_comVel(model, data)
        mujoco.mj_rne(model, data, ddq is not None, self._torque)
        return (*self._torque.tolist(), *self._massless)
