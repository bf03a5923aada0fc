"""The edge's end of the recorder: feeds the recorder's process, and reports what that says."""

import json
import logging
import os
import pickle
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import trio

from cmvr_es.base.background import OWN_GROUP
from cmvr_es.base.errors import CmvrError
from cmvr_es.base.settings.common import RecordingSettings
from cmvr_es.edges.base import Document
from cmvr_es.edges.device import OBSERVER_CRASHED
from cmvr_es.edges.program import Program
from cmvr_es.recording.entries import Layout
from cmvr_es.recording.header import Header
from cmvr_es.recording.recorder.files import create
from cmvr_es.recording.recorder.marks import Episodes
from cmvr_es.recording.recorder.process import Goodbye, Resume, Setup
from cmvr_es.recording.recorder.scene import SceneWatch
from cmvr_es.recording.recorder.tap import Tap

log = logging.getLogger(__name__)

_FEED_PERIOD = 0.02
"""Seconds. The link waits while a feed is pickled, so feeds are kept small."""
_START_TIMEOUT, _FINISH_TIMEOUT = 20.0, 5.0
_RESUME_TIMEOUT = 4.0
"""Seconds. Less than a client of the control socket waits."""
_WAY_ON = "The next episode-start opens a new file."


class Recorder:
    """An observer: nothing that goes wrong in here stops the edge."""

    def __init__(self, tap: Tap, header: Header, settings: RecordingSettings, folder: Path | None) -> None:
        """With no `folder`, it is only a flight recorder."""
        self._episodes = Episodes(tap, self._not_recording, self._resume)
        self._tap, self._header, self._settings = tap, header, settings
        self._ready = trio.Event()
        self._crash: str | None = None
        self._dropped_ticks = 0
        self._finishing = False
        self._problem: str | None = None
        self._resumed: trio.Event | None = None
        """While a new file is wanted."""
        self._resume_sent = False
        self._dump: str | None = None
        self._path: Path | None = None
        self._file: BinaryIO | None = None
        if folder:
            try:
                self._path, self._file = create(folder, header.edge)
            except OSError as error:
                raise CmvrError(
                    f"cannot record in {folder}: {error.strerror}. Name another folder."
                ) from None

    def attach(self, program: Program) -> None:
        self._edge = program.edge
        logging.getLogger("cmvr_es").addHandler(self._tap)
        program.edge.commands.update(self._episodes.commands())
        program.edge.command_keys.update(Episodes.KEYS)
        program.annotators.append(self._annotate)

    def watch_scene(self, program: Program, watch: SceneWatch) -> None:
        if self._path:
            self._episodes.scene = watch
            program.observers.append(watch.run)

    def _annotate(self, document: Document) -> None:
        episodes = self._episodes
        document["recording"] = {
            "path": str(self._path.absolute()) if self._path else None,
            "problem": self._problem,
            "dropped_ticks": self._dropped_ticks,
            "episode": episodes.number if episodes.running else None,
            "task": episodes.task,
            "flight_dump": self._dump,
        }
        if self._problem:
            document["warnings"].append(f"NOT RECORDING: {self._problem}")

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Around the whole of the edge's life, so that the recording has its first tick and its exit."""
        async with trio.open_nursery() as nursery:
            scope = await nursery.start(self._run_contained)
            try:
                with trio.move_on_after(_START_TIMEOUT):
                    await self._ready.wait()
                yield
            except Exception as error:
                if crash := ExceptionGroup("", [error]).split(CmvrError)[1]:
                    self._crash = f"the edge crashed: {crash.exceptions[0]!r}"
                raise
            finally:
                self._finishing, scope.deadline = True, trio.current_time() + _FINISH_TIMEOUT

    async def _run_contained(self, task_status: trio.TaskStatus[trio.CancelScope]) -> None:
        with trio.CancelScope(shield=True) as scope:
            task_status.started(scope)
            layout = None
            while True:
                try:
                    await self._run(layout := layout or self._tap.watch(self._edge))
                    break
                except Exception as error:
                    self._settle(self._problem or "the recorder's process has ended")
                    log.error(OBSERVER_CRASHED, error)
                self._ready.set()
                while self._resumed is None and not self._finishing:
                    await trio.sleep(_FEED_PERIOD)
                if self._finishing:
                    break
                self._tap.repeat_texts()
        if scope.cancelled_caught:
            log.warning("the recorder is still writing, and will finish by itself")

    async def _run(self, layout: Layout) -> None:
        file, self._file = self._file, None
        descriptors = [file.fileno()] if file else []
        process = await trio.lowlevel.open_process(
            [sys.executable, "-m", "cmvr_es.recording.recorder"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[*descriptors, layout.descriptor],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # Or NumPy starts one for each processor.
            process_group=OWN_GROUP,
        )
        assert process.stdin is not None
        assert process.stdout is not None
        if file:
            file.close()
            log.info("recording to %s", self._path)  # As it was typed, since the log goes into the file.
        settings = self._settings
        setup = Setup(
            self._header.model_dump(),
            next(iter(descriptors), None),
            settings.folder,
            settings.flight_dumps,
            layout,
        )
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._listen, process.stdout)
            async with process.stdin:
                await self._feed(process.stdin, setup)
        await process.wait()

    async def _feed(self, pipe: trio.abc.SendStream, setup: Setup) -> None:
        await pipe.send_all(pickle.dumps(setup))
        finishing = False
        while not finishing:
            await trio.sleep(_FEED_PERIOD)
            finishing = self._finishing
            await pipe.send_all(pickle.dumps(self._tap.drain()))
            if self._resumed is not None and self._path and not self._resume_sent:
                self._resume_sent = True
                await pipe.send_all(pickle.dumps(Resume(self._path)))
        await pipe.send_all(pickle.dumps(Goodbye(self._crash)))

    async def _listen(self, pipe: trio.abc.ReceiveStream) -> None:
        pending = b""
        with suppress(trio.BrokenResourceError):
            async for data in pipe:
                *lines, pending = (pending + data).split(b"\n")
                for line in lines:
                    self._report(*json.loads(line))

    def _report(self, kind: str, text: str) -> None:
        if kind == "ready":
            self._ready.set()
        elif kind == "dropped":
            if not self._problem:
                self._dropped_ticks += int(text)
                if self._path:
                    log.warning("the recording has a gap of %s ticks", text)
        elif kind == "opened":
            self._path, self._dropped_ticks = Path(text), 0
            self._settle(None)
            log.info("recording to %s", text)
        elif kind == "unopened":
            self._settle(text)
        elif kind == "saved":
            self._dump = text
            log.info("the last ten seconds are saved in %s", text)
        elif kind == "unsaved":
            log.warning("the last ten seconds could not be saved: %s. Check recording.flight_folder.", text)
        else:
            self._settle(text)
            log.warning("the recording has ended, and control goes on: %s. %s", text, _WAY_ON)

    async def _resume(self) -> None:
        """If the recording has ended, opens a new file, in a new process if need be."""
        if self._path and self._problem:
            if self._resumed is None:
                self._resumed = trio.Event()
            with trio.move_on_after(_RESUME_TIMEOUT):
                await self._resumed.wait()

    def _settle(self, problem: str | None) -> None:
        """A file has opened, or it has ended or failed to open. Either answers a wait for one."""
        self._problem = problem
        self._episodes.cut_off()
        if self._resumed is not None:
            self._resumed.set()
        self._resumed, self._resume_sent = None, False

    def _not_recording(self) -> str | None:
        if not self._path:
            return "nothing is being recorded: start the edge with --record DIR"
        if self._resumed is not None:
            return "a new file is still being opened: send episode-start again"
        return self._problem and f"the recording has ended: {self._problem}. {_WAY_ON}"
