"""What the robot's sessions offer the servo thread, and its form as records.

Times are on the robot's clock.
"""

import math
from typing import NamedTuple

from cmvr_es.algorithms.obstacles import ObstacleSet
from cmvr_es.algorithms.spline import Spline
from cmvr_es.base.faults import Code, Objection
from cmvr_es.control.robot.records import Guidance, Permit, Setpoint, SlotRecord


class Plan(NamedTuple):
    """Vetted motion, which ends at rest."""

    run: int
    """Counts spells of unbroken motion within an engagement. A spliced plan keeps its predecessor's."""
    spline: Spline
    aligning_until: float
    stopping_distance: float


class PlannerInput(NamedTuple):
    """A planner's counterpart of a setpoint."""

    heard_at: float
    plan: Plan | None
    obstacle_set: ObstacleSet


class CommandSlot(NamedTuple):
    """A setpoint cannot exist apart from the permit that it came under."""

    permit: Permit | None = None
    aim: Setpoint | PlannerInput | None = None
    reason: str = ""
    """Why there is no permit."""
    link_failed: bool = False

    def record(self) -> SlotRecord:
        permit, aim, reason, link_failed = self
        record = SlotRecord()
        if permit:
            record.permit = permit
        else:
            record.reason.set(Code.LINK_FAILED if link_failed else Code.TEXT, text=reason)
        if isinstance(aim, Setpoint):
            record.setpoint = aim
        elif aim:
            record.has_planner, record.heard_at = True, aim.heard_at
        return record


class GuidanceWriter:
    """Keeps a `Guidance` up to date. Most offers are heartbeats, which change none of it."""

    def __init__(self, guidance: Guidance) -> None:
        self.guidance = guidance
        guidance.expires_at = math.inf
        self._plan: Plan | None = None
        self._obstacle_set = ObstacleSet()

    def write(self, slot: CommandSlot) -> bool:
        """Returns whether it has changed."""
        guidance, (permit, aim, *_) = self.guidance, slot
        if not (permit and isinstance(aim, PlannerInput)):
            return False
        _, plan, obstacle_set = aim
        if (permit.epoch, plan, obstacle_set) == (guidance.epoch, self._plan, self._obstacle_set):
            return False
        guidance.number, guidance.epoch, guidance.run = (
            guidance.number + 1,
            permit.epoch,
            plan.run if plan else 0,
        )
        if plan and plan is not self._plan:
            guidance.aligning_until, guidance.stopping_distance = plan.aligning_until, plan.stopping_distance
            guidance.knots.take(plan.spline)
        tracks, guidance.expires_at, doubt = obstacle_set
        guidance.doubt = Objection.of(doubt) if doubt else Objection()
        if tracks != self._obstacle_set.tracks:
            guidance.obstacles.take(tracks)
        self._plan, self._obstacle_set = plan, obstacle_set
        return True
