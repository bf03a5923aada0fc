"""The bring-up tutorial, from `init` to force feedback, on emulated arms whose zeros and signs are hidden."""

import math
import re
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import RigidBody
from cmvr_es.base.settings.loading import load_robot_settings
from tests.calibrating import move_hand
from tests.cli.rehearsal import Rehearsal

SETTINGS = {edge: Path(f"rig/{edge}.toml") for edge in ("robot", "ume")}
ELBOW, GRIPPER = 3, 7
SWING_PERIOD = 2.0
"""Seconds. The simulated wearer swings every joint."""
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
    guide.finish()
    assert guide.edges == {}


def bus(guide):
    may_fail = re.findall(r"`(\S+)`", guide.up_to_pass("1. Bus").partition("may fail")[2])
    for doctor in guide.results.values():
        assert "right.motors: all 8 answer" in doctor.out
        assert set(re.findall(r"^FAIL +(\S+):", doctor.out, re.MULTILINE)) <= set(may_fail), doctor.out
    assert re.search(r"FAIL +right.timeout", guide.results["ume"].out)

    guide.up_to_pass("1. Bus")
    assert guide.results["ume"].out.count("stored and read back") == 8, guide.results["ume"].out
    guide.run(guide.last_block)
    for flash in guide.results.values():
        assert "Every motor already matches" in flash.out


def read_out_and_calibration(guide):
    def degrees_after(action):
        for settings in SETTINGS.values():
            move_hand(settings, action)
        guide.run(show)
        rows = [re.findall(r"^ *j\d +(\S+)", guide.results[edge].out, re.MULTILINE) for edge in SETTINGS]
        return np.array(rows, dtype=float)

    guide.up_to_pass("2. Passive read-out")
    show = guide.last_block
    turned = abs(degrees_after("zero") - degrees_after("turn j4 forward 30"))
    assert turned == pytest.approx(np.array([[0, 0, 0, 30, 0, 0, 0]] * 2), abs=1)

    guide.up_to_pass("3. Calibration")
    assert degrees_after("zero") == pytest.approx(np.zeros((2, 7)), abs=3)
    for edge, settings in SETTINGS.items():
        assert "OUTSIDE" not in guide.results[edge].out
        move_hand(settings, "release")


def compensation(guide):
    guide.up_to_pass("4. Gravity compensation at reduced gain")
    ume, body = guide.edges["ume"], RigidBody(load_model("ume_right"))
    ume.reaches("floating")
    watch("floating", ume, seconds=0.5)  # It ramps in.
    arms = watch("floating", ume)
    weight = np.mean([body.torque(arm["q"], [0.0] * 8)[0] for arm in arms])
    carried = np.mean([arm["torque"][0] for arm in arms])
    assert 0.25 < carried / weight < 0.75


def follower_alone(guide):
    guide.up_to_pass("5. Follower alone")
    assert guide.results["robot"].status == 0, guide.results["robot"].out
    robot, home = guide.edges["robot"], load_robot_settings(SETTINGS["robot"]).right.home
    at_home = pytest.approx(home, abs=0.05)
    robot.until(lambda status: status["mode"] == "holding" and status["arms"]["right"]["q"] == at_home)

    guide.up_to_pass("5. Follower alone")
    robot.reaches("estop")
    assert watch("estop", robot, seconds=0.5)[-1]["q"] == at_home


def position_only(guide):
    guide.up_to_pass("6. Position only")
    assert guide.results["ume"].status == 0, guide.results["ume"].out
    ume, robot, elbows = guide.edges["ume"], guide.edges["robot"], []

    def has_copied_a_swing(status):
        """Counts only the moments when every joint is close. After a stall, one catches up slowly."""
        arm = status["arms"]["right"]
        assert set(arm["feedback"]) == {0}
        if arm["target"] and abs(np.subtract(arm["target"], arm["robot_q"])).max() < math.radians(10):
            elbows.append((arm["q"][ELBOW], arm["robot_q"][ELBOW]))
        return len(elbows) >= 20 and np.ptp(elbows, axis=0).min() > 0.4

    stay_engaged_until(guide, has_copied_a_swing)
    assert np.corrcoef(np.transpose(elbows))[0, 1] > 0.7

    guide.up_to_pass("6. Position only")
    robot.reaches("holding")
    ume.reaches("floating")


def feedback(guide):
    guide.up_to_pass("7. Feedback")
    felt = []

    def has_squeezed(status):
        if status["feedback"]["level"] > 0.9:
            felt.append(status["arms"]["right"]["feedback"][GRIPPER])
        return len(felt) >= 50 and max(felt) > 0.1  # A right exoskeleton's gripper opens toward positive.

    stay_engaged_until(guide, has_squeezed)
    assert np.quantile(felt, 0.1) > -0.1
    assert "oscillat" not in guide.edges["ume"].log


def stay_engaged_until(guide, condition):
    """Goes on, as an operator would, from the stops that a stalled process causes. Any other fails."""
    ume, robot = guide.edges["ume"], guide.edges["robot"]

    def is_met(status):
        if status["mode"] not in ("aligning", "engaged"):
            assert re.search(STOPS_FROM_A_STALL, status["reason"]), ume.log
            for edge, command in ((robot, "clear"), (robot, "torque-on"), (ume, "engage")):
                edge.ask(command)
        return status["mode"] == "engaged" and status["robot_mode"] == "following" and condition(status)

    ume.until(is_met)


def watch(mode, edge, seconds=SWING_PERIOD):
    """Samples of the right arm, while the edge stays in this mode."""
    samples, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        status = edge.status()
        assert status["mode"] == mode, edge.log
        samples.append(status["arms"]["right"])
        time.sleep(0.03)
    return samples
