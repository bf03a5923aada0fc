import json
import subprocess
import sys

import pytest

from cmvr_es.sim.measure import Measurements

FIGURES = {
    "loop_hz",
    "tracking_rms_deg",
    "contact_force_n",
    "contact_force_sd_n",
    "feedback_nm",
    "tool_error_mm",
}


def demo(*options):
    """At the shipped watchdogs, which a machine that is loaded by other tests may trip. Nothing else may."""
    command = [sys.executable, "-m", "cmvr_es", "demo", "--json", *options]
    for _ in range(3):
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
        summary = json.loads(done.stdout)
        assert done.returncode == (1 if summary["faults"] else 0), done.stderr
        if not any("watchdog" in fault for fault in summary["faults"]):
            break
    assert (summary["engaged"], summary["faults"]) == (True, []), done.stderr
    assert "Compiling" not in done.stderr
    return summary


def test_the_demo_engages_and_the_robot_copies_the_wearer():
    summary = demo("--scenario=free", "--seconds=1")
    assert summary.keys() == FIGURES | {"engaged", "faults"}
    assert 0.0 < summary["tracking_rms_deg"] < 5.0
    assert summary["contact_force_n"] is None


@pytest.mark.slow
def test_both_arms_press_on_the_wall_and_their_recordings_replay(cli, tmp_path):
    summary = demo("--arms=both", "--seconds=6", f"--record={tmp_path}")
    assert 5.0 < summary["contact_force_n"] < 12.0
    assert summary["feedback_nm"] > 0.3
    for path in summary["recordings"].values():
        replayed = json.loads(cli("replay", path, "--json").out)
        assert (replayed["mismatches"], replayed["ticks"] > 1000) == (0, True)


@pytest.mark.parametrize(("late", "overloaded"), [(50, False), (600, True)])
def test_an_overloaded_computer_is_noticed_even_if_the_arms_never_engaged(late, overloaded):
    ume = {"edge": "ume", "mode": "aligning", "reason": None, "loop": {"ticks": 1000, "late": 0}}
    measurements = Measurements("free", {})
    measurements.add(ume, ume | {"edge": "robot", "loop": {"ticks": 1000, "late": late}})
    assert measurements.overloaded == overloaded


@pytest.mark.slow
def test_a_six_joint_arm_follows_live_and_the_wearer_feels_its_wall():
    summary = demo("--follower=XArm6", "--seconds=6")
    assert summary["tool_error_mm"] < 15.0
    assert 15.0 < summary["contact_force_n"] < 40.0
    assert summary["feedback_nm"] > 1.0


@pytest.mark.parametrize(
    ("follower", "words"), [("ur99", "Use one of fr3"), ("absent.urdf", "Check the path")]
)
def test_a_follower_that_cannot_be_found_is_explained(cli, follower, words):
    done = cli("demo", f"--follower={follower}")
    assert (done.status, words in done.err) == (2, True)


@pytest.mark.slow
def test_the_wearer_puts_the_cube_in_the_bin_on_live_edges():
    summary = demo("--scenario=pick", "--episodes=1", "--seed=4")
    assert (summary["episodes"], summary["successes"]) == (1, 1)
