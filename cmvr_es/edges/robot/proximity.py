"""Where the robot is, and how near to things: the part of a planner's status that needs geometry."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cmvr_es.algorithms.collision import PathChecker
from cmvr_es.algorithms.obstacles import ObstacleSet
from cmvr_es.base.joints import ArmReading, joined
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import RigidBody
from cmvr_es.base.proposals import Pose, Reason
from cmvr_es.base.settings.robot import RobotSettings

BASE_POSE = Pose((0.0, 0.0, 0.0), (1.0, 0.0, 0.0, 0.0))
"""The base is fixed, and everything else is in its frame."""


class Proximity(NamedTuple):
    tools: tuple[Pose, ...]
    zone_violation: bool
    least_distance: float


class ProximityMonitor:
    """For the Trio thread."""

    def __init__(self, settings: RobotSettings, models: Sequence[ArmModel]) -> None:
        self._bodies = [RigidBody(model) for model in models]
        self._clearance = PathChecker(models, settings.gate)

    def measure(self, now: float, readings: Sequence[ArmReading], obstacle_set: ObstacleSet) -> Proximity:
        pose = np.array([*joined(reading.q for reading in readings), now])
        self._clearance.surround(obstacle_set.tracks, 0.0)
        inside = {finding.reason for finding in self._clearance.intrusions(pose)}
        return Proximity(
            tuple(Pose(*body.tool_pose(r.q)) for body, r in zip(self._bodies, readings, strict=True)),
            bool(inside & {Reason.KEEP_OUT_ZONE, Reason.WORKSPACE}),
            self._clearance.least_distance(pose),
        )
