"""The bring-up tutorial, from `init` to the fit, on emulated arms whose zeros and signs are hidden."""

import math
import re
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from tests.calibrating import move_hand
from tests.cli.rehearsal import Rehearsal, is_at_home

SETTINGS = {edge: Path(f"rig/{edge}.toml") for edge in ("robot", "ume")}
SHOULDER, ELBOW, GRIPPER = 2, 3, 7
STOPS_FROM_A_STALL = "while aligning|commands paused|Nm when asked for"


@pytest.fixture
def guide(lab, cli, monkeypatch):
    monkeypatch.chdir(lab.folder)
    with ExitStack() as stack:
        yield Rehearsal(lab, cli, stack)


@pytest.mark.slow
def test_the_whole_guide_can_be_followed_on_the_emulator(guide):
    guide.up_to_pass("The physical emergency stop")  # It has no emulator.
    bus(guide)
    read_out_and_calibration(guide)
    compensation(guide)
    follower_alone(guide)
    position_only(guide)
    feedback(guide)
    fit(guide)
    guide.finish()
    assert guide.edges == {}


def bus(guide):
    may_fail = re.findall(r"`(\S+)`", guide.up_to_pass("1. Check the bus").partition("may fail")[2])
    for doctor in guide.results.values():
        assert "right.motors: all 8 answer" in doctor.out
        assert set(re.findall(r"^FAIL +(\S+):", doctor.out, re.MULTILINE)) <= set(may_fail), doctor.out
    assert re.search(r"FAIL +right.timeout", guide.results["ume"].out)

    guide.up_to("flash")
    assert guide.results["ume"].out.count("stored and read back") == 8, guide.results["ume"].out
    guide.up_to_pass("1. Check the bus")
    guide.run("\n".join(f"cmvr-es flash --settings {path}" for path in SETTINGS.values()))
    for flash in guide.results.values():
        assert "Every motor already matches" in flash.out


def read_out_and_calibration(guide):
    def degrees_after(action):
        for settings in SETTINGS.values():
            move_hand(settings, action)
        guide.run(show)
        rows = [re.findall(r"^ *j\d +(\S+)", guide.results[edge].out, re.MULTILINE) for edge in SETTINGS]
        return np.array(rows, dtype=float)

    guide.up_to_pass("2. Read the joints")
    show = guide.last_block
    turned = abs(degrees_after("zero") - degrees_after("turn j4 forward 30"))
    assert turned == pytest.approx(np.array([[0, 0, 0, 30, 0, 0, 0]] * 2), abs=1)

    guide.up_to_pass("3. Calibrate")
    assert degrees_after("zero") == pytest.approx(np.zeros((2, 7)), abs=3)
    for edge in SETTINGS:
        assert "OUTSIDE" not in guide.results[edge].out


def compensation(guide):
    guide.up_to_pass("4. Float the exoskeleton")
    guide.edges["ume"].until(lambda status: arm_of(status)["q"][SHOULDER] > -0.6)
    watch("floating", guide.edges["ume"])

    guide.up_to_pass("4. Float the exoskeleton")
    for action in ("turn j3 forward 45", "let-go"):
        move_hand(SETTINGS["ume"], action)
    angles = [arm["q"][SHOULDER] for arm in watch("floating", guide.edges["ume"], seconds=1.0)]
    assert max(angles) < -0.6
    assert np.ptp(angles) < 0.1


def follower_alone(guide):
    guide.up_to_pass("5. Move the robot alone")
    assert guide.results["robot"].status == 0, guide.results["robot"].out
    robot = guide.edges["robot"]
    assert is_at_home(robot.status())

    guide.up_to_pass("5. Move the robot alone")
    robot.reaches("estop")
    assert watch("estop", robot)[-1]["q"][ELBOW] == pytest.approx(1.2, abs=0.05)

    guide.up_to_pass("5. Move the robot alone")
    robot.until(lambda status: not any(arm_of(status)["enabled"]) and arm_of(status)["q"][ELBOW] < 0.5)
    assert not any(any(arm["enabled"]) for arm in watch(robot.status()["mode"], robot))
    assert robot.status()["mode"] in ("fault", "estop")


def position_only(guide):
    guide.up_to("doctor --settings rig/ume.toml")
    assert guide.results["ume"].status == 0, guide.results["ume"].out
    guide.up_to_pass("6. Follow without feedback")
    ume, robot = guide.edges["ume"], guide.edges["robot"]

    def has_copied(status):
        return arm_of(status)["robot_q"][ELBOW] == pytest.approx(arm_of(status)["q"][ELBOW], abs=0.05)

    before = arm_of(stay_engaged_until(guide, has_copied))["robot_q"][ELBOW]
    move_hand(SETTINGS["ume"], "turn j4 forward")
    status = stay_engaged_until(guide, has_copied)
    assert arm_of(status)["robot_q"][ELBOW] - before > math.radians(15)
    assert set(arm_of(status)["feedback"]) == {0}
    assert not robot.status()["effort"]["valid"]

    guide.up_to_pass("6. Follow without feedback")
    robot.reaches("holding")
    ume.reaches("floating")


def feedback(guide):
    def elbow_effort():
        return np.mean([arm["effort"][ELBOW] for arm in watch("holding", guide.edges["robot"])])

    guide.up_to("ctl home")
    unloaded = elbow_effort()
    promised = re.search(r"by ([\d.]+) Nm", guide.up_to_pass("7. Turn on feedback"))[1]
    assert abs(elbow_effort() - unloaded) == pytest.approx(float(promised), rel=0.2)

    guide.up_to_pass("7. Turn on feedback")
    stay_engaged_until(guide, lambda status: status["feedback"]["level"] > 0.9)
    move_hand(SETTINGS["ume"], "close")  # A right exoskeleton's gripper opens toward positive.
    stay_engaged_until(guide, lambda status: arm_of(status)["feedback"][GRIPPER] > 0.1)
    move_hand(SETTINGS["robot"], "push j4 forward 4")
    stay_engaged_until(guide, lambda status: arm_of(status)["feedback"][ELBOW] > 0.2)
    assert "oscillat" not in guide.edges["ume"].log


def fit(guide):
    guide.up_to_pass("8. Fit friction and payload")
    assert guide.results["robot"].err.endswith("the answer was not yes. Nothing moved.\n"), guide.results[
        "robot"
    ]


def arm_of(status):
    return status["arms"]["right"]


def stay_engaged_until(guide, condition):
    """Goes on, as an operator would, from the stops that a stalled process causes. Any other fails."""
    ume, robot = guide.edges["ume"], guide.edges["robot"]

    def is_met(status):
        if status["mode"] not in ("aligning", "engaged"):
            assert re.search(STOPS_FROM_A_STALL, status["reason"]), ume.log
            for edge, command in ((robot, "clear"), (robot, "torque-on"), (ume, "engage")):
                edge.ask(command)
        return status["mode"] == "engaged" and status["robot_mode"] == "following" and condition(status)

    return ume.until(is_met)


def watch(mode, edge, seconds=0.5):
    """Samples of the right arm, while the edge stays in this mode."""
    samples, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        status = edge.status()
        assert status["mode"] == mode, edge.log
        samples.append(status["arms"]["right"])
        time.sleep(0.03)
    return samples
