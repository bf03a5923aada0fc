"""The effort that a robot arm spends on its own motion, which a wearer would mistake for contact."""

import math

from cmvr_es.base.compiled import compiled
from cmvr_es.base.joint_records import Reading
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import Dynamics
from cmvr_es.base.models.sizing import rotor_inertias
from cmvr_es.base.records import ArmJoints, Floats, Record, fill
from cmvr_es.base.settings.robot import FrictionSettings, RobotArmSettings

_SLIDING_SPEED = 0.05
"""Rad/s over which Coulomb friction sets in: a few steps of a motor's reported speed."""
_SMOOTHING = 0.02
"""Seconds. Any shorter, and each step of the reported speed is a jolt of acceleration."""

_OPENARM_FRICTION = FrictionSettings.model_construct(  # As identified by Enactic's openarm_teleop.
    coulomb=(0.306, 0.306, 0.40, 0.166, 0.050, 0.093, 0.172, 0.051),
    viscous=(0.063, 0.063, 0.604, 0.813, 0.029, 0.072, 0.084, 0.084),
)
ROTOR_INERTIA = {"DM4310": 0.0018, "DM4340": 0.032, "DM8009": 0.0158}
"""Kg m², at the output of each of Damiao's motors."""


def with_default_drag(arm: RobotArmSettings, model: ArmModel) -> RobotArmSettings:
    """Fills in the model's own figures, where the settings give none."""
    friction, rotors = None, None
    if model == load_model(f"openarm_{model.side}"):  # Its file has none, and may not change its hash.
        friction, rotors = _OPENARM_FRICTION, tuple(ROTOR_INERTIA[str(joint.motor)] for joint in model.joints)
    elif any(joint.friction for joint in model.joints):
        coulomb, viscous = zip(*(joint.friction or (0.0, 0.0) for joint in model.joints), strict=True)
        friction = FrictionSettings.model_construct(coulomb=coulomb, viscous=viscous)
    if not model.names_motors or any(joint.rotor_inertia for joint in model.joints):
        rotors = rotor_inertias(model)
    figures = {"friction": arm.friction or friction, "rotor_inertia": arm.rotor_inertia or rotors}
    return arm.model_copy(update=figures)


class Drag(Record):
    """One arm's friction and inertia, as far as its settings give them."""

    coulomb: ArmJoints
    viscous: ArmJoints
    has_inertia: bool
    rotors: ArmJoints
    smooth_dq: ArmJoints
    smooth_effort: ArmJoints
    ddq: ArmJoints
    sensed_at: float

    def __init__(self, arm: RobotArmSettings) -> None:
        if arm.friction:
            fill(self.coulomb, arm.friction.coulomb)
            fill(self.viscous, arm.friction.viscous)
        fill(self.rotors, arm.rotor_inertia or ())
        self.has_inertia, self.sensed_at = bool(arm.rotor_inertia), -math.inf

    @compiled
    def friction(self, joint: int, speed: float) -> float:
        return self.coulomb[joint] * math.tanh(speed / _SLIDING_SPEED) + self.viscous[joint] * speed

    @compiled
    def smooth(self, effort: Floats, now: float, count: int) -> None:
        """Before `remove`. Delays the effort as much as the acceleration, so that a start is no contact."""
        kept = _SMOOTHING / (_SMOOTHING + now - self.sensed_at)
        for joint in range(count):
            if math.isfinite(effort[joint]):
                effort[joint] += kept * (self.smooth_effort[joint] - effort[joint])
                self.smooth_effort[joint] = effort[joint]

    @compiled
    def remove(self, effort: Floats, now: float, reading: Reading, body: Dynamics, steady: Floats) -> None:
        """Each joint's effort only ever shrinks toward zero.

        So however wrong the settings are, they cannot make up a contact, or turn a drag into a push.
        `steady` is `body`'s steady torque for this reading, which `effort` already leaves out.
        """
        if self.has_inertia:
            self._measure_acceleration(now, reading)
            body.add_acceleration(self.ddq)
        for joint in range(reading.count):
            drag = self.friction(joint, reading.dq[joint])
            drag += body.torque[joint] - steady[joint] + self.rotors[joint] * self.ddq[joint]
            if effort[joint] * drag > 0.0:
                effort[joint] = effort[joint] - drag if abs(effort[joint]) > abs(drag) else 0.0

    @compiled
    def _measure_acceleration(self, now: float, reading: Reading) -> None:
        """The reference's would go on while the arm is stopped by a wall."""
        dt, self.sensed_at = now - self.sensed_at, now
        for joint in range(reading.count):
            self.ddq[joint] = (reading.dq[joint] - self.smooth_dq[joint]) / (_SMOOTHING + dt)
            self.smooth_dq[joint] = reading.dq[joint] - _SMOOTHING * self.ddq[joint]
