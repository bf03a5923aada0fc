"""The torque that accelerates an arm along its reference, so that a soft spring can still track well."""

from cmvr_es.algorithms.drag import with_default_drag
from cmvr_es.algorithms.payload import as_loaded
from cmvr_es.base.compiled import compiled
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import Dynamics
from cmvr_es.base.records import ArmJoints, Floats, Record, fill
from cmvr_es.base.settings.robot import RobotArmSettings

SMOOTHING, _RETURNING = 0.015, 0.2
"""Seconds. The reference's acceleration jitters with each new command."""
_SHARE = 0.8
"""Too little is only made up by the spring, while too much would overshoot."""


class FeedForward(Record):
    """For one arm's linked joints. It is off for a model that does not give its rotors' inertia."""

    share: float
    level: float
    body: Dynamics
    rotors: ArmJoints
    rest: ArmJoints
    acceleration: ArmJoints
    """The reference's, smoothed."""
    torque: ArmJoints

    def __init__(self, model: ArmModel, arm: RobotArmSettings) -> None:
        if not model.names_motors or any(joint.rotor_inertia for joint in model.joints):
            self.share, self.body = _SHARE, Dynamics(as_loaded(model, arm), (0.0, 0.0, 0.0))
            fill(self.rotors, with_default_drag(arm, model).rotor_inertia or ())

    @compiled
    def step(self, q: Floats, ddq: Floats, first: int, is_blocked: bool, dt: float) -> None:
        """`ddq` is read from index `first` on.

        A blocked arm's reference is leashed to it. Fed forward, each tremor would then push itself on.
        """
        if self.share:
            self.level = 0.0 if is_blocked else min(1.0, self.level + dt / _RETURNING)
            for j in range(self.body.links):
                wanted = self.level * ddq[first + j]
                self.acceleration[j] += (wanted - self.acceleration[j]) * min(1.0, dt / SMOOTHING)
            self.body.steady_torque(q, self.rest, 0)
            self.torque_for(self.acceleration, self.torque)

    @compiled
    def torque_for(self, ddq: Floats, torque: Floats) -> None:
        """In the pose of the last step."""
        self.body.add_acceleration(ddq, 0)
        for j in range(self.body.links):
            torque[j] = self.share * (self.body.torque[j] + self.rotors[j] * ddq[j])
