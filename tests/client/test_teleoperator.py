"""Another leader on the simulated rig, judged by the physics."""

import math
import re
from contextlib import asynccontextmanager
from pathlib import Path

import numpy as np
import pytest
import trio
from trio_util import periodic

from cmvr_es.client import InputError, LeaseError, LeaseLostError, RobotMode
from cmvr_es.testing import open_rig

pytestmark = pytest.mark.slow
ELBOW = 3
BENT = (0.2, 0.3, 0.0, 1.2, 0.0, 0.0, 0.0, -0.4)


@asynccontextmanager
async def leading(robot=None, q=BENT):
    async with open_rig({"servo.align_speed": 3.0} | (robot or {})) as rig, rig.teleoperator() as leader:
        assert (await rig.ask("robot", "torque-on"))["ok"]
        await leader.engage(q)
        with trio.fail_after(3.0):
            while (await leader.state()).mode is not RobotMode.FOLLOWING:
                await leader.send(q)
                await trio.sleep(0.02)
        yield rig, leader


def bent(extra):
    return np.add(BENT, np.eye(8)[ELBOW] * extra)


async def ticks(rate, seconds):
    async for elapsed, _ in periodic(1.0 / rate):
        if elapsed > seconds:
            return
        yield elapsed


@pytest.mark.parametrize("rate", [30, 100])
async def test_a_slow_leader_is_followed_without_a_pause(autojump_clock, rate):
    async with leading() as (rig, leader):
        async for t in ticks(rate, 1.0):
            await leader.send(bent(0.6 * t))
            truth = rig.truth("robot", "right")
            assert (await leader.state()).mode is RobotMode.FOLLOWING
            if t > 0.5:
                assert truth.q[ELBOW] == pytest.approx(bent(0.6 * t)[ELBOW], abs=0.04)
                assert truth.dq[ELBOW] == pytest.approx(0.6, abs=0.1)


async def test_the_arm_brakes_when_targets_stop_and_only_engage_resumes(autojump_clock):
    async with leading() as (rig, leader):
        async for t in ticks(50, 0.4):
            await leader.send(last := bent(t))
        await trio.sleep(0.4)
        rest = rig.truth("robot", "right")
        assert abs(rest.dq[ELBOW]) < 0.05
        assert rest.q[ELBOW] < last[ELBOW] + 0.03
        async for _ in ticks(50, 0.2):
            with pytest.raises(LeaseLostError, match=r"no target came for 100 ms. Call engage\(\)"):
                await leader.send(bent(0.6))
        assert rig.truth("robot", "right").q == pytest.approx(rest.q, abs=0.01)
        await leader.engage(bent(0.6))
        async for _ in ticks(50, 0.6):
            await leader.send(bent(0.6))
        assert rig.truth("robot", "right").q[ELBOW] == pytest.approx(bent(0.6)[ELBOW], abs=0.03)


async def test_a_distant_leader_is_met_slowly(autojump_clock):
    async with open_rig() as rig, rig.teleoperator() as leader:
        with pytest.raises(LeaseError, match="torque-on"):
            await leader.engage(BENT)
        with pytest.raises(LeaseError, match=r"call engage\(\) first"):
            await leader.send(BENT)
        await rig.ask("robot", "torque-on")
        await leader.engage(BENT)
        speeds = []
        async for _ in ticks(30, 2.2):
            await leader.send(BENT)
            speeds.append(rig.truth("robot", "right").dq[ELBOW])
        assert 0.5 < max(speeds) < 1.15
        assert rig.truth("robot", "right").q == pytest.approx(BENT, abs=0.04)


async def test_a_jump_ends_the_engagement_and_bad_numbers_are_refused(autojump_clock):
    async with leading() as (rig, leader):
        for bad in ([0.0], [math.nan] * 8):
            with pytest.raises(InputError):
                await leader.send(bad)
        with pytest.raises(LeaseLostError, match=r"right_j4 jumped by 0\.80 rad"):
            await leader.send(bent(0.8))
        position, _ = await leader.tool_pose(await leader.engage())
        with pytest.raises(LeaseLostError, match=r"jumped by 0\.30 m"):
            await leader.send_pose(np.add(position, (0.0, 0.0, 0.3)))
        await trio.sleep(0.3)
        assert rig.truth("robot", "right").q == pytest.approx(BENT, abs=0.04)


async def test_tool_poses_press_on_a_wall_and_stale_effort_is_zero(autojump_clock):
    async with leading({"simulation.wall_x": 0.49}) as (rig, leader):
        start, orientation = await leader.tool_pose(BENT)
        assert rig.truth("robot", "right").contact_force == 0.0
        async for t in ticks(50, 1.2):
            goal = (start[0] + min(t / 0.8, 1.0) * (0.52 - start[0]), *start[1:])
            q = await leader.send_pose(goal, orientation, gripper=-0.8)
        assert (await leader.tool_pose(q)).position == pytest.approx(goal, abs=0.001)
        assert rig.truth("robot", "right").q[-1] == pytest.approx(-0.8, abs=0.05)
        assert rig.truth("robot", "right").contact_force > 5.0
        assert max(await leader.effort()) > 1.0
        await leader.send(q)
        rig.stall("link", 0.09)
        await trio.sleep(0.07)
        assert not any(await leader.effort())


async def test_a_pose_out_of_reach_leaves_the_arm_at_rest(autojump_clock):
    async with leading() as (rig, leader):
        start, _ = await leader.tool_pose(BENT)
        async for t in ticks(50, 2.0):
            await leader.send_pose(np.add(start, (0.4 * min(t, 1.0), 0.0, 0.0)))
        assert max(map(abs, rig.truth("robot", "right").dq)) < 0.1
        assert (await leader.tool_pose()).position[0] > start[0] + 0.1


@pytest.mark.parametrize("preempts", [True, False])
async def test_it_takes_over_from_a_planner_only_where_the_exoskeleton_may(autojump_clock, preempts):
    settings = {"planner.teleoperator_preempts": preempts, "right.peer_calibration_hash": "ab" * 8}
    async with open_rig(settings) as rig, rig.planner() as robot, rig.teleoperator() as leader:
        await rig.ask("robot", "torque-on")
        await robot.acquire()
        if preempts:
            await leader.engage()
            with pytest.raises(LeaseLostError, match="took over"):
                await robot.move_to(BENT)
        else:
            with pytest.raises(LeaseError, match="held by a planner"):
                await leader.engage()


async def test_the_manuals_example_passes(autojump_clock):
    manual = (Path(__file__).parents[2] / "docs/how-to/leaders.md").read_text()
    exec(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[-1], example := {})
    await example["test_the_elbow_follows"](autojump_clock)
