"""What the robot's own model says that a motion needs of the motors, against their limits."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

from cmvr_es.algorithms.payload import as_loaded
from cmvr_es.base.joints import Vector, joined, zeros
from cmvr_es.base.models.description import ArmModel, Link
from cmvr_es.base.models.rigid_body import EARTH_GRAVITY, RigidBody
from cmvr_es.base.proposals import Finding, Reason, rejected
from cmvr_es.base.settings.robot import RobotSettings


class ModelTorque:
    """Inverse dynamics of all the robot's arms. It holds scratch state: one for each thread."""

    def __init__(self, settings: RobotSettings, models: Sequence[ArmModel]) -> None:
        count = settings.joint_count
        models = [as_loaded(model, settings.arm(model.side)) for model in models]
        self._arms = [(RigidBody(model), slice(i * count, (i + 1) * count)) for i, model in enumerate(models)]
        self.names = [name for model in models for name in model.joint_names]
        self.limit = settings.gate.max_torque * len(models)
        self._always_light = all(
            _heaviest(model.links[joint:]) <= limit
            for model in models
            for joint, limit in enumerate(settings.gate.max_torque)
        )

    def __call__(self, q: Sequence[float], dq: Sequence[float], ddq: Sequence[float]) -> Vector:
        return joined([body.torque(q[own], dq[own], ddq[own]) for body, own in self._arms])

    def too_heavy(self, start: Sequence[float], end: Sequence[float]) -> Finding | None:
        """If holding the arm at `end` is past a limit, and harder than holding it at `start`."""
        if self._always_light:
            return None
        still = zeros(len(self.limit))
        for joint, (torque, limit) in enumerate(zip(self(end, still, still), self.limit, strict=True)):
            if abs(torque) > limit and abs(torque) > abs(self(start, still, still)[joint]):
                return self.finding(joint, torque)
        return None

    def finding(self, joint: int, torque: float) -> Finding:
        name, limit = self.names[joint], self.limit[joint]
        detail = f"{name} would need {abs(torque):.1f} Nm, and its limit is {limit:g}"
        return rejected(Reason.TORQUE, detail, name, torque, limit)


def _heaviest(links: Sequence[Link]) -> float:
    """A bound on the torque that holds these links up at the first one's joint, in any pose."""
    spans = accumulate((math.dist(a.point, b.point) for a, b in pairwise(links)), initial=0.0)
    levers = [
        link.mass * (span + math.dist(link.point, link.com)) for link, span in zip(links, spans, strict=False)
    ]
    return math.hypot(*EARTH_GRAVITY) * sum(levers)
