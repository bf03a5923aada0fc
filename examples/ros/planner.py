"""A planner node that swings the robot's first joint, and logs what the Safety Gate says of it.

It uses standard messages only, and nothing from cmvr_es. Start `cmvr-es ros --allow-motion`, and then this.
"""

import math
from contextlib import suppress

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.duration import Duration
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

RATE_HZ = 20.0
AHEAD = (0.2, 0.4, 0.6, 0.8)
"""Seconds. Each proposal replaces the last. If this node dies, the arm goes no further than these."""


class Planner(Node):
    def __init__(self):
        super().__init__("planner")
        self.swing = self.declare_parameter("swing", 0.3).value  # rad
        self.period = self.declare_parameter("period", 6.0).value  # s
        self.start = self.began = None
        self.said = {}
        self.proposals = self.create_publisher(JointTrajectory, "action_proposal", 1)
        self.create_subscription(JointState, "robot_joint_states", self.on_state, qos_profile_sensor_data)
        self.create_subscription(DiagnosticArray, "controller_status", self.on_status, 10)
        self.create_timer(1.0 / RATE_HZ, self.propose)

    def on_state(self, state):
        if self.start is None and self.proposals.get_subscription_count():
            self.start, self.began = state, self.get_clock().now()

    def on_status(self, report):
        for status in report.status:
            if self.said.get(status.name) != status.message:
                self.said[status.name] = status.message
                self.get_logger().info(f"{status.name}: {status.message}")

    def propose(self):
        """It never calls `acquire`: after a stop, a person decides when the arm may move again."""
        if self.start is None:
            return
        now = self.get_clock().now()
        elapsed = (now - self.began).nanoseconds / 1e9
        proposal = JointTrajectory(joint_names=self.start.name[:1])  # The other joints stay where they are.
        proposal.header.stamp = now.to_msg()
        proposal.points = [
            JointTrajectoryPoint(
                positions=[self.angle(elapsed + ahead)], time_from_start=Duration(seconds=ahead).to_msg()
            )
            for ahead in AHEAD
        ]
        self.proposals.publish(proposal)

    def angle(self, seconds):
        return self.start.position[0] + self.swing * math.sin(math.pi * seconds / self.period) ** 2


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Planner())
