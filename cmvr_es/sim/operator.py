"""A simulated wearer: a soft spring-damper grip toward where they mean their arm to be."""

import math
from collections.abc import Callable

from cmvr_es.base.joints import Side, Vector, smoothstep

# Assumed, like the exoskeleton's friction: a relaxed arm with a firm hand, in Nm/rad and Nm s/rad.
STIFFNESS: Vector = (30.0, 30.0, 30.0, 20.0, 3.0, 3.0, 3.0, 1.0)
DAMPING: Vector = (1.5, 1.5, 1.5, 1.0, 0.16, 0.16, 0.16, 0.03)

# The right arm's exoskeleton angles, in radians. The left arm mirrors them.
READY: Vector = (0.45, 0.0, 0.4, 0.8, 0.0, 0.0, -0.3, -0.65)
_SWING: Vector = (0.2, 0.25, 0.25, 0.4, 0.3, 0.25, 0.25, 0.3)
_PRESSING: Vector = (0.3, 0.0, -0.62, 0.75, 0.0, 0.0, -0.3, -0.65)
_SWING_HZ = 0.5

WALL_X = 0.5
"""Metres in front of the robot: clear of the free swing, and well short of the press."""
FREE_UNTIL, PRESSING_FROM, STEADY_FROM = 1.2, 3.8, 4.4
"""The wall scenario's timeline, in seconds since the wearer saw that the robot was following."""
_CALMING = 1.5
"""Seconds in which the swing ends once they reach, so that it does not throw the hand at the wall."""


class Operator:
    def __init__(self, side: Side, scenario: str) -> None:
        self.scenario = scenario
        self.is_followed: Callable[[], bool] = lambda: False
        """The wearer's eyes. They start to reach for the wall once this is true."""
        self.mirror = 1.0 if side == "right" else -1.0
        self.intent: Vector = tuple(self.mirror * angle for angle in READY)
        self.still_from = -math.inf if scenario == "still" else math.inf
        """When the swing has died away. It takes half a second to."""
        self._began: float | None = None
        self._followed_since: float | None = None

    def pull(self, now: float, dt: float) -> list[float]:
        """The grip's torque on joints at zero and at rest; the plant adds its spring and damper."""
        before, self.intent = self.intent, self.aim(now)
        return [
            k * goal + d * (goal - last) / dt
            for k, d, goal, last in zip(STIFFNESS, DAMPING, self.intent, before, strict=True)
        ]

    def aim(self, now: float) -> Vector:
        if self._began is None:
            self._began = now
        if self._followed_since is None and self.scenario == "wall" and self.is_followed():
            self._followed_since = now
        elapsed = now - self._began
        reaching = 0.0 if self._followed_since is None else now - self._followed_since - FREE_UNTIL
        reach, _ = smoothstep(reaching / (PRESSING_FROM - FREE_UNTIL))
        calm, _ = smoothstep(reaching / _CALMING)
        size = smoothstep(min(elapsed, 2.0 * (self.still_from - now)))[0] * (1.0 - calm)
        phase, sin, mirror = math.tau * _SWING_HZ * elapsed, math.sin, self.mirror
        return tuple(
            [
                mirror * (ready + reach * (pressing - ready) + size * swing * sin(phase + 2.4 * joint))
                for joint, (ready, swing, pressing) in enumerate(zip(READY, _SWING, _PRESSING, strict=True))
            ]
        )
