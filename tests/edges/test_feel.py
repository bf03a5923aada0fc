"""What the wearer gets, through the whole system and its physics, on the mock clock."""

import math
from itertools import groupby

import numpy as np
import pytest
import trio

from cmvr_es.base.models.loading import load_model
from cmvr_es.base.records import fill
from cmvr_es.control.lowering import Lowering
from cmvr_es.control.ume.kickback import Kickback
from cmvr_es.control.ume.oscillation import OscillationDetector
from cmvr_es.sim import operator
from cmvr_es.sim.measure import Measurements
from tests.worlds import engaged_world

WALL = {"simulation.wall_x": operator.WALL_X, "servo.rate_hz": 400}
PRESSING = {"simulation.scenario": "wall", "loop.rate_hz": 400}


async def test_the_robot_tracks_and_the_wearer_feels_the_wall_until_the_link_is_lost(autojump_clock):
    async with engaged_world(WALL, PRESSING) as world:
        measurements = Measurements(
            "wall", {side: load_model(f"openarm_{side}") for side in ("right", "left")}
        )
        for _ in range(110):
            documents = [host.edge.document() for host in (world.ume, world.robot)]
            for document, host in zip(documents, (world.ume, world.robot), strict=True):
                document["arms"]["right"]["simulation"] = host.cables["right"].rig.truth()
            measurements.add(*documents)
            await trio.sleep(0.05)
        summary = measurements.summary()
        assert (summary["engaged"], summary["faults"]) == (True, [])
        assert summary["tracking_rms_deg"] <= 1.0
        assert summary["contact_force_n"] >= 5.0
        assert summary["contact_force_sd_n"] < 0.1 * summary["contact_force_n"]
        assert summary["feedback_nm"] >= 0.5

        world.network.connections["ume"].stall(math.inf)
        await trio.sleep(0.03 + 0.2 + 0.005)
        assert not any(world.ume.edge.status.feedback[0])
        assert world.robot.mode == "holding"
        assert world.robot.cables["right"].rig.plant.contact_force < 1.5 * summary["contact_force_n"]


@pytest.mark.parametrize(("delay", "level"), [(0.001, 1.0), (0.05, pytest.approx(0.5, abs=0.03))])
async def test_feedback_is_whole_on_a_prompt_link_and_half_at_a_round_trip_of_100_ms(
    autojump_clock, delay, level
):
    async with engaged_world({"servo.rate_hz": 400}, {"loop.rate_hz": 400}, delay) as world:
        await trio.sleep(1.5)
        assert world.ume.edge.document()["feedback"]["level"] == level


async def longest_oscillation():
    """Seconds for which the wrist swung on end, with gain 1.0 and 20 ms each way; and the report."""
    wall = WALL | {"simulation.wall_x": 0.47}
    async with engaged_world(wall, PRESSING | {"feedback.gain": 1.0}, delay=0.02) as world:
        await trio.sleep(operator.FREE_UNTIL)
        wrist, speeds = world.ume.cables["right"].rig.motors[4:7], []
        for _ in range(500):
            await trio.sleep(0.01)
            speeds.append([motor.speed for motor in wrist])
        swinging = np.ptp(np.reshape(speeds, (25, 20, 3)), axis=1).max(axis=1) > 2.0
        spells = [0.2 * len(list(windows)) for swings, windows in groupby(swinging) if swings]
        return max(spells, default=0.0), world.ume.reason, world.ume.edge.status.feedback[0]


@pytest.fixture
def _strikes(monkeypatch):
    for name, seconds in {"FREE_UNTIL": 2.0, "PRESSING_FROM": 3.6, "_CALMING": 1.6}.items():
        monkeypatch.setattr(operator, name, seconds)  # A gentle touch starts none, so strike the wall.


@pytest.fixture
def _no_kickback_fade(monkeypatch):
    """Nor any drag taken out, nor a damped wrist.

    With any of them, no limit cycle starts for the detector to find.
    """
    monkeypatch.setattr("cmvr_es.control.robot.follower.with_default_drag", lambda arm, _: arm)
    monkeypatch.setattr(Kickback, "__init__", lambda self, *_: fill(self.limits, (math.inf,) * 8))
    monkeypatch.setattr(
        "cmvr_es.control.ume.leader.Lowering", lambda seconds, _: Lowering(seconds, [1e-9] * 8)
    )


@pytest.mark.slow
@pytest.mark.usefixtures("_strikes")
async def test_a_strike_at_full_gain_starts_no_oscillation(autojump_clock):
    seconds, reason, feedback = await longest_oscillation()
    assert (seconds <= 0.6, reason, any(feedback)) == (True, "", True)


@pytest.mark.usefixtures("_strikes", "_no_kickback_fade")
@pytest.mark.slow
async def test_an_oscillation_ends_within_a_second_and_is_reported(autojump_clock):
    seconds, reason, feedback = await longest_oscillation()
    assert seconds <= 1.0
    assert "oscillation at right_j" in reason
    assert not any(feedback)


@pytest.mark.slow
@pytest.mark.usefixtures("_strikes", "_no_kickback_fade")
async def test_without_the_detector_the_oscillation_goes_on(autojump_clock, monkeypatch):
    monkeypatch.setattr(OscillationDetector, "__init__", lambda *_: None)  # It then watches no joint.
    seconds, *_ = await longest_oscillation()
    assert seconds > 2.0, "without the detector it must go on, or the test shows nothing"


@pytest.mark.parametrize(("hertz", "delay"), [(2.0, 0.001), (3.0, 0.02)])
@pytest.mark.slow
async def test_tapping_is_not_taken_for_an_oscillation(autojump_clock, hertz, delay):
    async with engaged_world(WALL | {"simulation.wall_x": 0.44}, PRESSING, delay) as world:
        wearer, rig = world.ume.cables["right"].rig.wearer, world.robot.cables["right"].rig
        began, press = trio.current_time() + operator.PRESSING_FROM - 0.6, wearer.aim

        def tap(now):
            aim, elapsed = list(press(now)), max(0.0, now - began)
            aim[2] += 0.25 * (1 - math.cos(math.tau * hertz * elapsed)) / 2 + 0.1 * min(elapsed, 1.0)
            return tuple(aim)

        wearer.aim = tap
        await trio.sleep_until(began)
        touching = []
        for _ in range(250):
            await trio.sleep(0.01)
            touching.append(rig.plant.contact_force > 0)
        assert np.count_nonzero(np.diff(touching)) >= 6
        assert (world.ume.reason, world.ume.edge.status.feedback_problem) == ("", None)
