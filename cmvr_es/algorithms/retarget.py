"""Maps the exoskeleton's pose to the follower's joints, within the follower's ranges and a speed limit.

The follower's shoulder and wrist frames take the leader's orientations and angular velocities, in the base
frame. Each is three joints with orthogonal axes, so it is solved in closed form.
"""

import math
from typing import NamedTuple

import numpy as np

from cmvr_es.algorithms.effort import WELL_CONDITIONED
from cmvr_es.base.errors import InputError
from cmvr_es.base.joints import Vector, clamp, zeros
from cmvr_es.base.models.description import ArmModel, Frame
from cmvr_es.base.models.rigid_body import Array, RigidBody

GRIPPER_CLOSED = {"right": -1.17, "left": 1.12}
"""The leader's gripper angle, in radians, at which the follower's is closed."""
_CATCH_UP_SPEED = 1.0
"""How much faster than the wearer's motion demands, in rad/s, a joint may move to make up lost ground."""
_CATCH_UP_TIME = 0.05
_SEEDING_TIME = 10.0
_SEEDING_RELUCTANCE = 0.25
"""At an engage the robot aligns slowly, so it swings half a turn to shed an error of 45 degrees or more."""


class Target(NamedTuple):
    q: Vector
    dq: Vector


class _Joint:
    """Follows a goal exactly when it can. What a limit withholds becomes a lag, which then decays."""

    def __init__(self, lower: float, upper: float) -> None:
        self.lower, self.upper = lower, upper
        self.q = self.dq = self._lag = 0.0

    def seed(self, q: float) -> None:
        self.q, self._lag = clamp(q, self.lower, self.upper), 0.0

    def unwrap(self, angle: float) -> float:
        """The turn of `angle` that is nearest to this joint's range."""
        middle = (self.lower + self.upper) / 2.0
        return middle + math.remainder(angle - middle, math.tau)

    def excess(self, angle: float) -> float:
        return max(self.lower - angle, angle - self.upper, 0.0)

    def follow(self, goal: float, velocity: float, speed: float, dt: float) -> None:
        if not self.lower <= goal <= self.upper:
            goal, velocity = clamp(goal, self.lower, self.upper), 0.0
        lag = self._lag * max(0.0, 1.0 - dt / _CATCH_UP_TIME)
        q = clamp(goal - lag, self.q - speed * dt, self.q + speed * dt)
        self.q = clamp(q, self.lower, self.upper)
        self._lag = goal - self.q
        self.dq = clamp(velocity + self._lag / _CATCH_UP_TIME, -speed, speed)


class _Ball:
    """Three joints that turn about x, y and z of `basis` in turn."""

    def __init__(self, follower: ArmModel, first: int, leader_frame: Frame, follower_frame: Frame) -> None:
        x, y, z = (np.array(link.axis) for link in follower.links[first : first + 3])
        self._handedness = math.copysign(1.0, np.cross(x, y) @ z)
        basis = np.column_stack([x, y, self._handedness * z])
        if not np.allclose(basis.T @ basis, np.eye(3), atol=1e-4):
            raise InputError(
                f"joints {first + 1}-{first + 3} of the follower's model must have orthogonal axes."
            )
        self._into_basis = np.ascontiguousarray(basis.T)
        self._at_zero = np.array(leader_frame.rotation) @ np.array(follower_frame.rotation).T @ basis
        self.joints = [_Joint(*joint.range) for joint in follower.joints[first : first + 3]]
        self.most_reluctance = math.inf
        """Caps the cost of a radian of travel toward the other solution."""

    def follow(self, turn: Array, spin: Array, max_speed: float, dt: float) -> None:
        """`turn` is the leader link's rotation and `spin` its angular velocity, relative to our mount."""
        (m00, m01, m02), (m10, m11, m12), (m20, m21, m22) = (
            self._into_basis.dot(turn).dot(self._at_zero).tolist()
        )
        wx, wy, wz = self._into_basis.dot(spin).tolist()
        first, middle, last = self.joints
        reach = math.hypot(m12, m22)  # The cosine of the middle angle: 0 at the singularity.
        speed = min(max_speed, math.hypot(wx, wy, wz) / WELL_CONDITIONED + _CATCH_UP_SPEED)

        # Near the singularity the first joint does little for the pose, so it is slowed to a standstill.
        goal = self._first_angle(math.atan2(-m12, m22), math.atan2(m02, reach), math.atan2(-m01, m00))
        rate = wx - m02 * (m12 * wy + m22 * wz) / max(reach * reach, 1e-9)
        first.follow(goal, rate, speed * min(1.0, (reach / WELL_CONDITIONED) ** 2), dt)

        # Wherever the first joint now is, the best fit of the other two is well conditioned.
        sin, cos = math.sin(first.q), math.cos(first.q)
        goal = middle.unwrap(math.atan2(m02, cos * m22 - sin * m12))
        middle.follow(goal, cos * wy + sin * wz, speed, dt)
        goal = last.unwrap(self._handedness * math.atan2(cos * m10 + sin * m20, cos * m11 + sin * m21))
        rate = math.sin(middle.q) * (wx - first.dq) + math.cos(middle.q) * (cos * wz - sin * wy)
        last.follow(goal, self._handedness * rate, speed, dt)

    def _first_angle(self, a: float, b: float, c: float) -> float:
        """Chooses between the two exact solutions, by the orientation error that each would cost.

        Staying costs what the ranges cut off. Changing over swings the limb through the singularity, and
        costs the angle to it. So an ordinary joint limit never causes a change, and a loop around the
        singularity never winds the joints up.
        """
        first, middle, last = self.joints
        per_radian = min(0.05 + (math.pi / 2.0 - abs(b)) / math.pi, self.most_reluctance)
        costs = []
        for x, y, z in ((a, b, c), (a + math.pi, math.pi - b, c + math.pi)):
            x, y, z = first.unwrap(x), middle.unwrap(y), last.unwrap(self._handedness * z)
            travel = max(abs(x - first.q), abs(y - middle.q))
            costs.append((first.excess(x) + middle.excess(y) + last.excess(z) + per_radian * travel, x))
        return min(costs)[1]


