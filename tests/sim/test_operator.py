"""Where the simulated wearer's script takes their hand and the robot's tool, by the physics."""

from typing import NamedTuple

import numpy as np
import pytest
import trio

from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import RigidBody
from cmvr_es.sim.operator import FREE_UNTIL
from cmvr_es.sim.staging import stage_for
from cmvr_es.testing import open_rig

pytestmark = pytest.mark.slow
STEP, SECONDS = 0.04, 4.4
LAST_SWING = slice(-round(2.0 / STEP), None)


class Motion(NamedTuple):
    """From the engage on. The body is at x = 0, and x is forward."""

    hand: np.ndarray
    tool: np.ndarray
    speeds: np.ndarray
    force: np.ndarray
    is_held_back: np.ndarray


async def watch(scenario, side="right", follower=None):
    model = load_model(follower := follower or f"openarm_{side}", side)
    wearer, robot, samples = RigidBody(load_model(f"ume_{side}")), RigidBody(model), []
    scene = {"arms": side, f"{side}.model": follower, "simulation.wall_x": stage_for(model).wall_x}
    async with open_rig(scene, {"simulation.scenario": scenario}) as rig:
        with trio.fail_after(5.0):
            await rig.engage()
        for _ in range(round(SECONDS / STEP)):
            worn, arm = rig.truth("ume", side), rig.truth("robot", side)
            hand, tool = wearer.tool_pose(worn.q)[0], robot.tool_pose(arm.q)[0]
            gate = (await rig.ask("robot", "status"))["gate"]
            samples.append((hand, tool, arm.dq, arm.contact_force, gate["verdict"] != "pass"))
            await trio.sleep(STEP)
    return Motion(*map(np.array, zip(*samples, strict=True)))


@pytest.mark.parametrize("scenario", ["free", "wall"])
@pytest.mark.parametrize(("side", "follower"), [("right", None), ("left", None), ("right", "fr3")])
async def test_the_wearer_works_in_front_of_the_body(autojump_clock, scenario, side, follower):
    motion = await watch(scenario, side, follower)
    assert motion.hand[:, 0].min() > 0.15
    assert motion.tool[:, 0].min() > 0.03
    assert not motion.force[: round(FREE_UNTIL / STEP)].any()
    assert motion.force.any() == (scenario == "wall")
    assert not motion.is_held_back[: round(FREE_UNTIL / STEP) if scenario == "wall" else None].any()


async def test_that_is_no_easier_to_follow_than_the_wide_swing(autojump_clock):
    def demands(motion):
        paths = (np.diff(points[LAST_SWING], axis=0) for points in (motion.hand, motion.tool))
        return [*(np.linalg.norm(path, axis=1).sum() for path in paths), motion.speeds[LAST_SWING].std()]

    assert np.greater_equal(demands(await watch("free")), demands(await watch("wide"))).all()
