"""The Safety Gate's check of one chunk: two seconds, twenty points, both arms."""

import math

from cmvr_es.algorithms.obstacles import ObstacleSet
from cmvr_es.algorithms.shaping import Start
from cmvr_es.algorithms.steps import finish
from cmvr_es.base.errors import CmvrError
from cmvr_es.base.identity import local_arm
from cmvr_es.base.joints import Vector, joined, zeros
from cmvr_es.base.proposals import PASSED, ControlFrame, ControlMode, Point, Proposal, Quality
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.control.vetting import Vetter
from cmvr_es.tools.bench.timing import timed

_CHUNKS = 60
_TRAVEL = 0.4
"""Radians, for every joint."""


def measure_vetting(chunks: int = _CHUNKS) -> list[float]:
    """Seconds. Each chunk leaves the home pose in another direction."""
    settings = load_robot_settings(None, {"arms": "both"})
    vetter = Vetter(settings, [local_arm(settings, side).model for side in settings.sides])
    home = joined(settings.arm(side).home or () for side in settings.sides)
    outward = [0.0 if index % 8 != 1 else math.copysign(1.0, x) for index, x in enumerate(home)]

    def vet(frame: ControlFrame) -> None:
        still = zeros(len(home))
        finding = finish(
            vetter.vet(frame, Start(0.0, home, still, 0.0), ObstacleSet(), still)
        ).outcome.finding
        if finding != PASSED:
            raise CmvrError(f"the chunk that was timed did not pass: {finding.detail}")

    def pose(chunk: int, share: float) -> Vector:
        senses = [away or math.copysign(1.0, math.sin(chunk * (j + 1.7))) for j, away in enumerate(outward)]
        blend = _TRAVEL * (1.0 - math.cos(math.pi * share)) / 2.0
        return tuple(x + sense * blend for x, sense in zip(home, senses, strict=True))

    times = []
    for chunk in range(chunks):
        points = tuple(Point(0.1 * step, pose(chunk, step / 20.0)) for step in range(1, 21))
        frame = ControlFrame(ControlMode.TRAJECTORY, Quality.HIGH, (Proposal(points),))
        times.append(timed(lambda: vet(frame)))  # noqa: B023
    return times