class Retargeter:
    """Solves from its own last solution, never from the follower's pose: that keeps delay out of the loop."""

    def __init__(
        self, leader: ArmModel, follower: ArmModel, max_speed: float, gripper_closed: float | None = None
    ) -> None:
        if not (leader.shoulder and leader.wrist and follower.shoulder and follower.wrist) or (
            len(follower.joints) != 8
        ):
            raise InputError("teleoperation needs models with eight joints, and shoulder and wrist frames.")
        self._shoulder = _Ball(follower, 0, leader.shoulder, follower.shoulder)
        self._wrist = _Ball(follower, 4, leader.wrist, follower.wrist)
        self._elbow, self._gripper = _Joint(*follower.joints[3].range), _Joint(*follower.joints[7].range)
        self._joints = [*self._shoulder.joints, self._elbow, *self._wrist.joints, self._gripper]
        self._follower = RigidBody(follower)
        self._side = 1.0 if leader.side == "right" else -1.0
        self._closed = GRIPPER_CLOSED[leader.side] if gripper_closed is None else gripper_closed
        self._max_speed = max_speed

    def seed(self, leader: RigidBody, q: Vector, follower_q: Vector) -> None:
        """Jumps to the solution nearest to the follower's pose, unless the ranges cut much of it off."""
        for joint, angle in zip(self._joints, follower_q, strict=True):
            joint.seed(angle)
        self._shoulder.most_reluctance = _SEEDING_RELUCTANCE
        self.step(leader, q, zeros(len(q)), _SEEDING_TIME)
        self._shoulder.most_reluctance = math.inf
        for joint in self._joints:
            joint.seed(joint.q)

    def step(self, leader: RigidBody, q: Vector, dq: Vector, dt: float) -> Target:
        """`leader` must already be placed at `q`."""
        speed, side, joints, follower = self._max_speed, self._side, self._joints, self._follower
        self._shoulder.follow(leader.rotations[3], np.dot(dq[:3], leader.axes[:3]), speed, dt)
        self._elbow.follow(side * q[3], side * dq[3], speed, dt)

        follower.place([joint.q for joint in joints])
        into_forearm = follower.rotations[4].T
        spin = np.dot(dq[:7], leader.axes[:7]) - np.dot([joint.dq for joint in joints[:4]], follower.axes[:4])
        self._wrist.follow(into_forearm.dot(leader.rotations[7]), into_forearm.dot(spin), speed, dt)
        self._gripper.follow(-side * (q[7] - self._closed), -side * dq[7], speed, dt)
        return Target(tuple([joint.q for joint in joints]), tuple([joint.dq for joint in joints]))
