"""Turns a trajectory_msgs/JointTrajectory into the client's points, or says why it cannot be."""

import math
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from cmvr_es.base.joints import Vector
from cmvr_es.base.models.description import ArmModel
from cmvr_es.client import CmvrError, Finding, Point, Reason, Verdict


class Code(IntEnum):
    """The `error_code` of a control_msgs/FollowJointTrajectory result."""

    SUCCESSFUL = 0
    INVALID_GOAL = -1
    INVALID_JOINTS = -2
    OLD_HEADER_TIMESTAMP = -3
    PATH_TOLERANCE_VIOLATED = -4
    GOAL_TOLERANCE_VIOLATED = -5


class RefusedError(CmvrError):
    """The bridge's own verdict, in the gate's terms."""

    def __init__(
        self,
        reason: Reason,
        detail: str,
        joint: str = "",
        value: float = 0.0,
        bound: float = 0.0,
        code: Code = Code.INVALID_GOAL,
    ) -> None:
        super().__init__(detail)
        self.finding, self.code = Finding(Verdict.REJECTED, reason, detail, joint, value, bound), code


class JointNames:
    """Ours, and each maker's name that only one joint has."""

    def __init__(self, models: Sequence[ArmModel]) -> None:
        self.ours = tuple(name for model in models for name in model.joint_names)
        makers = [joint.makers_name for model in models for joint in model.joints]
        counts = Counter(makers)
        self._index = {name: n for n, name in enumerate(makers) if name and counts[name] == 1}
        self._index |= {name: n for n, name in enumerate(self.ours)}

    def indices(self, names: Sequence[str]) -> tuple[int, ...]:
        found: list[int] = []
        for name in names:
            if (index := self._index.get(name)) is None:
                detail = f"there is no joint {name[:80]!r}. Use {', '.join(self.ours)}"
                raise RefusedError(Reason.MALFORMED, detail, name[:80], code=Code.INVALID_JOINTS)
            if index in found:
                detail = f"{self.ours[index]} is named twice. Name it once"
                raise RefusedError(Reason.MALFORMED, detail, self.ours[index], code=Code.INVALID_JOINTS)
            found.append(index)
        return tuple(found)


class Trajectory(NamedTuple):
    joints: tuple[int, ...]
    """Where each of a point's values goes in the robot's joint vector."""
    points: tuple[Point, ...]
    age: float | None = None
    """Seconds from its stamp to its arrival. None for a zero stamp."""

    def filled(self, held: Vector, delay: float = 0.0) -> list[Point]:
        """For all joints, `delay` seconds later. Those that it leaves out stay at `held`."""
        still = (0.0,) * len(held)
        return [
            Point(time + delay, self._spread(q, held), self._spread(dq, still), self._spread(ddq, still))
            for time, q, dq, ddq in self.points
        ]

    def cost(self, joints: int, obstacles: int) -> float:
        """At least what the robot counts its control frame as, in messages."""
        return 5.0 + 1.2 * obstacles + len(self.points) * (4 + 3 * joints) / 50.0

    def _spread(self, values: Vector, others: Vector) -> Vector:
        if not values:
            return ()
        whole = list(others)
        for index, value in zip(self.joints, values, strict=True):
            whole[index] = value
        return tuple(whole)


def seconds(time: Any) -> float:
    """Of a builtin_interfaces Time or Duration."""
    return float(time.sec + time.nanosec * 1e-9)


def read_trajectory(message: Any, names: JointNames, now: float, stamp_tolerance: float) -> Trajectory:
    """`now` is the ROS time at which it arrived. It must have points."""
    if not (joints := names.indices(message.joint_names)):
        detail = "joint_names is empty. Name the joints that the points are for"
        raise RefusedError(Reason.MALFORMED, detail, code=Code.INVALID_JOINTS)
    if not message.points:
        raise RefusedError(Reason.MALFORMED, "there are no points. Give at least one")
    points: list[Point] = []
    for number, point in enumerate(message.points, start=1):
        time = seconds(point.time_from_start)
        if time < 0.0 or (points and time <= points[-1].time):
            detail = f"point {number} is at {time:g} s. Each time_from_start must be later than the last"
            raise RefusedError(Reason.MALFORMED, detail)
        vectors = tuple(point.positions), tuple(point.velocities), tuple(point.accelerations)
        for kind, values in zip(("positions", "velocities", "accelerations"), vectors, strict=True):
            if len(values) != len(joints) and (values or kind == "positions"):
                detail = f"point {number} has {len(values)} {kind}. Give one for each of {len(joints)} joints"
                raise RefusedError(Reason.MALFORMED, detail)
            if not all(map(math.isfinite, values)):
                joint = names.ours[joints[[*map(math.isfinite, values)].index(False)]]
                detail = f"the {kind} of point {number} hold NaN or infinity for {joint}. Give finite numbers"
                raise RefusedError(Reason.MALFORMED, detail, joint)
        points.append(Point(time, *vectors))
    # ROS lets some points go without derivatives. The robot then works out all of them.
    if not all(point.dq for point in points):
        points = [Point(point.time, point.q) for point in points]
    elif not all(point.ddq for point in points):
        points = [point._replace(ddq=()) for point in points]
    return Trajectory(joints, tuple(points), _age(seconds(message.header.stamp), now, stamp_tolerance))


def _age(stamp: float, now: float, tolerance: float) -> float | None:
    if not stamp:
        return None
    if abs(age := now - stamp) > tolerance:
        detail = (
            f"its stamp is {abs(age):.2f} s {'old' if age > 0.0 else 'in the future'}, and the limit is "
            f"{tolerance:g} s. Synchronise the clocks, or leave the stamp zero to mean now"
        )
        code = Code.OLD_HEADER_TIMESTAMP if age > 0.0 else Code.INVALID_GOAL
        raise RefusedError(Reason.LATE, detail, "", age, tolerance, code)
    return age
