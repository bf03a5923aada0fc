"""Maps the exoskeleton's pose to the follower's joints, within the follower's ranges and a speed limit.

The follower's shoulder and wrist frames take the leader's orientations and angular velocities, in the base
frame. Each is three joints with orthogonal axes, so it is solved in closed form.
"""

import math
from typing import Annotated

import numpy as np

from cmvr_es.algorithms.effort import WELL_CONDITIONED, elbow_sign
from cmvr_es.algorithms.vectors import Mat3, Vec3, applied, dot, mat3, plus_scaled, product, transposed, vec3
from cmvr_es.base.compiled import compiled
from cmvr_es.base.errors import InputError
from cmvr_es.base.joint_records import Target
from cmvr_es.base.joints import clamp
from cmvr_es.base.models.description import ArmModel, Frame
from cmvr_es.base.models.rigid_body import Dynamics, Rows
from cmvr_es.base.records import ArmJoints, Array, Floats, Record, fill

GRIPPER_CLOSED = {"right": -1.17, "left": 1.12}
"""The leader's gripper angle, in radians, at which the follower's is closed."""
_JOINTS = 7
_CATCH_UP_SPEED = 1.0
"""How much faster than the wearer's motion demands, in rad/s, a joint may move to make up lost ground."""
_CATCH_UP_TIME = 0.05
_SEEDING_TIME = 10.0
_SEEDING_RELUCTANCE = 0.25
"""At an engage the robot aligns slowly, so it swings half a turn to shed an error of 45 degrees or more."""
_TURN = math.tau
_FAR_BEYOND = 0.25
"""Radians past a joint's range, from which the wearer is told."""


class _Joint(Record):
    """Follows a goal exactly when it can. What a limit withholds becomes a lag, which then decays."""

    lower: float
    upper: float
    q: float
    dq: float
    lag: float
    beyond: float
    """How far the last goal was outside the range."""

    @compiled
    def seed(self, q: float) -> None:
        self.q, self.lag = clamp(q, self.lower, self.upper), 0.0

    @compiled
    def unwrap(self, angle: float) -> float:
        """The turn of `angle` that is nearest to this joint's range."""
        return angle - _TURN * math.floor((angle - (self.lower + self.upper) / 2.0) / _TURN + 0.5)

    @compiled
    def excess(self, angle: float) -> float:
        return abs(angle - clamp(angle, self.lower, self.upper))

    @compiled
    def follow(self, goal: float, velocity: float, speed: float, dt: float) -> None:
        self.beyond = self.excess(goal)
        if not self.lower <= goal <= self.upper:
            goal, velocity = clamp(goal, self.lower, self.upper), 0.0
        lag = self.lag * max(0.0, 1.0 - dt / _CATCH_UP_TIME)
        self.q = clamp(clamp(goal - lag, self.q - speed * dt, self.q + speed * dt), self.lower, self.upper)
        self.lag = goal - self.q
        self.dq = clamp(velocity + self.lag / _CATCH_UP_TIME, -speed, speed)


_Joints = Annotated[Array[_Joint], _JOINTS]


