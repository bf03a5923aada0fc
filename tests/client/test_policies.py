"""What real policies and logs send, judged by the physics."""

import math
from contextlib import asynccontextmanager

import numpy as np
import pytest
import trio

from cmvr_es.client import Reason, RejectedError, Verdict
from cmvr_es.testing import open_rig
from tests.planners import RAISED, moved

pytestmark = pytest.mark.slow
LOADED = {"simulation.payload": {"mass": 0.5, "com": [0.0, 0.0, 0.0]}}


@asynccontextmanager
async def raised(settings=None, pose=RAISED):
    """The robot, and a list that fills with the time and the truth."""

    async def watch():
        while True:
            log.append((trio.current_time(), rig.truth("robot", "right")))
            await trio.sleep(0.01)

    log = []
    async with open_rig(robot=settings) as rig, rig.planner() as robot, trio.open_nursery() as nursery:
        await rig.ask("robot", "torque-on")
        await robot.acquire()
        await robot.move_to(pose)
        nursery.start_soon(watch)
        await trio.sleep(0.1)
        yield robot, log
        nursery.cancel_scope.cancel()


@pytest.mark.parametrize("shoulder", [0.6, 0.45])
async def test_an_arm_that_a_wall_stops_short_has_not_arrived(autojump_clock, shoulder):
    async with raised({"simulation.wall_x": 0.45}, moved(j1=0.0, j2=0.1, j4=0.65)) as (robot, log):
        with pytest.raises(RejectedError, match="blocked") as caught:
            await robot.move_to(moved(j1=shoulder, j2=0.1, j4=0.65))
        assert (caught.value.finding.reason, log[-1][1].contact_force > 5.0) == (Reason.BLOCKED, True)
        assert (await robot.move_to(moved(j1=0.0))).completed


async def test_a_gripper_that_closes_on_an_object_has_arrived_and_keeps_its_grip(autojump_clock):
    async with raised({"simulation.grasped_at": -0.4}) as (robot, log):
        assert (await robot.move_to(moved(j8=0.0))).completed
        await robot.move_to([0.5, *(await robot.state()).q[1:]])
        assert log[-1][1].torque[7] > 1.5


@pytest.mark.parametrize("how", ["follow", "move_to", "stream"])
async def test_replanning_from_the_measured_pose_does_not_sink_a_loaded_arm(autojump_clock, how):
    async with raised(LOADED, moved(j1=0.8, j4=0.8)) as (robot, log):
        for n in range(12 if how == "stream" else 3):
            state = await robot.state()
            goal = (*state.q[:7], -0.2 - 0.3 * (n % 2))
            if how == "stream":
                await robot.send([(k / 50, goal) for k in range(1, 20)], since=state)
                await trio.sleep(0.1)
            else:
                await (
                    robot.follow([(0.0, state.q), (0.4, goal)]) if how == "follow" else robot.move_to(goal)
                )
        before, after = [(await robot.tool_pose(log[n][1].q)).position for n in (0, -1)]
        assert math.dist(before, after) < 0.005


@pytest.mark.parametrize("noisy", [[6], range(7)])
@pytest.mark.parametrize("points", [16, 50])
async def test_noise_and_an_open_or_shut_gripper_do_not_disturb_the_arm(autojump_clock, noisy, points):
    rng, scale = np.random.default_rng(1), np.isin(range(8), noisy) * math.radians(0.3)

    def policy(t):
        return moved(j1=0.3 + 0.4 * t, j8=0.012 if 0.6 < t < 1.3 else -1.0) + scale * rng.normal(size=8)

    async with raised() as (robot, log):
        began = (await robot.state()).time
        for _ in range(18):
            state = await robot.state()
            chunk = [(k / 50, policy(state.time - began + k / 50)) for k in range(1, points + 1)]
            answer = await robot.send(chunk, since=state)
            assert answer.gate.accepted, answer
            await trio.sleep(0.1)
        steady = [(time - began, truth) for time, truth in log if time > began + 0.4]
        assert max(abs(truth.dq[0] - 0.4) for _, truth in steady) < 0.2
        assert max(abs(truth.q[0] - 0.3 - 0.4 * t) for t, truth in steady) < 0.03
        assert max(truth.q[7] for _, truth in steady) > -0.03
        assert steady[-1][1].q[7] < -0.95


async def test_fresh_single_targets_are_followed_and_a_stale_or_unsafe_one_is_not(autojump_clock):
    def policy(t):
        return moved(j1=0.6 - 0.3 * math.cos(2.0 * t), j8=-1.0 if t < 0.7 else 0.0)

    async with raised() as (robot, log):
        first = await robot.state()
        for n in range(90):
            await trio.sleep_until(first.time + 0.02 * (n + 1))
            state = await robot.state()
            answer = await robot.send([(0.02, policy(state.time - first.time + 0.02))], since=state)
            assert answer.gate.accepted, answer
        errors = [truth.q[0] - policy(time - first.time)[0] for time, truth in log if time > first.time]
        assert (max(map(abs, errors)) < 0.05, log[-1][1].q[7] > -0.03) == (True, True), max(map(abs, errors))
        assert (await robot.send([(0.02, moved(j6=2.0))], since=state)).gate.reason is Reason.POSITION
        await trio.sleep(0.3)
        assert (await robot.send([(0.02, RAISED)], since=state)).gate.reason is Reason.LATE


@pytest.mark.parametrize(("jitter", "grips"), [(0.0, False), (0.0009, False), (0.0, True)])
async def test_a_log_in_encoder_counts_runs_on_its_own_time(autojump_clock, jitter, grips):
    times, count = np.arange(1001) / 500, 25 / 65535
    q = [
        moved(j1=0.7 - 0.4 * math.cos(math.pi * t / 2), j8=0.01 if grips and t > 0.7 else -0.5) for t in times
    ]
    stamps = times + np.random.default_rng(2).uniform(-jitter, jitter, len(times))
    async with raised() as (robot, log):
        began = trio.current_time()
        outcome = await robot.follow(zip(stamps, np.round(np.array(q) / count) * count, strict=True))
        assert (outcome.completed, outcome.verdict is Verdict.PASS or grips) == (True, True), outcome
        assert trio.current_time() - began < 2.7, outcome
        assert log[-1][1].q[0] == pytest.approx(1.1, abs=0.02)
