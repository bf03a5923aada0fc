"""`cmvr-es ros`, a robot-edge and stock nodes, over real DDS. All share one robot and one bridge."""

import math
import signal
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.processes import eventually, open_lab

pytestmark = pytest.mark.slow

ROS_ARGS = ("--ros-args", "-r", "__ns:=/cell", "-r", "robot_joint_states:=joint_states")
PLANNER = Path(__file__).parents[2] / "examples/ros/planner.py"
START = {"right_j1": 0.0, "right_j2": 0.1, "right_j4": 0.65}
SUCCEEDED, CANCELED, ABORTED = 4, 5, 6


class Cell:
    def __init__(self, lab, stock):
        self.lab, self.stock = lab, stock
        self.start_robot()
        self.start_bridge()

    def start_robot(self):
        self.robot = self.lab.edge("robot").ready()
        self.robot.do("torque-on")

    def start_bridge(self):
        self.stock.heard.clear()
        parameters = ("-p", f"robot:={self.lab.address}", "-p", "priority:=0")
        self.bridge = self.lab.run("ros", *ROS_ARGS, *parameters, "--", "--allow-motion")
        self.bridge.wait_for(self.stock.is_ready)

    def q(self):
        return self.robot.status()["arms"]["right"]["q"]

    @contextmanager
    def moving(self):
        """The stock node publishes at 20 Hz until the block ends."""
        from tests.ros.stock import trajectory

        def publish():
            ahead = self.stock.heard.get("joint_states")
            self.stock.proposals.publish(
                trajectory(1.0, right_j5=min(ahead.position[4] + 0.15, 1.4) if ahead else 1.0)
            )

        start, timer = self.q()[4], self.stock.node.create_timer(0.05, publish)
        try:
            eventually(lambda: self.q()[4] > start + 0.03, self.stock.status)
            yield
        finally:
            timer.cancel()

    def rests_with_the_lease_free(self):
        self.robot.until(lambda status: status["lease"] is None and status["mode"] == "holding")
        time.sleep(0.3)
        before, until = self.q(), time.monotonic() + 0.7
        while time.monotonic() < until:
            assert self.robot.status()["lease"] is None
            time.sleep(0.05)
        assert self.q() == pytest.approx(before, abs=0.01)


@pytest.fixture(scope="module")
def shared_cell(_confined_ros):
    from tests.ros.stock import stock_node

    with open_lab() as lab, stock_node("cell") as stock:
        lab.overrides["robot"] |= {"simulation.wall_x": 0.45, "planner.missed_heartbeats": 10}
        yield Cell(lab, stock)


@pytest.fixture
def cell(shared_cell):
    assert (answer := shared_cell.stock.call("acquire")).success, answer.message
    assert (ended := shared_cell.stock.follow(0.7, **START, right_j5=0.0)).status == SUCCEEDED, ended
    return shared_cell


@pytest.fixture
def ros():
    from tests.ros import stock

    return SimpleNamespace(trajectory=stock.trajectory, outcome=stock.outcome)


def test_a_stock_node_moves_the_arm_is_vetoed_by_an_obstacle_and_reads_why(cell, ros):
    stock = cell.stock
    tool = stock.heard["right/tool_pose"].pose.position
    stock.proposals.publish(ros.trajectory(1.0, right_j4=0.65, right_j1=-0.5))
    eventually(lambda: cell.q()[0] < -0.45, stock.status)
    stock.reads(mode="holding", verdict="pass", estop_input="absent")
    state = stock.heard["joint_states"]
    assert list(state.position) == pytest.approx(cell.q(), abs=0.05)
    assert len(state.effort) == 8
    assert all(f'<joint name="{name}"' in stock.heard["robot_description"].data for name in state.name)

    stock.show_box(tool)
    time.sleep(0.3)  # DDS keeps no order between two topics.
    stock.proposals.publish(ros.trajectory(1.0, right_j1=0.0))
    stock.reads(verdict="rejected", reason="obstacle", detail="crate/0")
    vetoed = stock.follow(1.0, right_j1=0.0)
    assert (vetoed.status, vetoed.result.error_code) == (ABORTED, -1)
    assert "crate/0" in vetoed.result.error_string
    assert cell.q()[0] < -0.45
    stock.show_box(tool, action=2)
    eventually(lambda: stock.follow(1.0, right_j1=0.0).status == SUCCEEDED)


