"""The original UME control law for one exoskeleton arm: compensation and haptic projection.

It stands alone, and has no limits of its own beyond its clips: `safety.guard` comes after it. The laws and
constants are those of inclusionAI/Universal-Manipulation-Exoskeleton (Apache-2.0).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from cmvr_es.base.joints import Vector, clamp
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import EARTH_GRAVITY, RigidBody

_FRICTION = ((1.6, 0.4),) * 4 + ((0.032, 0.1),) * 4
"""For each joint, the slope in Nm s/rad and the most in Nm."""
_STICTION = 0.5
_CREEPING = (math.radians(1.0), math.radians(10.0))
_ERROR_AT_HALF_GAIN = math.radians(1.0)
_FEEDBACK_LIMITS = (4.0,) * 4 + (1.0,) * 4


class Moments(NamedTuple):
    """What the follower exerts, in Nm. Shoulder and wrist are vectors in the base frame."""

    shoulder: Vector
    elbow: float
    wrist: Vector
    gripper: float


class GroupErrors(NamedTuple):
    """The norm of each group's tracking error, in radians."""

    shoulder: float
    elbow: float
    wrist: float
    gripper: float


class Compensation(NamedTuple):
    dynamics: Vector
    friction: Vector
    stiction: Vector

    @property
    def assistance(self) -> Vector:
        """The part that pushes along with the wearer's motion."""
        return tuple([a + b for a, b in zip(self.friction, self.stiction, strict=True)])


class UmeLegacyAlgorithm:
    """Leader torque = dynamics + friction + stiction + feedback."""

    def __init__(
        self,
        model: ArmModel,
        gravity: Vector = EARTH_GRAVITY,
        gain: float = 0.5,
        limits: Vector = _FEEDBACK_LIMITS,
    ) -> None:
        self.body = RigidBody(model, gravity)
        self._side = 1.0 if model.side == "right" else -1.0
        self._gain = gain
        self._limits = limits

    def compensation(self, q: Vector, dq: Vector) -> Compensation:
        """Also places `body` at `q`, where `feedback` expects it."""
        slowest, fastest = _CREEPING
        friction = [clamp(slope * v, -most, most) for v, (slope, most) in zip(dq, _FRICTION, strict=True)]
        stiction = [math.copysign(_STICTION, v) if slowest < abs(v) < fastest else 0.0 for v in dq[:4]]
        return Compensation(self.body.torque(q, dq), tuple(friction), (*stiction, 0.0, 0.0, 0.0, 0.0))

    def feedback(self, moments: Moments, errors: GroupErrors) -> Vector:
        # A follower that tracks well is touching nothing, so its effort is mostly friction and inertia.
        gains = [
            self._gain * (math.tanh(10.0 * (error - _ERROR_AT_HALF_GAIN)) + 1.0) / 2.0 for error in errors
        ]
        return self.reaction(moments, gains, self._limits)

    def reaction(self, moments: Moments, gains: Sequence[float], limits: Vector) -> Vector:
        """The torques with which these moments push back on the wearer. There is a gain for each group."""
        shoulder, elbow, wrist, gripper = gains
        axes = self.body.axes.tolist()
        projected = (
            *_project(axes[:3], moments.shoulder, shoulder),
            elbow * self._side * moments.elbow,
            *_project(axes[4:7], moments.wrist, wrist),
            gripper * -self._side * moments.gripper,
        )
        return tuple([-clamp(t, -most, most) for t, most in zip(projected, limits, strict=True)])


def _project(axes: list[list[float]], moment: Vector, gain: float) -> list[float]:
    mx, my, mz = moment
    return [gain * (x * mx + y * my + z * mz) for x, y, z in axes]
