"""Brings the follower from where it is holding onto a target that may be moving."""

from collections.abc import Sequence

from cmvr_es.base.joints import ALIGNED_WITHIN, Vector, smoothstep
from cmvr_es.base.settings.robot import ServoSettings

_SHORTEST = 0.3
_CONTACT_SHARE = 0.6
"""Aligning aborts when a joint presses with this share of its contact torque, beyond how it began."""
_LAG = 0.03
"""Seconds by which a joint that is moving may trail its reference. A blocked one is not moving."""
_SHUT_WITHIN = 0.1
_SQUEEZING = 0.3
"""Nm."""


class Alignment:
    """Decays the first offset while tracking the target. A slow chase would never catch a moving person."""

    def __init__(
        self, now: float, settings: ServoSettings, reference: Vector, q: Vector, target: Sequence[float]
    ) -> None:
        self._began = now
        self._timeout = settings.align_timeout_s
        self._offset = [start - goal for start, goal in zip(reference, target, strict=True)]
        # A smoothstep's peak speed is 1.5 times its mean.
        self._duration = max(_SHORTEST, 1.5 * max(map(abs, self._offset)) / settings.align_speed)
        slack = [_CONTACT_SHARE * t / kp for t, kp in zip(settings.contact_torque, settings.kp, strict=True)]
        self._contact_error = [
            abs(start - x) + slack[joint % len(slack)]
            for joint, (start, x) in enumerate(zip(reference, q, strict=True))
        ]

    def blend(
        self, now: float, target: Sequence[float], velocity: Sequence[float]
    ) -> tuple[list[float], list[float]]:
        done, slope = smoothstep((now - self._began) / self._duration)
        return (
            [goal + (1.0 - done) * offset for goal, offset in zip(target, self._offset, strict=True)],
            [v - slope / self._duration * offset for v, offset in zip(velocity, self._offset, strict=True)],
        )

    def finished(self, now: float, error: float) -> bool:
        return now - self._began >= self._duration and error <= ALIGNED_WITHIN

    def is_overdue(self, now: float) -> bool:
        return now - self._began >= self._duration + _SHORTEST

    def problem(
        self, now: float, names: Sequence[str], reference: Vector, q: Vector, dq: Vector
    ) -> str | None:
        if now - self._began > self._timeout:
            return f"aligning took over {self._timeout:g} s: hold still, nearer to the robot's pose"
        for name, goal, x, v, most in zip(names, reference, q, dq, self._contact_error, strict=True):
            if abs(goal - x) > most + _LAG * abs(v) and not name.endswith("gripper"):
                return f"{name} touched something while aligning: clear the way, or match the robot's pose"
        return None


class GripperHold:
    """Keeps a closed gripper closed after an engage, until the client's own gripper has closed as far."""

    def __init__(self, joint: int, reference: float, q: float, closed: float, kp: float) -> None:
        self._joint, self._reference = joint, reference
        self.active = kp * (reference - q) > _SQUEEZING or q > closed - _SHUT_WITHIN

    def apply(self, target: list[float], velocity: list[float]) -> None:
        self.active = self.active and target[self._joint] < self._reference - ALIGNED_WITHIN
        if self.active:
            target[self._joint], velocity[self._joint] = self._reference, 0.0
