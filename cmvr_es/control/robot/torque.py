"""What the robot's own model says that a motion needs of the motors, against their limits."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Annotated

from cmvr_es.algorithms.payload import as_loaded
from cmvr_es.base.compiled import compiled, entry
from cmvr_es.base.faults import Code, Objection
from cmvr_es.base.models.description import ArmModel, Link
from cmvr_es.base.models.rigid_body import EARTH_GRAVITY, Dynamics
from cmvr_es.base.proposals import Reason, Verdict
from cmvr_es.base.records import MAX_ARMS, MAX_JOINTS, Array, Floats, Joints, Name, Record, fill
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.control.robot.limiter import Motion


class _Motor(Record):
    name: Name
    limit: float


class ModelTorque(Record):
    """Inverse dynamics of all the robot's arms. It holds scratch state: one for each thread."""

    arm_count: int
    arm_joints: int
    count: int
    bodies: Annotated[Array[Dynamics], MAX_ARMS]
    motors: Annotated[Array[_Motor], MAX_JOINTS]
    always_light: bool
    needed: Joints
    """The last result, in Nm."""
    at_end: Joints
    motion: Motion

    def __init__(self, settings: RobotSettings, models: Sequence[ArmModel]) -> None:
        models, limits = (
            [as_loaded(model, settings.arm(model.side)) for model in models],
            settings.gate.max_torque,
        )
        self.arm_count, self.arm_joints, self.count = len(models), len(limits), len(models) * len(limits)
        fill(self.bodies, map(Dynamics, models))
        fill(
            self.motors, [_Motor(*motor) for m in models for motor in zip(m.joint_names, limits, strict=True)]
        )
        self.always_light = all(
            _heaviest(model.links[joint:]) <= limit for model in models for joint, limit in enumerate(limits)
        )

    @entry
    def compute(self, motion: Motion) -> None:
        for arm in range(self.arm_count):
            body, first = self.bodies[arm], arm * self.arm_joints
            body.steady_torque(motion.q, motion.dq, first)
            body.add_acceleration(motion.ddq, first)
            for joint in range(self.arm_joints):
                self.needed[first + joint] = body.torque[joint]

    @entry
    def tool_speed(self) -> float:
        """Of the quickest tool, in m/s, for the motion that `needed_for` was last given."""
        fastest = 0.0
        for arm in range(self.arm_count):
            fastest = max(fastest, self.bodies[arm].tool_speed(self.motion.dq, arm * self.arm_joints))
        return fastest

    def needed_for(self, q: Sequence[float], dq: Sequence[float], ddq: Sequence[float]) -> list[float]:
        """For Python."""
        motion, count = self.motion, self.count
        motion.q[:count], motion.dq[:count], motion.ddq[:count] = q, dq, ddq
        self.compute(motion)
        return self.needed[:count]

    @compiled
    def worst_joint(self) -> int:
        """The one that the last result takes furthest past its limit, or -1."""
        worst, most = -1, 0.0
        for joint in range(self.count):
            excess = abs(self.needed[joint]) - self.motors[joint].limit
            if excess > most:
                worst, most = joint, excess
        return worst

    @compiled
    def too_heavy(self, start: Floats, end: Floats, objection: Objection) -> bool:
        """Whether holding the arm at `end` is past a limit, and harder than holding it at `start`."""
        if self.always_light:
            return False
        self._hold(end)
        if self.worst_joint() < 0:
            return False
        self.at_end = self.needed
        self._hold(start)
        for joint in range(self.count):
            if abs(self.at_end[joint]) > max(self.motors[joint].limit, abs(self.needed[joint])):
                self.object_to(joint, self.at_end[joint], objection)
                return True
        return False

    @compiled
    def _hold(self, q: Floats) -> None:
        for joint in range(self.count):
            self.motion.q[joint], self.motion.dq[joint], self.motion.ddq[joint] = q[joint], 0.0, 0.0
        self.compute(self.motion)

    @compiled
    def object_to(self, joint: int, torque: float, objection: Objection) -> None:
        objection.verdict, objection.reason = Verdict.REJECTED, Reason.TORQUE
        objection.fault.set(Code.TOO_HEAVY, self.motors[joint].name, torque, self.motors[joint].limit)


def _heaviest(links: Sequence[Link]) -> float:
    """A bound on the torque that holds these links up at the first one's joint, in any pose."""
    spans = accumulate((math.dist(a.point, b.point) for a, b in pairwise(links)), initial=0.0)
    levers = [
        link.mass * (span + math.dist(link.point, link.com)) for link, span in zip(links, spans, strict=False)
    ]
    return math.hypot(*EARTH_GRAVITY) * sum(levers)
