"""Sessions between the production edges, on the mock clock."""

import math
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import pairwise

import pytest
import trio

from cmvr_es.base import messages as m
from cmvr_es.base.errors import LinkError
from cmvr_es.base.identity import identities
from cmvr_es.base.joints import zeros
from cmvr_es.devices.damiao.arm import OpenArm
from cmvr_es.edges.robot.service import verified_effort_source
from cmvr_es.wire.session import ClientSession, RefusedError
from tests.worlds import engaged_world, world_with


@asynccontextmanager
async def client(world, kind=m.ClientKind.TELEOPERATOR, rate=200.0):
    async with world.network.connect("test") as stream:
        request = m.Open(m.PROTOCOL_VERSION, kind, rate, identities(world.ume.settings))
        yield await ClientSession.open(stream, request)


async def listen(session, seconds, answer=None):
    """Returns what the robot sent. `answer` is sent after each state."""
    heard = []
    with trio.move_on_after(seconds):
        while True:
            heard.append((await session.receive())[0])
            if answer is not None:
                await session.send(answer)
    return heard


def events(heard):
    return [body for body in heard if isinstance(body, m.Event)]


def cut(world):
    world.network.connections["ume"].cut()


def half_open(world):
    world.network.connections["ume"].stall(math.inf)


@pytest.mark.parametrize("break_link", [cut, half_open])
async def test_a_reconnect_leaves_the_follower_holding_until_a_new_engage(autojump_clock, break_link):
    async with engaged_world() as world:
        first = world.robot.edge.document()["session"]
        break_link(world)
        await trio.sleep(0.4)
        held = world.robot.edge.status.reference
        await trio.sleep(1.0)
        assert world.robot.edge.document()["session"] not in (first, None)
        assert (world.robot.mode, world.ume.mode) == ("holding", "floating")
        assert world.robot.edge.status.reference == held
        assert await world.engage() is None


async def test_reconnecting_backs_off_to_once_a_second(autojump_clock):
    async with world_with() as world:
        attempts, connect = [], world.ume.edge._task._connect
        world.ume.edge._task._connect = lambda: (attempts.append(trio.current_time()), connect())[1]
        await world.robot.kill()
        await trio.sleep(4.0)
        gaps = [round(b - a, 2) for a, b in pairwise(attempts)]
        assert gaps == sorted(gaps)
        assert (gaps[0] <= 0.2, gaps[-1]) == (True, 1.0)


@pytest.mark.parametrize(("silence", "survives"), [(0.099, True), (0.101, False)])
async def test_the_session_watchdog_at_either_side_of_its_bound(autojump_clock, silence, survives):
    async with world_with() as world, client(world) as session:
        await session.send(m.Heartbeat())
        await trio.sleep(silence)
        assert (session.id in world.robot.edge.service.sessions) == survives


async def test_heartbeats_do_not_feed_the_watchdog_while_engaged(autojump_clock):
    async with world_with() as world, client(world) as session:
        await world.robot.command("torque-on")
        await listen(session, 0.05, m.Heartbeat())
        await session.send(m.Engage(1))
        with pytest.raises(LinkError, match="watchdog"):
            await listen(session, 0.11, m.Heartbeat())


async def test_state_comes_at_the_requested_rate_though_nothing_is_sent(autojump_clock):
    async with world_with() as world, client(world, m.ClientKind.OBSERVER, 50.0) as session:
        assert len(await listen(session, 1.99)) == 100


async def test_an_observer_can_neither_move_nor_stop_the_robot(autojump_clock):
    async with world_with() as world, client(world, m.ClientKind.OBSERVER) as session:
        await world.robot.command("torque-on")
        await session.send(m.Engage(1))
        await session.send(m.Estop("no"))
        await listen(session, 0.1)
        assert world.robot.mode == "holding"


async def test_a_second_client_is_refused_the_lease_and_disturbs_nothing(autojump_clock):
    async with engaged_world() as world, client(world) as session:
        await session.send(m.Engage(1))
        (refusal,) = events(await listen(session, 0.3, m.Command(0.03, (1.0,) * 8, zeros(8))))
        assert "held by a teleoperator" in refusal.reason
        assert (world.robot.mode, world.ume.mode, world.robot.reason) == ("following", "engaged", "")


async def test_a_refusal_names_what_differs_at_both_ends(autojump_clock):
    async with world_with(robot={"right.peer_calibration_hash": "0123456789abcdef"}) as world:
        await trio.sleep(0.1)
        await world.ume.command("torque-on")
        assert "leader calibration hash" in await world.ume.command("engage")
        with pytest.raises(RefusedError, match="0123456789abcdef"):
            async with client(world):
                pass


