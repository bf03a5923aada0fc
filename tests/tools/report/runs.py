"""Runs on the mock clock in which something really goes wrong, and the reports on them."""

from contextlib import asynccontextmanager

import trio

from cmvr_es.recording.reader import Recording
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


def run_of(folder, *edges):
    return Run([Recording(folder / f"{edge}.mcap") for edge in edges or ("ume", "robot")])


def reported(folder, *edges):
    return document(run_of(folder, *edges))


def blamed(folder, *edges):
    return [(stutter["cause"], stutter["edge"]) for stutter in reported(folder, *edges)["stutters"]]
