"""Kinematics and inverse dynamics of one arm, in its base frame."""

import math
from collections.abc import Sequence
from typing import Annotated

import mujoco
import numpy as np
from numpy.typing import NDArray

from cmvr_es.base.compiled import compiled
from cmvr_es.base.joints import Vector, zeros
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.mjcf import build_model, chain_xml, document_xml
from cmvr_es.base.native import DOUBLE, address_of, memcpy, mj_com_pos, mj_com_vel, mj_kinematics, mj_rne
from cmvr_es.base.records import MAX_ARM_JOINTS, ArmJoints, Floats, Record, Triple
from cmvr_es.base.records import Array as Fixed

Array = NDArray[np.float64]
Rows = Annotated[Fixed[Triple], 3]
"""A 3 x 3 matrix."""
EARTH_GRAVITY: Vector = (0.0, 0.0, -9.81)


class RigidBody:
    """For Python. It holds scratch state, so each thread needs its own, and each call rewrites its arrays."""

    def __init__(self, model: ArmModel, gravity: Vector = EARTH_GRAVITY) -> None:
        self.model = build_model(document_xml(chain_xml(model)))
        self.model.opt.gravity[:] = gravity
        self.data = mujoco.MjData(self.model)
        self._tool = model.tool
        self._links = len(model.links)
        self._massless = zeros(len(model.joints) - self._links)
        self._torque = np.zeros(self._links)
        # Looking these up on MjData costs more than the computation that fills them.
        self._q, self._dq = self.data.qpos, self.data.qvel
        self.axes: Array = self.data.xaxis
        """Each joint's axis, one a row."""
        self.anchors: Array = self.data.xanchor
        """A point on each joint's axis."""
        self.rotations: Array = self.data.xmat.reshape(-1, 3, 3)
        """How far the link after joint n has turned from the zero pose; index 0 is the base."""
        self.translations: Array = self.data.xpos
        """With `rotations`, carries a point of link n from the zero pose to the present one."""

    def place(self, q: Sequence[float]) -> None:
        self._q[:] = q[: self._links]
        mujoco.mj_kinematics(self.model, self.data)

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
        model, data = self.model, self.data
        self.place(q)
        self._dq[:] = dq[: self._links]
        if ddq is not None:
            data.qacc[:] = ddq[: self._links]
        mujoco.mj_comPos(model, data)
        mujoco.mj_comVel(model, data)
        mujoco.mj_rne(model, data, ddq is not None, self._torque)
        return (*self._torque.tolist(), *self._massless)


class Dynamics(Record):
    """Compiled code's handle on a `RigidBody`. Joint vectors are read from index `first` on."""

    links: int
    axes: Annotated[Fixed[Triple], MAX_ARM_JOINTS]
    rotations: Annotated[Fixed[Rows], MAX_ARM_JOINTS + 1]
    torque: ArmJoints
    """The last inverse dynamics, in Nm. Joints without a link stay at zero."""
    staged: ArmJoints
    tool_link: int
    tool: Triple
    """With all joints at zero."""
    origin: Triple
    anchor: Triple
    model: int
    data: int
    qpos: int
    qvel: int
    qacc: int
    xaxis: int
    xmat: int
    xpos: int
    xanchor: int
    gravity: int
    body: object

    def __init__(self, model: ArmModel, gravity: Vector = EARTH_GRAVITY) -> None:
        self.body = body = RigidBody(model, gravity)
        self.links, self.model, self.data = len(model.links), body.model._address, body.data._address
        self.tool_link, self.tool[:] = model.tool.after_joint, model.tool.position
        self.gravity = body.model.opt.gravity.ctypes.data
        assert body.model.nq == body.model.nv == body.model.nbody - 1 == self.links <= MAX_ARM_JOINTS
        for name in ("qpos", "qvel", "qacc", "xaxis", "xmat", "xpos", "xanchor"):
            setattr(self, name, getattr(body.data, name).ctypes.data)

    @compiled
    def place(self, q: Floats, first: int = 0) -> None:
        """Fills `axes` and `rotations`, which are as `RigidBody`'s."""
        if not self.model:
            raise ValueError("this record was never given a model")
        self._put(self.qpos, q, first)
        mj_kinematics(self.model, self.data)
        memcpy(address_of(self.axes), self.xaxis, 3 * DOUBLE * self.links)
        memcpy(address_of(self.rotations), self.xmat, 9 * DOUBLE * (self.links + 1))

    @compiled
    def steady_torque(self, q: Floats, dq: Floats, first: int = 0) -> None:
        """With no acceleration. Also places the arm at `q`."""
        self.place(q, first)
        self._put(self.qvel, dq, first)
        mj_com_pos(self.model, self.data)
        mj_com_vel(self.model, self.data)
        mj_rne(self.model, self.data, 0, address_of(self.torque))

    @compiled
    def add_acceleration(self, ddq: Floats, first: int = 0) -> None:
        """To the motion that `steady_torque` was last given."""
        self._put(self.qacc, ddq, first)
        mj_rne(self.model, self.data, 1, address_of(self.torque))

    @compiled
    def carried(self, point: Triple) -> tuple[float, float, float]:
        """Where a point of the tool's link is, as last placed. It is given with all joints at zero."""
        memcpy(address_of(self.origin), self.xpos + 3 * DOUBLE * self.tool_link, 3 * DOUBLE)
        r = self.origin
        for axis in range(3):
            row = self.rotations[self.tool_link][axis]
            r[axis] += row[0] * point[0] + row[1] * point[1] + row[2] * point[2]
        return r[0], r[1], r[2]

    @compiled
    def anchor_of(self, joint: int) -> tuple[float, float, float]:
        """A point on its axis, as last placed."""
        if not 0 <= joint < self.links:
            raise IndexError("there is no such joint")
        memcpy(address_of(self.anchor), self.xanchor + 3 * DOUBLE * joint, 3 * DOUBLE)
        return self.anchor[0], self.anchor[1], self.anchor[2]

    @compiled
    def tool_motion(self, joint: int) -> tuple[float, float, float]:
        """The tool's velocity for each rad/s of one joint, as last placed."""
        if not 0 <= joint < self.tool_link:
            return 0.0, 0.0, 0.0
        tool, anchor, a = self.carried(self.tool), self.anchor_of(joint), self.axes[joint]
        x, y, z = tool[0] - anchor[0], tool[1] - anchor[1], tool[2] - anchor[2]
        return a[1] * z - a[2] * y, a[2] * x - a[0] * z, a[0] * y - a[1] * x

    @compiled
    def set_gravity(self, gravity: Triple) -> None:
        memcpy(self.gravity, address_of(gravity), 3 * DOUBLE)

    @compiled
    def tool_speed(self, dq: Floats, first: int) -> float:
        """In m/s, as last placed."""
        vx = vy = vz = 0.0
        for joint in range(self.tool_link):
            (x, y, z), speed = self.tool_motion(joint), dq[first + joint]
            vx, vy, vz = vx + speed * x, vy + speed * y, vz + speed * z
        return math.sqrt(vx * vx + vy * vy + vz * vz)

    @compiled
    def _put(self, address: int, values: Floats, first: int) -> None:
        for link in range(self.links):  # Through `staged`, so that each index is checked.
            self.staged[link] = values[first + link]
        memcpy(address, address_of(self.staged), DOUBLE * self.links)
