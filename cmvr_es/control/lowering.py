"""Lets an arm down under damping. These arms have no brakes, so a bare Disable would drop them."""

from cmvr_es.base.joints import ArmReading, ServoCommand, Vector, zeros

_AT_REST = 0.15
"""rad/s"""


class Lowering:
    """Withdraws the supporting torque over the first half of `duration`, then waits for the arm to settle."""

    def __init__(self, now: float, duration: float, damping: Vector) -> None:
        self._began, self._duration, self._damping = now, duration, damping

    def command(self, now: float, q: Vector, support: Vector) -> ServoCommand:
        share = max(0.0, 1.0 - 2.0 * (now - self._began) / self._duration)
        none = zeros(len(q))
        return ServoCommand(q, none, none, self._damping, tuple([share * torque for torque in support]))

    def finished(self, now: float, reading: ArmReading) -> bool:
        elapsed = (now - self._began) / self._duration
        settled = elapsed >= 0.5 and max(map(abs, reading.dq)) < _AT_REST
        return settled or elapsed >= 1.0 or not any(reading.driven)
