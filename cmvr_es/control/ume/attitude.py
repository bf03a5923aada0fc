"""Which way gravity points at a worn exoskeleton's base, from an IMU that is not taken at its word."""

import math

from cmvr_es.algorithms.vectors import at_most, cross, dot, length, minus, plus_scaled, store, vec3
from cmvr_es.base.compiled import compiled
from cmvr_es.base.faults import Code, Fault
from cmvr_es.base.records import Record, Triple
from cmvr_es.base.settings.ume import UmeSettings

_NOISE, _FASTEST_LEAN, _LONGEST_STEP = 0.08, 4.0, 0.35
"""Radians that any two readings may differ by; rad/s more for the time between them; and the most in all."""
_SMOOTHING, _FASTEST_TURN = 0.015, 30.0
"""Seconds; and m/s² a second, which is 3 rad/s."""
_DISTRUST = 0.2
"""Seconds after a corrupt frame."""


class ImuSample(Record):
    """The newest that Trio has read. As zeros, there is none."""

    count: int
    """Of good frames so far."""
    time: float
    gravity: Triple
    corrupt_count: int
    problem: str
    """Why the port cannot be read, if it cannot."""


class Attitude(Record):
    has_imu: bool
    stale_after: float
    gravity: Triple
    """In the base frame, for the control law."""
    good: ImuSample
    """The last that was believed."""
    seen: int
    corrupt_count: int
    distrusted_until: float
    jump: float
    """Radians from the last good reading to the newest, if that was too far."""
    problem: Fault

    def __init__(self, settings: UmeSettings) -> None:
        self.gravity[:], self.distrusted_until = settings.loop.gravity, -math.inf
        if settings.imu:
            self.has_imu, self.stale_after = True, settings.imu.stale_after_ms / 1000.0

    @compiled
    def step(self, now: float, sample: ImuSample, is_powered: bool, dt: float) -> None:
        """While the motors are off, nothing rests on the last reading, so any new one is believed."""
        if sample.corrupt_count != self.corrupt_count:
            self.corrupt_count, self.distrusted_until = sample.corrupt_count, now + _DISTRUST
        if sample.count != self.seen and now >= self.distrusted_until:
            self.seen = sample.count
            self._judge(sample, is_powered)
        if self.good.count:
            change = minus(vec3(self.good.gravity), vec3(self.gravity))
            if is_powered:
                change = at_most(min(_FASTEST_TURN, length(change) / (_SMOOTHING + dt)) * dt, change)
            store(self.gravity, plus_scaled(vec3(self.gravity), 1.0, change))
        if sample.problem:
            self.problem.say(sample.problem)
        elif now < self.distrusted_until:
            self.problem.set(Code.IMU_CORRUPT)
        elif self.jump:
            self.problem.set(Code.IMU_JUMPED)
        elif not self.good.count or now - self.good.time > self.stale_after:
            self.problem.set(Code.IMU_STALE, bound=self.stale_after)
        else:
            self.problem.clear()

    @compiled
    def _judge(self, sample: ImuSample, is_powered: bool) -> None:
        old, new = vec3(self.good.gravity), vec3(sample.gravity)
        angle = math.atan2(length(cross(old, new)), dot(old, new))
        # Time does not make a jump any more likely to be true.
        leaning = 0.0 if self.jump else _FASTEST_LEAN * (sample.time - self.good.time)
        if is_powered and not angle <= min(_NOISE + leaning, _LONGEST_STEP):
            self.jump = angle
        else:
            self.good, self.jump = sample, 0.0
