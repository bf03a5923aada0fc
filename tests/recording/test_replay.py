import pytest
import trio

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.proposals import Obstacle, WorldState
from cmvr_es.recording.reader import Recording
from cmvr_es.recording.recorder import tap
from cmvr_es.recording.replay import recorded_tick, replay
from tests.planners import RAISED, bare_planner, frame, moved
from tests.recordings import recorded_world


def replayed(path, **overrides):
    recording = Recording(path)
    return replay(recording, recorded_tick(recording, overrides))


@pytest.mark.parametrize("arms", ["right", "both"])
async def test_an_eventful_run_replays_exactly_at_both_edges(autojump_clock, tmp_path, arms):
    async with recorded_world(tmp_path, {"arms": arms}, {"arms": arms}) as world:
        assert await world.ume.command("engage")
        assert await world.engage() is None
        world.network.connections["ume"].stall(0.05)
        await trio.sleep(0.3)
        world.network.connections["ume"].cut()
        await trio.sleep(0.3)
        await world.ume.command("estop")
        await trio.sleep(0.2)
        await world.robot.command("clear")
        await world.robot.command("torque-off")
        await trio.sleep(0.3)
    for edge in ("ume", "robot"):
        result = replayed(tmp_path / f"{edge}.mcap")
        assert result.ticks > 300
        assert (result.mismatches, result.changes, result.gap_at) == (0, {}, None)


async def test_a_planners_run_with_obstacles_replays_exactly(autojump_clock, tmp_path):
    crate = Obstacle("crate", (0.1, 0.1, 0.1), (0.9, 0.0, 0.5), velocity=(0.0, 0.1, 0.0))
    async with recorded_world(tmp_path) as world, bare_planner(world) as planner:
        await planner.go(RAISED)
        answer = await planner.send(frame([(1.0, moved(j4=1.4))], world=WorldState((crate,), 0.5)))
        assert answer.gate.accepted
        assert (await planner.rest()).answer.gate.reason == "world_expired"
        await planner.send(frame([(1.0, RAISED)], world=WorldState((), 1.0, confidence=0.0)))
        await trio.sleep(0.1)
    assert replayed(tmp_path / "robot.mcap").mismatches == 0


@pytest.mark.slow
async def test_other_settings_show_what_would_have_changed(autojump_clock, tmp_path):
    async with recorded_world(tmp_path) as world:
        assert await world.engage() is None
        await trio.sleep(1.0)
    softer = replayed(tmp_path / "ume.mcap", **{"feedback.gain": 0.25})
    assert 100 < softer.mismatches < softer.ticks
    worst = softer.changes["right_j1 feedback"].worst
    assert worst.replayed == pytest.approx(worst.recorded / 2, rel=0.01)
    assert not any("target" in output for output in softer.changes)
    assert replayed(tmp_path / "ume.mcap", **{"loop.rate_hz": 800}).mismatches == 0
    assert "right_j1 kp" in replayed(tmp_path / "robot.mcap", **{"servo.kp": 60}).changes
    with pytest.raises(InputError, match="Did you mean gain"):
        replayed(tmp_path / "ume.mcap", **{"feedback.gian": 0.25})


async def test_a_gap_ends_the_replay_and_a_missing_start_refuses_it(autojump_clock, tmp_path, monkeypatch):
    monkeypatch.setattr(tap, "BUFFERED_TICKS", 100)
    async with recorded_world(tmp_path) as world:
        world.tapes["robot"].paused = True
        await trio.sleep(0.5)
        world.tapes["ume"].paused = True
        await trio.sleep(1.0)
    result = replayed(tmp_path / "ume.mcap")
    assert (result.mismatches, result.gap_at) == (0, pytest.approx(1.0, abs=0.15))
    with pytest.raises(CmvrError, match="middle of a run"):
        replayed(tmp_path / "robot.mcap")
