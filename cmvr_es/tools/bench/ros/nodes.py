"""The benchmark's two rclpy nodes, each a process: a planner, and the bare echo that is its baseline."""

import json
import math
import sys
import time
from itertools import count
from pathlib import Path
from typing import Any

import rclpy
from builtin_interfaces.msg import Duration
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

_PERIOD, _WARM_UP, _LAST_ANSWER, _DISCOVERY = 0.01, 1.0, 0.3, 30.0
_POINTS, _STEP_NS = 5, 100_000_000
_SWING = 0.1
"""Radians, at 1 rad/s of phase."""


def echo() -> None:
    node = rclpy.create_node("echo")
    back = node.create_publisher(JointTrajectory, "echo_back", 10)
    node.create_subscription(JointTrajectory, "echo_there", back.publish, 10)
    rclpy.spin(node)


class _Planner:
    """Swings the first joint. Where a proposal ends is its mark, since no two end at the same angle."""

    def __init__(self) -> None:
        node = self._node = rclpy.create_node("planner")
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        self._start: Any = None
        self._log: dict[str, list[Any]] = {"proposed": [], "answered": [], "sent": [], "echoed": []}
        self._proposals = node.create_publisher(JointTrajectory, "action_proposal", 10)
        self._there = node.create_publisher(JointTrajectory, "echo_there", 10)
        node.create_subscription(JointTrajectory, "echo_back", self._on_echo, 10)
        node.create_subscription(DiagnosticArray, "controller_status", self._on_status, 10)
        self._states = node.create_subscription(
            JointState, "robot_joint_states", self._on_state, qos_profile_sensor_data
        )

    def run(self, seconds: float) -> dict[str, list[Any]]:
        deadline, outlets = time.monotonic() + _DISCOVERY, (self._proposals, self._there)
        while not (self._start and all(outlet.get_subscription_count() for outlet in outlets)):
            if time.monotonic() > deadline:
                sys.exit(f"the bridge and the echo were not both found within {_DISCOVERY:g} s")
            self._executor.spin_once(_PERIOD)
        self._node.destroy_subscription(self._states)
        began = time.monotonic()
        for number in count():
            if (due := number * _PERIOD) >= _WARM_UP + seconds:
                break
            message = self._proposal(due)
            # Half a period apart, so that both meet the same load.
            for outlet, name, offset in zip(outlets, ("proposed", "sent"), (0.0, _PERIOD / 2), strict=True):
                self._spin_until(began + due + offset)
                if due >= _WARM_UP:
                    self._log[name].append((_mark(message), time.time()))
                outlet.publish(message)
        self._spin_until(time.monotonic() + _LAST_ANSWER)
        return self._log

    def _proposal(self, elapsed: float) -> Any:
        first, *rest = self._start.position
        points = [
            JointTrajectoryPoint(
                positions=[first + _SWING * (1.0 - math.cos(elapsed + ahead / 1e9)), *rest],
                time_from_start=Duration(nanosec=ahead),
            )
            for ahead in range(_STEP_NS, (_POINTS + 1) * _STEP_NS, _STEP_NS)
        ]
        return JointTrajectory(joint_names=self._start.name, points=points)

    def _spin_until(self, deadline: float) -> None:
        """At least once, so that a planner that is behind still reads."""
        while True:
            self._executor.spin_once(max(0.0, deadline - time.monotonic()))
            if time.monotonic() >= deadline:
                return

    def _on_state(self, message: Any) -> None:
        self._start = message

    def _on_echo(self, message: Any) -> None:
        now = time.time()
        self._log["echoed"].append((_mark(message), now))

    def _on_status(self, message: Any) -> None:
        now = time.time()
        pairs = (pair for status in message.status for pair in status.values)
        self._log["answered"] += [(int(pair.value), now) for pair in pairs if pair.key == "sequence"]


def _mark(message: Any) -> float:
    return float(message.points[-1].positions[0])


if __name__ == "__main__":
    rclpy.init(args=[])
    if sys.argv[1] == "echo":
        echo()
    else:
        Path(sys.argv[3]).write_text(json.dumps(_Planner().run(float(sys.argv[2]))))
