"""Fades the feedback on a joint that it is throwing back, because the wearer has let go or lost the fight.

A wearer who holds on cancels the feedback, so little of it shows as acceleration. Where much of it does,
nobody is there to feel it, and the robot would follow the flying joint.
"""

import math

from cmvr_es.algorithms.drag import ROTOR_INERTIA
from cmvr_es.base.compiled import compiled
from cmvr_es.base.joint_records import Reading
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import Dynamics
from cmvr_es.base.records import ArmJoints, Floats, Record, fill

_SMOOTHING = 0.005
"""Seconds. A free wrist gains 1 rad/s in about 10 ms."""
_GIVING_WAY = 0.25
"""Rad/s along the feedback. Any slower is a hand yielding to a load."""
_RUNNING_ON = 0.5
"""Rad/s along the feedback, above which a faded joint's feedback is eased further."""
_NOTICEABLE = 0.15
"""As a share of the joint's feedback limit. Less hardly beats the joint's own friction."""
_UNOPPOSED = 0.4
"""The share of a joint's feedback that goes into acceleration, from which the joint counts as free."""
_FADING, _RETURNING = 0.005, 0.4
"""Seconds."""
_SETTLING = 1.5
"""Seconds in which a free exoskeleton comes to rest. Stiction compensation returns in the last third."""


class Kickback(Record):
    limits: ArmJoints
    rotors: ArmJoints
    faded: ArmJoints
    """The share of each joint's feedback that is withheld."""
    settling: float
    """Seconds left."""
    smooth_dq: ArmJoints
    ddq: ArmJoints
    steady: ArmJoints
    """Scratch."""

    def __init__(self, model: ArmModel, limits: tuple[float, ...]) -> None:
        # A finger yields too easily to be told from a free one. The grasp's own damping slows the gripper.
        fill(self.limits, (*limits[:-1], math.inf))
        fill(self.rotors, [ROTOR_INERTIA.get(joint.motor or "", 0.0) for joint in model.joints])

    @compiled
    def step(self, reading: Reading, body: Dynamics, feedback: Floats, kd: Floats, dt: float) -> None:
        """`body` holds its steady torque for this reading, and is left so. `feedback` is before fading.

        What the motor's own damping `kd` takes up is not the wearer's doing either.
        """
        yielding, self.settling = False, max(0.0, self.settling - dt)
        for j in range(reading.count):
            self.ddq[j] = (reading.dq[j] - self.smooth_dq[j]) / (_SMOOTHING + dt)
            self.smooth_dq[j] = reading.dq[j] - _SMOOTHING * self.ddq[j]
            if not self._yields(j, reading.dq[j], feedback[j]):
                self.faded[j] = max(0.0, self.faded[j] - dt / _RETURNING)
                continue
            # Feedback waits for a yielding hand. Cutting it again as it returned would make a sawtooth.
            yielding = True
            if self.faded[j] > 0.0 and abs(reading.dq[j]) > _RUNNING_ON:
                self.faded[j] = min(1.0, self.faded[j] + dt / _RETURNING)
        if not yielding:
            return
        self.steady = body.torque
        body.add_acceleration(self.ddq)
        for j in range(reading.count):
            inertial = body.torque[j] - self.steady[j] + self.rotors[j] * self.ddq[j]
            inertial += kd[j] * reading.dq[j]
            if self._yields(j, reading.dq[j], feedback[j]) and inertial / feedback[j] > _UNOPPOSED:
                self.faded[j] = min(1.0, self.faded[j] + dt / _FADING)
                self.settling = _SETTLING if j < reading.count - 1 else self.settling
        body.torque = self.steady

    @compiled
    def stiction_share(self) -> float:
        """Stiction compensation would keep a free joint creeping, once it has been set moving."""
        return max(0.0, 1.0 - 3.0 * self.settling / _SETTLING)

    @compiled
    def _yields(self, joint: int, speed: float, feedback: float) -> bool:
        return abs(feedback) > _NOTICEABLE * self.limits[joint] and speed * feedback > _GIVING_WAY * abs(
            feedback
        )