async def test_a_huge_validity_is_capped(autojump_clock):
    async with world_with() as world, client(world) as session:
        await world.robot.command("torque-on")
        await listen(session, 0.02, m.Heartbeat())
        await session.send(m.Engage(1))
        await listen(session, 0.2, m.Command(4000.0, (1.0, *world.robot.edge.status.reference[1:]), zeros(8)))
        assert world.robot.mode == "aligning"
        await trio.sleep(0.04)
        assert world.robot.mode in ("stopping", "holding")


async def test_a_burst_of_old_commands_is_not_taken_for_fresh(autojump_clock):
    async with engaged_world() as world:
        up, taken = world.network.connections["ume"].up, []
        up.stalled_until = trio.current_time() + 0.08
        slot, send = world.robot.edge.loop.link, world.robot.edge.loop.link.send
        slot.send = lambda authority: (taken.append(authority), send(authority))
        await trio.sleep(0.081)
        assert 1 <= len(taken) <= 0.03 * 200


@pytest.mark.parametrize(("delay", "mode"), [(0.06, "engaged"), (0.09, "floating")])
@pytest.mark.slow
async def test_a_slowly_growing_delay_ends_the_engagement_past_the_limit(autojump_clock, delay, mode):
    async with engaged_world() as world:
        while world.network.delay < delay:
            world.network.delay += 0.002
            await trio.sleep(0.1)
        await trio.sleep(0.3)
        assert world.ume.mode == mode


@pytest.mark.parametrize("where", ["ume", "robot"])
async def test_an_estop_crosses_the_link_once_and_needs_a_clear_at_each_end(autojump_clock, where):
    async with engaged_world() as world:
        origin, other = (world.ume, world.robot) if where == "ume" else (world.robot, world.ume)
        await origin.command("estop")
        await trio.sleep(0.1)
        assert (origin.mode, other.mode) == ("estop", "estop")
        assert await other.command("clear") is None
        cut(world)
        await trio.sleep(0.6)
        assert (origin.mode, other.mode in ("holding", "floating")) == ("estop", True)
        assert await origin.command("clear") is None
        assert await world.engage() is None


async def test_a_restarted_robot_adopts_the_holding_arm_and_its_grip(autojump_clock):
    async with engaged_world(
        robot={"simulation.grasped_at": -0.75}, ume={"simulation.scenario": "still"}
    ) as world:
        await trio.sleep(0.5)
        await world.ume.command("disengage")
        await trio.sleep(0.3)
        plant = world.robot.cables["right"].rig.plant
        pose, squeeze = plant.q.copy(), plant.motor_torque[7]
        await world.robot.kill()
        await world.robot.start()
        await trio.sleep(0.5)
        assert (world.robot.mode, squeeze > 0.5) == ("holding", True)
        assert plant.q == pytest.approx(pose, abs=0.02)
        assert plant.motor_torque[7] == pytest.approx(squeeze, abs=0.1)


async def test_an_order_to_start_does_not_outlive_a_stalled_thread_but_a_stop_does(autojump_clock):
    async with world_with() as world:
        world.robot.thread_stalled_until = trio.current_time() + 0.5
        assert "stalled" in await world.robot.command("torque-on")
        world.robot.thread_stalled_until = trio.current_time() + 0.5
        assert await world.robot.command("estop") is None
        assert world.robot.mode == "estop"


async def test_effort_is_forwarded_only_from_a_verified_source(autojump_clock, monkeypatch):
    async with world_with() as world:
        arms, settings = world.robot.edge.loop.arms, world.robot.settings
        physical = settings.model_copy(
            update={"right": settings.right.model_copy(update={"interface": "can0"})}
        )
        assert verified_effort_source(settings, arms) is m.EffortSource.MOTOR_CURRENT
        assert verified_effort_source(physical, arms) is m.EffortSource.NONE
    build = OpenArm.__init__

    def declare_nothing(arm, *arguments):
        build(arm, *arguments)
        arm.capabilities = replace(arm.capabilities, effort_source=m.EffortSource.NONE)

    monkeypatch.setattr(OpenArm, "__init__", declare_nothing)
    async with engaged_world() as world:
        await trio.sleep(0.2)
        state = world.ume.edge.loop.link.peek().state
        assert (state.effort, state.torque, state.effort_valid) == ((), (), False)
        assert "no verified source" in world.ume.edge.status.feedback_problem