class _Ball(Record):
    """Three joints, from `first` on, that turn about x, y and z of a basis in turn."""

    first: int
    handedness: float
    into_basis: Rows
    at_zero: Rows
    most_reluctance: float
    """Caps the cost of a radian of travel toward the other solution."""

    def __init__(self, follower: ArmModel, first: int, leader_frame: Frame, follower_frame: Frame) -> None:
        x, y, z = (np.array(link.axis) for link in follower.links[first : first + 3])
        self.first, self.most_reluctance = first, math.inf
        self.handedness = math.copysign(1.0, np.cross(x, y) @ z)
        basis = np.column_stack([x, y, self.handedness * z])
        if not np.allclose(basis.T @ basis, np.eye(3), atol=1e-4):
            raise InputError(
                f"joints {first + 1}-{first + 3} of the follower's model must have orthogonal axes."
            )
        at_zero = np.array(leader_frame.rotation) @ np.array(follower_frame.rotation).T @ basis
        for row in range(3):
            fill(self.into_basis[row], basis.T[row])
            fill(self.at_zero[row], at_zero[row])

    @compiled
    def follow(self, joints: _Joints, turn: Mat3, spin: Vec3, max_speed: float, dt: float) -> None:
        """`turn` is the leader link's rotation and `spin` its angular velocity, relative to our mount."""
        into_basis = mat3(self.into_basis)
        (m00, m01, m02), (m10, m11, m12), (m20, m21, m22) = product(
            product(into_basis, turn), mat3(self.at_zero)
        )
        wx, wy, wz = applied(into_basis, spin)
        first, middle, last = joints[self.first], joints[self.first + 1], joints[self.first + 2]
        reach = math.hypot(m12, m22)  # The cosine of the middle angle: 0 at the singularity.
        speed = min(
            max_speed, math.sqrt(dot((wx, wy, wz), (wx, wy, wz))) / WELL_CONDITIONED + _CATCH_UP_SPEED
        )

        # Near the singularity the first joint does little for the pose, so it is slowed to a standstill.
        goal = self._first_angle(joints, math.atan2(-m12, m22), math.atan2(m02, reach), math.atan2(-m01, m00))
        rate, share = wx - m02 * (m12 * wy + m22 * wz) / max(reach * reach, 1e-9), reach / WELL_CONDITIONED
        first.follow(goal, rate, speed * min(1.0, share * share), dt)

        # Wherever the first joint now is, the best fit of the other two is well conditioned.
        sin, cos = math.sin(first.q), math.cos(first.q)
        goal = middle.unwrap(math.atan2(m02, cos * m22 - sin * m12))
        middle.follow(goal, cos * wy + sin * wz, speed, dt)
        goal = last.unwrap(self.handedness * math.atan2(cos * m10 + sin * m20, cos * m11 + sin * m21))
        rate = math.sin(middle.q) * (wx - first.dq) + math.cos(middle.q) * (cos * wz - sin * wy)
        last.follow(goal, self.handedness * rate, speed, dt)

    @compiled
    def _first_angle(self, joints: _Joints, a: float, b: float, c: float) -> float:
        """Chooses between the two exact solutions, by the orientation error that each would cost.

        Staying costs what the ranges cut off. Changing over swings the limb through the singularity, and
        costs the angle to it. So an ordinary joint limit never causes a change, and a loop around the
        singularity never winds the joints up.
        """
        first, middle, last = joints[self.first], joints[self.first + 1], joints[self.first + 2]
        per_radian = min(0.05 + (math.pi / 2.0 - abs(b)) / math.pi, self.most_reluctance)
        least, best = math.inf, a
        for x, y, z in ((a, b, c), (a + math.pi, math.pi - b, c + math.pi)):
            x, y, z = first.unwrap(x), middle.unwrap(y), last.unwrap(self.handedness * z)
            travel = max(abs(x - first.q), abs(y - middle.q))
            cost = first.excess(x) + middle.excess(y) + last.excess(z) + per_radian * travel
            if cost < least:
                least, best = cost, x
        return best


