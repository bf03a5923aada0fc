"""MuJoCo physics for one arm. On purpose, it is not quite the arm that the controller believes in."""

import math
from ctypes import c_double
from typing import Annotated, NamedTuple

import mujoco
import numpy as np

from cmvr_es.base.compiled import compiled
from cmvr_es.base.joints import Vector, zeros
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.mjcf import build_model, chain_xml, document_xml, numbers
from cmvr_es.base.models.rigid_body import EARTH_GRAVITY
from cmvr_es.base.models.sizing import rotor_inertias
from cmvr_es.base.native import DOUBLE, address_of, memcpy, mj_step
from cmvr_es.base.records import MAX_ARM_JOINTS, ArmJoints, Array, Floats, Record, Triple
from cmvr_es.base.settings.robot import Payload
from cmvr_es.sim.motor import MOTORS

MASS_ERROR = 1.03
_HARD_STOP = 0.05
"""Radians beyond the model's range."""
_FINGERTIP_RADIUS = 0.02
_BIAS_TERMS = 10
"""In each row of MuJoCo's `actuator_biasprm`."""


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


class SharedWorld(NamedTuple):
    model: mujoco.MjModel
    data: mujoco.MjData
    prefix: str
    """Of the arm's names in it."""


class _Addresses(Record):
    """Of MuJoCo's own memory. Those of arrays are of this arm's first element."""

    model: int
    data: int
    timestep: int
    qpos: int
    qvel: int
    ctrl: int
    qfrc_applied: int
    actuator_force: int
    sensordata: int
    actuator_biasprm: int
    gravity: int


class Plant(Record):
    """`q`, `dq` and `motor_torque` are MuJoCo's own arrays, for the thread that steps it.

    The fields are copies as of the last step, which any thread may read.
    """

    contact_force: float
    """Newtons, normal to the wall. First, so that its address is the record's."""
    angles: ArmJoints
    speeds: ArmJoints
    torques: ArmJoints
    pull: ArmJoints
    """Nm on each joint, from outside."""
    drive: ArmJoints
    bias: Annotated[Array[Annotated[Floats, _BIAS_TERMS]], MAX_ARM_JOINTS]
    dt: Annotated[Floats, 1]
    gravity: Triple
    count: int
    at: _Addresses

    def __init__(
        self,
        model: ArmModel,
        friction: Friction,
        pose: Vector,
        gravity: Vector = EARTH_GRAVITY,
        wall_x: float | None = None,
        payload: Payload | None = None,
        shared: SharedWorld | None = None,
    ) -> None:
        """In a `shared` world, the wall, the payload and gravity are that world's."""
        physics, data, prefix = shared or _own_world(model, gravity, wall_x, payload)
        self._model, self._data, self.count = physics, data, len(model.joints)
        first, name = physics.joint(prefix + model.joint_names[0]), prefix + model.joint_names[0]
        self._joints, self._dofs, places, motors = (
            slice(start, start + self.count)
            for start in (first.id, first.dofadr[0], first.qposadr[0], physics.actuator(name).id)
        )
        joints, dofs = self._joints, self._dofs
        assert physics.joint(joints.stop - 1).name == prefix + model.joint_names[-1]
        assert self.count <= MAX_ARM_JOINTS
        assert physics.actuator_biasprm[motors].shape == (self.count, _BIAS_TERMS)
        rotors = [MOTORS[j.motor].rotor_inertia for j in model.joints if j.motor] or rotor_inertias(model)
        physics.dof_armature[dofs], physics.dof_frictionloss[dofs] = rotors, friction.coulomb
        physics.dof_damping[dofs] = self._viscous = friction.viscous
        physics.dof_solref[dofs, 0] = physics.jnt_solref[joints, 0] = 0.008
        # MuJoCo's friction is soft. On a joint as light as a gripper, most of it would vanish at low speed.
        physics.dof_solimp[dofs][len(model.links) :, :2] = 0.99
        physics.jnt_limited[joints] = True
        self.stops = physics.jnt_range[joints]
        """Each joint's hard stops. Moving one in puts an object in the way."""
        self.stops[:] = np.add(np.transpose([model.lower, model.upper]), (-_HARD_STOP, _HARD_STOP))
        self.q, self.dq, self.motor_torque = data.qpos[places], data.qvel[dofs], data.actuator_force[motors]
        self.torque_limits = physics.actuator_forcerange[motors]
        """Each motor's least and most, in Nm."""
        self.q[:] = pose
        hand = physics.jnt_bodyid[first.id + model.tool.after_joint - 1]
        self._hand = (
            hand,
            physics.body_mass[hand],
            physics.body_ipos[hand].copy(),
            np.array(model.tool.position),
        )
        arrays = (
            *(self.q, self.dq, data.ctrl[motors], data.qfrc_applied[dofs], self.motor_torque),
            *(data.sensor(prefix + model.side).data, physics.actuator_biasprm[motors], physics.opt.gravity),
        )
        addresses = (array.ctypes.data for array in arrays)
        self.at = _Addresses(physics._address, data._address, _timestep_address(physics), *addresses)
        self.measure()

    def attach_grip(self, stiffness: Vector, damping: Vector) -> None:
        """A spring and damper on each joint, anchored at zero; `pull` moves the anchor."""
        self._model.jnt_stiffness[self._joints] = stiffness
        self._model.dof_damping[self._dofs] = np.add(self._viscous, damping)

    def hang(self, mass: float) -> None:
        """Hangs so many kg at the tool, in place of any earlier weight. Only mass and centre change."""
        body, own_mass, own_centre, tool = self._hand
        self._model.body_mass[body] = own_mass + mass
        self._model.body_ipos[body] = (own_mass * own_centre + mass * tool) / (own_mass + mass)

    @compiled
    def set_target(self, joint: int, q: float, dq: float, kp: float, kd: float, torque: float) -> None:
        """The motors' own 20 kHz law is an actuator that MuJoCo integrates implicitly."""
        self.drive[joint] = kp * q + kd * dq + torque
        self.bias[joint][1], self.bias[joint][2] = -kp, -kd

    @compiled
    def apply(self) -> None:
        """Gives MuJoCo the targets and the pull."""
        size = DOUBLE * self.count
        memcpy(self.at.ctrl, address_of(self.drive), size)
        memcpy(self.at.actuator_biasprm, address_of(self.bias), _BIAS_TERMS * size)
        memcpy(self.at.qfrc_applied, address_of(self.pull), size)

    @compiled
    def lean(self, angle: float) -> None:
        """Forward, as a wearer's back does. It turns gravity, and adds no inertial forces."""
        self.gravity[0], self.gravity[2] = (
            -EARTH_GRAVITY[2] * math.sin(angle),
            EARTH_GRAVITY[2] * math.cos(angle),
        )
        memcpy(self.at.gravity, address_of(self.gravity), 3 * DOUBLE)

    @compiled
    def integrate(self, dt: float) -> None:
        """Steps all that is in its MuJoCo world."""
        self.dt[0] = dt
        memcpy(self.at.timestep, address_of(self.dt), DOUBLE)
        mj_step(self.at.model, self.at.data)

    @compiled
    def measure(self) -> None:
        size = DOUBLE * self.count
        memcpy(address_of(self.angles), self.at.qpos, size)
        memcpy(address_of(self.speeds), self.at.qvel, size)
        memcpy(address_of(self.torques), self.at.actuator_force, size)
        memcpy(address_of(self), self.at.sensordata, DOUBLE)

    @compiled
    def overrule(self) -> None:
        """Puts the arm where `angles` and `speeds` say."""
        memcpy(self.at.qpos, address_of(self.angles), DOUBLE * self.count)
        memcpy(self.at.qvel, address_of(self.speeds), DOUBLE * self.count)


