from contextlib import asynccontextmanager

from cmvr_es.client import open_robot
from cmvr_es.client.opening import Transport
from tests.worlds import world_with


def transport(world):
    async def fetch_refusals():
        return world.robot.edge.service.refusals()

    return Transport(
        lambda: world.network.connect("planner"), fetch_refusals, world.robot.edge.service.operate
    )


@asynccontextmanager
async def driving(settings=None, **options):
    """The world, and a client that holds its lease."""
    async with (
        world_with(settings, {"simulation.scenario": "still"}) as world,
        open_robot(_transport=transport(world), **options) as robot,
    ):
        assert await world.robot.command("torque-on") is None
        await robot.acquire()
        yield world, robot
