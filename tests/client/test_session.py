"""The lease, the heartbeat and single commands, on the mock clock."""

import numpy as np
import pytest
import trio

from cmvr_es import client
from cmvr_es.client import InputError, LeaseError, LinkError, Obstacle, Reason, Verdict, WorldState
from tests.client.rigs import driving, transport
from tests.planners import RAISED, moved
from tests.worlds import engaged_world, world_with


@pytest.mark.slow
async def test_a_slow_policy_keeps_the_lease_and_its_late_chunk_keeps_its_time(autojump_clock):
    async with driving(think_timeout=2.0) as (_, robot):
        state = await robot.state()
        await trio.sleep(1.9)
        assert (await robot.send([(3.0, RAISED)], since=state)).gate.verdict is Verdict.PASS
        status = await robot.status()
        assert status.state.time + status.remaining == pytest.approx(state.time + 3.0, abs=0.01)
        assert (await robot.wait()).completed


async def test_a_hung_policy_gets_a_controlled_stop_and_is_told_why(autojump_clock):
    async with driving(think_timeout=1.0) as (world, robot):
        await robot.send([(4.0, RAISED)])
        await trio.sleep(1.3)
        assert world.robot.mode == "following"
        await trio.sleep(0.4)
        assert (world.robot.mode, world.robot.edge.robot.lease.holder) == ("holding", None)
        with pytest.raises(client.ThinkTimeoutError, match="raise think_timeout"):
            await robot.state()


async def test_waiting_for_a_move_or_idling_without_the_lease_is_not_hanging(autojump_clock):
    async with driving(think_timeout=0.2) as (_, robot):
        assert (await robot.move_to(RAISED, seconds=1.5)).completed
        await robot.release()
        await trio.sleep(1.0)
        await robot.acquire()
        assert (await robot.state()).reference == pytest.approx(RAISED, abs=1e-3)


async def test_a_policy_that_blocks_trio_is_told_to_use_a_thread(autojump_clock):
    async with driving() as (_, robot):
        autojump_clock.jump(0.6)
        await trio.sleep(0.1)
        with pytest.raises(LinkError, match=r"trio\.to_thread"):
            await robot.state()


async def test_each_reason_for_having_no_lease_names_its_fix(autojump_clock):
    async with world_with() as world, client.open_robot(_transport=transport(world)) as robot:
        with pytest.raises(LeaseError, match="send torque-on first"):
            await robot.acquire()
        with pytest.raises(LeaseError, match=r"call acquire\(\) first"):
            await robot.move_to(RAISED)
        assert await world.engage() is None
        with pytest.raises(LeaseError, match="held by a teleoperator"):
            await robot.acquire()


async def test_a_preempted_planner_is_told_and_may_ask_again(autojump_clock):
    async def take_over():
        await world.ume.command("torque-on")
        await trio.sleep(0.5)
        assert await world.engage() is None

    async with driving({"planner.teleoperator_preempts": True}) as (world, robot):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(take_over)
            with pytest.raises(client.LeaseLostError, match="a teleoperator took over"):
                await robot.move_to(RAISED, seconds=3.0)
        with pytest.raises(client.LeaseLostError):
            await robot.send([(1.0, RAISED)])
        await world.ume.command("disengage")
        await trio.sleep(0.05)
        await robot.acquire()
        assert (await robot.move_to(RAISED)).completed


async def test_an_observer_reads_the_arm_that_another_drives(autojump_clock):
    async with engaged_world() as world, client.open_observer(_transport=transport(world)) as observer:
        first = await observer.state()
        assert (await observer.state(after=first)).time == pytest.approx(first.time + 0.01)
        await trio.sleep(1.0)
        state = await observer.state()
        assert (state.mode, observer.joints[-1], state.q != first.q) == ("following", "right_gripper", True)


