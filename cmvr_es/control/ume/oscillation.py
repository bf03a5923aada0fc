"""Notices when force feedback keeps a joint swinging by itself.

Size and frequency cannot tell that from a person tapping on something, but energy can. Over one swing of
tapping, the wearer does work against the feedback. Over one swing of a limit cycle, the feedback does work
on the wearer.
"""

import math
from typing import Annotated

from cmvr_es.base.compiled import compiled
from cmvr_es.base.joints import Vector
from cmvr_es.base.records import MAX_ARM_JOINTS, ArmJoints, Array, Floats, Record, fill

_SAMPLE_PERIOD = 0.008
_MOVING = 0.1
"""rad/s"""
_SMALLEST_SWING, _SLOWEST_SWING = 0.03, 0.7
"""Radians from peak to peak, and seconds."""
_KEPT = round(_SLOWEST_SWING / _SAMPLE_PERIOD)
_SMALLEST_TORQUE_SWING = 0.2
"""As a share of the joint's feedback limit."""
_DRIVING = 0.2
"""Work done on the wearer, over position swing times torque swing. A pure drive would give 0.79."""
_DYING_DOWN = 0.75
"""A swing smaller than this share of the one before is only the ringing after an impact."""
_SUSTAINED_SWINGS, _SUSTAINED_TIME = 2, 0.45


class _Swings(Record):
    """One joint's run of swings that feedback drove. A swing ends where the joint turns upward."""

    limit: float
    rising: bool
    began: float
    period: float
    size: float
    count: int
    since: float


class _Sample(Record):
    time: float
    q: ArmJoints
    torque: ArmJoints


class OscillationDetector(Record):
    count: int
    joints: Annotated[Array[_Swings], MAX_ARM_JOINTS]
    taken: int
    samples: Annotated[Array[_Sample], _KEPT]
    """Sample n is at n % _KEPT."""

    def __init__(self, limits: Vector) -> None:
        self.count = len(limits)
        fill(self.joints, [_Swings(limit, True, -math.inf, math.inf) for limit in limits])

    @compiled
    def oscillating_joint(self, now: float, q: Floats, dq: Floats, feedback: Floats) -> int:
        """Or -1."""
        if self.taken and now - self.samples[(self.taken - 1) % _KEPT].time < _SAMPLE_PERIOD:
            return -1
        sample = self.samples[self.taken % _KEPT]
        sample.time, sample.q, sample.torque, self.taken = now, q, feedback, self.taken + 1
        for joint in range(self.count):
            swings = self.joints[joint]
            if abs(dq[joint]) > _MOVING and swings.rising != (dq[joint] > 0.0):
                swings.rising = not swings.rising
                if swings.rising and self._is_sustained(now, joint, swings):
                    return joint
        return -1

    @compiled
    def _is_sustained(self, now: float, joint: int, swings: _Swings) -> bool:
        period = now - swings.began
        size = self._driven_size(joint, swings.began) if period <= _SLOWEST_SWING else 0.0
        if size == 0.0 or size < _DYING_DOWN * swings.size or not 0.6 < period / swings.period < 1.6:
            swings.count = 0
        if size > 0.0:
            swings.since = swings.since if swings.count else swings.began
            swings.count += 1
        swings.began, swings.size, swings.period = now, size, period
        return swings.count >= _SUSTAINED_SWINGS and now - swings.since >= _SUSTAINED_TIME

    @compiled
    def _driven_size(self, joint: int, began: float) -> float:
        """The size of the swing that has just ended, if feedback drove it; otherwise 0."""
        first = max(0, self.taken - _KEPT)
        while self.samples[first % _KEPT].time < began:
            first += 1
        low, high, weakest, strongest = math.inf, -math.inf, math.inf, -math.inf
        for number in range(first, self.taken):
            sample = self.samples[number % _KEPT]
            low, high = min(low, sample.q[joint]), max(high, sample.q[joint])
            weakest, strongest = min(weakest, sample.torque[joint]), max(strongest, sample.torque[joint])
        size, torque_swing, total = high - low, strongest - weakest, 0.0
        if size < _SMALLEST_SWING or torque_swing < _SMALLEST_TORQUE_SWING * self.joints[joint].limit:
            return 0.0
        for other in range(self.count):
            total += self._work(other, first)
        # Tapping with the shoulder may shake the wrist, but then the arm as a whole is doing the work.
        return size if min(self._work(joint, first), total) > _DRIVING * size * torque_swing else 0.0

    @compiled
    def _work(self, joint: int, first: int) -> float:
        """Done on the wearer since sample `first`, by the feedback less its mean."""
        start, end = self.samples[first % _KEPT], self.samples[(self.taken - 1) % _KEPT]
        work, total = 0.0, start.torque[joint]
        for number in range(first + 1, self.taken):
            before, after = self.samples[(number - 1) % _KEPT], self.samples[number % _KEPT]
            work += (before.torque[joint] + after.torque[joint]) / 2.0 * (after.q[joint] - before.q[joint])
            total += after.torque[joint]
        return work - total / (self.taken - first) * (end.q[joint] - start.q[joint])
