"""The `home` command: a slow move to the settings' pose, under the lease and the gate like any planner's."""

from collections.abc import Callable

import trio

from cmvr_es.base.joints import joined
from cmvr_es.base.messages import ClientKind
from cmvr_es.base.proposals import Constraints, ControlFrame, ControlMode, Point, Proposal, Quality
from cmvr_es.edges.robot.planner_session import PlannerSession
from cmvr_es.edges.robot.shared import Executor, Robot

SESSION = "home"
_SPEED = 0.5
"""rad/s, unless `servo.align_speed` is lower."""
_POLL = 0.01
_ABANDONED = "the client that asked for home has stopped waiting"


async def go_home(
    robot: Robot,
    is_wanted: Callable[[], bool] | None = None,
    task_status: trio.TaskStatus[str | None] = trio.TASK_STATUS_IGNORED,
) -> str | None:
    """Reports once the gate has decided: None, or why the arm is not going. Returns None if it got there.

    `is_wanted` is for a client's call, which may be cancelled, and must not outlive its session.
    """

    def refuse(why: str) -> str:
        task_status.started(why)
        return why

    poses = {side: robot.settings.arm(side).home for side in robot.settings.sides}
    if missing := [f"{side}.home" for side, pose in poses.items() if pose is None]:
        return refuse(f"there is no home pose: set {' and '.join(missing)}")
    if holder := robot.lease.holder:
        who = "it is going home already" if holder.session == SESSION else f"a {holder.kind} holds the lease"
        return refuse(f"{who}: send disengage first")
    permit = robot.lease.acquire(SESSION, ClientKind.PLANNER, 1)
    if isinstance(permit, str):
        return refuse(permit)
    move = Proposal((Point(0.0, joined(filter(None, poses.values()))),))
    executor, planner, reported = Executor(robot, permit), PlannerSession(robot, SESSION), False
    if is_wanted:
        executor.reason = _ABANDONED
    planner.take(executor)
    planner.submit(
        1, ControlFrame(ControlMode.POSITION, Quality.HIGH, (move,), constraints=Constraints(_SPEED)), None
    )
    async with trio.open_nursery() as nursery:
        await nursery.start(executor.run, planner.run)
        while not (lost := executor.lost_because(robot.status)) and planner.is_busy:
            if is_wanted and not is_wanted():
                lost = _ABANDONED
                break
            if planner.answer.chosen is not None and not reported:
                task_status.started(None)
                reported = True
            planner.heard(trio.current_time())
            await trio.sleep(_POLL)
            planner.notice()
        finding = planner.answer.gate
        executor.end(
            lost or ("it is home" if finding.accepted else f"the gate refused home: {finding.detail}")
        )
    if not reported:
        task_status.started(executor.reason)
    return executor.reason if lost or not finding.accepted else None
