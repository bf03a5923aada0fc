"""Notices when force feedback keeps a joint swinging by itself.

Size and frequency cannot tell that from a person tapping on something, but energy can. Over one swing of
tapping, the wearer does work against the feedback. Over one swing of a limit cycle, the feedback does work
on the wearer.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from cmvr_es.base.joints import Vector

_SAMPLE_PERIOD = 0.008
_MOVING = 0.1
"""rad/s"""
_SMALLEST_SWING, _SLOWEST_SWING = 0.03, 0.7
"""Radians from peak to peak, and seconds."""
_SMALLEST_TORQUE_SWING = 0.2
"""As a share of the joint's feedback limit."""
_DRIVING = 0.2
"""Work done on the wearer, over position swing times torque swing. A pure drive would give 0.79."""
_DYING_DOWN = 0.75
"""A swing smaller than this share of the one before is only the ringing after an impact."""
_SUSTAINED_SWINGS, _SUSTAINED_TIME = 2, 0.45


@dataclass
class _Swings:
    """One joint's run of swings that feedback drove. A swing ends where the joint turns upward."""

    rising: bool = True
    began: float = -math.inf
    size: float = 0.0
    period: float = math.inf
    count: int = 0
    since: float = 0.0


class OscillationDetector:
    def __init__(self, limits: Vector) -> None:
        self._limits = limits
        self._joints = [_Swings() for _ in limits]
        self._samples: deque[tuple[float, Vector, Vector]] = deque(
            maxlen=round(_SLOWEST_SWING / _SAMPLE_PERIOD)
        )

    def oscillating_joint(self, now: float, q: Vector, dq: Vector, feedback: Vector) -> int | None:
        if self._samples and now - self._samples[-1][0] < _SAMPLE_PERIOD:
            return None
        self._samples.append((now, q, feedback))
        for joint, (swings, speed) in enumerate(zip(self._joints, dq, strict=True)):
            if abs(speed) > _MOVING and swings.rising != (speed > 0.0):
                swings.rising = not swings.rising
                if swings.rising and self._is_sustained(now, joint, swings):
                    return joint
        return None

    def _is_sustained(self, now: float, joint: int, swings: _Swings) -> bool:
        size = self._driven_size(joint, swings.began) if now - swings.began <= _SLOWEST_SWING else 0.0
        period = now - swings.began
        if not size or size < _DYING_DOWN * swings.size or not 0.6 < period / swings.period < 1.6:
            swings.count = 0
        if size:
            swings.since = swings.since if swings.count else swings.began
            swings.count += 1
        swings.began, swings.size, swings.period = now, size, period
        return swings.count >= _SUSTAINED_SWINGS and now - swings.since >= _SUSTAINED_TIME

    def _driven_size(self, joint: int, began: float) -> float:
        """The size of the swing that has just ended, if feedback drove it; otherwise 0."""
        q, torque = np.array([sample[1:] for sample in self._samples if sample[0] >= began]).swapaxes(0, 1)
        size, torque_swing = np.ptp(q[:, joint]), np.ptp(torque[:, joint])
        if size < _SMALLEST_SWING or torque_swing < _SMALLEST_TORQUE_SWING * self._limits[joint]:
            return 0.0
        work = np.trapezoid(torque - torque.mean(axis=0), q, axis=0)
        # Tapping with the shoulder may shake the wrist, but then the arm as a whole is doing the work.
        return float(size) if min(work[joint], work.sum()) > _DRIVING * size * torque_swing else 0.0
