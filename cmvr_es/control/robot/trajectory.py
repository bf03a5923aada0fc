"""A planner's engagement: samples its vetted spline, and knows when to give it up."""

from cmvr_es.base.compiled import compiled
from cmvr_es.base.faults import Code, Objection
from cmvr_es.base.joints import clamp
from cmvr_es.base.messages import RobotMode
from cmvr_es.base.proposals import Reason, Verdict
from cmvr_es.base.records import Floats, Joints, Record
from cmvr_es.control.robot.engagement import Engagement
from cmvr_es.control.robot.gate import SafetyGate
from cmvr_es.control.robot.records import Guidance, SlotRecord

SETTLING = 0.1
"""Seconds after a plan's end for which its last point is still tracked."""


class TrajectoryTracker(Record):
    tolerance: float
    aimed_at: float
    halted_run: int
    halted_because: Objection
    unused: Joints

    @compiled
    def begin(self, now: float) -> None:
        self.aimed_at, self.halted_run, self.halted_because.verdict = now, 0, Verdict.PASS

    @compiled
    def aim(
        self, now: float, slot: SlotRecord, plan: Guidance, engagement: Engagement, gate: SafetyGate
    ) -> bool:
        """Returns whether the engagement has an aim in this tick. If not, the arm brakes."""
        before, aim = self.aimed_at, engagement.aim
        self.aimed_at, engagement.mode = now, RobotMode.HOLDING
        if slot.has_planner:
            engagement.feed(slot.heard_at)
        if engagement.has_starved(now, Code.NO_HEARTBEAT) or not slot.has_planner:
            return False
        if (
            plan.epoch != engagement.permit.epoch
            or plan.run <= self.halted_run
            or now > plan.knots.end() + SETTLING
        ):
            return False
        # The limiter steps on from where the last tick left it, so it is given that instant's position.
        plan.knots.sample(before, aim.q, self.unused)
        plan.knots.sample(now, self.unused, aim.dq)
        if self._doubts_the_world(now, plan) or self._is_behind(engagement, gate.reference()):
            self.halted_run = plan.run
            return False
        gate.clearance.surround(plan.obstacles, plan.stopping_distance)
        engagement.mode = RobotMode.ALIGNING if now < plan.aligning_until else RobotMode.FOLLOWING
        for j in range(engagement.count):
            joint, planned = engagement.joints[j], aim.dq[j]
            reachable = joint.leashed(aim.q[j])
            # Inertia pulls the leash taut too. A joint that is under way keeps its speed, or it never catches
            # up.
            if reachable != aim.q[j]:
                aim.q[j], aim.dq[j] = reachable, clamp(joint.dq, min(planned, 0.0), max(planned, 0.0))
        return True

    @compiled
    def interrupt(self, plan: Guidance, obstruction: Objection) -> None:
        """Off its path, the rest of a plan has not been vetted."""
        self.halted_run, self.halted_because = plan.run, obstruction

    @compiled
    def _doubts_the_world(self, now: float, plan: Guidance) -> bool:
        """Not knowing the world is never "all clear"."""
        if plan.doubt.verdict != Verdict.PASS:
            self.halted_because = plan.doubt
            return True
        if now < plan.expires_at:
            return False
        self.halted_because.verdict, self.halted_because.reason = Verdict.TIMEOUT, Reason.WORLD_EXPIRED
        return self.halted_because.fault.set(Code.WORLD_EXPIRED)

    @compiled
    def _is_behind(self, engagement: Engagement, reference: Floats) -> bool:
        for j in range(engagement.count):
            joint, lag = engagement.joints[j], abs(engagement.aim.q[j] - reference[j])
            if lag > self.tolerance and not joint.is_gripper:
                self.halted_because.verdict, self.halted_because.reason = Verdict.REJECTED, Reason.BLOCKED
                return self.halted_because.fault.set(Code.BEHIND, joint.name, lag, self.tolerance)
        return False
