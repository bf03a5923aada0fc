"""The robot's recorder on simulated time. It has no process of its own, so the clock waits for the disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import trio

from cmvr_es.base.errors import InputError
from cmvr_es.base.pacing import edge_clock
from cmvr_es.edges.robot.service import RobotEdge
from cmvr_es.recording.recorder.collector import Collector
from cmvr_es.recording.recorder.files import create
from cmvr_es.recording.recorder.marks import Episodes
from cmvr_es.recording.recorder.metadata import header_for
from cmvr_es.recording.recorder.scene import SceneWatch
from cmvr_es.recording.recorder.tap import BUFFERED_TICKS, Tap
from cmvr_es.recording.writer import RecordingWriter
from cmvr_es.sim.controls import scene_of
from cmvr_es.sim.world import World

_LONGEST_BATCH = 1.0
"""Seconds. A batch has a fixed cost, so they are longer than a live recorder's."""


class InlineRecorder:
    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path, self._file, self.tap = path, file, Tap(edge_clock())
        self._writer: RecordingWriter | None = None

    def begin(self, world: World, edge: RobotEdge) -> None:
        """Before the edge's first tick."""
        header = header_for(world.robot.settings, edge, trio.current_time())
        self._collector = Collector(self.tap.watch(edge), header.rate_hz, header.started_at)
        self._writer = RecordingWriter(self._file, header)
        episodes = Episodes(self.tap, lambda: None, trio.lowlevel.checkpoint)
        edge.commands.update(episodes.commands())
        edge.command_keys.update(Episodes.KEYS)
        if scene := scene_of(world.robot.rigs):
            episodes.scene = SceneWatch(self.tap, scene.view)
            world.nursery.start_soon(episodes.scene.run)
        period = min(_LONGEST_BATCH, BUFFERED_TICKS / 2 / header.rate_hz)
        world.nursery.start_soon(self._run, self._writer, period)

    def finish(self) -> None:
        if self._writer:
            self._write(self._writer)
            self._writer.finish(whole=True)

    async def _run(self, writer: RecordingWriter, period: float) -> None:
        while True:
            await trio.sleep(period)
            self._write(writer)
            writer.flush()

    def _write(self, writer: RecordingWriter) -> None:
        self._collector.hear(self.tap.drain())
        writer.write(self._collector.take())


@contextmanager
def recording_in(folder: Path) -> Iterator[InlineRecorder]:
    """The file is finished however the block ends, since a failed test's is the one to look at."""
    try:
        path, file = create(folder, "robot")
    except OSError as error:
        raise InputError(f"cannot record in {folder}: {error.strerror}. Name another folder.") from None
    with file:
        recorder = InlineRecorder(path, file)
        try:
            yield recorder
        finally:
            recorder.finish()