async def test_a_refused_move_raises_the_finding_and_is_kept(autojump_clock):
    async with driving() as (_, robot):
        with pytest.raises(client.RejectedError, match=r"right_j6 would reach 2\.000") as raised:
            await robot.move_to(np.array(moved(j6=2.0)))
        assert [kept.status.answer.gate for kept in await robot.refusals()] == [raised.value.finding]


async def test_the_gate_chooses_among_proposals_and_heeds_the_world(autojump_clock):
    async with driving() as (_, robot):
        options = [([(1.0, RAISED)], 3), ([(1.0, moved(j6=2.0))], 1), ([(1.0, moved(j1=0.2))], 2)]
        answer = await robot.propose(options, strategy="cheapest")
        assert [found.reason for found in answer.findings] == ["not_chosen", "position", "none"]
        crate = Obstacle("crate", (0.1, 0.1, 0.1), (2.0, 0.0, 0.0))
        await robot.send([(2.0, RAISED)], world=WorldState((crate,), lifetime=0.3))
        outcome = await robot.wait()
        assert (outcome.completed, outcome.findings[0].reason) == (False, Reason.WORLD_EXPIRED)


async def test_velocity_stop_cancelling_and_estop_each_end_at_rest(autojump_clock):
    async with driving() as (world, robot):
        await robot.set_velocity([0, 0, 0, 0.5, 0, 0, 0, 0], seconds=2.0)
        await trio.sleep(0.4)
        assert (await robot.state()).dq[3] == pytest.approx(0.5, abs=0.1)
        await robot.stop()
        assert world.robot.mode == "holding"
        with trio.move_on_after(0.3):
            await robot.move_to(RAISED, seconds=2.0)
        await trio.sleep(0.2)
        assert world.robot.mode == "holding"
        await robot.estop("a test")
        assert (world.robot.mode, "a test" in world.robot.reason) == ("estop", True)


async def test_an_error_in_the_block_comes_out_bare_and_frees_the_lease(autojump_clock):
    async def crash():
        async with client.open_robot(_transport=transport(world)) as robot:
            await robot.acquire()
            await robot.send([(3.0, RAISED)])
            raise KeyError(robot)

    async with world_with() as world:
        await world.robot.command("torque-on")
        with pytest.raises(KeyError) as raised:
            await crash()
        await trio.sleep(0.1)
        assert (world.robot.mode, world.robot.edge.robot.lease.holder) == ("holding", None)
        with pytest.raises(LinkError, match="closed"):
            await raised.value.args[0].state()


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"arms": "both"}, LinkError, "arms: the client has"),
        ({"calibration_hashes": {"right": "0" * 16}}, LinkError, "robot calibration hash"),
        ({"arms": "middle"}, InputError, "right, left, both"),
        ({"think_timeout": 0}, InputError, "above zero"),
    ],
)
async def test_a_session_that_cannot_open_says_why(autojump_clock, options, error, words):
    async with world_with() as world:
        with pytest.raises(error, match=words):
            await client.open_robot(_transport=transport(world), **options).__aenter__()


async def test_what_no_frame_can_carry_is_refused_here_and_the_session_lives(autojump_clock):
    async with driving() as (_, robot):
        stranger = (await robot.state())._replace(session="other")
        for call, words in [
            (lambda: robot.send([(1.0 + n, RAISED) for n in range(129)]), r"follow\(\)"),
            (lambda: robot.send([(1.0, RAISED)], quality="good"), "low, medium, high"),
            (lambda: robot.send([(1.0, RAISED)], world={}), "not a WorldState"),
            (lambda: robot.send([(1.0, RAISED)], since=stranger), "another connection"),
            (lambda: robot.propose([]), "1 to 8"),
            (lambda: robot.set_velocity([0.0] * 8, seconds=5), "up to 2"),
            (lambda: robot.move_to("home"), "not a list of numbers"),
        ]:
            with pytest.raises(InputError, match=words):
                await call()
        assert (await robot.send([(1.0, RAISED)])).gate.accepted
