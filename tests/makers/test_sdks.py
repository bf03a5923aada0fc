"""A real robot-edge, with each maker's real SDK, against franka-sim and the xArm emulator."""

import json
import os
import signal
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from cmvr_es.base.joints import ServoCommand, zeros
from cmvr_es.base.models.rigid_body import RigidBody
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.client import connect
from cmvr_es.devices.driver_process import DriverProcess
from cmvr_es.devices.makers.franka import Franka
from cmvr_es.devices.makers.xarm import XArm
from cmvr_es.devices.setup import arm_setup
from tests.makers.xarm_emulator import COLLISION, EMERGENCY_STOP, XArmEmulator
from tests.processes import eventually, open_lab

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("CMVR_FRANKA_SIM" not in os.environ, reason="run by .ci/makers-arms"),
]
HERE = Path(__file__).parent
GRIPPER = {"length": 0.17, "width": 0.13, "opening": 0.085, "mass": 0.82}


@pytest.fixture
def lab():
    links = subprocess.check_output(["ip", "-json", "link", "show", "up"])
    assert [link["ifname"] for link in json.loads(links)] == ["lo"], "this needs its own network namespace"
    with open_lab() as lab:
        lab.overrides["robot"] = {
            "right.interface": "127.0.0.1",
            "right.peer_calibration_hash": "0" * 16,
            "hardware.enabled": True,
            "device.priority": 0,
            "servo.align_speed": 0.5,
            "servo.rate_hz": 250,
        }
        yield lab


class FrankaSim:
    def __init__(self, log):
        self.log = log
        self.plug_in()

    def plug_in(self):
        with self.log.open("w") as output:
            command = [os.environ["CMVR_FRANKA_SIM"], "--enforce-motion-limits"]
            self._process = subprocess.Popen(command, stdout=output, stderr=output)
        eventually(self._is_listening, self.log.read_text)

    def _is_listening(self):
        listening = subprocess.check_output(["ss", "-ltn"], text=True)
        return ":1337" in listening and ":1338" in listening

    def unplug(self):
        self._process.kill()
        self._process.wait()


@pytest.fixture
def franka(lab):
    lab.overrides["robot"] |= {"right.backend": "franka", "right.model": "fr3"}
    sim = FrankaSim(lab.folder / "franka-sim.log")
    yield sim
    sim.unplug()


@pytest.fixture
def xarm(lab):
    lab.overrides["robot"] |= {"right.backend": "xarm", "right.model": "xarm6"}
    lab.overrides["robot"] |= {f"right.description.added_gripper.{key}": x for key, x in GRIPPER.items()}
    setup = arm_setup(load_robot_settings(lab.settings("robot")), "right", time.monotonic)
    box = XArmEmulator(setup, port=502)
    yield box
    box.unplug()


def doctor(lab):
    process = lab.run("doctor", f"--settings={lab.settings('robot')}", "--json")
    process.wait()
    checks = json.loads(process.log)["checks"]
    return {check["name"].removeprefix("right."): check for check in checks if "right." in check["name"]}


def enable(edge):
    edge.wait_for(lambda: edge.ask("torque-on")["ok"])
    edge.reaches("holding")


def move(lab, edge):
    """Two joints and the gripper. Returns the goal."""
    goal = edge.status()["arms"]["right"]["q"]
    goal[0], goal[3], goal[-1] = goal[0] + 0.15, goal[3] - 0.15, -0.75
    settings = load_robot_settings(lab.settings("robot"))
    with connect(lab.address, models={"right": arm_setup(settings, "right", time.monotonic).model}) as robot:
        robot.acquire()
        robot.move_to(goal)
    edge.until(lambda status: status["arms"]["right"]["q"] == pytest.approx(goal, abs=0.03))
    return goal


def recover(edge):
    edge.wait_for(lambda: edge.ask("clear")["ok"])
    edge.reaches("passive")


