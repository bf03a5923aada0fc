"""Turns any stream of targets into a reference within position, velocity, acceleration and jerk limits."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import ruckig

from cmvr_es.base.joints import Vector, clamp, zeros

LONGEST_STEP = 3
"""In periods. After a longer gap the reference goes on from where it was, and does not leap."""
OVERRUN = 0.06
"""Seconds. The arm hangs on its reference by a spring, so it coasts on past a hard stop for this long."""
_PLANNED_BRAKING = 0.8
"""Approaches are planned with this share of the acceleration limit; the rest corrects for lag."""


class Limits(NamedTuple):
    lower: Vector
    upper: Vector
    velocity: Vector
    acceleration: Vector
    jerk: Vector


class Motion(NamedTuple):
    q: Vector
    dq: Vector
    ddq: Vector


class Limiter:
    """Steers Ruckig by velocity, which tracks a moving target far better than steering it by position.

    In that form Ruckig knows no position limits, so each velocity asked for is one from which the joint can
    still stop, both at its target and at the end of its range. Never give Ruckig intermediate waypoints:
    its free edition sends them to a cloud service.
    """

    def __init__(self, limits: Limits, period: float) -> None:
        count = len(limits.lower)
        self.q = self.dq = self.ddq = self._rest = zeros(count)
        self._longest_step = LONGEST_STEP * period
        self._limits = limits
        self._joints = []
        for lower, upper, velocity, acceleration, jerk in zip(*limits, strict=True):
            braking = _PLANNED_BRAKING * acceleration
            # A velocity is chosen before one step, and may still be wearing off during the next.
            reaction_time = 3.0 * acceleration / jerk + 2.0 * self._longest_step
            self._joints.append((lower, upper, velocity, 2.0 * braking, braking * reaction_time))
        self._ruckig = ruckig.Ruckig(count, period)
        self._trajectory = ruckig.Trajectory(count)
        self._input = ruckig.InputParameter(count)
        self._input.control_interface = ruckig.ControlInterface.Velocity
        self._input.synchronization = ruckig.Synchronization.No
        self._input.max_velocity = limits.velocity
        self._input.max_acceleration = limits.acceleration
        self._input.max_jerk = limits.jerk

    @property
    def at_rest(self) -> bool:
        return self.dq == self._rest and self.ddq == self._rest

    @property
    def motion(self) -> Motion:
        """Setting it takes a step back."""
        return Motion(self.q, self.dq, self.ddq)

    @motion.setter
    def motion(self, motion: Motion) -> None:
        self.q, self.dq, self.ddq = motion

    def seat(self, joint: int, q: float) -> None:
        """Puts one joint's reference at rest at `q`, for a motor that is not following it."""
        self.q = (*self.q[:joint], q, *self.q[joint + 1 :])
        self.dq = (*self.dq[:joint], 0.0, *self.dq[joint + 1 :])
        self.ddq = (*self.ddq[:joint], 0.0, *self.ddq[joint + 1 :])

    def track(
        self,
        target: Sequence[float],
        velocity: Sequence[float],
        dt: float,
        held: Iterable[int] = (),
        urge: float = 1.0,
    ) -> None:
        """One step toward a target that is at `target` now, and moving at `velocity`.

        `held` joints brake. The others may use the share `urge` of their acceleration to gain speed.
        """
        if not math.isfinite(sum(target) + sum(velocity)):
            raise ValueError(f"the target is not finite: {target}, {velocity}")
        sqrt, wanted = math.sqrt, []
        for q, goal, v, (lower, upper, fastest, twice_braking, c) in zip(
            self.q, target, velocity, self._joints, strict=True
        ):
            # sqrt(c^2 + 2 a d) - c is the speed that stops within d, after a reaction time of c / a.
            error = goal - q
            closing = sqrt(c * c + twice_braking * abs(error)) - c
            up = sqrt(c * c + twice_braking * (upper - q)) - c if q < upper else 0.0
            down = sqrt(c * c + twice_braking * (q - lower)) - c if q > lower else 0.0
            v += closing if error > 0.0 else -closing
            wanted.append(clamp(clamp(v, -down, up), -fastest, fastest))
        for joint in held:
            wanted[joint] = 0.0
        if urge < 1.0:
            for joint, (a, jerk) in enumerate(zip(self._limits.acceleration, self._limits.jerk, strict=True)):
                gain, v = urge * a * (dt + urge * a / (2.0 * jerk)), self.dq[joint]
                wanted[joint] = clamp(wanted[joint], min(v, 0.0) - gain, max(v, 0.0) + gain)
        self._advance(wanted, dt)

    def brake(self, dt: float) -> None:
        """One step of the quickest stop that the limits allow."""
        if not self.at_rest and self._advance(self._rest, dt):
            self.dq = self.ddq = self._rest

    def stopping_path(self, now: float) -> list[list[float]]:
        """Poses along the stop that `brake` would make from here, then the overrun. Each ends in its time."""
        stop = self._plan(self._rest)
        duration = stop.duration
        early, rest = stop.at_time(duration / 3.0)[0], stop.at_time(duration)[0]
        overrun = [x + OVERRUN * v for x, v in zip(rest, self.dq, strict=True)]
        return [
            [*self.q, now],
            [*early, now + duration / 3.0],
            [*rest, now + duration],
            [*overrun, now + duration + OVERRUN],
        ]

    def _advance(self, velocity: Sequence[float], dt: float) -> bool:
        """Returns whether `velocity` has been reached."""
        dt, trajectory = min(dt, self._longest_step), self._plan(velocity)
        self.q, self.dq, self.ddq = map(tuple, trajectory.at_time(dt))
        return bool(trajectory.duration <= dt)

    def _plan(self, velocity: Sequence[float]) -> ruckig.Trajectory:
        given = self._input
        given.current_position, given.current_velocity, given.current_acceleration = self.q, self.dq, self.ddq
        given.target_velocity = velocity
        result = self._ruckig.calculate(given, self._trajectory)
        if result != ruckig.Result.Working:
            raise ArithmeticError(f"Ruckig found no motion ({result}) for {given}")
        return self._trajectory
