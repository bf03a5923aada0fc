"""A node that knows only standard messages, as a user's would. Import it once the tests are confined."""

import threading
from contextlib import contextmanager

import rclpy
from control_msgs.action import FollowJointTrajectory
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionClient
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint
from visualization_msgs.msg import Marker, MarkerArray

from tests.processes import eventually


def trajectory(seconds, **joints):
    time = Duration(seconds=seconds).to_msg()
    point = JointTrajectoryPoint(positions=list(joints.values()), time_from_start=time)
    return JointTrajectory(joint_names=list(joints), points=[point])


def outcome(future):
    eventually(future.done)
    return future.result()


class Stock:
    def __init__(self, node):
        self.node, self.heard, self.feedback = node, {}, []
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        for kind, topic, qos in (
            (JointState, "joint_states", 1),
            (DiagnosticArray, "controller_status", 1),
            (PoseStamped, "right/tool_pose", 1),
            (String, "robot_description", latched),
        ):
            node.create_subscription(kind, topic, lambda m, topic=topic: self.heard.update({topic: m}), qos)
        self.proposals = node.create_publisher(JointTrajectory, "action_proposal", 10)
        self.world = node.create_publisher(MarkerArray, "world_state", 10)
        self.services = {n: node.create_client(Trigger, f"cmvr_es/{n}") for n in ("acquire", "stop", "estop")}
        self.action = ActionClient(node, FollowJointTrajectory, "cmvr_es/follow_joint_trajectory")

    def is_ready(self):
        matched = self.proposals.get_subscription_count() and self.world.get_subscription_count()
        return len(self.heard) == 4 and matched and self.action.server_is_ready()

    def status(self):
        report = self.heard.get("controller_status")
        return {pair.key: pair.value for pair in report.status[0].values} if report else {}

    def reads(self, **words):
        """Waits for a status that has these words under these keys."""
        eventually(
            lambda: all(word in self.status().get(key, "") for key, word in words.items()), self.status
        )

    def call(self, name):
        eventually(self.services[name].service_is_ready)
        return outcome(self.services[name].call_async(Trigger.Request()))

    def show_box(self, position, action=Marker.ADD):
        marker = Marker(ns="crate", type=Marker.CUBE, action=action)
        marker.header.frame_id, marker.pose.position = "base_link", position
        marker.scale.x = marker.scale.y = marker.scale.z = 0.05
        self.world.publish(MarkerArray(markers=[marker]))

    def send_goal(self, seconds, **joints):
        goal = FollowJointTrajectory.Goal(trajectory=trajectory(seconds, **joints))
        return outcome(self.action.send_goal_async(goal, lambda m: self.feedback.append(m.feedback)))

    def follow(self, seconds, **joints):
        return outcome(self.send_goal(seconds, **joints).get_result_async())


@contextmanager
def stock_node(namespace):
    (context := rclpy.Context()).init()
    with context:
        node, done = rclpy.create_node("stock", namespace=namespace, context=context), threading.Event()
        executor, stock = SingleThreadedExecutor(context=context), Stock(node)
        executor.add_node(node)

        def spin():
            while not done.is_set():
                executor.spin_once(0.05)

        (thread := threading.Thread(target=spin)).start()
        try:
            yield stock
        finally:
            done.set()
            thread.join()
            stock.action.destroy()
            node.destroy_node()
