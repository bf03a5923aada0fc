"""The control_msgs/FollowJointTrajectory server, which makes the robot a controller for MoveIt."""

from functools import partial
from typing import Any

import trio
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionServer, CancelResponse
from rclpy.duration import Duration
from trajectory_msgs.msg import JointTrajectoryPoint

from cmvr_es.integrations.ros.goals import Feedback, Result
from cmvr_es.integrations.ros.node import BridgeNode
from cmvr_es.integrations.ros.trajectories import Code


class TrajectoryAction:
    """It accepts every goal, and aborts those it refuses: a rejection could carry no code and no text."""

    def __init__(self, host: BridgeNode) -> None:
        self._host = host
        self._scopes: dict[bytes, trio.CancelScope] = {}
        self._server = ActionServer(
            host.node,
            FollowJointTrajectory,
            "~/follow_joint_trajectory",
            self._execute,
            cancel_callback=self._cancel,
            callback_group=host.group,
        )

    async def _execute(self, handle: Any) -> Any:
        result: Result | None = None
        if not handle.is_cancel_requested:
            scope = self._scopes[bytes(handle.goal_id.uuid)] = trio.CancelScope()
            result = await self._host.in_trio(partial(self._follow, handle, scope, self._host.now()))
            del self._scopes[bytes(handle.goal_id.uuid)]
        if result is None:
            handle.canceled()
            return FollowJointTrajectory.Result(error_string="it was cancelled, and the arm has stopped")
        (handle.succeed if result.code is Code.SUCCESSFUL else handle.abort)()
        return FollowJointTrajectory.Result(error_code=int(result.code), error_string=result.text)

    def _cancel(self, handle: Any) -> Any:
        if scope := self._scopes.get(bytes(handle.goal_id.uuid)):
            self._host.soon(scope.cancel)
        return CancelResponse.ACCEPT

    async def _follow(self, handle: Any, scope: trio.CancelScope, now: float) -> Result | None:
        with scope:
            return await self._host.bridge.follow(handle.request, now, partial(self._tell, handle))
        return None

    def _tell(self, handle: Any, feedback: Feedback) -> None:
        elapsed = Duration(seconds=feedback.elapsed).to_msg()
        desired, actual, error = (
            JointTrajectoryPoint(positions=point.q, velocities=point.dq, time_from_start=elapsed)
            for point in (feedback.desired, feedback.actual, feedback.error)
        )
        handle.publish_feedback(
            FollowJointTrajectory.Feedback(
                header=self._host.header(),
                joint_names=handle.request.trajectory.joint_names,
                desired=desired,
                actual=actual,
                error=error,
            )
        )
