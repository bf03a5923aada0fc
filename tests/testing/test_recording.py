"""`open_rig(record=)`, and what its episodes hold, judged by the physics."""

# ruff: noqa: F811

import json
from itertools import groupby

import numpy as np
import pytest
import trio
from pyarrow import parquet

from cmvr_es.client import CmvrError
from cmvr_es.recording import read_episodes
from cmvr_es.testing import open_rig
from tests.cli.conftest import cli  # noqa: F401

pytestmark = pytest.mark.slow
HOME = (0.0, 0.3, 0.0, 1.2, 0.0, 0.0, 0.0, -0.5)
NEAR_HOME = {"simulation.start": (0.0, 0.3, 0.0, 1.0, 0.0, 0.0, 0.0, -0.5)}


async def test_a_demonstration_is_an_episode_with_its_scene(autojump_clock, tmp_path, cli):
    async with open_rig(robot={"simulation.scene": "pick", "servo.rate_hz": 200}, record=tmp_path) as rig:
        assert await rig.demonstrate(7, "tidy up")
        end = (await rig.ask("robot", "status"))["scene"]["objects"]["cube"]
        for seed, keys in ((None, {}), (None, {"success": False}), (8, {})):
            if seed:
                await rig.ask("robot", "reset", seed=seed)
            await rig.ask("robot", "episode-start")
            await trio.sleep(0.02)
            assert not (await rig.ask("robot", "episode-stop", success="yes"))["ok"]
            await rig.ask("robot", "episode-stop", **keys)
        start = (await rig.ask("robot", "status"))["scene"]["objects"]["cube"]
    first, *_, last = episodes = list(read_episodes(rig.recording))
    assert [(e.seed, e.success) for e in episodes] == [(7, True), (7, True), (7, False), (8, False)]
    assert (first.task, first.gaps, first.cut_off, set(first.source)) == ("tidy up", (), False, {"person"})
    assert first.objects["cube"][-1] == pytest.approx(end, abs=1e-3)
    assert last.objects["cube"][0, :2] == pytest.approx(start[:2], abs=1e-3)
    assert 0.0 <= min(ages := first.time - first.objects_at) <= max(ages) < 0.02
    assert cli("export", rig.recording, tmp_path / "t.parquet", "--rate=10").status == 0
    assert parquet.read_table(tmp_path / "t.parquet")["object_cube_x"][-1].as_py() == pytest.approx(
        start[0], abs=1e-3
    )
    assert json.loads(cli("report", rig.recording, "--json").out)["truncated"] is False


async def test_a_policy_marks_its_episodes_and_always_has_a_command(autojump_clock, tmp_path, cli):
    goal = (0.2, *HOME[1:])
    async with open_rig(robot=NEAR_HOME, record=tmp_path) as rig, rig.planner() as robot:
        await robot.start_episode("reach")
        await trio.sleep(0.05)
        await rig.ask("robot", "torque-on")
        await robot.acquire()
        await robot.move_to(goal, seconds=0.8)
        await trio.sleep(0.2)
        await robot.stop_episode(np.True_)
        await rig.ask("robot", "episode-failure")
        await robot.start_episode()
        await robot.home()
        assert rig.truth("robot", "right").q == pytest.approx(HOME, abs=0.03)
        await robot.discard_episode()
        await robot.move_to(HOME)  # It has the lease again.
        with pytest.raises(CmvrError, match="no episode is running"):
            await robot.stop_episode()
    reach, home = read_episodes(rig.recording, discarded=True)
    assert (reach.success, home.task, home.discarded) == (False, "reach", True)
    assert np.isnan(reach.action).all()
    assert np.abs(reach.command - reach.robot.position).max() < 0.1
    moving = np.isin(reach.robot.mode, ("aligning", "following"))
    assert np.array_equal(reach.command[~moving], reach.robot.reference[~moving])
    assert not np.array_equal(reach.command[moving], reach.robot.reference[moving])
    assert reach.command[moving][-1] == pytest.approx(goal, abs=1e-9)
    assert (reach.source[0], reach.source[-1], set(reach.source[moving])) == ("", "policy", {"policy"})
    assert set(home.source[np.isin(home.robot.mode, ("aligning", "following"))]) == {""}
    assert json.loads(cli("replay", rig.recording, "--json").out)["mismatches"] == 0


async def test_a_take_over_changes_the_source_within_an_episode(autojump_clock, tmp_path):
    settings = NEAR_HOME | {"planner.teleoperator_preempts": True}
    async with open_rig(robot=settings, record=tmp_path) as rig, rig.planner() as robot:
        await rig.ask("robot", "torque-on")
        async with rig.teleoperator() as leader:
            await robot.acquire()
            await leader.start_episode("recover")
            await robot.set_velocity([0.2] + [0.0] * 7, seconds=1.0)
            await trio.sleep(0.3)
            target = await leader.engage()
            for _ in range(20):
                await leader.send(target)
                await trio.sleep(0.02)
            await leader.stop_episode(True)
            await leader.home()
        assert rig.truth("robot", "right").q == pytest.approx(HOME, abs=0.03)
    (episode,) = read_episodes(rig.recording)
    assert [source for source, _ in groupby(episode.source) if source] == ["policy", "person"]
    assert np.abs(episode.command - episode.robot.position).max() < 0.1
    assert (episode.success, episode.command[-1]) == (True, pytest.approx(target))


@pytest.mark.parametrize("ending", ["cancelled", "link", "estop"])
async def test_a_clients_home_stops_short_when_it_is_no_longer_wanted(autojump_clock, ending):
    async with open_rig() as rig, rig.planner() as robot:
        await rig.ask("robot", "torque-on")

        async def home():
            with pytest.raises(CmvrError):
                await robot.home()

        async with trio.open_nursery() as nursery:
            nursery.start_soon(home)
            await trio.sleep(0.6)
            if ending == "cancelled":
                nursery.cancel_scope.cancel()
            elif ending == "link":
                rig.stall("link", 2.0)
            else:
                await robot.estop()
        await trio.sleep(0.5)
        arm = rig.truth("robot", "right")
        assert 0.03 < arm.q[3] < 0.7
        assert abs(arm.dq[3]) < 0.05
        assert (await rig.ask("robot", "status"))["lease"] is None
