"""The Safety Gate's last word: in each tick, the one way from anyone's target to the motors' reference.

A step is taken only if the arm could still brake to rest from it without entering a margin. Otherwise the
arm brakes instead, which the step before has already proved safe.
"""

import math
from collections.abc import Sequence

import numpy as np

from cmvr_es.algorithms.collision import Clearance, Hit
from cmvr_es.algorithms.steps import finish
from cmvr_es.base.joints import clamp, joined
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.proposals import PASSED, Finding, Verdict
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.control.limiter import Limiter, Limits
from cmvr_es.control.torque import ModelTorque

_MOST_PIECES = 24
"""Bounds a tick's work. Very near something, it therefore bounds the speed too."""
_ATTEMPTS = 3
_URGES = (1.0, 0.2, 0.03)
_CATCH_UP = 0.05
"""Radians of error that are chased after an intervention: about 1 rad/s, so that the arm does not lunge."""
_MEMORY = 0.1
"""Seconds for which an intervention is reported. At a boundary they come in every other tick."""


def limits_for(settings: RobotSettings, models: Sequence[ArmModel]) -> Limits:
    servo, arms = settings.servo, len(models)
    return Limits(
        joined(model.lower for model in models),
        joined(model.upper for model in models),
        servo.max_velocity * arms,
        servo.max_acceleration * arms,
        servo.max_jerk * arms,
    )


class SafetyGate:
    def __init__(self, settings: RobotSettings, models: Sequence[ArmModel], period: float) -> None:
        self.limits = limits_for(settings, models)
        self.limiter = Limiter(self.limits, period)
        self.clearance = Clearance(models, settings.gate)
        self._torque = ModelTorque(settings, models)
        self._finding, self._found_at = PASSED, -math.inf
        self._catching_up = False

    def finding(self, now: float) -> Finding:
        return self._finding if now - self._found_at < _MEMORY else PASSED

    def track(self, now: float, target: Sequence[float], velocity: Sequence[float], dt: float) -> Hit | None:
        """Steps toward the target. Returns what was in the way, if anything."""
        limiter = self.limiter
        before = limiter.motion
        if self._catching_up:
            near = [clamp(x, q - _CATCH_UP, q + _CATCH_UP) for x, q in zip(target, before.q, strict=True)]
            self._catching_up, target = near != list(target), near
        held: set[int] = set()
        first: Hit | None = None
        for _ in range(_ATTEMPTS):
            self._step_within_torque(now, target, velocity, dt, held)
            stop = limiter.stopping_path(now)
            if too_heavy := self._torque.too_heavy(before.q, stop[-1]):
                limiter.motion, self._catching_up = before, True
                self._report(now, too_heavy)
                break
            path = np.array([(*before.q, now), *stop])
            if (hit := finish(self.clearance.sweep(path, _MOST_PIECES))) is None:
                return first
            # Only the joints that close the gap are held, so that the rest of the robot can go on.
            first, limiter.motion, self._catching_up = first or hit, before, True
            self._report(now, first.finding)
            closing = self.clearance.closing_joints(hit, tuple((path[-1] - path[0])[:-1].tolist()))
            if closing <= held:
                break
            held |= closing
        limiter.brake(dt)
        return first

    def _step_within_torque(
        self, now: float, target: Sequence[float], velocity: Sequence[float], dt: float, held: set[int]
    ) -> None:
        """Tries ever gentler steps, and last a brake, which is taken if it needs less torque still."""
        limiter, model = self.limiter, self._torque
        before = limiter.motion
        for urge in _URGES:
            limiter.motion = before
            limiter.track(target, velocity, dt, held, urge)
            torque = model(*limiter.motion)
            excess = [abs(needed) - limit for needed, limit in zip(torque, model.limit, strict=True)]
            if (worst := max(excess)) <= 0.0:
                return
            joint = excess.index(worst)
            self._report(now, model.finding(joint, torque[joint]))
        step, limiter.motion = limiter.motion, before
        limiter.brake(dt)
        if abs(model(*limiter.motion)[joint]) > abs(torque[joint]):
            limiter.motion = step

    def _report(self, now: float, finding: Finding) -> None:
        self._finding, self._found_at = finding._replace(verdict=Verdict.LIMITED), now
