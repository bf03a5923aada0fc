"""Each edge is killed and frozen while engaged. The motors are other processes, and outlive it."""

import signal
import time

import pytest

from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import RigidBody
from tests.processes import engage, eventually

ENABLED, TIMED_OUT = 1, 0xD
SAG = 0.03
"""Radians that a holding joint may creep. The operator swings each by at least 0.2."""


@pytest.fixture
def rig(lab):
    follower, leader = lab.emulators("robot", "ume")
    robot, ume = lab.edge("robot"), lab.edge("ume")
    engage(ume.ready(), robot.ready())
    return lab, ume, robot, leader, follower


def statuses(emulator, poll=False):
    return {motor.status for motor in emulator.motors(poll)}


def pose(emulator, poll=False):
    return [motor.q for motor in emulator.motors(poll)]


def weight_at(pose):
    """The largest torque that holds the follower there, in Nm. Hanging, it needs none."""
    return max(map(abs, RigidBody(load_model("openarm_right")).torque(pose, [0.0] * 8)))


def resting_pose(follower, poll=False):
    def at_rest():
        before = pose(follower, poll)
        time.sleep(0.2)
        return pose(follower, poll) == pytest.approx(before, abs=0.003) and before

    held = eventually(at_rest)
    assert weight_at(held) > 0.5, "the arm is hanging, not held up"
    return held


def assert_still_holding(follower, held):
    time.sleep(0.4)
    assert statuses(follower) == {ENABLED}
    assert pose(follower) == pytest.approx(held, abs=SAG)


def assert_moves_again(ume, robot, follower, held):
    engage(ume, robot)
    eventually(lambda: pose(follower) != pytest.approx(held, abs=5 * SAG))


@pytest.mark.slow
def test_when_the_exoskeletons_edge_freezes_or_dies_its_motors_time_out_and_the_follower_holds(rig):
    lab, ume, robot, leader, follower = rig
    first_session = ume.status()["session"]
    with ume.frozen():
        robot.until(lambda status: status["session"] is None and status["mode"] == "holding")
        held = resting_pose(follower)
    assert "watchdog" in ume.reaches("fault")["reason"]
    ume.until(lambda status: status["session"] not in (None, first_session))
    assert statuses(leader) == {TIMED_OUT}
    assert "send clear first" in ume.ask("engage")["error"]
    eventually(lambda: ume.ask("clear")["ok"])
    assert ume.status()["mode"] == "passive"
    assert_still_holding(follower, held)
    assert_moves_again(ume, robot, follower, held)

    ume.kill()
    robot.until(lambda status: status["session"] is None and status["mode"] == "holding")
    held = resting_pose(follower)
    eventually(lambda: statuses(leader, poll=True) == {TIMED_OUT})
    ume = lab.edge("ume").ready()
    assert ume.until(lambda status: status["robot_mode"])["mode"] == "fault"
    ume.do("clear", "torque-on")
    assert_still_holding(follower, held)
    assert robot.status()["mode"] == "holding"


@pytest.mark.slow
def test_when_the_robots_edge_freezes_or_dies_the_arm_holds_and_a_restart_adopts_it(rig):
    lab, ume, robot, leader, follower = rig
    with robot.frozen():
        assert "watchdog" in ume.reaches("floating")["reason"]
        ume.until(lambda status: not any(status["arms"]["right"]["feedback"]))
    assert "watchdog" in robot.reaches("fault")["reason"]
    held = resting_pose(follower)
    ume.until(lambda status: status["robot_mode"] == "fault")
    assert not ume.ask("engage")["ok"]
    robot.do("clear")
    assert_still_holding(follower, held)
    assert_moves_again(ume, robot, follower, held)

    robot.kill()
    ume.until(lambda status: status["mode"] == "floating" and status["session"] is None)
    held = resting_pose(follower, poll=True)
    robot = lab.edge("robot").ready()
    lab.overrides["robot"]["right.interface"] = f"unix:{lab.folder}/./robot.bus"
    second_copy = lab.edge("robot", control=lab.folder / "second.sock")
    assert second_copy.wait() == 1
    assert "in use by another cmvr-es program" in second_copy.log
    assert ume.until(lambda status: status["robot_mode"] == "holding")["mode"] == "floating"
    assert_still_holding(follower, held)
    assert statuses(leader) == {ENABLED}
    assert_moves_again(ume, robot, follower, held)


HOLD_THE_GIL = """
import ctypes, runpy, signal
signal.signal(signal.SIGUSR1, lambda *_: ctypes.PyDLL(None).sleep(2))
runpy.run_module("cmvr_es", run_name="__main__")
"""


@pytest.mark.parametrize(("edge", "mode"), [("ume", "floating"), ("robot", "holding")])
@pytest.mark.slow
def test_while_a_c_call_holds_the_gil_the_loop_goes_on_and_the_arm_stays_up(lab, edge, mode):
    """The watchdogs and the motors' TIMEOUT are far shorter than the call, so a pause would latch a fault."""
    edges = {name: lab.edge(name, python=("-c", HOLD_THE_GIL)) for name in ("robot", "ume")}
    engage(edges["ume"].ready(), edges["robot"].ready())
    edges[edge].signal(signal.SIGUSR1)
    status = edges[edge].reaches(mode)
    assert "link watchdog" in status["reason"]
    assert all(status["arms"]["right"]["enabled"])
    assert weight_at(edges["robot"].reaches("holding")["arms"]["right"]["q"]) > 0.5
    engage(edges["ume"], edges["robot"])
