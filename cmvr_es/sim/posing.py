"""How a wearer must stand to send the robot to a given pose: retargeting, backward."""

from collections.abc import Sequence

import numpy as np

from cmvr_es.algorithms.effort import elbow_sign
from cmvr_es.algorithms.retarget import GRIPPER_CLOSED
from cmvr_es.base.joints import Vector
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import RigidBody

_STAGES, _ITERATIONS = 8, 6
"""The pose is approached from zero in stages, which keeps the solution on the wearer's natural branch."""


def wearer_pose(
    leader: ArmModel, follower: ArmModel, q: Sequence[float], gripper_closed: float | None = None
) -> Vector:
    ours, theirs, side = RigidBody(leader), RigidBody(follower), 1.0 if leader.side == "right" else -1.0
    groups = ((0, leader.shoulder, follower.shoulder), (4, leader.wrist, follower.wrist))
    angles = np.zeros(len(leader.joints))
    for share in np.linspace(0.0, 1.0, _STAGES + 1):
        theirs.place([share * angle for angle in q])
        angles[3] = elbow_sign(leader, follower) * share * q[3]
        for first, our_frame, their_frame in groups:
            assert our_frame and their_frame  # noqa: PT018
            goal = theirs.rotations[first + 3] @ their_frame.rotation @ np.transpose(our_frame.rotation)
            for _ in range(_ITERATIONS):
                ours.place(angles.tolist())
                error = np.cross(ours.rotations[first + 3].T, goal.T).sum(axis=0) / 2.0
                angles[first : first + 3] += np.linalg.lstsq(ours.axes[first : first + 3].T, error, 1e-3)[0]
    if len(q) > 7:
        angles[7] = (GRIPPER_CLOSED[leader.side] if gripper_closed is None else gripper_closed) - side * q[7]
    return tuple(angles.tolist())
