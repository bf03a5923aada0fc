"""One action, whoever drives: what the robot was asked for in a recorded tick, and by whom."""

from collections.abc import Sequence

from cmvr_es.algorithms.spline import Spline
from cmvr_es.base.messages import ClientKind, RobotMode
from cmvr_es.edges.robot.home import SESSION as HOME
from cmvr_es.recording.schema import Message

PERSON, POLICY, NOBODY = "person", "policy", ""


def source_of(tick: Message, authority: Message) -> str:
    """At the robot. A planner that holds the lease and keeps the arm still is driving too."""
    permit = authority.permit
    if not (tick.outputs.engagement and permit.epoch) or permit.session == HOME:
        return NOBODY
    return POLICY if permit.kind == ClientKind.PLANNER else PERSON


class Plans:
    """Samples a planner's motion. Many ticks share one plan, which is unpacked only once."""

    def __init__(self) -> None:
        self._plan: Message = None
        self._spline: Spline | None = None

    def asked(self, tick: Message, authority: Message) -> Sequence[float]:
        """Empty unless the arm is following a plan."""
        is_moving = tick.outputs.mode in (RobotMode.ALIGNING, RobotMode.FOLLOWING)
        if not (is_moving and authority.course.HasField("plan")):
            return ()
        if (plan := authority.course.plan) is not self._plan:
            q, dq = (tuple(tuple(row.values[:]) for row in rows) for rows in (plan.q, plan.dq))
            is_whole = len(plan.times) == len(q) == len(dq) > 0 and len(set(map(len, q + dq))) == 1
            self._plan, self._spline = plan, Spline(tuple(plan.times[:]), q, dq) if is_whole else None
        return self._spline.at(tick.time)[0] if self._spline else ()
