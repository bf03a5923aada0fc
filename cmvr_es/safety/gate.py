"""The Safety Gate's last word: in each tick, the one way from anyone's target to the motors' reference.

A step is taken only if the arm could still brake to rest from it without entering a margin. Otherwise the
arm brakes instead, which the step before has already proved safe.
"""

import math
from collections.abc import Sequence

import numpy as np

from cmvr_es.config.robot import RobotSettings
from cmvr_es.joints import Vector, clamp, joined
from cmvr_es.models.description import ArmModel
from cmvr_es.models.rigid_body import RigidBody
from cmvr_es.proposals import PASSED, Finding, Reason, Verdict, rejected
from cmvr_es.safety.collision import Clearance, Hit
from cmvr_es.safety.limiter import Limiter, Limits, Motion
from cmvr_es.safety.steps import finish

_MOST_PIECES = 24
"""Bounds a tick's work. Very near something, it therefore bounds the speed too."""
_ATTEMPTS = 3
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


class ModelTorque:
    """Inverse dynamics of all the robot's arms. It holds scratch state: one for each thread."""

    def __init__(self, settings: RobotSettings, models: Sequence[ArmModel]) -> None:
        count = settings.joint_count
        self._arms = [(RigidBody(model), slice(i * count, (i + 1) * count)) for i, model in enumerate(models)]
        self.names = [name for model in models for name in model.joint_names]
        self.limit = settings.gate.max_torque * len(models)

    def __call__(self, q: Sequence[float], dq: Sequence[float], ddq: Sequence[float]) -> Vector:
        return joined([body.torque(q[own], dq[own], ddq[own]) for body, own in self._arms])

    def finding(self, joint: int, torque: float) -> Finding:
        name, limit = self.names[joint], self.limit[joint]
        detail = f"{name} would need {abs(torque):.1f} Nm, and its limit is {limit:g}"
        return rejected(Reason.TORQUE, detail, name, torque, limit)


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
            limiter.track(target, velocity, dt, held)
            path = np.array([(*before.q, now), *limiter.stopping_path(now)])
            if (hit := finish(self.clearance.sweep(path, _MOST_PIECES))) is None:
                self._bound_torque(now, before, dt)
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

    def _bound_torque(self, now: float, before: Motion, dt: float) -> None:
        """Takes the step back and brakes instead, if it needs too much torque and braking needs less."""
        limiter, model = self.limiter, self._torque
        torque = model(*(step := limiter.motion))
        excess = [abs(needed) - limit for needed, limit in zip(torque, model.limit, strict=True)]
        if (worst := max(excess)) > 0.0:
            joint, limiter.motion = excess.index(worst), before
            limiter.brake(dt)
            if abs(model(*limiter.motion)[joint]) > abs(torque[joint]):
                limiter.motion = step
            else:
                self._report(now, model.finding(joint, torque[joint]))

    def _report(self, now: float, finding: Finding) -> None:
        self._finding, self._found_at = finding._replace(verdict=Verdict.LIMITED), now
