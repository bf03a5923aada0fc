"""The campaign finds nothing in the product."""

import json

import pytest
import typer

from cmvr_es.base.errors import InputError
from cmvr_es.cli.campaign import campaign
from cmvr_es.sim.campaign.faults import FAULTS
from cmvr_es.sim.campaign.planner_faults import PLANNER_FAULTS
from cmvr_es.sim.campaign.run import KINDS, kinds_for, run_once


@pytest.mark.parametrize("first", range(0, len(KINDS), 5))
@pytest.mark.slow
def test_every_kind_of_fault_is_survived(first):
    outcome = run_once(first, KINDS[first : first + 5])
    assert outcome.violations == [], "\n".join(outcome.timeline)
    assert outcome.faults == list(KINDS[first : first + 5])


@pytest.mark.parametrize(
    "faults", [None, pytest.param(["hostile_proposals", "external_stop_lost"], marks=pytest.mark.slow)]
)
def test_the_same_seed_gives_the_same_run(faults):
    first = run_once(3, faults)
    assert first == run_once(3, faults)
    assert len(first.timeline) > 10


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(261, id="restart while squeezing"),
        pytest.param(312, id="jump in the gripper"),
        pytest.param(618, id="silence while squeezing"),
        pytest.param(1295, id="home moves before it is answered"),
    ],
)
@pytest.mark.slow
def test_rare_combinations_are_survived(seed):
    assert run_once(seed, among=[*FAULTS, *PLANNER_FAULTS]).violations == []


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(174, id="a sagging arm creeps toward the torso"),
        pytest.param(182, id="clear is the first to hear of a power cut"),
        pytest.param(334, id="one joint rests on its stop while the others swing"),
        pytest.param(2886, id="switched on in mid-fall, it rings back into the torso"),
        pytest.param(3141, id="switched on in mid-fall, it rings across the torso"),
        pytest.param(6093, id="clear seats a joint whose reference is still braking"),
        pytest.param(6746, id="an engagement lasts for one tick"),
        pytest.param(7495, id="switched on in mid-fall, it is wedged behind the torso"),
        pytest.param(8201, id="the lightest joint is let go at its full feedback"),
        pytest.param(9134, id="a heavy hand is aligned briskly toward the torso"),
        pytest.param(9919, id="a hand that has passed the torso swings back into it"),
    ],
)
@pytest.mark.slow
def test_rare_combinations_with_a_brisk_wearer_are_survived(seed):
    assert run_once(seed).violations == []


@pytest.mark.parametrize("first", range(12))
@pytest.mark.slow
def test_a_six_joint_arm_survives_every_kind_of_fault(first):
    faults = list(kinds_for("xarm6")[first::12])
    outcome = run_once(first, faults, follower="xarm6")
    assert outcome.violations == [], "\n".join(outcome.timeline)
    assert outcome.faults == faults
    assert any("robot is following" in line for line in outcome.timeline)


@pytest.mark.parametrize("seed", [171, 174], ids=["to a load", "and comes back in brisk motion"])
@pytest.mark.slow
def test_an_arm_gives_way_within_its_limits(seed):
    assert run_once(seed, follower="xarm6").violations == []


@pytest.mark.parametrize("follower", ["FR3", "openarm_v2"])
@pytest.mark.slow
def test_the_command_takes_a_follower(follower, capsys, monkeypatch):
    monkeypatch.setattr("logging.disable", lambda: None)
    monkeypatch.setattr("cmvr_es.cli.campaign.freeze_heap", lambda: None)
    with pytest.raises(typer.Exit):
        campaign(runs=1, follower=follower, as_json=True)
    report = json.loads(capsys.readouterr().out)
    assert (sum(report["faults_injected"].values()), report["violations"]) == (3, [])
    with pytest.raises(InputError, match="no built-in model 'xarm9'"):
        campaign(follower="xarm9")


@pytest.mark.parametrize("seed", [468, 487])
@pytest.mark.slow
def test_an_arm_that_has_given_way_reaches_its_speed_limit_within_its_jerk_limit(seed):
    assert run_once(seed, follower="xarm6").violations == []
