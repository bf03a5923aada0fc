"""MuJoCo physics for one arm. On purpose, it is not quite the arm that the controller believes in."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from cmvr_es.base.joints import Vector, zeros
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.mjcf import chain_xml, document_xml, numbers
from cmvr_es.base.models.rigid_body import EARTH_GRAVITY
from cmvr_es.base.settings.robot import Payload
from cmvr_es.sim.motor import MOTORS

MASS_ERROR = 1.03
_HARD_STOP = 0.05
"""Radians beyond the model's range."""
_FINGERTIP_RADIUS = 0.02


class Friction(NamedTuple):
    coulomb: Vector
    """Nm"""
    viscous: Vector
    """Nm s/rad"""


OPENARM_FRICTION = Friction(  # As identified by Enactic's openarm_teleop.
    (0.306, 0.306, 0.40, 0.166, 0.050, 0.093, 0.172, 0.051),
    (0.063, 0.063, 0.604, 0.813, 0.029, 0.072, 0.084, 0.084),
)
UME_FRICTION = Friction((0.6,) * 4 + (0.05,) * 4, (0.6,) * 4 + (0.04,) * 4)  # Assumed: none is published.


class Plant:
    def __init__(
        self,
        model: ArmModel,
        friction: Friction,
        pose: Vector,
        gravity: Vector = EARTH_GRAVITY,
        wall_x: float | None = None,
        payload: Payload | None = None,
    ) -> None:
        self._model = physics = mujoco.MjModel.from_xml_string(_xml(model, wall_x, payload))
        self._data = data = mujoco.MjData(physics)
        self._options = physics.opt
        physics.opt.gravity[:] = gravity
        physics.dof_armature[:] = [MOTORS[joint.motor].rotor_inertia for joint in model.joints]
        physics.dof_frictionloss[:] = friction.coulomb
        physics.dof_damping[:] = self._viscous = friction.viscous
        physics.dof_solref[:, 0] = physics.jnt_solref[:, 0] = 0.008
        # MuJoCo's friction is soft. On a joint as light as a gripper, most of it would vanish at low speed.
        physics.dof_solimp[len(model.links) :, :2] = 0.99
        physics.jnt_limited[:] = True
        physics.jnt_range[:] = [
            (low - _HARD_STOP, high + _HARD_STOP) for low, high in zip(model.lower, model.upper, strict=True)
        ]
        self.stops = physics.jnt_range
        """Each joint's hard stops. Moving one in puts an object in the way."""
        self.q, self.dq, self.motor_torque = data.qpos, data.qvel, data.actuator_force
        self._drive, self._pull, self._sensors = data.ctrl, data.qfrc_applied, data.sensordata
        self._gains = physics.actuator_biasprm[:, 1:3]
        self._gains_now: list[tuple[float, float]] = []
        self.q[:] = pose

    @property
    def contact_force(self) -> float:
        """Newtons, normal to the wall."""
        return float(self._sensors[0])

    def attach_grip(self, stiffness: Vector, damping: Vector) -> None:
        """A spring and damper on each joint, anchored at zero; `step`'s `pull` moves the anchor."""
        self._model.jnt_stiffness[:] = stiffness
        self._model.dof_damping[:] = np.add(self._viscous, damping)

    def step(self, dt: float, targets: Sequence[Sequence[float]], pull: Sequence[float] | None) -> None:
        """The motors' own 20 kHz law is an actuator that MuJoCo integrates implicitly."""
        self._drive[:] = [kp * q + kd * dq + torque for q, dq, kp, kd, torque in targets]
        if (gains := [(-target[2], -target[3]) for target in targets]) != self._gains_now:
            self._gains[:] = self._gains_now = gains
        if pull is not None:
            self._pull[:] = pull
        self._options.timestep = dt
        mujoco.mj_step(self._model, self._data)


def _xml(model: ArmModel, wall_x: float | None, payload: Payload | None) -> str:
    tip = f'pos="{numbers(model.tool.position)}"'
    fingertip = (
        f'<geom size="{_FINGERTIP_RADIUS}" {tip} condim="1"/>'
        f'<site name="tip" size="{2 * _FINGERTIP_RADIUS}" {tip}/>'
    )
    load = ""
    if payload:
        where = numbers(model.tool.locate(payload.com))
        load = f'<body><inertial pos="{where}" mass="{payload.mass!r}" diaginertia="1e-4 1e-4 1e-4"/></body>'
    world = chain_xml(model, MASS_ERROR, {model.tool.after_joint: fingertip + load})
    for name in model.joint_names[len(model.links) :]:
        inertial = f'<inertial pos="{numbers(zeros(3))}" mass="0.05" diaginertia="1e-4 1e-4 1e-4"/>'
        world += f'<body><joint name="{name}"/>{inertial}</body>'
    if wall_x is not None:
        world += f'<geom type="plane" size="1 1 1" pos="{wall_x} 0 0" zaxis="-1 0 0" condim="1"/>'
    actuators = "".join(
        f'<general joint="{name}" biastype="affine" forcerange="{-cap} {cap}"/>'
        for name, cap in zip(
            model.joint_names, (MOTORS[j.motor].torque_cap for j in model.joints), strict=True
        )
    )
    return document_xml(
        world,
        '<option integrator="implicitfast" tolerance="1e-6"><flag island="disable"/></option>'
        f'<size memory="256K"/><actuator>{actuators}</actuator><sensor><touch site="tip"/></sensor>',
    )
