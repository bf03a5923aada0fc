"""Whole sweeps of the simulated robot, on the mock clock."""

import tomllib
from contextlib import asynccontextmanager

import numpy as np
import trio
import trio.testing

from cmvr_es.base.models.loading import load_model
from cmvr_es.sim.measure import Measurements
from cmvr_es.sim.operator import WALL_X
from cmvr_es.tools.fitting import session
from tests.client.rigs import transport
from tests.worlds import engaged_world, world_with

PAYLOAD = {"mass": 0.5, "com": [0.02, -0.03, 0.05]}
LOADED = {"simulation.payload": PAYLOAD}


def on_mock_clock(function, *args):
    return trio.run(function, *args, clock=trio.testing.MockClock(autojump_threshold=0))


@asynccontextmanager
async def holding_robot(settings=None):
    async with world_with(settings) as world:
        await world.ume.kill()
        assert await world.robot.command("torque-on") is None
        assert await world.until(lambda: world.robot.mode == "holding", 1.0)
        yield world


async def sweep_in(world):
    """Returns the first arm's model, its settings and its recording: what `fit_arm` takes."""
    settings = world.robot.settings
    sweeps = await session.plan(settings, transport(world))
    recordings = await session.record(settings, transport(world), sweeps, lambda _: None)
    return sweeps[0].model, settings.arm(sweeps[0].model.side), recordings[0]


async def swept(settings):
    async with holding_robot(settings) as world:
        return await sweep_in(world)


def as_settings(fit):
    """Through the very lines that a user pastes."""
    return {f"right.{key}": value for key, value in tomllib.loads(fit.toml()).items()}


async def false_feedback(robot, ume=None, seconds=4.0):
    """Nm: the RMS, over time, of the length of the wearer's feedback vector, with nothing touched."""
    async with engaged_world(robot, ume) as world:
        await trio.sleep(0.5)
        felt = []
        for _ in range(round(seconds / 0.02)):
            await trio.sleep(0.02)
            felt.append(world.ume.edge.status.feedback[0])
        assert (world.ume.mode, world.ume.edge.status.feedback_problem) == ("engaged", None)
        return float(np.sqrt(np.square(felt).sum(axis=1).mean()))


async def pressing(robot, delay):
    """The demo's figures for a press on the wall, with `delay` seconds each way."""
    robot = {"simulation.wall_x": WALL_X, "servo.rate_hz": 400} | robot
    async with engaged_world(robot, {"simulation.scenario": "wall", "loop.rate_hz": 400}, delay) as world:
        measurements, hosts = (
            Measurements("wall", {side: load_model(f"openarm_{side}") for side in ("right", "left")}),
            (world.ume, world.robot),
        )
        for _ in range(110):
            documents = [host.edge.document() for host in hosts]
            for document, host in zip(documents, hosts, strict=True):
                document["arms"]["right"]["simulation"] = host.cables["right"].rig.truth()
            measurements.add(*documents)
            await trio.sleep(0.05)
        return measurements.summary()
