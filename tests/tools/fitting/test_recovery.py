"""The fit finds what only the plant knows, and the wearer is better off for it."""

import math

import pytest
import trio

from cmvr_es.recording.reader import Recording
from cmvr_es.recording.replay import recorded_tick, replay
from cmvr_es.sim.plant import MASS_ERROR, OPENARM_FRICTION
from cmvr_es.tools.fitting.judging import fit_arm
from tests.recordings import recorded_world
from tests.tools.fitting.sweeps import LOADED, PAYLOAD, as_settings, false_feedback, pressing, swept


def assert_recovers_the_arm(fit):
    assert fit.friction.coulomb == pytest.approx(OPENARM_FRICTION.coulomb, rel=0.15)
    assert fit.friction.viscous == pytest.approx(OPENARM_FRICTION.viscous, rel=0.15)
    assert fit.mass_scale == pytest.approx(MASS_ERROR, abs=0.01)
    assert all(
        after < before / 2 for before, after in zip(fit.residual_before, fit.residual_after, strict=True)
    )


@pytest.mark.slow
def test_every_hidden_value_is_recovered_within_15_percent(loaded_fit):
    assert_recovers_the_arm(loaded_fit)
    assert loaded_fit.payload.mass == pytest.approx(PAYLOAD["mass"], rel=0.15)
    assert math.dist(loaded_fit.payload.com, PAYLOAD["com"]) < 0.15 * math.hypot(*PAYLOAD["com"])


@pytest.mark.slow
async def test_a_bare_left_arm_has_no_payload_whatever_its_settings_said(autojump_clock):
    stale = {"arms": "left", "left.payload": PAYLOAD, "left.friction": {"coulomb": 1.0, "viscous": 0.0}}
    fit = fit_arm(*await swept(stale))
    assert_recovers_the_arm(fit)
    assert fit.payload is None
    assert "payload" not in fit.toml()


@pytest.mark.parametrize("scenario", ["free", "still"])
@pytest.mark.slow
async def test_the_fitted_settings_lower_the_false_feedback(
    autojump_clock, monkeypatch, loaded_fit, scenario
):
    monkeypatch.setattr("cmvr_es.control.robot.follower.with_default_drag", lambda arm, _: arm)
    wearer = {"simulation.scenario": scenario}
    before = await false_feedback(LOADED, wearer, 2.0)
    assert await false_feedback(LOADED | as_settings(loaded_fit), wearer, 2.0) < before / 3


@pytest.mark.parametrize("delay", [0.0, 0.02])
@pytest.mark.slow
async def test_a_wall_is_still_felt_and_steady(autojump_clock, loaded_fit, delay):
    summary = await pressing(LOADED | as_settings(loaded_fit), delay)
    assert (summary["engaged"], summary["faults"]) == (True, [])
    assert summary["feedback_nm"] >= 0.5
    assert summary["contact_force_sd_n"] < 0.1 * summary["contact_force_n"]


@pytest.mark.slow
async def test_a_run_with_fitted_settings_replays_exactly(autojump_clock, loaded_fit, tmp_path):
    async with recorded_world(tmp_path, LOADED | as_settings(loaded_fit)) as world:
        assert await world.engage() is None
        await trio.sleep(0.3)
    recording = Recording(tmp_path / "robot.mcap")
    same = replay(recording, recorded_tick(recording, {}))
    assert (same.ticks > 100, same.mismatches) == (True, 0)
    for change in (
        {"right.friction.coulomb": 0.0},
        {"right.payload.mass": 0.1},
        {"right.rotor_inertia": 0.0},
    ):
        assert replay(recording, recorded_tick(recording, change)).mismatches > 0
