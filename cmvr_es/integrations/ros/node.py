"""The rclpy node: topics and services. ROS calls come in the executor's thread, and go on to Trio's."""

import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import trio
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import PoseStamped
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.event_handler import PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.task import Future
from rclpy.time import Time
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory
from visualization_msgs.msg import MarkerArray

from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.exporting import BASE_LINK, as_urdf
from cmvr_es.client import CmvrError, RobotState
from cmvr_es.client.kinematics import Kinematics
from cmvr_es.integrations.ros.bridge import FLOOD_RATE, Bridge, Options
from cmvr_es.integrations.ros.newcomer import Publication
from cmvr_es.integrations.ros.report import Level, Report
from cmvr_es.integrations.ros.trajectories import JointNames

_DEPTH = 10
"""Not 1, even for proposals: a newer one must not push out a stop."""
_SENDING = 0.002
"""Seconds in which Trio's thread sends a proposal."""


class BridgeNode:
    """Make it in Trio's thread, before the executor spins."""

    def __init__(
        self, node: Any, models: Sequence[ArmModel], options: Options, nursery: trio.Nursery
    ) -> None:
        self.node, self.group = node, ReentrantCallbackGroup()  # So that no call can hold up a stop.
        self._names, self._nursery = JointNames(models), nursery
        self.bridge = Bridge(self._names, options, self)
        self._token = trio.lowlevel.current_trio_token()
        self._logged: tuple[object, ...] = ()
        self._proposed_at = 0.0

        # A subscriber that does not match says so itself, and each handler here would delay every proposal.
        unwatched = PublisherEventCallbacks(use_default_callbacks=False)
        create_publisher = partial(node.create_publisher, event_callbacks=unwatched)
        self._states = create_publisher(JointState, "robot_joint_states", _DEPTH)
        self._reports = create_publisher(DiagnosticArray, "controller_status", _DEPTH)
        self._tools, first = [], 0
        for model in models:
            publisher = create_publisher(PoseStamped, f"{model.side}/tool_pose", _DEPTH)
            self._tools.append(
                (publisher, Kinematics(model), slice(first, first := first + len(model.joints)))
            )
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        create_publisher(String, "robot_description", latched).publish(String(data=as_urdf(models)))

        node.create_subscription(JointTrajectory, "action_proposal", self._on_proposal, _DEPTH)
        node.create_subscription(MarkerArray, "world_state", self._on_world, _DEPTH)
        for call in (self.bridge.acquire, self.bridge.release, self.bridge.stop, self.bridge.estop):
            node.create_service(Trigger, f"~/{call.__name__}", self._service(call), callback_group=self.group)

    def now(self) -> float:
        """ROS time."""
        return float(self.node.get_clock().now().nanoseconds * 1e-9)

    def header(self, age: float = 0.0) -> Any:
        nanoseconds = max(0, self.node.get_clock().now().nanoseconds - round(age * 1e9))
        return Header(stamp=Time(nanoseconds=nanoseconds).to_msg(), frame_id=BASE_LINK)

    def soon(self, function: Callable[..., object], *arguments: Any) -> None:
        """Calls it in Trio's thread, in order."""
        with suppress(trio.RunFinishedError):
            self._token.run_sync_soon(function, *arguments)

    def in_trio(self, function: Callable[[], Awaitable[Any]]) -> Any:
        """Returns an rclpy future, which a callback awaits while the executor goes on with others."""
        executor = self.node.executor
        future = Future(executor=executor)

        async def run() -> None:
            future.set_result(await function())
            executor.wake()

        def start() -> None:
            if not self._nursery.cancel_scope.cancel_called:
                self._nursery.start_soon(run)

        self.soon(start)
        return future

    def show_state(self, state: RobotState, age: float) -> None:
        header = self.header(age)
        self._states.publish(
            JointState(
                header=header, name=self._names.ours, position=state.q, velocity=state.dq, effort=state.torque
            )
        )
        for publisher, kinematics, joints in self._tools:
            if publisher.get_subscription_count():
                tool, message = kinematics.tool_pose(state.q[joints]), PoseStamped(header=header)
                place, turn = message.pose.position, message.pose.orientation
                place.x, place.y, place.z = map(float, tool.position)
                turn.w, turn.x, turn.y, turn.z = map(float, tool.orientation)
                publisher.publish(message)

    def show_report(self, report: Report) -> None:
        status = DiagnosticStatus(
            level=bytes([report.level]),
            name=f"{self.node.get_name()}: controller",
            message=str(report.message),
            hardware_id="cmvr-es",
            values=[_key_value(*pair) for pair in report.values().items()],
        )
        self._reports.publish(DiagnosticArray(header=self.header(), status=[status]))
        self._log(report)

    def _log(self, report: Report) -> None:
        """Only changes, and not each slowing of a stream."""
        refusal = None if report.finding.accepted else report.finding.reason
        if (news := (report.link_problem, report.lease, refusal)) != self._logged:
            self._logged, text = news, f"{report.message} (lease: {report.lease})"
            if report.level is Level.OK:
                self.node.get_logger().info(text)
            else:
                self.node.get_logger().warning(text)

    def _on_proposal(self, message: Any, info: Any) -> None:
        before, self._proposed_at = self._proposed_at, info["source_timestamp"] * 1e-9
        publication = Publication(info.get("publication_sequence_number"), self._proposed_at)
        self.soon(self.bridge.propose, message, self.now(), publication)
        if self._proposed_at - before > 1.0 / FLOOD_RATE:  # A flood must be read at full speed to be seen.
            time.sleep(_SENDING)  # The executor would otherwise hold the GIL, to rebuild its wait set.

    def _on_world(self, message: Any) -> None:
        self.soon(self.bridge.see, message.markers)

    def _service(self, call: Callable[[], Awaitable[str]]) -> Callable[[Any, Any], Awaitable[Any]]:
        async def serve(_: Any, response: Any) -> Any:
            response.success, response.message = await self.in_trio(partial(_attempt, call))
            return response

        return serve


@lru_cache(maxsize=64)
def _key_value(key: str, value: str) -> Any:
    """Most do not change from one status to the next, and a ROS message is slow to make."""
    return KeyValue(key=key, value=value)


async def _attempt(call: Callable[[], Awaitable[str]]) -> tuple[bool, str]:
    try:
        return True, await call()
    except CmvrError as error:
        return False, str(error)
