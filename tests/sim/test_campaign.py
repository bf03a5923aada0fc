"""The campaign finds nothing in the product."""

import pytest

from cmvr_es.sim.campaign.faults import FAULTS
from cmvr_es.sim.campaign.planner_faults import PLANNER_FAULTS
from cmvr_es.sim.campaign.run import KINDS, run_once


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
    ],
)
@pytest.mark.slow
def test_rare_combinations_with_a_brisk_wearer_are_survived(seed):
    assert run_once(seed).violations == []
