"""Stands in for a vendor's SDK and the arm behind it. Angles are the motors' own, in rad."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

_LAG = 0.01
"""Seconds: the time constant with which a drive reaches its target."""


@dataclass
class Drive:
    angle: float = 0.0
    speed: float = 0.0
    target: float = 0.0
    celsius: float = 30.0
    enabled: bool = False
    error: str | None = None


class Controller:
    """Six position-controlled drives, with brakes that hold them while they are disabled."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.drives = [Drive() for _ in range(6)]
        self._clock, self._time = clock, clock()

    def poll(self) -> list[Drive]:
        before, self._time = self._time, self._clock()
        remaining = math.exp((before - self._time) / _LAG)
        for drive in self.drives:
            if drive.enabled:
                drive.angle = drive.target + (drive.angle - drive.target) * remaining
            drive.speed = (drive.target - drive.angle) / _LAG if drive.enabled else 0.0
        return self.drives

    def move(self, targets: Sequence[float]) -> None:
        for drive, target in zip(self.drives, targets, strict=True):
            drive.target = target

    def enable(self) -> None:
        for drive in self.drives:
            drive.target, drive.enabled = drive.angle, drive.error is None

    def disable(self) -> None:
        for drive in self.drives:
            drive.enabled = False

    def reset_errors(self) -> None:
        for drive in self.drives:
            drive.error = None
