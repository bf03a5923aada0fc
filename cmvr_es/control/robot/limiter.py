"""Turns any stream of targets into a reference within position, velocity, acceleration and jerk limits."""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple

from cmvr_es.algorithms.distances import Pose
from cmvr_es.base.compiled import compiled
from cmvr_es.base.joint_records import Target
from cmvr_es.base.joints import Vector, clamp, joined
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.records import MAX_JOINTS, Array, Joints, Record, fill
from cmvr_es.base.settings.robot import RobotSettings

LONGEST_STEP = 3
"""In periods. After a longer gap the reference goes on from where it was, and does not leap."""
OVERRUN = 0.06
"""Seconds. The arm hangs on its reference by a spring, so it coasts on past a hard stop for this long."""
STOPPING_POSES = 4
_PLANNED_BRAKING = 0.8
"""Approaches are planned with this share of the acceleration limit; the rest corrects for lag."""


class Limits(NamedTuple):
    lower: Vector
    upper: Vector
    velocity: Vector
    acceleration: Vector
    jerk: Vector


def limits_for(settings: RobotSettings, models: Sequence[ArmModel]) -> Limits:
    servo, arms = settings.servo, len(models)
    return Limits(
        joined(model.lower for model in models),
        joined(model.upper for model in models),
        servo.max_velocity * arms,
        servo.max_acceleration * arms,
        servo.max_jerk * arms,
    )


class Motion(Record):
    q: Joints
    dq: Joints
    ddq: Joints


class JointLimiter(Record):
    """Plans the quickest change to a velocity: acceleration ramps to a peak, stays, and ramps to zero."""

    lower: float
    upper: float
    velocity: float
    acceleration: float
    jerk: float
    reaction_time: float
    goal: float
    sense: float
    ramping: float
    keeping: float
    easing: float

    @compiled
    def stopping_speed(self, distance: float) -> float:
        """From which it stops within `distance`, after its reaction time."""
        braking = _PLANNED_BRAKING * self.acceleration
        lost = braking * self.reaction_time
        return math.sqrt(lost * lost + 2.0 * braking * distance) - lost if distance > 0.0 else 0.0

    @compiled
    def plan(self, v: float, a: float, goal: float) -> float:
        """Returns how long it takes."""
        jerk, most = self.jerk, self.acceleration
        self.goal, self.sense = goal, 1.0 if goal - v >= a * abs(a) / (2.0 * jerk) else -1.0
        change, a = self.sense * (goal - v), self.sense * a
        peak = min(most, math.sqrt(max(0.0, jerk * change + a * a / 2.0)))
        self.ramping, self.easing = max(0.0, (peak - a) / jerk), peak / jerk
        self.keeping = max(0.0, (change - (most * most - a * a / 2.0) / jerk) / most)
        return self.ramping + self.keeping + self.easing

    @compiled
    def after(self, q: float, v: float, a: float, time: float) -> tuple[float, float, float]:
        """Position, velocity and acceleration, so long into the plan."""
        jerk = self.sense * self.jerk
        for span, j in ((self.ramping, jerk), (self.keeping, 0.0), (self.easing, -jerk)):
            t = min(time, span)
            q, v, a = q + t * (v + t * (a / 2.0 + t * j / 6.0)), v + t * (a + t * j / 2.0), a + t * j
            if time < span:
                return q, v, a
            time -= span
        return q + time * self.goal, self.goal, 0.0


class Limiter(Record):
    """Steers each joint by velocity, which tracks a moving target far better than steering it by position.

    Each velocity asked for is one from which the joint can still stop, both at its target and at the end of
    its range. Assigning `motion` takes a step back.
    """

    count: int
    longest_step: float
    joints: Annotated[Array[JointLimiter], MAX_JOINTS]
    motion: Motion
    wanted: Joints

    def __init__(self, limits: Limits, period: float) -> None:
        self.count, self.longest_step = len(limits.lower), LONGEST_STEP * period
        fill(self.joints, [JointLimiter(*joint) for joint in zip(*limits, strict=True)])
        for joint in self.joints[: self.count]:
            # A velocity is chosen before one step, and may still be wearing off during the next.
            joint.reaction_time = 3.0 * joint.acceleration / joint.jerk + 2.0 * self.longest_step

    @compiled
    def at_rest(self) -> bool:
        for j in range(self.count):
            if self.motion.dq[j] != 0.0 or self.motion.ddq[j] != 0.0:
                return False
        return True

    @compiled
    def seat(self, joint: int, q: float) -> None:
        """Puts one joint's reference at rest at `q`, for a motor that is not following it."""
        self.motion.q[joint], self.motion.dq[joint], self.motion.ddq[joint] = q, 0.0, 0.0

    @compiled
    def steer(self, target: Target, held: int) -> None:
        """Chooses the `wanted` velocities. Joints whose bits are set in `held` are to brake."""
        for j in range(self.count):
            joint, q = self.joints[j], self.motion.q[j]
            error = target.q[j] - q
            wanted = target.dq[j] + math.copysign(joint.stopping_speed(abs(error)), error)
            wanted = clamp(
                wanted, -joint.stopping_speed(q - joint.lower), joint.stopping_speed(joint.upper - q)
            )
            is_held = held >> j & 1 or not math.isfinite(error + target.dq[j])
            self.wanted[j] = 0.0 if is_held else clamp(wanted, -joint.velocity, joint.velocity)

    @compiled
    def step(self, dt: float, acceleration_scale: float) -> None:
        """Toward the `wanted` velocities. Each joint may use this share of its acceleration to gain speed."""
        for j in range(self.count):
            joint, v, wanted = self.joints[j], self.motion.dq[j], self.wanted[j]
            if acceleration_scale < 1.0:
                a = acceleration_scale * joint.acceleration
                gain = a * (dt + a / (2.0 * joint.jerk))
                wanted = clamp(wanted, min(v, 0.0) - gain, max(v, 0.0) + gain)
            self._advance(j, wanted, dt)

    @compiled
    def brake(self, dt: float) -> None:
        """One step of the quickest stop that the limits allow."""
        for j in range(self.count):
            self._advance(j, 0.0, dt)

    @compiled
    def stopping_path(self, now: float, path: Array[Pose], first: int) -> None:
        """From index `first` on: poses along the stop that `brake` would make from here, then the overrun."""
        motion, duration, time = self.motion, 0.0, self.count
        here, early, rest, overrun = path[first], path[first + 1], path[first + 2], path[first + 3]
        for j in range(self.count):
            duration = max(duration, self.joints[j].plan(motion.dq[j], motion.ddq[j], 0.0))
        for j in range(self.count):
            here[j], v, a = motion.q[j], motion.dq[j], motion.ddq[j]
            early[j] = self.joints[j].after(here[j], v, a, duration / 3.0)[0]
            rest[j] = self.joints[j].after(here[j], v, a, duration)[0]
            overrun[j] = rest[j] + OVERRUN * v
        here[time], early[time], rest[time] = now, now + duration / 3.0, now + duration
        overrun[time] = now + duration + OVERRUN

    @compiled
    def _advance(self, j: int, velocity: float, dt: float) -> None:
        joint, motion = self.joints[j], self.motion
        joint.plan(motion.dq[j], motion.ddq[j], velocity)
        q, v, a = joint.after(motion.q[j], motion.dq[j], motion.ddq[j], min(dt, self.longest_step))
        motion.q[j], motion.dq[j], motion.ddq[j] = q, v, a
