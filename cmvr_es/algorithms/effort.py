"""From the follower's joint efforts to the moments that it exerts. Vectors are read from index `first` on."""

import math

from cmvr_es.algorithms.controllers.ume_legacy import Groups, Moments
from cmvr_es.algorithms.vectors import dot, vec3
from cmvr_es.base.compiled import compiled
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import Dynamics
from cmvr_es.base.records import Floats, Record

WELL_CONDITIONED = 0.35
"""A three-joint group is solved exactly while the cosine of its middle angle is larger than this."""


def elbow_sign(leader: ArmModel, follower: ArmModel) -> float:
    """The follower's elbow angle for each radian of the leader's, so that both bend the same way."""
    agreement = sum(a * b for a, b in zip(leader.links[3].axis, follower.links[3].axis, strict=True))
    return math.copysign(1.0, agreement) if abs(agreement) > 0.5 else 1.0 if leader.side == "right" else -1.0


@compiled
def group_errors(reference: Floats, q: Floats, first: int) -> Groups:
    return (
        _distance(reference, q, first, 3),
        _distance(reference, q, first + 3, 1),
        _distance(reference, q, first + 4, 3),
        _distance(reference, q, first + 7, 1),
    )


@compiled
def _distance(a: Floats, b: Floats, first: int, count: int) -> float:
    total = 0.0
    for joint in range(first, first + count):
        total += (a[joint] - b[joint]) * (a[joint] - b[joint])
    return math.sqrt(total)


class MomentSolver(Record):
    """Finds the moments that would cause a follower's joint efforts."""

    body: Dynamics
    moments: Moments
    elbow_sense: float
    """-1 if its elbow counts the other way from OpenArm's, which the original law is written for."""

    def __init__(self, follower: ArmModel, leader: ArmModel | None = None) -> None:
        self.body, self.elbow_sense = Dynamics(follower), 1.0
        if leader:
            self.elbow_sense = elbow_sign(leader, follower) * (1.0 if leader.side == "right" else -1.0)

    @compiled
    def solve(self, q: Floats, effort: Floats, first: int) -> Moments:
        moments = self.moments
        self.body.place(q, first)
        self._solve_group(0, effort, first, moments.shoulder)
        self._solve_group(4, effort, first + 4, moments.wrist)
        moments.elbow, moments.gripper = self.elbow_sense * effort[first + 3], effort[first + 7]
        return moments

    @compiled
    def _solve_group(self, joint: int, effort: Floats, first: int, moment: Floats) -> None:
        """Solves J^T M = effort, for three joints whose middle axis is orthogonal to the other two.

        As the outer axes line up, the joints stop sensing the moment orthogonal to them, and the exact
        solution grows without bound. That component is faded out; the others stay exact.
        """
        inner, middle, outer = self.body.axes[joint], self.body.axes[joint + 1], self.body.axes[joint + 2]
        overlap = dot(vec3(inner), vec3(outer))
        # `inner - overlap * outer` is the poorly sensed direction; its squared length is 1 - overlap^2.
        sensed = max(1.0 - overlap * overlap, WELL_CONDITIONED * WELL_CONDITIONED)
        weak = (effort[first] - overlap * effort[first + 2]) / sensed
        along_outer = effort[first + 2] - overlap * weak
        for axis in range(3):
            moment[axis] = weak * inner[axis] + effort[first + 1] * middle[axis] + along_outer * outer[axis]
