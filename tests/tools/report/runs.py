"""Runs on the mock clock in which something really goes wrong, and the reports on them."""

from contextlib import asynccontextmanager

import trio

from cmvr_es.base.pictures import CameraGap
from cmvr_es.recording.reader import Recording
from cmvr_es.sim.operator import PRESSING
from cmvr_es.tools.report.document import document
from cmvr_es.tools.report.run import Run
from tests.recordings import recorded_world


@asynccontextmanager
async def engaged(folder, robot=None, ume=None):
    async with recorded_world(folder, robot, ume) as world:
        world.network.delay = 0.002
        assert await world.engage() is None
        await trio.sleep(0.15)
        yield world
        await trio.sleep(0.25)


async def blocked_by_a_zone(folder, seconds=1.5):
    """It never gets past aligning, and `estop` comes so long after the engage."""
    shelf = {"name": "shelf", "low": [0.12, -1, -1], "high": [1, 1, 2]}
    async with recorded_world(folder, {"gate.keep_out": [shelf]}, {"simulation.scenario": "still"}) as world:
        await world.power_up()
        world.ume.rigs["right"].glide(PRESSING, 0.3, 1.0)
        await trio.sleep(0.6)
        await world.ume.command("engage")
        await trio.sleep(seconds)
        await world.robot.command("estop")
        await trio.sleep(0.3)


async def eventful(folder, task="stack the cups", calm=0.3):
    """Three episodes, marked at both edges: a success, one with a camera gap, and one with a 1 s freeze."""
    async with engaged(folder) as world:

        async def mark(command, **request):
            for tape in world.tapes.values():
                await tape.command(command, **request)

        await mark("episode-start", task=task)
        await trio.sleep(calm)
        await mark("episode-stop", success=True)
        await mark("episode-start", task=task)
        began = trio.current_time()
        for until in (None, began + 0.2):
            await trio.sleep(0.1)
            world.tapes["robot"].tap.add(CameraGap(trio.current_time(), "wrist", began + 0.05, until, task))
        await trio.sleep(calm)
        await mark("episode-stop")
        await mark("episode-start", task=task)
        await trio.sleep(calm)
        world.robot.thread_stalled_until = trio.current_time() + 1.0
        await trio.sleep(1.3)
        await mark("episode-stop", success=False)
        world.tapes["robot"].tap.add(CameraGap(now := trio.current_time(), "head", now, None, "unplugged"))


def run_of(folder, *edges):
    return Run([Recording(folder / f"{edge}.mcap") for edge in edges or ("ume", "robot")])


def reported(folder, *edges):
    return document(run_of(folder, *edges))


def blamed(folder, *edges):
    return [(stutter["cause"], stutter["edge"]) for stutter in reported(folder, *edges)["stutters"]]
