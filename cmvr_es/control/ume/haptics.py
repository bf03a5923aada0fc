"""The haptic coordinator: decides how much of the follower's effort the wearer feels."""

from cmvr_es.base.compiled import compiled
from cmvr_es.base.faults import Code
from cmvr_es.base.joints import clamp
from cmvr_es.base.messages import EffortSource
from cmvr_es.base.records import ArmJoints, Floats, Record, fill
from cmvr_es.base.settings.ume import FeedbackSettings
from cmvr_es.control.ume.records import StateRecord

_IMPLAUSIBLE_EFFORT = 500.0
"""Nm, over all joints. No arm that a person should feel can exert this."""
_PROMPT_ROUND_TRIP = 0.010
"""Seconds. Up to here the gain is whole."""
_DELAY_SMOOTHING = 0.2
_FASTEST_SWING = 0.025
"""Feedback takes at least this many seconds to go from zero to its limit."""


@compiled
def effort_problem(state: StateRecord, age: float, stale_after: float) -> Code:
    """Why this state's effort must not be felt. `age` is the time since it arrived, in seconds."""
    if state.effort_source == EffortSource.NONE:
        return Code.EFFORT_UNVERIFIED
    if not state.effort_valid:
        return Code.EFFORT_INVALID
    if age + state.age > stale_after:
        return Code.EFFORT_STALE
    squared = 0.0
    for joint in range(state.effort_count):
        squared += state.effort[joint] * state.effort[joint]
    plausible = state.effort_count == state.count and squared < _IMPLAUSIBLE_EFFORT * _IMPLAUSIBLE_EFFORT
    return Code.NONE if plausible else Code.EFFORT_IMPLAUSIBLE


class HapticCoordinator(Record):
    """One arm's feedback. It ramps in, and whenever it may not be felt it ramps to zero; it never steps."""

    count: int
    limits: ArmJoints
    ramp_in: float
    ramp_out: float
    half_gain_round_trip: float
    round_trip: float
    level: float
    torque: ArmJoints

    def __init__(self, settings: FeedbackSettings) -> None:
        self.count, self.ramp_in, self.ramp_out = (
            len(settings.max_torque),
            settings.ramp_in_s,
            settings.ramp_out_s,
        )
        self.half_gain_round_trip = settings.half_gain_round_trip_ms / 1000.0
        fill(self.limits, settings.max_torque)

    @compiled
    def gain(self) -> float:
        """Delay feeds energy into the loop, so the gain falls as the round trip grows."""
        delay = max(0.0, self.round_trip - _PROMPT_ROUND_TRIP)
        return self.level / (1.0 + delay / (self.half_gain_round_trip - _PROMPT_ROUND_TRIP))

    @compiled
    def feel(self, wanted: Floats, round_trip: float, dt: float) -> None:
        self.round_trip += (round_trip - self.round_trip) * min(1.0, dt / _DELAY_SMOOTHING)
        self.level = min(1.0, self.level + dt / self.ramp_in)
        for joint in range(self.count):
            last, step = self.torque[joint], self.limits[joint] / _FASTEST_SWING * dt
            self.torque[joint] = clamp(self.gain() * wanted[joint], last - step, last + step)

    @compiled
    def fade(self, dt: float) -> None:
        """Scales down the last feedback, so that nothing stale or invalid is read while it ramps out."""
        level = self.level - dt / self.ramp_out
        for joint in range(self.count):
            self.torque[joint] = self.torque[joint] * level / self.level if level > 1e-9 else 0.0
        self.level = level if level > 1e-9 else 0.0

    @compiled
    def cut(self) -> None:
        self.fade(self.ramp_out)
