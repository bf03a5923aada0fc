"""examples/ros against the real bridge. ROS's `launch` has no wheel, so the launch file is not run."""

import signal
from pathlib import Path

import pytest

from tests.processes import eventually

EXAMPLE = Path(__file__).parents[2] / "examples/ros"
REMAPPING = ("--ros-args", "-r", "robot_joint_states:=joint_states")

pytestmark = pytest.mark.slow


def test_the_planner_swings_one_joint_and_the_arm_rests_once_it_ends(lab, robot, start_bridge):
    def arm():
        return robot.status()["arms"]["right"]

    start = arm()["q"]
    start_bridge("--allow-motion", *REMAPPING)
    planner = lab.run(*REMAPPING, python=[EXAMPLE / "planner.py"])
    planner.wait_for(lambda: arm()["q"][0] > start[0] + 0.1)
    assert arm()["q"][1:] == pytest.approx(start[1:], abs=0.05)

    planner.signal(signal.SIGINT)
    assert planner.wait() == 0, planner.log
    robot.reaches("holding")
    eventually(lambda: max(map(abs, arm()["dq"])) < 0.05)


def test_moveits_settings_name_the_bridges_action_and_the_robots_joints(bridge):
    import rclpy
    import yaml
    from control_msgs.action import FollowJointTrajectory
    from rclpy.action import ActionClient
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.qos import qos_profile_sensor_data
    from sensor_msgs.msg import JointState

    manager = yaml.safe_load((EXAMPLE / "moveit_controllers.yaml").read_text())[
        "moveit_simple_controller_manager"
    ]
    [name], states = manager["controller_names"], []
    rclpy.init(args=[], context=(context := rclpy.Context()))
    with context:
        node = rclpy.create_node("move_group", context=context)
        executor = SingleThreadedExecutor(context=context)
        executor.add_node(node)
        node.create_subscription(JointState, "robot_joint_states", states.append, qos_profile_sensor_data)
        action = ActionClient(node, FollowJointTrajectory, f"{name}/{manager[name]['action_ns']}")
        bridge.wait_for(action.server_is_ready)
        bridge.wait_for(lambda: executor.spin_once(0.1) or states)
        action.destroy()
        node.destroy_node()
    assert manager[name]["joints"] == states[0].name
