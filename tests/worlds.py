"""The whole system on the mock clock, at a quarter of its usual rates unless a test says otherwise."""

from contextlib import asynccontextmanager

from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.sim.world import open_world

ROBOT = {"servo.rate_hz": 200, "servo.align_speed": 2.0}
UME = {"loop.rate_hz": 200, "link.command_rate_hz": 200, "link.state_rate_hz": 200}


def following(model, arms="right"):
    """Overrides for the robot and for the exoskeleton, which give it that built-in follower."""
    robot, ume = {"arms": arms}, {"arms": arms}
    for side, y in (("right", -0.5), ("left", 0.5))[: 1 + (arms == "both")]:
        mount = {f"{side}.description.mount_position": [0.0, y, 0.0]} if arms == "both" else {}
        robot |= mount | {f"{side}.model": model}
        ume |= mount | {f"{side}.follower_model": model}
    return robot, ume


def world_with(robot=None, ume=None):
    robot, ume = ROBOT | (robot or {}), UME | (ume or {})
    return open_world(load_robot_settings(None, robot), load_ume_settings(None, ume))


@asynccontextmanager
async def engaged_world(robot=None, ume=None, delay=0.0):
    async with world_with(robot, ume) as world:
        world.network.delay = delay
        assert await world.engage() is None
        yield world


def each_tick(host, tap):
    """From now on, `tap` is given the record of each of this host's ticks."""
    loop, report = host.edge.loop, host.edge.loop._report
    loop._report = lambda ended: (report(ended), tap(loop.controller.io))
