from functools import partial

import pytest
import trio

from cmvr_es.client import open_robot
from cmvr_es.client.opening import Transport
from cmvr_es.sim.planner import SimulatedPlanner
from tests.worlds import world_with


@pytest.mark.parametrize("arms", ["right", "left", "both"])
@pytest.mark.slow
async def test_late_chunks_pass_the_bad_one_is_vetoed_and_the_wearer_takes_over(autojump_clock, arms):
    planner = SimulatedPlanner()
    async with world_with({"arms": arms, "planner.teleoperator_preempts": True}, {"arms": arms}) as world:
        assert await world.robot.command("torque-on") is None
        transport = Transport(partial(world.network.connect, "planner"), None, None)
        async with open_robot(arms=arms, _transport=transport) as robot, trio.open_nursery() as nursery:
            await nursery.start(planner.run, robot)
            await trio.sleep(2.0)
            await planner.blunder()
            await trio.sleep(1.0)
            assert world.robot.mode == "following"
            assert await world.engage() is None
    summary = planner.summary()
    (veto,) = summary["vetoes"]
    assert veto.startswith(("torso", "other_arm"))
    assert summary["passed"] == summary["chunks"] - 1 >= 25
    assert 50 <= summary["late_ms"][0] < summary["late_ms"][1] <= 260
    assert "teleoperator took over" in summary["lost_lease"]
