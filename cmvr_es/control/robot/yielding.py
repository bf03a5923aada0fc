"""Bounds the contact of a position-controlled arm, which ignores our gains.

The position that it is sent gives way from the reference, as an arm on a saturated spring would. The efforts,
as a vector, point the way that presses harder, so only motion along them is slowed or reversed.
"""

import math

from cmvr_es.base.compiled import compiled
from cmvr_es.base.joint_records import MotorCommand
from cmvr_es.base.joints import clamp
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.records import ArmJoints, Floats, Record, fill
from cmvr_es.base.settings.robot import ServoSettings

_TOUCHING = 0.35
"""The share of its bound from which an effort is contact, and not an error of the estimate."""
_CREEP = 0.04
"""Rad/s into the contact for each bound's worth of effort that is left, and out of it for each one too
many."""
_RETURNING, _FASTEST_RETURN = 8.0, 0.3
"""Per second, and rad/s."""
_OVERLOADED, _SHALLOW, _BACKING_OUT, _FASTEST_OUT = 1.3, 0.005, 15.0, 1.5
"""An impact leaves the command deep in what was hit, and a motor at its limit cannot tell how deep. Past this
many bounds and radians, the command backs out at this many depths a second, up to these rad/s."""


@compiled
def _taper(room: float, jerk: float, dt: float) -> float:
    """The most acceleration that can still be brought to zero within `room` rad/s."""
    step = jerk * dt
    return math.sqrt(2.0 * jerk * max(room, 0.0) + step * step / 4.0) - step / 2.0


class Yielding(Record):
    count: int
    """Of the joints up to the tool. A gripper limits its own force."""
    lower: ArmJoints
    upper: ArmJoints
    max_speed: ArmJoints
    max_acceleration: ArmJoints
    max_jerk: ArmJoints
    give: ArmJoints
    """Radians from the reference to what is sent."""
    rate: ArmJoints
    reference_speed: ArmJoints
    sent_speed: ArmJoints
    sent_acceleration: ArmJoints

    def __init__(self, model: ArmModel, servo: ServoSettings) -> None:
        self.count = model.tool.after_joint
        fill(self.lower, model.lower)
        fill(self.upper, model.upper)
        fill(self.max_speed, servo.max_velocity)
        fill(self.max_acceleration, servo.max_acceleration)
        fill(self.max_jerk, servo.max_jerk)

    @compiled
    def reset(self) -> None:
        for j in range(self.count):
            self.give[j] = self.sent_speed[j] = self.sent_acceleration[j] = 0.0

    @compiled
    def step(
        self, effort: Floats, bounds: Floats, measured: Floats, command: MotorCommand, dt: float
    ) -> None:
        """`command` comes with the reference's position and speed."""
        load = squared = pressing = given = depth = 0.0
        for j in range(self.count):
            self.rate[j] = clamp(-_RETURNING * self.give[j], -_FASTEST_RETURN, _FASTEST_RETURN)
            load, given = max(load, abs(effort[j]) / bounds[j]), max(given, abs(self.give[j]))
            squared, pressing = (
                squared + effort[j] ** 2,
                pressing + effort[j] * (command.dq[j] + self.rate[j]),
            )
            depth += effort[j] * (command.q[j] + self.give[j] - measured[j])
        size = math.sqrt(squared)
        excess = pressing / size - _CREEP * (1.0 - load) if load > _TOUCHING else 0.0
        if load > _OVERLOADED:
            excess += clamp(_BACKING_OUT * (depth / size - _SHALLOW), 0.0, _FASTEST_OUT)
        for j in range(self.count):
            reference, speed = command.q[j], command.dq[j]
            if excess > 0.0 or given > 1e-6:
                wanted = speed + self.rate[j] - (excess * effort[j] / size if excess > 0.0 else 0.0)
                command.dq[j] = self._toward(j, wanted, speed - self.reference_speed[j], dt)
                q = reference + self.give[j] + (command.dq[j] - speed) * dt
                command.q[j] = clamp(q, min(self.lower[j], reference), max(self.upper[j], reference))
            self.reference_speed[j] = speed
            self.sent_acceleration[j] = (command.dq[j] - self.sent_speed[j]) / max(dt, 1e-6)
            self.give[j], self.sent_speed[j] = command.q[j] - reference, command.dq[j]

    @compiled
    def _toward(self, j: int, speed: float, gained: float, dt: float) -> float:
        """The next speed within the joint's limits.

        The acceleration tapers, so that it overshoots neither `speed` nor the speed limit.
        """
        most, last, jerk = self.max_speed[j], self.sent_speed[j], self.max_jerk[j]
        error, step, hardest = clamp(speed, -most, most) - last, jerk * dt, self.max_acceleration[j]
        error -= gained  # What the reference has just gained is passed on, or the give would never end.
        taper = _taper(abs(error), jerk, dt)
        before, wanted = self.sent_acceleration[j], clamp(error / max(dt, 1e-6), -taper, taper)
        wanted += gained / max(dt, 1e-6)
        wanted = clamp(wanted, -_taper(most + last, jerk, dt), _taper(most - last, jerk, dt))
        acceleration = clamp(clamp(wanted, before - step, before + step), -hardest, hardest)
        return clamp(last + acceleration * dt, -most, most)
