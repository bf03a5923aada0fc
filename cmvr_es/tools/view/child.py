"""Runs the view's process, and feeds it. It sends back the page's address, and wishes for the wearer."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec

import trio

from cmvr_es.base.background import OWN_GROUP
from cmvr_es.base.errors import CmvrError
from cmvr_es.tools.view.snapshot import Documents
from cmvr_es.tools.view.stage import Stage
from cmvr_es.tools.view.wearing import Command, Wearer

HOST = "127.0.0.1"
FRAME_PERIOD = 0.05
_LONGEST_LINE = 4096


class View:
    def __init__(self, stage: Stage, port: int | None) -> None:
        """Refuses at once what cannot work, so make it before any motor is touched."""
        if find_spec("viser") is None:
            install = f"{sys.executable} -m pip install 'cmvr-es[view]'"
            raise CmvrError(f"--view needs viser, which is not installed. Run: {install}")
        self._stage, self._port = stage, port or 0
        self._first_line = stage.model_dump_json().encode() + b"\n"  # Now, since meshes make it slow.
        self._wearer = Wearer(stage)
        self.dragged = self._wearer.dragged
        """Set once a person moves the simulated wearer from the page. Any script must then stop."""
        try:
            socket.create_server((HOST, self._port)).close()
        except OSError as error:
            fix = "Choose another, or leave it out to get a free one."
            raise CmvrError(f"--view-port {port}: {os.strerror(error.errno or 0)}. {fix}") from None

    async def run(
        self, documents: Callable[[], Documents], announce: Callable[[str], None], ume: Command | None = None
    ) -> None:
        """Runs until it is cancelled. Raises if the view's process ends first.

        Only with `ume`, and only on a wholly simulated rig, is anything that the page sends heeded.
        """
        command = [sys.executable, "-m", "cmvr_es.tools.view", str(self._port)]
        with tempfile.TemporaryFile() as errors:  # Never the terminal, which the panel may have.
            process = await trio.lowlevel.open_process(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, process_group=OWN_GROUP
            )
            assert process.stdin is not None
            try:
                with suppress(trio.BrokenResourceError):
                    await self._feed(process, documents, announce, ume)
            finally:
                with trio.move_on_after(1.0, shield=True):
                    await process.stdin.aclose()
                    await process.wait()
                process.kill()
            errors.seek(0)
            last_words = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        cause = last_words if process.returncode == 1 else f"status {process.returncode}"
        raise CmvrError(f"the 3D view has ended: {cause}")

    async def _feed(
        self,
        process: trio.Process,
        documents: Callable[[], Documents],
        announce: Callable[[str], None],
        ume: Command | None,
    ) -> None:
        assert process.stdin is not None
        assert process.stdout is not None
        await process.stdin.send_all(self._first_line)
        if not (address := await process.stdout.receive_some()):
            return
        announce(f"3D view: {address.decode().strip()}")
        async with trio.open_nursery() as nursery:
            if ume and self._stage.draggable:
                nursery.start_soon(self._listen, process.stdout, documents)
                nursery.start_soon(self._wearer.run, documents, ume)
            with suppress(trio.BrokenResourceError):
                while True:
                    await process.stdin.send_all(json.dumps(documents()).encode() + b"\n")
                    await trio.sleep(FRAME_PERIOD)
            nursery.cancel_scope.cancel()

    async def _listen(self, page: trio.abc.ReceiveStream, documents: Callable[[], Documents]) -> None:
        unfinished = b""
        async for chunk in page:
            *lines, unfinished = (unfinished[-_LONGEST_LINE:] + chunk).split(b"\n")
            for line in lines:
                self._wearer.hear(line, documents())