class Retargeter(Record):
    """Solves from its own last solution, never from the follower's pose: that keeps delay out of the loop.

    `leader` must already be placed at `q`. The follower's joints are from index `first` on.
    """

    joints: _Joints
    shoulder: _Ball
    wrist: _Ball
    follower: Dynamics
    elbow_sign: float
    max_speed: float
    pose: ArmJoints
    rest: ArmJoints

    def __init__(self, leader: ArmModel, follower: ArmModel, max_speed: float) -> None:
        assert leader.shoulder and leader.wrist and follower.shoulder and follower.wrist  # noqa: PT018
        fill(self.joints, [_Joint(*joint.range) for joint in follower.joints[:_JOINTS]])
        self.shoulder = _Ball(follower, 0, leader.shoulder, follower.shoulder)
        self.wrist = _Ball(follower, 4, leader.wrist, follower.wrist)
        self.follower, self.max_speed = Dynamics(follower), max_speed
        self.elbow_sign = elbow_sign(leader, follower)

    @compiled
    def seed(self, leader: Dynamics, q: Floats, follower_q: Floats, first: int) -> None:
        """Jumps to the solution nearest to the follower's pose, unless the ranges cut much of it off."""
        for joint in range(_JOINTS):
            self.joints[joint].seed(follower_q[first + joint])
        self.shoulder.most_reluctance = _SEEDING_RELUCTANCE
        self._follow(leader, q, self.rest, _SEEDING_TIME)
        self.shoulder.most_reluctance = math.inf
        for joint in range(_JOINTS):
            self.joints[joint].lag = 0.0

    @compiled
    def step(self, leader: Dynamics, q: Floats, dq: Floats, dt: float, target: Target, first: int) -> None:
        self._follow(leader, q, dq, dt)
        target.count = first + _JOINTS
        for joint in range(_JOINTS):
            target.q[first + joint], target.dq[first + joint] = self.joints[joint].q, self.joints[joint].dq

    @compiled
    def joint_at_limit(self) -> int:
        """One that keeps the follower far from the wearer's pose, or -1."""
        for joint in range(_JOINTS):
            if self.joints[joint].beyond > _FAR_BEYOND:
                return joint
        return -1

    @compiled
    def _follow(self, leader: Dynamics, q: Floats, dq: Floats, dt: float) -> None:
        speed, sign, joints, follower = self.max_speed, self.elbow_sign, self.joints, self.follower
        spin = (0.0, 0.0, 0.0)
        for joint in range(3):
            spin = plus_scaled(spin, dq[joint], vec3(leader.axes[joint]))
        self.shoulder.follow(joints, mat3(leader.rotations[3]), spin, speed, dt)
        joints[3].follow(sign * q[3], sign * dq[3], speed, dt)

        for joint in range(_JOINTS):
            self.pose[joint] = joints[joint].q
        follower.place(self.pose)
        for joint in range(4):
            spin = plus_scaled(spin, dq[3 + joint], vec3(leader.axes[3 + joint]))
            spin = plus_scaled(spin, -joints[joint].dq, vec3(follower.axes[joint]))
        into_forearm = transposed(mat3(follower.rotations[4]))
        turn = product(into_forearm, mat3(leader.rotations[7]))
        self.wrist.follow(joints, turn, applied(into_forearm, spin), speed, dt)


class GripperRetargeter(Record):
    """The follower's gripper turns as far as the leader's, and the two close together."""

    joint: _Joint
    side: float
    closed: float
    shut: float
    """The follower's angle at `closed`."""
    max_speed: float

    def __init__(self, leader: ArmModel, follower: ArmModel, max_speed: float, closed: float | None) -> None:
        self.joint, self.side = _Joint(*follower.joints[-1].range), 1.0 if leader.side == "right" else -1.0
        self.closed = GRIPPER_CLOSED[leader.side] if closed is None else closed
        self.shut, self.max_speed = 0.0 if follower.shoulder else self.joint.upper, max_speed

    @compiled
    def seed(self, q: float) -> None:
        self.joint.seed(self.shut - self.side * (q - self.closed))

    @compiled
    def step(self, q: float, dq: float, dt: float, target: Target, index: int) -> None:
        self.joint.follow(self.shut - self.side * (q - self.closed), -self.side * dq, self.max_speed, dt)
        target.q[index], target.dq[index] = self.joint.q, self.joint.dq

    @compiled
    def leader_angle(self, follower_q: float) -> float:
        """That sends the follower's gripper to `follower_q`."""
        return self.closed - self.side * (follower_q - self.shut)
