"""The effort that a robot arm spends on its own motion, which a wearer would mistake for contact."""

import math

from cmvr_es.base.joints import ArmReading, Vector
from cmvr_es.base.models.rigid_body import RigidBody
from cmvr_es.base.settings.robot import RobotArmSettings

_SLIDING_SPEED = 0.05
"""Rad/s over which Coulomb friction sets in: a few steps of a motor's reported speed."""
_SMOOTHING = 0.02
"""Seconds. Any shorter, and each step of the reported speed is a jolt of acceleration."""


class Drag:
    """One arm's friction and inertia, as far as its settings give them. For the servo thread."""

    def __init__(self, arm: RobotArmSettings, body: RigidBody) -> None:
        self._friction, self._rotors, self._body = arm.friction, arm.rotor_inertia, body
        self._smooth_dq: Vector = ()
        self._sensed_at = -math.inf

    def remove(self, effort: Vector, now: float, reading: ArmReading, unaccelerated: Vector) -> Vector:
        """Each joint's effort only ever shrinks toward zero.

        So however wrong the settings are, they cannot make up a contact, or turn a drag into a push.
        `unaccelerated` is the model's torque for this reading, which `effort` already leaves out.
        """
        drag = [0.0] * len(effort)
        if friction := self._friction:
            drag = [
                coulomb * math.tanh(speed / _SLIDING_SPEED) + viscous * speed
                for speed, coulomb, viscous in zip(
                    reading.dq, friction.coulomb, friction.viscous, strict=True
                )
            ]
        if self._rotors:
            ddq = self._acceleration(now, reading.dq)
            whole = self._body.torque(reading.q, reading.dq, ddq)
            terms = zip(drag, whole, unaccelerated, self._rotors, ddq, strict=True)
            drag = [rubbing + links - steady + rotor * rate for rubbing, links, steady, rotor, rate in terms]
        return tuple(map(_shrunk, effort, drag))

    def _acceleration(self, now: float, dq: Vector) -> list[float]:
        """As measured. The reference's would go on while the arm is stopped by a wall."""
        dt, self._sensed_at = now - self._sensed_at, now
        pairs = zip(dq, self._smooth_dq or dq, strict=True)
        ddq = [(speed - smooth) / (_SMOOTHING + dt) for speed, smooth in pairs]
        self._smooth_dq = tuple([speed - _SMOOTHING * rate for speed, rate in zip(dq, ddq, strict=True)])
        return ddq


def _shrunk(effort: float, drag: float) -> float:
    if not effort * drag > 0.0:
        return effort
    return effort - drag if abs(effort) > abs(drag) else 0.0
