import json
import subprocess
import sys

import pytest

from cmvr_es.sim.measure import Measurements

FIGURES = {"loop_hz", "tracking_rms_deg", "contact_force_n", "contact_force_sd_n", "feedback_nm"}


def test_the_demo_prints_one_document_and_its_exit_status_agrees():
    """At the shipped watchdogs a loaded machine may stop the arms, so either outcome is taken."""
    command = [sys.executable, "-m", "cmvr_es", "demo", "--json", "--scenario=free", "--seconds=1"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
    summary = json.loads(done.stdout)
    assert summary.keys() == FIGURES | {"engaged", "faults"}, done.stderr
    assert summary["engaged"] or summary["faults"]
    assert summary["contact_force_n"] is None
    assert done.returncode == (1 if summary["faults"] else 0)


@pytest.mark.parametrize(("late", "overloaded"), [(50, False), (600, True)])
def test_an_overloaded_computer_is_noticed_even_if_the_arms_never_engaged(late, overloaded):
    ume = {"edge": "ume", "mode": "aligning", "reason": None, "loop": {"ticks": 1000, "late": 0}}
    measurements = Measurements("free")
    measurements.add(ume, ume | {"edge": "robot", "loop": {"ticks": 1000, "late": late}})
    assert measurements.overloaded == overloaded
