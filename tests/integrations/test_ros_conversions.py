import math
import subprocess
import sys

import pytest

from cmvr_es.base.models.loading import load_model
from cmvr_es.client import Point, Reason, Shape
from cmvr_es.integrations.ros.trajectories import Code, JointNames, RefusedError, read_trajectory
from cmvr_es.integrations.ros.world import World
from tests.integrations.ros_messages import NOW, marker, trajectory

NAMES = JointNames([load_model("openarm_v1", "right")])


def test_joints_come_in_any_order_or_by_the_makers_name_and_the_rest_are_held():
    message = trajectory((1.5, 0.4, 0.1), joints=("openarm_right_joint4", "right_j1"), stamp=NOW - 0.25)
    message.points[0].velocities = (0.2, 0.3)
    read = read_trajectory(message, NAMES, NOW, 0.5)
    assert read.age == 0.25
    assert read.filled((9,) * 8) == [Point(1.5, (0.1, 9, 9, 0.4, 9, 9, 9, 9), (0.3, 0, 0, 0.2, 0, 0, 0, 0))]


def test_a_makers_name_that_both_arms_have_is_no_name():
    with pytest.raises(RefusedError, match="no joint 'joint1'"):
        JointNames([load_model("xarm6", side) for side in ("right", "left")]).indices(["joint1"])


@pytest.mark.parametrize(
    ("message", "code", "words"),
    [
        (trajectory((1, math.nan)), Code.INVALID_GOAL, "NaN or infinity for right_j4"),
        (trajectory((1, 0), joints=["elbow"]), Code.INVALID_JOINTS, "no joint 'elbow'"),
        (trajectory((1, 0, 0), joints=["right_j1", "openarm_right_joint1"]), Code.INVALID_JOINTS, "twice"),
        (trajectory((1,), joints=[]), Code.INVALID_JOINTS, "empty"),
        (trajectory((1, 0, 0)), Code.INVALID_GOAL, "2 positions"),
        (trajectory((1, 0), (1, 0)), Code.INVALID_GOAL, "later than the last"),
        (trajectory((1, 0), stamp=NOW - 2), Code.OLD_HEADER_TIMESTAMP, "2.00 s old"),
        (trajectory((1, 0), stamp=NOW + 2), Code.INVALID_GOAL, "2.00 s in the future"),
    ],
)
def test_an_unusable_trajectory_is_refused_with_its_code(message, code, words):
    with pytest.raises(RefusedError, match=words) as caught:
        read_trajectory(message, NAMES, NOW, 0.5)
    assert caught.value.code is code


def test_a_turned_or_stretched_shape_becomes_the_box_that_encloses_it():
    world, about_y = World("world"), (math.sqrt(0.5), 0.0, math.sqrt(0.5), 0.0)
    rod = marker(size=(0.1, 0.1, 0.6), turn=about_y, type=3, frame="/world")
    world.update(
        [rod, marker(id=2, type=2, size=(0.1, 0.2, 0.1)), marker(id=3, type=2), marker(id=4, type=3)], 0
    )
    assert [o.shape for o in world.obstacles()] == [Shape.BOX, Shape.BOX, Shape.SPHERE, Shape.CYLINDER]
    assert world.obstacles()[0].size == pytest.approx((0.6, 0.1, 0.1))


def test_an_expired_marker_is_gone_only_once_its_publisher_has_spoken_again():
    world = World()
    world.update([marker(life=1), marker(id=2)], 0.0)
    assert (world.problem(0.9), world.problem(1.1).reason) == (None, Reason.WORLD_EXPIRED)
    world.update([], 1.2)
    assert (world.problem(1.2), [o.id for o in world.obstacles()]) == (None, ["cup/2"])


@pytest.mark.parametrize(
    ("markers", "words"),
    [
        ([marker(frame="camera")], "'camera'"),
        ([marker(type=10)], "type 10"),
        ([marker(at=(math.nan, 0, 0))], "finite"),
        ([marker(id=n) for n in range(33)], "over 32"),
    ],
)
def test_a_marker_that_cannot_be_placed_is_a_problem_until_it_is_deleted(markers, words):
    world = World()
    world.update(markers, 0.0)
    world.update([marker(ns="other")], 1.0)
    assert words in world.problem(1.0).detail
    world.update([marker(action=3)], 2.0)
    assert (world.problem(2.0), len(world.obstacles())) == (None, 1)


@pytest.mark.slow
def test_without_ros_the_command_says_how_to_source_it():
    program = "import sys; sys.modules['rclpy'] = None; from cmvr_es.cli.main import cmvr_es; cmvr_es()"
    command = [sys.executable, "-c", program, "ros", "--ros-args", "-r", "a:=b", "--", "--allow-motion"]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (ran.returncode, "source /opt/ros" in ran.stderr, "Traceback" in ran.stderr) == (1, True, False)