def test_a_goal_succeeds_one_is_cancelled_and_one_is_aborted_on_a_wall(cell, ros):
    stock = cell.stock
    stock.feedback.clear()
    done = stock.follow(1.0, right_j5=0.4)
    assert (done.status, done.result.error_code, cell.q()[4]) == (SUCCEEDED, 0, pytest.approx(0.4, abs=0.05))
    assert any(0.1 < feedback.actual.positions[0] < 0.3 for feedback in stock.feedback)

    handle = stock.send_goal(6.0, right_j5=-1.0)
    eventually(lambda: cell.q()[4] < 0.3)
    ros.outcome(handle.cancel_goal_async())
    assert ros.outcome(handle.get_result_async()).status == CANCELED
    cell.rests_with_the_lease_free()
    assert cell.q()[4] > -0.7

    blocked = stock.follow(1.5, right_j1=0.6)
    assert (blocked.status, blocked.result.error_code in (-4, -5)) == (ABORTED, True)
    assert "blocked" in blocked.result.error_string


@pytest.mark.parametrize("fault", ["NaN", "no joint", "s old", "flood", "stop service"])
def test_bad_input_ends_at_rest_with_a_reason_and_never_resumes(cell, ros, fault):
    stock, message = cell.stock, ros.trajectory(1.0, right_j5=math.nan if fault == "NaN" else 1.0)
    message.joint_names = ["elbow" if fault == "no joint" else "right_j5"]
    message.header.stamp.sec = int(time.time() - 10) if fault == "s old" else 0
    with cell.moving():
        if fault == "stop service":
            assert stock.call("stop").success
        else:
            for _ in range(1500 if fault == "flood" else 1):
                stock.proposals.publish(message)
                time.sleep(0.0005)
        stock.reads(lease="locked", detail=fault)
        cell.rests_with_the_lease_free()


def test_a_killed_planner_leaves_the_arm_at_rest_and_the_lease_free(cell):
    planner = cell.lab.run(*ROS_ARGS, "-p", "swing:=-0.4", python=[PLANNER])
    planner.wait_for(lambda: cell.q()[0] < -0.1)
    planner.kill()
    cell.rests_with_the_lease_free()
    cell.stock.reads(lease="free", detail="no proposal came")


def test_a_killed_robot_is_reported_and_its_successor_is_only_watched(cell):
    with cell.moving():
        cell.robot.kill()
        cell.stock.reads(mode="disconnected", lease="locked", detail="link was lost")
        cell.start_robot()
        cell.stock.reads(mode="holding", lease="locked")
        cell.rests_with_the_lease_free()


def test_a_killed_bridge_stops_the_arm_and_its_successor_does_not_restart_it(cell):
    with cell.moving():
        cell.bridge.kill()
        cell.rests_with_the_lease_free()
        assert cell.robot.status()["reason"]
        cell.start_bridge()
        cell.stock.reads(lease="locked", detail="already publishing")
        cell.rests_with_the_lease_free()


def test_a_read_only_bridge_refuses_motion_latches_the_estop_and_exits_cleanly(lab, robot, start_bridge):
    from tests.ros.stock import stock_node, trajectory

    bridge = start_bridge("--ros-args", "-r", "robot_joint_states:=joint_states")
    with stock_node("") as stock:
        bridge.wait_for(stock.is_ready)
        stock.proposals.publish(trajectory(1.0, right_j5=0.5))
        stock.reads(lease="read-only", detail="--allow-motion")
        assert (stock.call("acquire").success, robot.status()["lease"]) == (False, None)
        assert (stock.call("estop").success, robot.status()["mode"]) == (True, "estop")
    bridge.signal(signal.SIGINT)
    assert (bridge.wait(), "Traceback" in bridge.log) == (130, False)


@pytest.mark.parametrize("wrong", ["priority:=high", "nonsense"])
def test_a_wrong_parameter_is_explained(start_bridge, wrong):
    bridge = start_bridge("--ros-args", "-p", wrong)
    assert (bridge.wait(), "Traceback" in bridge.log) == (2, False), bridge.log
    assert wrong.split(":")[0] in bridge.log
