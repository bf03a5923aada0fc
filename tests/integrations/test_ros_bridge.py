"""The bridge's rules, judged by the simulated physics."""

import math

import pytest
import trio

from cmvr_es.client import CmvrError, Reason
from cmvr_es.integrations.ros.trajectories import Code
from tests.integrations.ros_messages import NOW, bridged, goal, marker, trajectory

pytestmark = pytest.mark.slow


def proposing(message, times=1):
    async def interrupt(bench):
        for _ in range(times):
            bench.bridge.propose(message, NOW)

    return interrupt


async def stall_the_link(bench):
    bench.rig.stall("link", 0.8)
    await trio.sleep(2.0)


async def estop_and_clear(bench):
    await bench.rig.ask("robot", "estop")
    await trio.sleep(0.5)
    assert (await bench.rig.ask("robot", "clear"))["ok"]


async def be_taken_over(bench):
    async with bench.rig.teleoperator() as leader:
        await leader.engage((await leader.state()).q)


async def see_from_a_camera(bench):
    bench.bridge.see([marker(frame="camera")])
    bench.bridge.see([marker()])


@pytest.mark.parametrize(
    ("interrupt", "words"),
    [
        (lambda bench: bench.bridge.stop(), "stop service"),
        (lambda bench: bench.bridge.release(), "release service"),
        (proposing(trajectory()), "empty trajectory"),
        (proposing(trajectory((1, math.nan))), "NaN"),
        (proposing(trajectory((1, 1.0), stamp=NOW + 5)), "future"),
        (proposing(trajectory((1, 1.0)), times=100), "flood"),
        (stall_the_link, "link was lost"),
        (estop_and_clear, "lease was lost"),
        (be_taken_over, "took over"),
        (see_from_a_camera, "'camera'"),
    ],
)
async def test_a_planner_that_keeps_publishing_moves_nothing_until_acquire(autojump_clock, interrupt, words):
    async with bridged({"planner.teleoperator_preempts": True}) as bench:
        bench.nursery.start_soon(bench.keep_publishing)
        assert not await bench.stays_still()
        await interrupt(bench)
        assert await bench.stays_still()
        assert (await bench.holder(), bench.report.lease) == (None, "locked")
        assert words in bench.report.message
        assert "acquire" in (await bench.bridge.follow(goal((1, 1.0)), NOW, print)).text
        await bench.bridge.acquire()
        assert not await bench.stays_still()


async def test_a_planner_that_outlived_the_last_bridge_is_not_obeyed(autojump_clock):
    async with bridged(listen=0.5) as bench:
        bench.nursery.start_soon(bench.keep_publishing)
        await trio.sleep(1.0)
        assert await bench.stays_still()
        assert "already publishing" in bench.report.message


async def test_a_planner_that_was_refused_the_lease_does_not_get_it_when_the_holder_leaves(autojump_clock):
    async with bridged() as bench:
        async with bench.rig.planner() as other:
            await other.acquire()
            bench.nursery.start_soon(bench.keep_publishing)
            await trio.sleep(0.2)
        assert await bench.stays_still()
        assert "held by a planner" in bench.report.message


async def test_a_quiet_planner_frees_the_lease_and_its_next_proposal_takes_it(autojump_clock):
    async with bridged() as bench:
        for angle, stamp in ((0.8, 0.0), (1.0, NOW - 0.1)):
            bench.bridge.propose(trajectory((1.0, angle), stamp=stamp), NOW)
            await trio.sleep(3.0)
            assert (bench.elbow, await bench.holder()) == (pytest.approx(angle, abs=0.05), None)
        assert 0.0 < bench.age < 0.01


@pytest.mark.parametrize("service", ["stop", "estop"])
async def test_a_read_only_bridge_lets_others_drive_and_can_stop_them(autojump_clock, service):
    async with bridged(allow_motion=False) as bench, bench.rig.planner() as other:
        bench.nursery.start_soon(bench.keep_publishing)
        with pytest.raises(CmvrError, match="--allow-motion"):
            await bench.bridge.acquire()
        assert await bench.stays_still()
        await other.acquire()
        await other.send([(5.0, [0.0, 0.2, 0.0, 1.8, 0.0, 0.0, 0.0, -0.5])])
        assert not await bench.stays_still()
        assert "software stop is latched" in await getattr(bench.bridge, service)()
        assert await bench.stays_still()


async def test_a_read_only_bridge_lets_a_wearer_engage(autojump_clock):
    async with bridged(allow_motion=False) as bench:
        await bench.rig.engage()
        assert await bench.holder() == "teleoperator"


async def test_the_world_changes_under_a_running_motion_which_ends_only_if_it_is_in_the_way(autojump_clock):
    async with bridged() as bench, bench.rig.planner() as other:
        q = (await other.state()).q
        in_the_way = (await other.tool_pose([*q[:3], 1.8, *q[4:]])).position
        bench.bridge.propose(trajectory((6.0, 1.8)), NOW)
        await trio.sleep(0.5)
        bench.bridge.see([marker()])
        assert not await bench.stays_still()
        bench.bridge.see([marker(in_the_way)])
        await trio.sleep(5.0)
        assert (bench.elbow < 1.7, bench.report.finding.reason) == (True, Reason.OBSTACLE)


@pytest.mark.parametrize(
    ("request_", "code", "words"),
    [
        (goal((1.0, 1.0), path=0.3, end=0.1, grace=0.5), Code.SUCCESSFUL, ""),
        (goal(*[(0.5 + n / 100, 1.0 + n / 1000) for n in range(150)]), Code.SUCCESSFUL, ""),
        (goal((1.0, 9.0)), Code.INVALID_GOAL, "position"),
        (goal((1.0, 1.0), path=0.001), Code.PATH_TOLERANCE_VIOLATED, "path tolerance"),
        (goal((1.0, 1.0), end=1e-6), Code.GOAL_TOLERANCE_VIOLATED, "goal tolerance"),
        (goal((0.15, 1.6), grace=0.01), Code.GOAL_TOLERANCE_VIOLATED, "still on its way"),
    ],
)
async def test_a_goal_ends_at_rest_with_the_right_code(autojump_clock, request_, code, words):
    async with bridged() as bench:
        result = await bench.bridge.follow(request_, NOW, lambda feedback: None)
        assert (result.code, words in result.text) == (code, True), result
        assert await bench.stays_still()
        if code is Code.SUCCESSFUL:
            assert bench.elbow == pytest.approx(request_.trajectory.points[-1].positions[0], abs=0.05)


async def test_a_goal_is_preempted_by_a_goal_and_that_by_a_proposal(autojump_clock):
    async def run(angle):
        texts.append((await bench.bridge.follow(goal((4.0, angle)), NOW, lambda feedback: None)).text)

    texts = []
    async with bridged() as bench:
        for angle in (1.5, 1.8):
            bench.nursery.start_soon(run, angle)
            await trio.sleep(1.0)
        bench.bridge.propose(trajectory((1.0, 0.5)), NOW)
        await trio.sleep(2.0)
        assert texts == ["superseded: a newer goal came", "superseded: a proposal came on the topic"]
        assert bench.elbow == pytest.approx(0.5, abs=0.05)