def _timestep_address(physics: mujoco.MjModel) -> int:
    """The bindings give no address for a scalar.

    It lies a few before gravity; how many, varies by version.
    """
    physics.opt.timestep = marker = 0.00123456789
    gravity: int = physics.opt.gravity.ctypes.data
    before = range(gravity - DOUBLE, physics._address - 1, -DOUBLE)
    return next(address for address in before if c_double.from_address(address).value == marker)


def _own_world(
    model: ArmModel, gravity: Vector, wall_x: float | None, payload: Payload | None
) -> SharedWorld:
    tip = f'pos="{numbers(model.tool.position)}"'
    fingertip = (
        f'<geom size="{_FINGERTIP_RADIUS}" {tip} condim="1"/>'
        f'<site name="tip" size="{2 * _FINGERTIP_RADIUS}" {tip}/>'
    )
    arm = chain_xml(model, MASS_ERROR, {model.tool.after_joint: fingertip + payload_xml(model, payload)})
    physics = build_model(
        document_xml(
            arm + gripper_xml(model) + wall_xml(wall_x),
            '<option integrator="implicitfast" tolerance="1e-6"><flag island="disable"/></option>'
            f'<size memory="256K"/><actuator>{actuators_xml(model)}</actuator>'
            f'<sensor><touch name="{model.side}" site="tip"/></sensor>',
        )
    )
    physics.opt.gravity[:] = gravity
    return SharedWorld(physics, mujoco.MjData(physics), "")


def payload_xml(model: ArmModel, payload: Payload | None) -> str:
    if not payload:
        return ""
    where = numbers(model.tool.locate(payload.com))
    return f'<body><inertial pos="{where}" mass="{payload.mass!r}" diaginertia="1e-4 1e-4 1e-4"/></body>'


def gripper_xml(model: ArmModel) -> str:
    """A rotor for each joint that has no link."""
    inertial = f'<inertial pos="{numbers(zeros(3))}" mass="1e-6" diaginertia="1e-4 1e-4 1e-4"/>'
    return "".join(
        f'<body><joint name="{name}"/>{inertial}</body>' for name in model.joint_names[len(model.links) :]
    )


def wall_xml(x: float | None) -> str:
    plane = (
        f'<geom type="plane" size="1 1 1" pos="{x} 0 0" zaxis="-1 0 0" condim="1" rgba="0.5 0.6 0.7 0.3"/>'
    )
    return "" if x is None else plane


def actuators_xml(model: ArmModel) -> str:
    caps = [MOTORS[j.motor].torque_cap if j.motor else j.max_torque or 0.0 for j in model.joints]
    return "".join(
        f'<general name="{name}" joint="{name}" biastype="affine" forcerange="{-cap} {cap}"/>'
        for name, cap in zip(model.joint_names, caps, strict=True)
    )
