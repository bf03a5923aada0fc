"""From the follower's joint torques to what it exerts on its surroundings."""

import math

from cmvr_es.algorithms.controllers.ume_legacy import GroupErrors, Moments
from cmvr_es.base.joints import Vector
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import RigidBody

WELL_CONDITIONED = 0.35
"""A three-joint group is solved exactly while the cosine of its middle angle is larger than this."""


def external_effort(measured: Vector, modelled: Vector) -> Vector:
    return tuple([torque - model for torque, model in zip(measured, modelled, strict=True)])


def group_errors(reference: Vector, q: Vector) -> GroupErrors:
    return GroupErrors(
        math.dist(reference[:3], q[:3]),
        abs(reference[3] - q[3]),
        math.dist(reference[4:7], q[4:7]),
        abs(reference[7] - q[7]),
    )


class MomentSolver:
    """Finds the moments that would cause a follower's joint efforts."""

    def __init__(self, follower: ArmModel) -> None:
        self._body = RigidBody(follower)

    def moments(self, q: Vector, effort: Vector) -> Moments:
        self._body.place(q)
        axes = self._body.axes.tolist()
        return Moments(_solve(axes[:3], effort[:3]), effort[3], _solve(axes[4:7], effort[4:7]), effort[7])


def _solve(axes: list[list[float]], effort: Vector) -> Vector:
    """Solves J^T M = effort, for a group whose middle axis is orthogonal to the other two.

    As the outer axes line up, the joints stop sensing the moment orthogonal to them, and the exact solution
    grows without bound. That component is faded out; the others stay exact.
    """
    first, middle, last = axes
    overlap = first[0] * last[0] + first[1] * last[1] + first[2] * last[2]
    # `first - overlap * last` is the poorly sensed direction; its squared length is 1 - overlap^2.
    weak = (effort[0] - overlap * effort[2]) / max(1.0 - overlap * overlap, WELL_CONDITIONED**2)
    along_last = effort[2] - overlap * weak
    return tuple(
        [weak * a + effort[1] * b + along_last * c for a, b, c in zip(first, middle, last, strict=True)]
    )
