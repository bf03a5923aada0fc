"""The haptic coordinator: decides how much of the follower's effort the wearer feels."""

import math

from cmvr_es.base.joints import Vector, clamp, zeros
from cmvr_es.base.messages import EffortSource, State
from cmvr_es.base.settings.ume import FeedbackSettings

_IMPLAUSIBLE_EFFORT = 500.0
"""Nm, over all joints. No arm that a person should feel can exert this."""
_PROMPT_ROUND_TRIP = 0.010
"""Seconds. Up to here the gain is whole."""
_DELAY_SMOOTHING = 0.2
_FASTEST_SWING = 0.025
"""Feedback takes at least this many seconds to go from zero to its limit."""


def effort_problem(state: State, age: float, stale_after: float) -> str | None:
    """Why this state's effort must not be felt. `age` is the time since it arrived, in seconds."""
    if state.effort_source is EffortSource.NONE:
        return "the robot has no verified source of effort"
    if not state.effort_valid:
        return "the robot marks its effort invalid"
    if age + state.age > stale_after:
        return "the robot's effort is stale"
    if len(state.effort) != len(state.q) or not math.hypot(*state.effort) < _IMPLAUSIBLE_EFFORT:
        return "the robot's effort is not plausible"
    return None


class HapticCoordinator:
    """One arm's feedback. It ramps in, and whenever it may not be felt it ramps to zero; it never steps."""

    def __init__(self, settings: FeedbackSettings) -> None:
        self._settings = settings
        self._slew = [limit / _FASTEST_SWING for limit in settings.max_torque]
        self._round_trip = 0.0
        self._none = zeros(len(self._slew))
        self.level = 0.0
        self.torque = self._none

    @property
    def delay_scale(self) -> float:
        """Delay feeds energy into the loop, so the gain falls as the round trip grows."""
        half_at = self._settings.half_gain_round_trip_ms / 1000.0 - _PROMPT_ROUND_TRIP
        return 1.0 / (1.0 + max(0.0, self._round_trip - _PROMPT_ROUND_TRIP) / half_at)

    def feel(self, wanted: Vector, round_trip: float, dt: float) -> Vector:
        self._round_trip += (round_trip - self._round_trip) * min(1.0, dt / _DELAY_SMOOTHING)
        self.level = min(1.0, self.level + dt / self._settings.ramp_in_s)
        scale = self.level * self.delay_scale
        self.torque = tuple(
            [
                clamp(scale * torque, last - slew * dt, last + slew * dt)
                for torque, last, slew in zip(wanted, self.torque, self._slew, strict=True)
            ]
        )
        return self.torque

    def fade(self, dt: float) -> Vector:
        """Scales down the last feedback, so that nothing stale or invalid is read while it ramps out."""
        level = self.level - dt / self._settings.ramp_out_s
        if level > 1e-9:
            self.torque = tuple([torque * level / self.level for torque in self.torque])
            self.level = level
        else:
            self.cut()
        return self.torque

    def cut(self) -> None:
        self.level, self.torque = 0.0, self._none
