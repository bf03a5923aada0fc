"""The `home` command: a slow move to the settings' pose, under the lease and the gate like any planner's."""

import trio

from cmvr_es.edges.robot.pilot import Pilot
from cmvr_es.edges.robot.shared import Executor, Robot
from cmvr_es.joints import joined
from cmvr_es.messages import ClientKind
from cmvr_es.proposals import Constraints, ControlFrame, ControlMode, Point, Proposal, Quality

SESSION = "home"
_SPEED = 0.5
"""rad/s, unless `servo.align_speed` is lower."""
_POLL = 0.01


async def go_home(robot: Robot, task_status: trio.TaskStatus[str | None]) -> None:
    """Reports once the gate has decided: None, or why the arm is not going."""
    poses = {side: robot.settings.arm(side).home for side in robot.settings.sides}
    if missing := [f"{side}.home" for side, pose in poses.items() if pose is None]:
        return task_status.started(f"there is no home pose: set {' and '.join(missing)}")
    if holder := robot.lease.holder:
        who = "it is going home already" if holder.session == SESSION else f"a {holder.kind} holds the lease"
        return task_status.started(f"{who}: send disengage first")
    permit = robot.lease.acquire(SESSION, ClientKind.PLANNER, 1)
    if isinstance(permit, str):
        return task_status.started(permit)
    move = Proposal((Point(0.0, joined(filter(None, poses.values()))),))
    executor, pilot, reported = Executor(robot, permit), Pilot(robot, SESSION), False
    pilot.take(executor)
    pilot.submit(
        1, ControlFrame(ControlMode.POSITION, Quality.HIGH, (move,), constraints=Constraints(_SPEED)), None
    )
    async with trio.open_nursery() as nursery:
        await nursery.start(executor.run, pilot.run)
        while not (lost := executor.lost_because(robot.status)) and pilot.is_busy:
            if pilot.answer.chosen is not None and not reported:
                task_status.started(None)
                reported = True
            pilot.heard(trio.current_time())
            await trio.sleep(_POLL)
            pilot.notice()
        finding = pilot.answer.gate
        executor.end(
            lost or ("it is home" if finding.accepted else f"the gate refused home: {finding.detail}")
        )
    if not reported:
        task_status.started(executor.reason)
    return None