def test_an_xarm_through_enable_motion_stop_a_fault_and_a_lost_connection(lab, xarm):
    edge = lab.edge("robot").ready()
    assert not xarm.powered
    enable(edge)
    goal = move(lab, edge)
    assert xarm.q == pytest.approx(goal[:6], abs=0.01)
    edge.do("torque-off")
    eventually(lambda: not xarm.powered)
    assert xarm.q == pytest.approx(goal[:6], abs=0.01)

    enable(edge)
    xarm.trip(COLLISION)
    assert "see what it hit" in edge.reaches("fault")["reason"]
    recover(edge)
    assert (xarm.error, xarm.powered) == (0, False)

    enable(edge)
    xarm.unplug()
    assert "check its cable" in edge.reaches("fault")["reason"]
    xarm.plug_in()
    recover(edge)
    assert not xarm.powered

    enable(edge)
    edge.signal(signal.SIGKILL)
    eventually(lambda: not xarm.powered)


def test_a_franka_through_enable_motion_stop_and_a_lost_connection(lab, franka):
    edge = lab.edge("robot").ready()
    enable(edge)
    goal = move(lab, edge)
    edge.do("torque-off")
    assert edge.reaches("passive")["arms"]["right"]["q"] == pytest.approx(goal, abs=0.03)

    enable(edge)
    franka.unplug()
    assert "cable" in edge.reaches("fault")["reason"]
    franka.plug_in()
    recover(edge)
    enable(edge)
    edge.signal(signal.SIGTERM)
    assert edge.wait() == 0, edge.log


def drive(arm, command, until):
    """In an edge's place, with commands that its gate would refuse."""
    deadline = time.monotonic() + 30.0
    while True:
        arm.servo(now := time.monotonic(), command)
        time.sleep(0.004)
        if until(reading := arm.read(now)):
            return reading
        assert now < deadline, reading


def test_a_frankas_reflex_is_a_fault_that_names_its_fix(lab, franka):

    settings = load_robot_settings(lab.settings("robot"))
    setup, still = arm_setup(settings, "right", time.monotonic), zeros(8)
    with closing(DriverProcess(Franka, setup)) as arm:
        q = drive(arm, ServoCommand(*[still] * 5), lambda reading: not reading.busy).q
        hold = ServoCommand(
            q, still, settings.servo.kp, settings.servo.kd, RigidBody(setup.model).torque(q, still)
        )
        arm.torque_on(time.monotonic())
        drive(arm, hold, lambda reading: all(reading.driven))
        # A step of 87 Nm. It is the speed that the robot objects to, and not the torque's rate.
        fault = drive(arm, hold._replace(q=(2.5, *q[1:])), lambda reading: reading.fault).fault
        assert "(joint_velocity_violation): lower servo.max_velocity" in fault
        arm.clear_fault(time.monotonic())
        reading = drive(arm, hold, lambda reading: not reading.busy)
        assert (reading.fault, any(reading.driven)) == (None, False)


def test_a_slow_gripper_does_not_stall_the_servo(lab, xarm):
    setup, still = arm_setup(load_robot_settings(lab.settings("robot")), "right", time.monotonic), zeros(7)
    with closing(DriverProcess(XArm, setup)) as arm:
        hold = ServoCommand((*xarm.q, -1.0), *[still] * 4)
        arm.torque_on(time.monotonic())
        drive(arm, hold, lambda reading: all(reading.driven))
        xarm.gripper_is_stuck.set()
        drive(arm, hold._replace(q=(0.2, *hold.q[1:6], 0.0)), lambda reading: reading.q[0] > 0.19)
        assert arm.read(time.monotonic()).q[-1] < -0.4, "the arm waited for its gripper"


def test_doctor_reads_an_xarm_and_enables_nothing(lab, xarm):
    checks = doctor(lab)
    assert all(check["result"] == "passed" for check in checks.values()), checks
    assert "pose" in checks
    xarm.trip(EMERGENCY_STOP)
    assert doctor(lab)["controller"]["fix"].startswith("Release the emergency stop")
    assert (xarm.powered, xarm.error) == (False, EMERGENCY_STOP)


def test_doctor_reads_a_franka_and_says_when_there_is_none(lab, franka):
    checks = doctor(lab)
    assert all(check["result"] == "passed" for check in checks.values()), checks
    assert "pose" in checks
    franka.unplug()
    assert "activate FCI in Desk" in doctor(lab)["connection"]["fix"]
