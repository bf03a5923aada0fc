"""The last step before the exoskeleton's motors: torque, torque-rate, speed and range limits."""

import math
from collections.abc import Sequence

from cmvr_es.base.joints import Side, Vector, clamp, zeros
from cmvr_es.base.settings.ume import GuardSettings

_RANGE_FADE = 0.1
"""Over this many radians past its range, a joint's outward push fades out and the push back builds up."""
_SPEED_FADE = 1.0
"""The same, in rad/s past the speed limit."""


class WearerGuard:
    def __init__(self, settings: GuardSettings, side: Side) -> None:
        self._joints = list(
            zip(
                *settings.range(side),
                settings.max_speed,
                settings.max_push_back,
                settings.max_torque,
                settings.max_torque_rate,
                strict=True,
            )
        )
        self.torque = zeros(len(self._joints))
        """The last result, in Nm."""

    def reset(self) -> None:
        """For motors that are applying nothing."""
        self.torque = zeros(len(self._joints))

    def step(
        self, q: Vector, dq: Vector, support: Vector, active: Sequence[float], level: float, dt: float
    ) -> Vector:
        """`support` carries the exoskeleton's weight; `active` is all that pushes on the wearer.

        `level`, from 0 to 1, scales the whole result.
        """
        if not math.isfinite(sum(support) + sum(active)):
            raise ValueError(f"the torque is not finite: {support}, {active}")
        result = []
        for x, v, weight, push, last, (lower, upper, fastest, push_back, most, rate) in zip(
            q, dq, support, active, self.torque, self._joints, strict=True
        ):
            if not lower <= x <= upper:
                push = _oppose(push, (x - clamp(x, lower, upper)) / _RANGE_FADE, push_back)
            if not -fastest <= v <= fastest:
                push = _oppose(push, (v - clamp(v, -fastest, fastest)) / _SPEED_FADE, push_back)
            wanted = clamp(level * (weight + push), -most, most)
            result.append(clamp(wanted, last - rate * dt, last + rate * dt))
        self.torque = tuple(result)
        return self.torque


def _oppose(push: float, excess: float, push_back: float) -> float:
    """`excess` is signed, and 1 or more where the limit has its whole effect."""
    share = clamp(excess, -1.0, 1.0)
    if push * share > 0.0:
        push *= 1.0 - abs(share)
    return push - share * push_back
