"""Tool poses to joint angles, by damped least squares on an arm's model."""

import math

import numpy as np

from cmvr_es.base.errors import InputError
from cmvr_es.base.joints import Vector
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import Array, RigidBody
from cmvr_es.base.proposals import Pose
from cmvr_es.client.errors import UnreachableError

POSITION_TOLERANCE, ANGLE_TOLERANCE = 1e-4, 1e-3
"""Metres and radians."""
_LEVER = POSITION_TOLERANCE / ANGLE_TOLERANCE
"""Metres that one radian of orientation counts as."""
_ITERATIONS, _OTHER_SEEDS = 60, 12
_APPROACH_ITERATIONS = 6
_LONGEST_STEP = 0.4
_LEAST_DAMPING = 1e-6


class Kinematics:
    """Holds scratch state, so it is for one thread."""

    def __init__(self, model: ArmModel, limits: tuple[Vector, Vector] | None = None) -> None:
        """`limits` are the lower and upper angles to keep within, in place of the model's."""
        self._model, self._body, self._count = model, RigidBody(model), model.tool.after_joint
        self._lower, self._upper = np.array(limits or (model.lower, model.upper))[:, : self._count]
        shares = np.random.default_rng(0).uniform(0.1, 0.9, (_OTHER_SEEDS, self._count))
        self._other_seeds = self._lower + shares * (self._upper - self._lower)

    def tool_pose(self, q: Vector) -> Pose:
        return Pose(*self._body.tool_pose(q))

    def solve(self, goal: Pose, seed: Vector) -> Vector:
        """An empty orientation is left free. Joints past the tool, such as a gripper, stay as in `seed`."""
        check_pose(goal, seed)
        first, rest = np.clip(seed[: self._count], self._lower, self._upper), seed[self._count :]
        # A straight arm, or one against its limits, can be stuck where another start is not.
        others = sorted(self._other_seeds, key=lambda other: float(np.linalg.norm(other - first)))
        misses = []
        for start in (first, *others):
            q, error = self._descend(goal, start, rest)
            if np.linalg.norm(error) <= POSITION_TOLERANCE:
                return (*q.tolist(), *rest)
            misses.append(error)
        miss = min(misses, key=lambda error: float(np.linalg.norm(error)))
        turn = f" and {np.linalg.norm(miss[3:]) / _LEVER:.2f} rad" if goal.orientation else ""
        raise UnreachableError(
            f"({', '.join(f'{x:g}' for x in goal.position)}) is out of the {self._model.side} arm's reach: "
            f"the nearest pose found is {np.linalg.norm(miss[:3]):.3g} m{turn} away. Give a nearer one, "
            f"in metres in the base frame{', or leave the orientation free' if turn else ''}."
        )

    def approach(self, goal: Pose, seed: Vector, most: float) -> Vector:
        """For a stream of poses: as near as a few steps get, with no joint over `most` rad from `seed`.

        It takes only steps that help, so an arm comes to rest before a goal that is out of reach.
        """
        q, rest = np.clip(seed[: self._count], self._lower, self._upper), seed[self._count :]
        lower, upper = np.maximum(self._lower, q - most), np.minimum(self._upper, q + most)
        (error, jacobian), longest = self._linearise(goal, (*q, *rest)), most
        for _ in range(_APPROACH_ITERATIONS):
            if (miss := math.hypot(*error)) <= POSITION_TOLERANCE:
                break
            trial = np.clip(q + self._step(q, error, jacobian, longest), lower, upper)
            linear = self._linearise(goal, (*trial, *rest))
            if math.hypot(*linear[0]) < miss:
                q, (error, jacobian) = trial, linear
            else:
                longest /= 3.0
        return (*q.tolist(), *rest)

    def _descend(self, goal: Pose, q: Array, rest: Vector) -> tuple[Array, Array]:
        error, jacobian = self._linearise(goal, (*q, *rest))
        for _ in range(_ITERATIONS):
            if math.hypot(*error) <= POSITION_TOLERANCE:
                break
            q = np.clip(q + self._step(q, error, jacobian, _LONGEST_STEP), self._lower, self._upper)
            error, jacobian = self._linearise(goal, (*q, *rest))
        return q, error

    def _step(self, q: Array, error: Array, jacobian: Array, longest: float) -> Array:
        step = _damped_step(jacobian, error)
        pinned = ((q <= self._lower) & (step < 0.0)) | ((q >= self._upper) & (step > 0.0))
        if pinned.any():
            step = _damped_step(jacobian * ~pinned, error)
        return step / max(1.0, float(np.abs(step).max()) / longest)

    def _linearise(self, goal: Pose, q: Vector) -> tuple[Array, Array]:
        """What is left to go, and how each joint moves the tool; both in the base frame."""
        position, orientation = self._body.tool_pose(q)
        axes, anchors = self._body.axes[: self._count], self._body.anchors[: self._count]
        error, jacobian = np.subtract(goal.position, position), np.cross(axes, position - anchors).T
        if not goal.orientation:
            return error, jacobian
        turn = _rotation_between(orientation, goal.orientation)
        return np.concatenate([error, _LEVER * turn]), np.vstack([jacobian, _LEVER * axes.T])


def check_pose(goal: Pose, seed: Vector = ()) -> None:
    if not math.isfinite(sum(goal.position) + sum(goal.orientation) + sum(seed)):
        raise InputError("the pose or the seed holds NaN or infinity. Give finite numbers.")
    if goal.orientation and abs((length := math.hypot(*goal.orientation)) - 1.0) > 0.01:
        raise InputError(f"the orientation has length {length:.3g}. Give a unit quaternion: w, x, y, z.")


def angle_between(start: Vector, end: Vector) -> float:
    return math.hypot(*_rotation_between(start, end))


def _damped_step(jacobian: Array, error: Array) -> Array:
    """The damping fades with the error: steady far from the goal, and quick near it."""
    damping = 0.1 * min(math.hypot(*error), 1.0) ** 2 + _LEAST_DAMPING
    step: Array = jacobian.T @ np.linalg.solve(jacobian @ jacobian.T + damping * np.eye(len(error)), error)
    return step


def _rotation_between(start: Vector, end: Vector) -> Array:
    """Axis times angle, the short way round."""
    (a, b, c, d), (w, x, y, z) = start, end
    cosine = w * a + x * b + y * c + z * d
    axis = np.array(
        [x * a - w * b - y * d + z * c, y * a - w * c - z * b + x * d, z * a - w * d - x * c + y * b]
    )
    sine = math.hypot(*axis)
    turn: Array = axis * math.copysign(2.0 * math.atan2(sine, abs(cosine)) / (sine or 1.0), cosine)
    return turn
