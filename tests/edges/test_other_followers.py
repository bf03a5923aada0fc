"""Arms other than the first OpenArm, through both edges, judged by the physics."""

import math
import os
from pathlib import Path

import numpy as np
import pytest
import trio

from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import RigidBody
from cmvr_es.client import RejectedError
from cmvr_es.sim.operator import FREE_UNTIL, READY, STEADY_FROM
from cmvr_es.sim.staging import stage_for
from cmvr_es.testing import open_rig

MAKERS_FILES = ["fr3.urdf", "fr3.xml", "xarm7.urdf", "ur5e.xml"]


def named(name):
    if not Path(name).suffix:
        return name
    if not (folder := os.environ.get("CMVR_MAKERS_DIR")):
        pytest.skip("CMVR_MAKERS_DIR is not set. .ci/makers-files installs the makers' own files.")
    return str(next(Path(folder).rglob(name)))


def at_a_wall(name, delay=0.0005, **settings):
    robot = {"right.model": name, "simulation.wall_x": stage_for(load_model(name)).wall_x} | settings
    return open_rig(robot=robot, ume={"simulation.scenario": "wall"}, delay=delay)


async def samples(seconds, take):
    end, taken = trio.current_time() + seconds, []
    while trio.current_time() < end:
        await trio.sleep(0.03)
        taken.append(await take())
    return np.array(taken)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "delay"),
    [
        *((name, 0.0005) for name in ["openarm_v1", "openarm_v2", "fr3", "xarm6", *MAKERS_FILES]),
        ("fr3", 0.02),
    ],
)
async def test_the_tool_tracks_then_presses_steadily_and_the_wearer_is_pushed_back(
    autojump_clock, name, delay
):
    body, leader = RigidBody(load_model(name := named(name))), RigidBody(load_model("ume_right"))
    async with at_a_wall(name, delay) as rig:

        async def error():
            target = (await rig.ask("ume", "status"))["arms"]["right"]["target"]
            return math.dist(body.tool_pose(target)[0], body.tool_pose(rig.truth("robot", "right").q)[0])

        async def contact():
            worn = rig.truth("ume", "right")
            push = np.subtract(worn.torque, leader.torque(worn.q, worn.dq))[:4]
            forward = np.cross(leader.axes[:4], leader.anchors[5] - leader.anchors[:4])[:, 0]
            return rig.truth("robot", "right").contact_force, push @ forward / (forward @ forward)

        await rig.engage()
        assert np.sqrt(np.mean(await samples(FREE_UNTIL, error) ** 2)) < 0.015
        await trio.sleep(STEADY_FROM - FREE_UNTIL + 0.6)
        force, felt = (await samples(0.6, contact)).T
        assert 5.0 < force.mean() < 35.0
        assert force.std() < 0.1 * force.mean()
        assert felt.mean() < -2.0
        status = await rig.ask("ume", "status")
        assert (status["mode"], status["feedback"]["problem"]) == ("engaged", None)


@pytest.mark.parametrize("name", ["fr3", "xarm6"])
async def test_torque_off_and_a_fault_leave_an_arm_on_its_brakes(autojump_clock, name):
    async with open_rig(robot={"right.model": name}, ume={"simulation.scenario": "still"}) as rig:
        await rig.engage()
        before = rig.truth("robot", "right").q
        await rig.ask("robot", "torque-off")
        await trio.sleep(0.15)
        assert (await rig.ask("robot", "status"))["mode"] == "passive"
        await rig.ask("robot", "torque-on")
        rig.stall("robot", 0.1)
        await trio.sleep(0.3)
        status = await rig.ask("robot", "status")
        assert (status["mode"], any(status["arms"]["right"]["enabled"])) == ("fault", False)
        assert (await rig.ask("robot", "clear"))["mode"] == "passive"
        assert rig.truth("robot", "right").q[:6] == pytest.approx(before[:6], abs=0.01)


@pytest.mark.slow
async def test_a_position_controlled_arm_that_is_sent_through_a_wall_gives_way(autojump_clock):
    model = load_model("xarm6")
    x, y, z = RigidBody(model).tool_pose(stage_for(model).start)[0]
    async with open_rig(robot={"right.model": "xarm6", "simulation.wall_x": x + 0.05}) as rig:
        await rig.ask("robot", "torque-on")
        async with rig.planner() as robot:
            await robot.acquire()
            with pytest.raises(RejectedError, match=r"blocked|behind"):
                await robot.move_to(await robot.solve((x + 0.12, y, z)), duration=1.5)
        await trio.sleep(1.0)
        assert 5.0 < rig.truth("robot", "right").contact_force < 35.0


@pytest.mark.slow
async def test_the_clutch_frees_the_wearer_from_a_wall_and_the_robot_stays(autojump_clock):
    async with at_a_wall("fr3") as rig:
        await rig.engage()
        await trio.sleep(STEADY_FROM)
        assert (await rig.ask("ume", "clutch"))["ok"]
        await trio.sleep(0.5)
        before, status = rig.truth("robot", "right").q, await rig.ask("ume", "status")
        assert (status["clutched"], status["arms"]["right"]["feedback"][:7]) == (True, [0.0] * 7)
        worn, began = np.array(rig.truth("ume", "right").q), trio.current_time()
        rig.wear("right", lambda time: worn + (READY - worn) * min(1.0, time - began))
        await trio.sleep(1.5)
        await rig.ask("ume", "unclutch")
        await trio.sleep(0.05)
        assert rig.truth("robot", "right").q[:7] == pytest.approx(before[:7], abs=0.05)


async def test_a_follower_that_copies_joints_has_no_clutch(autojump_clock):
    async with open_rig() as rig:
        assert "no clutch" in (await rig.ask("ume", "clutch"))["error"]
