"""Starts the bridge, with motion allowed, and the example's planner.

ros2 launch examples/ros/bridge.launch.py robot:=127.0.0.1:50551
ros2 launch examples/ros/bridge.launch.py robot:=127.0.0.1:50551 planner:=false
"""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration


def generate_launch_description():
    # MoveIt, RViz and robot_state_publisher listen on /joint_states.
    remapping = ["--ros-args", "-r", "robot_joint_states:=joint_states"]
    # Neither is in a ROS package, so each is a plain process. Neither may respawn, which would restart the
    # arm.
    bridge = ExecuteProcess(
        cmd=["cmvr-es", "ros", "--robot", LaunchConfiguration("robot"), "--allow-motion", *remapping],
        output="screen",
        on_exit=[Shutdown(reason="the bridge has ended")],
    )
    planner = ExecuteProcess(
        cmd=["python3", str(Path(__file__).with_name("planner.py")), *remapping],
        output="screen",
        condition=IfCondition(LaunchConfiguration("planner")),
    )
    return LaunchDescription(
        [
            DeclareLaunchArgument("robot", description="The robot-edge's HOST:PORT."),
            DeclareLaunchArgument("planner", default_value="true", description="False when MoveIt plans."),
            bridge,
            planner,
        ]
    )
