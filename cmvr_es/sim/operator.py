"""A simulated wearer: a soft spring-damper grip toward where they mean their arm to be."""

import math
from collections.abc import Callable, Sequence

from cmvr_es.base.channels import Channel
from cmvr_es.base.compiled import compiled
from cmvr_es.base.joints import Side, Vector, smoothstep, zeros
from cmvr_es.base.native import address_of, size_of
from cmvr_es.base.records import ArmJoints, Floats, Record, fill

# Assumed, like the exoskeleton's friction: a relaxed arm with a firm hand, in Nm/rad and Nm s/rad.
STIFFNESS: Vector = (30.0, 30.0, 30.0, 20.0, 3.0, 3.0, 3.0, 1.0)
DAMPING: Vector = (1.5, 1.5, 1.5, 1.0, 0.16, 0.16, 0.16, 0.03)

# The right arm's exoskeleton angles, in radians. The left arm mirrors them.
READY: Vector = (0.45, 0.0, 0.4, 0.8, 0.0, 0.0, -0.3, -0.65)
SWING: Vector = (0.2, 0.25, 0.25, 0.4, 0.3, 0.25, 0.25, 0.3)
PRESSING: Vector = (0.3, 0.0, -0.62, 0.75, 0.0, 0.0, -0.3, -0.65)
_SWING_HZ = 0.5
_RAISED: Vector = (0.12, 0.72, -0.17, 0.22, 0.0, 0.0, 0.0, 0.0)
_PHASES: Vector = (2.84, 0.6, 4.27, 2.04, 5.43, 3.47, 4.38, 4.2)
"""The swing's middle, from `READY`, and each joint's phase. The hand loops in front of the body."""
_WIDE_PHASES: Vector = tuple(2.4 * joint for joint in range(len(READY)))
"""About `READY` itself, these throw the hand from behind the back to the front."""

WALL_X = 0.5
"""Metres in front of the robot: clear of the free swing, and well short of the press."""
FREE_UNTIL, PRESSING_FROM, STEADY_FROM = 1.2, 3.8, 4.4
"""The wall scenario's timeline, in seconds since the wearer saw that the robot was following."""
_CALMING = 1.5
"""Seconds in which the swing ends once they reach, so that it does not throw the hand at the wall."""
_JOINTS = len(READY)

Aim = Callable[[float], Sequence[float]]
"""From the time to where the wearer means each joint to be."""


class _Glide(Record):
    q: ArmJoints
    seconds: float


class Operator(Record):
    """They follow their scenario's script, unless they are given an `aim`."""

    mirror: float
    grip: float
    """Scales `STIFFNESS` and `DAMPING`."""
    goal: ArmJoints
    """For the coming step."""
    last_goal: ArmJoints
    is_led: bool
    """Python sets `goal` before each step, so this is not for a simulator's thread."""
    waits_to_reach: bool
    """Until they see that the robot is following. Any thread may clear it."""
    waits_to_swing: bool
    """A robot that follows their hand takes their pose at the engage for its own, so they keep `READY`."""
    swing: float
    """Scales `SWING`."""
    raised: ArmJoints
    phases: ArmJoints
    still_from: float
    """When the swing has died away. It takes half a second to."""
    began: float
    followed_since: float
    glides: Channel
    glide: _Glide
    """Once there is one, they have left their script."""
    glided_from: ArmJoints
    glide_began: float

    def __init__(self, side: Side, scenario: str, waits_to_swing: bool = False) -> None:
        self.mirror, self.grip, self.swing = 1.0 if side == "right" else -1.0, 1.0, 1.0
        fill(self.last_goal, (self.mirror * angle for angle in READY))
        if scenario == "wide":
            self.swing_wide()
        else:
            fill(self.raised, _RAISED)
            fill(self.phases, _PHASES)
        self.still_from = -math.inf if scenario == "still" else math.inf
        self.waits_to_swing, self.began = waits_to_swing, math.nan
        self.waits_to_reach = scenario == "wall" or waits_to_swing
        self.followed_since = math.nan if scenario == "wall" else math.inf
        self.is_followed: Callable[[], bool] = lambda: False
        """The wearer's eyes, which `look` uses."""
        self._aim: Aim | None = None
        self.glides = Channel(_Glide)

    @property
    def intent(self) -> Vector:
        return tuple(self.last_goal[:_JOINTS])

    @property
    def aim(self) -> Aim:
        return self._aim or self._scripted_aim

    @aim.setter
    def aim(self, aim: Aim) -> None:
        self._aim, self.is_led = aim, True

    def swing_wide(self) -> None:
        fill(self.raised, zeros(_JOINTS))
        fill(self.phases, _WIDE_PHASES)

    def begin_again(self) -> None:
        """Back to their script, which starts at `READY`."""
        self._aim, self.is_led, self.began, self.glide.seconds = None, False, math.nan, 0.0

    def glide_to(self, q: Sequence[float], seconds: float) -> None:
        """From where they now mean to be. For one thread, which need not be the physics'."""
        glide, self.is_led = _Glide(seconds=seconds), False
        fill(glide.q, q)
        self.glides.send(glide)

    def look(self) -> None:
        if self.waits_to_reach and self.is_followed():
            self.waits_to_reach = False

    def lead(self, now: float) -> None:
        self.goal[:_JOINTS] = tuple(self.aim(now))

    def _scripted_aim(self, now: float) -> Vector:
        self._follow_script(now)
        return tuple(self.goal[:_JOINTS])

    @compiled
    def pull(self, now: float, dt: float, torque: Floats) -> None:
        """The grip's torque on joints at zero and at rest; the plant adds its spring and damper."""
        if self.glides.fetch(address_of(self.glide), size_of(self.glide)):
            self.glided_from, self.glide_began = self.last_goal, now - dt
        if self.glide.seconds and not self.is_led:
            done, _ = smoothstep((now - self.glide_began) / self.glide.seconds)
            for joint in range(_JOINTS):
                self.goal[joint] = self.glided_from[joint] + done * (
                    self.glide.q[joint] - self.glided_from[joint]
                )
        elif not self.is_led:
            self._follow_script(now)
        for joint in range(_JOINTS):
            goal, last = self.goal[joint], self.last_goal[joint]
            torque[joint] = self.grip * (STIFFNESS[joint] * goal + DAMPING[joint] * (goal - last) / dt)
            self.last_goal[joint] = goal

    @compiled
    def _follow_script(self, now: float) -> None:
        if math.isnan(self.began) or (self.waits_to_swing and self.waits_to_reach):
            self.began = now
        if math.isnan(self.followed_since) and not self.waits_to_reach:
            self.followed_since = now
        elapsed = now - self.began
        reaching = now - self.followed_since - FREE_UNTIL if math.isfinite(self.followed_since) else 0.0
        reach, _ = smoothstep(reaching / (PRESSING_FROM - FREE_UNTIL))
        calm, _ = smoothstep(reaching / _CALMING)
        size = smoothstep(min(elapsed, 2.0 * (self.still_from - now)))[0] * (1.0 - calm) * self.swing
        phase = 2.0 * math.pi * _SWING_HZ * elapsed
        for joint in range(_JOINTS):
            ready, swing = READY[joint], size * SWING[joint] * math.sin(phase + self.phases[joint])
            swing += size * self.raised[joint]
            self.goal[joint] = self.mirror * (ready + reach * (PRESSING[joint] - ready) + swing)
