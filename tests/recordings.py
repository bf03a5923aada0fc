"""Recordings of the whole system on the mock clock, made by the production tap, ring, collector and
writer."""

import pickle
from contextlib import ExitStack, asynccontextmanager

import trio

from cmvr_es.base.pacing import edge_clock
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.edges.robot.service import RobotEdge
from cmvr_es.edges.ume.service import UmeEdge
from cmvr_es.recording.entries import Batch
from cmvr_es.recording.recorder.collector import Collector
from cmvr_es.recording.recorder.marks import Episodes
from cmvr_es.recording.recorder.metadata import header_for
from cmvr_es.recording.recorder.tap import Tap
from cmvr_es.recording.writer import RecordingWriter
from cmvr_es.sim.imu import simulated_imu
from cmvr_es.sim.world import open_world
from tests.worlds import ROBOT, UME


def entries_of(batch):
    return [entry for part in batch.entries for entry in pickle.loads(part)]


def batch_of(ticks, entries=()):
    return Batch(ticks, [], {}, [pickle.dumps(list(entries))])


class Tape:
    """One edge's recording. While `paused`, nothing drains the tap or the ring, which in time makes a gap."""

    def __init__(self, path, stack):
        self.path, self.tap, self.paused = path, Tap(edge_clock()), False
        self.commands = Episodes(self.tap, lambda: None, trio.lowlevel.checkpoint).commands()
        self._file = stack.enter_context(path.open("xb"))

    def begin(self, settings, edge):
        self.layout, self.header = self.tap.watch(edge), header_for(settings, edge, trio.current_time())
        self.collector = Collector(self.layout, self.header.rate_hz, self.header.started_at)
        self.writer = RecordingWriter(self._file, self.header)
        return edge

    def take(self):
        self.collector.hear(self.tap.drain())
        return self.collector.take()

    async def command(self, name, **request):
        return await self.commands[name](request)

    async def run(self):
        while True:
            await trio.sleep(0.4)
            if not self.paused:
                self.writer.write(self.take())
                self.writer.flush()

    def finish(self):
        self.writer.write(self.take())
        self.writer.finish(whole=True)


@asynccontextmanager
async def recorded_world(folder, robot=None, ume=None):
    """As `world_with`. It leaves robot.mcap and ume.mcap in `folder`, and has `world.tapes["ume"]`."""
    robot, ume = load_robot_settings(None, ROBOT | (robot or {})), load_ume_settings(None, UME | (ume or {}))
    with ExitStack() as stack:
        tapes = {name: Tape(folder / f"{name}.mcap", stack) for name in ("robot", "ume")}

        def prepare(world):
            serve = tapes["robot"].tap.tapped_serve(world.network.serve)
            connect = tapes["ume"].tap.tapped_connect(world.network.connect)
            world.robot._build = lambda arms: tapes["robot"].begin(robot, RobotEdge(robot, arms, serve))
            world.ume._build = lambda arms: tapes["ume"].begin(
                ume, UmeEdge(ume, arms, connect, simulated_imu(ume, world.ume.rigs, edge_clock()))
            )
            world.tapes = tapes

        async with open_world(robot, ume, prepare) as world:
            for tape in tapes.values():
                world.nursery.start_soon(tape.run)
            yield world
        for tape in tapes.values():
            tape.finish()
