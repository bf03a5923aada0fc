"""The Safety Gate's hard case: both arms swing close beside keep-out zones, among moving obstacles."""

import math

import numpy as np

from cmvr_es.algorithms.collision import PathChecker
from cmvr_es.algorithms.obstacles import ObstacleSet, Track
from cmvr_es.algorithms.spline import Spline
from cmvr_es.base.identity import local_arm
from cmvr_es.base.joints import Vector
from cmvr_es.base.proposals import MAX_OBSTACLES, Shape
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.edges.robot.slot import Plan, PlannerInput

_GAP, _OBSTACLE_GAP = 0.02, 0.06
"""Metres from an arm to its zone, and to the obstacles beyond that."""
_SWING = np.array([0.5, 0, 0, 0.9, 0, 0, 0, 0, -0.5, 0, 0, 0.9, 0, 0, 0, 0])
"""Radians. Each arm stays in a plane, parallel to its zone's face."""
_STROKE = 1.0
_WORLD_PERIOD = 1.0 / 30.0
_SIZE, _FAR = 0.05, 1.0


class Crowd:
    def __init__(self, rate_hz: float) -> None:
        far = _settings(rate_hz, _FAR)
        checker = PathChecker([local_arm(far, side).model for side in far.sides], far.gate)
        self._outside = _FAR - checker.least_distance(np.zeros(len(_SWING) + 1))
        self.settings = _settings(rate_hz, self._outside + _GAP)
        self._world, self._seen_at = ObstacleSet(), -math.inf

    def plan(self, now: float, start: Vector, seconds: float) -> Plan:
        strokes = np.arange(math.ceil(seconds / _STROKE) + 1)
        q = start + np.outer(strokes % 2, _SWING)
        return Plan(1, Spline.of(now + _STROKE * strokes, q, 0.0 * q), 0.0, 0.0)

    def input(self, now: float, plan: Plan) -> PlannerInput:
        """Every obstacle is seen anew at a camera's rate."""
        if now - self._seen_at >= _WORLD_PERIOD:
            self._world, self._seen_at = (
                ObstacleSet(tuple(self._track(n, now) for n in range(MAX_OBSTACLES))),
                now,
            )
        return PlannerInput(now, plan, self._world)

    def _track(self, number: int, now: float) -> Track:
        side, column, row = number % 2, number // 2 % 4, number // 8
        x, y = (
            0.12 * column + 0.03 * math.sin(now),
            (self._outside + _OBSTACLE_GAP + _SIZE / 2.0) * (-1) ** side,
        )
        centres = (x, y, 0.1 + 0.14 * row), (x + 0.03, y, 0.1 + 0.14 * row)
        return Track(str(number), list(Shape)[number % 3], (_SIZE,) * 3, (now, now + 1.0), centres, math.inf)


def _settings(rate_hz: float, y: float) -> RobotSettings:
    zones = [
        {"name": "right", "low": (-1.0, -y - 1.0, -1.0), "high": (1.0, -y, 1.0)},
        {"name": "left", "low": (-1.0, y, -1.0), "high": (1.0, y + 1.0, 1.0)},
    ]
    return load_robot_settings(None, {"arms": "both", "servo.rate_hz": rate_hz, "gate.keep_out": zones})
