"""Bounds the force with which the follower presses, and notices when it stops tracking."""

from collections.abc import Sequence

from cmvr_es.base.joints import ArmReading, ServoCommand, Vector
from cmvr_es.base.settings.robot import ServoSettings

_LEASH = 1.25
"""The target may lead the arm by this multiple of the error at which the contact torque is reached."""
_RELAXING_TIME = 0.5
_PATIENCE = 0.2
"""Seconds for which a joint must be wrong before it is a fault; an impact is over sooner."""


class ContactBound:
    """For one arm. Keeps kp x (reference - measured) within the contact or the holding torque."""

    def __init__(self, settings: ServoSettings, gripper: int | None) -> None:
        self._kp, self._contact = settings.kp, settings.contact_torque
        self._holding = tuple(
            contact if joint == gripper else holding  # A stop must not drop what the gripper holds.
            for joint, (contact, holding) in enumerate(
                zip(self._contact, settings.holding_torque, strict=True)
            )
        )
        self.leash = tuple(_LEASH * torque / kp for torque, kp in zip(self._contact, self._kp, strict=True))
        self._firmness = 0.0
        self._bound = self._holding

    def stiffness(self, reference: Vector, q: Vector, engaged: bool, dt: float) -> Vector:
        """Softens kp where the bound is reached. Moving the reference instead would break its limits."""
        firmness = min(1.0, max(0.0, self._firmness + (dt if engaged else -dt) / _RELAXING_TIME))
        if firmness != self._firmness:
            self._firmness = firmness
            self._bound = tuple(
                low + firmness * (high - low) for low, high in zip(self._holding, self._contact, strict=True)
            )
        return tuple(
            [
                kp if kp * abs(goal - x) <= bound else bound / abs(goal - x)
                for kp, bound, goal, x in zip(self._kp, self._bound, reference, q, strict=True)
            ]
        )


def leashed(
    target: Sequence[float], velocity: Sequence[float], q: Vector, leash: Vector
) -> tuple[list[float], list[float]]:
    """Keeps the target near a blocked arm, so that it does not lunge when the obstacle gives way."""
    positions, velocities = list(target), list(velocity)
    for joint, (goal, x, length) in enumerate(zip(target, q, leash, strict=True)):
        if abs(goal - x) > length:
            positions[joint] = x + length if goal > x else x - length
            velocities[joint] = 0.0
    return positions, velocities


class TrackingMonitor:
    """For one arm. Contact is no fault: a blocked joint still gives the torque that it is asked for."""

    def __init__(self, settings: ServoSettings, names: Sequence[str], measures_torque: bool) -> None:
        self._names = names
        self._max_error = settings.max_tracking_error
        self._max_shortfall = [0.5 * torque for torque in settings.contact_torque]
        self._measures_torque = measures_torque
        self._wrong_since: float | None = None

    def fault(self, now: float, reading: ArmReading, command: ServoCommand) -> str | None:
        """`command` is the one that the arm was obeying when it was read."""
        problem = self._problem(reading, command)
        if problem is None:
            self._wrong_since = None
        elif self._wrong_since is None:
            self._wrong_since = now
        elif now - self._wrong_since >= _PATIENCE:
            return problem
        return None

    def _problem(self, reading: ArmReading, command: ServoCommand) -> str | None:
        for name, driven, q, dq, torque, shortfall, goal, speed, kp, kd, forward in zip(
            self._names, reading.driven, reading.q, reading.dq, reading.torque, self._max_shortfall, *command,
            strict=True,
        ):  # fmt: skip
            if not driven or not kp:
                continue
            if abs(goal - q) > self._max_error:
                return f"{name} is {abs(goal - q):.2f} rad from its reference: check for an overload"
            asked = kp * (goal - q) + kd * (speed - dq) + forward
            if self._measures_torque and abs(asked - torque) > shortfall:
                fix = "send torque-off, and check the motor"
                return f"{name} gives {torque:.1f} Nm when asked for {asked:.1f} Nm: {fix}"
        return None
