"""docs/bring-up.md, from `init` to force feedback, on emulated arms whose zeros and signs are hidden."""

import math
import re
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from cmvr_es.config.loading import load_robot_settings
from cmvr_es.models.description import load_model
from cmvr_es.models.rigid_body import RigidBody
from tests.calibrating import move_hand
from tests.cli.rehearsal import Rehearsal

SETTINGS = {edge: Path(f"rig/{edge}.toml") for edge in ("robot", "ume")}
ELBOW, GRIPPER = 3, 7
SWING_PERIOD = 2.0
"""Seconds. The simulated wearer swings every joint."""


@pytest.fixture
def guide(lab, cli, monkeypatch):
    monkeypatch.chdir(lab.folder)
    with ExitStack() as stack:
        yield Rehearsal(lab, cli, stack)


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
    (arms,) = watch("floating", ume)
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
    assert watch("estop", robot, seconds=0.5)[0][-1]["q"] == at_home


def position_only(guide):
    guide.up_to_pass("6. Position only")
    assert guide.results["ume"].status == 0, guide.results["ume"].out
    ume, robot = engaged(guide)

    def copies_a_whole_swing():
        leader, follower = watch("engaged", ume, robot)
        assert {value for arm in leader for value in arm["feedback"]} == {0}
        likeness = np.corrcoef(*([arm["q"][ELBOW] for arm in arms] for arms in (leader, follower)))[0, 1]
        errors = np.subtract([arm["target"] for arm in leader], [arm["q"] for arm in follower])
        return likeness > 0.9 and np.median(abs(errors), axis=0).max() < math.radians(10)

    # This wearer never keeps still, and a joint that fell behind while aligning catches up slowly.
    ume.wait_for(copies_a_whole_swing)

    guide.up_to_pass("6. Position only")
    robot.reaches("holding")
    ume.reaches("floating")


def feedback(guide):
    guide.up_to_pass("7. Feedback")
    ume, _ = engaged(guide)
    ume.until(lambda status: status["feedback"]["level"] == 1)

    def opens_the_fingers():
        felt = [arm["feedback"][GRIPPER] for arm in watch("engaged", ume)[0]]
        return max(felt) > 0.1 > -min(felt)  # A right exoskeleton's gripper opens toward positive.

    ume.wait_for(opens_the_fingers)
    assert "oscillat" not in ume.log


def engaged(guide):
    """While aligning, a gap of a few ticks looks like contact. Then the guide says to engage again."""
    ume, robot = guide.edges["ume"], guide.edges["robot"]

    def aligned():
        status = ume.until(lambda status: status["mode"] != "aligning")
        if status["mode"] != "engaged":
            assert "while aligning" in status["reason"], ume.log
            ume.ask("engage")
        return status["mode"] == "engaged"

    ume.wait_for(aligned)
    robot.reaches("following")
    return ume, robot


def watch(mode, *edges, seconds=SWING_PERIOD):
    """Each edge's right arm, sampled together, while the first edge stays in this mode."""
    samples, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        statuses = [edge.status() for edge in edges]
        assert statuses[0]["mode"] == mode, edges[0].log
        samples.append([status["arms"]["right"] for status in statuses])
        time.sleep(0.03)
    return list(zip(*samples, strict=True))
