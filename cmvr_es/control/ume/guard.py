"""The wearer's limits on the exoskeleton's torque: its size and its rate, and the joints' speed and range."""

import math
from typing import Annotated

from cmvr_es.base.compiled import compiled
from cmvr_es.base.joints import Side, clamp
from cmvr_es.base.records import MAX_ARM_JOINTS, Array, Record, fill
from cmvr_es.base.settings.ume import GuardSettings

_RANGE_FADE = 0.1
"""Over this many radians past its range, a joint's outward push fades out and the push back builds up."""
_SPEED_FADE = 1.0
"""The same, in rad/s past the speed limit."""


class JointGuard(Record):
    lower: float
    upper: float
    max_speed: float
    max_push_back: float
    max_torque: float
    max_torque_rate: float

    @compiled
    def step(
        self, q: float, dq: float, support: float, push: float, level: float, last: float, dt: float
    ) -> float:
        """`support` carries the exoskeleton's weight; `push` is all that acts on the wearer.

        `level`, from 0 to 1, scales the whole result, and `last` is the torque that the motor was last sent.
        What is not finite is passed on, for the last check to deny: clipped, it would be full torque.
        """
        if not math.isfinite(support + push):
            return support + push
        push = self._oppose(push, (q - clamp(q, self.lower, self.upper)) / _RANGE_FADE)
        push = self._oppose(push, (dq - clamp(dq, -self.max_speed, self.max_speed)) / _SPEED_FADE)
        wanted, step = (
            clamp(level * (support + push), -self.max_torque, self.max_torque),
            self.max_torque_rate * dt,
        )
        return clamp(wanted, last - step, last + step)

    @compiled
    def _oppose(self, push: float, excess: float) -> float:
        """`excess` is signed, and 1 or more where the limit has its whole effect."""
        share = clamp(excess, -1.0, 1.0)
        if push * share > 0.0:
            push *= 1.0 - abs(share)
        return push - share * self.max_push_back


class WearerGuard(Record):
    joints: Annotated[Array[JointGuard], MAX_ARM_JOINTS]

    def __init__(self, settings: GuardSettings, side: Side) -> None:
        limits = settings.max_speed, settings.max_push_back, settings.max_torque, settings.max_torque_rate
        fill(self.joints, [JointGuard(*joint) for joint in zip(*settings.range(side), *limits, strict=True)])
