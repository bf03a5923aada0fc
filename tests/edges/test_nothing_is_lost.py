"""A stop, a fault or an obstacle that comes at an awkward time still counts."""

import math

import numpy as np
import pytest
import trio

from cmvr_es.client import Obstacle, RejectedError, WorldState
from cmvr_es.testing import open_rig
from tests.swings import Judge
from tests.worlds import ROBOT, UME

LOW, HIGH = (0.0, 0.3, 0.0, 0.6, 0.0, 0.0, 0.0, -0.5), (0.9, 0.3, 0.0, 0.6, 0.0, 0.0, 0.0, -0.5)
BOX = ((0.4, -0.6, 0.2), (0.7, -0.1, 0.8))


def world(lifetime):
    low, high = map(np.array, BOX)
    return WorldState((Obstacle("box", tuple(high - low), tuple((low + high) / 2)),), lifetime)


@pytest.mark.parametrize(("cleared", "mode"), [(False, "estop"), (True, "passive")])
async def test_an_estop_given_with_no_session_is_delivered_if_it_is_still_latched(
    autojump_clock, cleared, mode
):
    async with open_rig(ROBOT, UME) as rig:
        network = rig._world.network
        await trio.sleep(0.1)
        network.unreachable_until = math.inf
        network.connections["ume"].cut()
        await trio.sleep(0.05)
        await rig.ask("ume", "estop")
        if cleared:
            await rig.ask("ume", "clear")
        network.unreachable_until = 0.0
        await trio.sleep(0.5)
        status = await rig.ask("robot", "status")
        assert (status["mode"], bool(status["session"])) == (mode, True)


@pytest.mark.parametrize("edge", ["robot", "ume"])
async def test_a_motor_fault_during_a_latched_estop_is_shown(autojump_clock, edge):
    async with open_rig(ROBOT, UME) as rig:
        await rig.ask(edge, "torque-on")
        await rig.ask(edge, "estop")
        getattr(rig._world, edge).cables["right"].rig.motors[2].trip(0xA)
        await trio.sleep(0.05)
        status = await rig.ask(edge, "status")
        assert status["mode"] == "estop"
        assert "estop given" in status["reason"]
        assert "right_j3 reports status A" in status["reason"]


@pytest.mark.slow
async def test_a_planners_obstacles_bind_a_wearer_who_takes_over_until_they_expire(autojump_clock):
    async with open_rig(ROBOT | {"planner.teleoperator_preempts": True}, UME) as rig, rig.planner() as robot:
        low, high, judge = rig.wearer_pose("right", LOW), rig.wearer_pose("right", HIGH), Judge("right", BOX)
        rig.wear("right", lambda _: low, 3.0)
        await rig.ask("robot", "torque-on")
        await robot.acquire()
        expires_at = trio.current_time() + 3.5
        await robot.move_to(LOW, seconds=0.6, world=world(3.5))
        await rig.engage()
        began = trio.current_time()
        rig.wear("right", lambda now: np.add(low, min(1.0, now - began) * np.subtract(high, low)), 3.0)
        await trio.sleep_until(expires_at - 0.1)
        assert 0.0 < judge.distance(rig.truth("robot", "right").q, things=["box"]) < 0.04
        assert len((await rig.ask("robot", "status"))["gate"]["obstacles"]) == 1
        await trio.sleep(1.2)
        assert rig.truth("robot", "right").q[0] == pytest.approx(HIGH[0], abs=0.1)


async def test_a_planners_obstacles_bind_the_next_planner_until_they_expire(autojump_clock):
    async with open_rig(ROBOT, UME) as rig:
        await rig.ask("robot", "torque-on")
        async with rig.planner() as robot:
            await robot.acquire()
            await robot.move_to(LOW, seconds=0.6, world=world(1.5))
        async with rig.planner() as robot:
            await robot.acquire()
            with pytest.raises(RejectedError, match="obstacle 'box'"):
                await robot.move_to(HIGH)
            await trio.sleep(1.0)
            assert (await robot.move_to(HIGH, seconds=0.6)).completed


@pytest.mark.parametrize(
    ("speed", "replies", "mode"), [(44.0, 1, "holding"), (-12.0, 3, "holding"), (44.0, 20, "fault")]
)
async def test_a_speed_that_the_encoder_does_not_show_is_not_used(autojump_clock, speed, replies, mode):
    async with open_rig(ROBOT, UME) as rig, rig.planner() as robot:
        await rig.ask("robot", "torque-on")
        await robot.acquire()
        await robot.move_to((0.3, 0.3, 0.0, 1.4, 0.0, 0.0, 0.0, -0.5), seconds=0.8)
        await trio.sleep(0.5)
        shoulder, before, torques = (
            rig._world.robot.cables["right"].rig.motors[0],
            rig.truth("robot", "right"),
            [],
        )
        for _ in range(5 * replies):
            shoulder.speed = speed
            await trio.sleep(0.001)
            torques.append(rig.truth("robot", "right").torque)
        shoulder.speed = 0.0
        await trio.sleep(0.02)
        assert np.abs(np.subtract(torques, before.torque)).max() < 1.0
        assert (await rig.ask("robot", "status"))["mode"] == mode
