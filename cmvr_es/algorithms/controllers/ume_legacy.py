"""The original UME control law for one exoskeleton arm: compensation and haptic projection.

It stands alone, and has no limits of its own beyond its clips: `control.ume.guard` comes after it. The laws
and constants are those of inclusionAI/Universal-Manipulation-Exoskeleton (Apache-2.0).
"""

import math

from cmvr_es.algorithms.vectors import dot, vec3
from cmvr_es.base.compiled import compiled
from cmvr_es.base.joints import Vector, clamp
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import EARTH_GRAVITY, Dynamics
from cmvr_es.base.records import ArmJoints, Floats, Record, Triple, fill

JOINTS = 8
_ARM_FRICTION, _HAND_FRICTION = (1.6, 0.4), (0.032, 0.1)
"""For the first four joints and for the rest: the slope in Nm s/rad, and the most in Nm."""
_STICTION = 0.5
_CREEPING = (math.radians(1.0), math.radians(10.0))
_ERROR_AT_HALF_GAIN = math.radians(1.0)
_FEEDBACK_LIMITS = (4.0,) * 4 + (1.0,) * 4

Groups = tuple[float, float, float, float]
"""A value each for the shoulder, the elbow, the wrist and the gripper."""


class Moments(Record):
    """What the follower exerts, in Nm. Shoulder and wrist are vectors in the base frame."""

    shoulder: Triple
    elbow: float
    wrist: Triple
    gripper: float


class UmeLegacyAlgorithm(Record):
    """Leader torque = `body.torque` + friction + stiction + feedback."""

    body: Dynamics
    side: float
    gain: float
    limits: ArmJoints
    friction: ArmJoints
    stiction: ArmJoints

    def __init__(
        self,
        model: ArmModel,
        gravity: Vector = EARTH_GRAVITY,
        gain: float = 0.5,
        limits: Vector = _FEEDBACK_LIMITS,
    ) -> None:
        self.body, self.side, self.gain = (
            Dynamics(model, gravity),
            1.0 if model.side == "right" else -1.0,
            gain,
        )
        fill(self.limits, limits)

    @compiled
    def compensate(self, q: Floats, dq: Floats) -> None:
        """Also places `body` at `q`, where `feedback` expects it."""
        self.body.steady_torque(q, dq)
        for joint in range(JOINTS):
            slope, most = _ARM_FRICTION if joint < 4 else _HAND_FRICTION
            self.friction[joint] = clamp(slope * dq[joint], -most, most)
            creeping = joint < 4 and _CREEPING[0] < abs(dq[joint]) < _CREEPING[1]
            self.stiction[joint] = math.copysign(_STICTION, dq[joint]) if creeping else 0.0

    @compiled
    def feedback(self, moments: Moments, errors: Groups, torque: Floats) -> None:
        """`errors` are the norms of the follower's tracking errors, in radians."""
        gains = self._gain(errors[0]), self._gain(errors[1]), self._gain(errors[2]), self._gain(errors[3])
        self.reaction(moments, gains, self.limits, torque)

    @compiled
    def _gain(self, error: float) -> float:
        """A follower that tracks well is touching nothing, so its effort is mostly friction and inertia."""
        return self.gain * (math.tanh(10.0 * (error - _ERROR_AT_HALF_GAIN)) + 1.0) / 2.0

    @compiled
    def reaction(self, moments: Moments, gains: Groups, limits: Floats, torque: Floats) -> None:
        """The torques with which these moments push back on the wearer."""
        for joint in range(3):
            torque[joint] = gains[0] * dot(vec3(self.body.axes[joint]), vec3(moments.shoulder))
            torque[4 + joint] = gains[2] * dot(vec3(self.body.axes[4 + joint]), vec3(moments.wrist))
        torque[3], torque[7] = gains[1] * self.side * moments.elbow, gains[3] * -self.side * moments.gripper
        for joint in range(JOINTS):
            torque[joint] = -clamp(torque[joint], -limits[joint], limits[joint])
