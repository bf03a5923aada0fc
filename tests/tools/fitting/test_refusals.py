"""A sweep that goes wrong leaves the arm holding, and a fit that cannot be trusted is never offered."""

import numpy as np
import pytest
import trio

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.messages import EffortSource
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.tools.fitting import session
from cmvr_es.tools.fitting.judging import fit_arm
from cmvr_es.tools.fitting.sweep import Recording
from tests.client.rigs import transport
from tests.planners import RAISED, bare_planner
from tests.tools.fitting.sweeps import holding_robot, sweep_in


async def assert_holds(world):
    assert await world.until(lambda: world.robot.mode == "holding", 0.5)
    reference = world.robot.edge.status.reference
    await trio.sleep(0.3)
    assert (world.robot.edge.status.reference, world.robot.edge.status.permit) == (reference, None)


async def test_a_wall_in_the_way_ends_the_sweep(autojump_clock):
    async with holding_robot({"simulation.wall_x": 0.3}) as world:
        with pytest.raises(CmvrError, match=r"stopped the sweep: .* pressing on something"):
            await sweep_in(world)
        await assert_holds(world)


async def test_an_interrupted_sweep_leaves_the_arm_holding(autojump_clock):
    async with holding_robot() as world:
        with trio.move_on_after(4.0) as interruption:
            await sweep_in(world)
        assert (interruption.cancelled_caught, world.robot.mode) == (True, "following")
        await assert_holds(world)


@pytest.mark.parametrize("event", ["estop", "cut"])
async def test_a_stop_or_a_lost_link_ends_the_sweep(autojump_clock, event):
    async with holding_robot() as world:

        async def disturb():
            await trio.sleep(3.5)
            if event == "cut":
                world.network.connections["planner"].cut()
            else:
                await world.robot.command(event)

        world.nursery.start_soon(disturb)
        with pytest.raises(CmvrError, match="the sweep ended early"):
            await sweep_in(world)


async def test_a_keep_out_zone_in_the_way_is_refused_before_anything_moves(autojump_clock):
    shelf = {"name": "shelf", "low": [0.3, -1, 0.2], "high": [1, 1, 1]}
    async with holding_robot({"gate.keep_out": [shelf]}) as world:
        with pytest.raises(CmvrError, match=r"would refuse the right arm's sweep: .*shelf"):
            await session.plan(world.robot.settings, transport(world))


async def test_a_robot_that_is_not_ready_is_refused_with_the_way_on(autojump_clock):
    async with holding_robot() as world:
        settings, link = world.robot.settings, transport(world)
        with pytest.raises(CmvrError, match="--arms that robot-edge runs with"):
            await session.plan(load_robot_settings(None, {"arms": "both"}), link)
        world.robot.edge.robot.effort_source = EffortSource.NONE
        with pytest.raises(CmvrError, match="effort_verified"):
            await session.plan(settings, link)
        await world.robot.command("estop")
        with pytest.raises(CmvrError, match=r"mode is estop.*Send it clear"):
            await session.plan(settings, link)


async def test_a_plan_is_void_once_the_arm_has_moved(autojump_clock):
    async with holding_robot() as world:
        sweeps = await session.plan(world.robot.settings, transport(world))
        async with bare_planner(world) as planner:
            await planner.go(RAISED)
            await planner.release()
        with pytest.raises(CmvrError, match="has moved since"):
            await session.record(world.robot.settings, transport(world), sweeps, pytest.fail)


def brushed(recording):
    """Too light for the gate to notice: half a newton-metre on the wrist, for half a second."""
    during = np.abs(recording.time - recording.time[0] - 6.0) < 0.25
    return recording._replace(torque=recording.torque + 0.5 * np.outer(during, np.eye(8)[5]))


def badly_zeroed(recording):
    return recording._replace(q=recording.q + 0.5 * np.eye(8)[1])


def overreading(recording):
    return recording._replace(torque=1.5 * recording.torque)


def jammed(recording):
    return recording._replace(dq=recording.dq * (1 - np.eye(8)[7]))


def mostly_unheard(recording):
    return Recording(*(values[::20] for values in recording))


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (brushed, "right_j6 gave .* may have touched something"),
        (badly_zeroed, "heck the calibration"),
        (overreading, r"the scale of its masses comes out as 1\.5"),
        (jammed, "right_gripper was seen moving too little"),
        (mostly_unheard, "the link is steady"),
    ],
)
def test_a_poor_fit_is_refused(loaded_sweep, spoil, reason):
    model, present, recording = loaded_sweep
    with pytest.raises(CmvrError, match=reason):
        fit_arm(model, present, spoil(recording))


def test_a_fit_that_lost_replies_says_so_whether_or_not_it_is_refused(loaded_sweep, loaded_fit):
    model, present, recording = loaded_sweep
    heard = np.abs(recording.time - recording.time[0] - 12.0) > 0.25
    patchy = Recording(*(values[heard] for values in recording))
    assert (loaded_fit.unheard_s, fit_arm(model, present, patchy).unheard_s) == (
        0,
        pytest.approx(0.5, abs=0.03),
    )
    with pytest.raises(CmvrError, match=r"replies were lost for 0\.5"):
        fit_arm(model, present, brushed(patchy))


async def test_a_motor_that_stops_replying_is_named(autojump_clock):
    async with holding_robot() as world:

        async def lose_replies():
            await trio.sleep(3.5)
            world.robot.cables["right"].to_lose[0x14] = 30

        world.nursery.start_soon(lose_replies)
        with pytest.raises(CmvrError, match="no reply from right_j4"):
            await sweep_in(world)
