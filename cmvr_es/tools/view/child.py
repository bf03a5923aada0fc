"""Runs the view's process, and feeds it. Nothing comes back but the page's address."""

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

HOST = "127.0.0.1"
FRAME_PERIOD = 0.05


class View:
    def __init__(self, stage: Stage, port: int | None) -> None:
        """Refuses at once what cannot work, so make it before any motor is touched."""
        if find_spec("viser") is None:
            install = f"{sys.executable} -m pip install 'cmvr-es[view]'"
            raise CmvrError(f"--view needs viser, which is not installed. Run: {install}")
        self._stage, self._port = stage, port or 0
        try:
            socket.create_server((HOST, self._port)).close()
        except OSError as error:
            fix = "Choose another, or leave it out to get a free one."
            raise CmvrError(f"--view-port {port}: {os.strerror(error.errno or 0)}. {fix}") from None

    async def run(self, documents: Callable[[], Documents], announce: Callable[[str], None]) -> None:
        """Runs until it is cancelled. Raises if the view's process ends first."""
        command = [sys.executable, "-m", "cmvr_es.tools.view", str(self._port)]
        with tempfile.TemporaryFile() as errors:  # Never the terminal, which the panel may have.
            process = await trio.lowlevel.open_process(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, process_group=OWN_GROUP
            )
            assert process.stdin is not None
            try:
                with suppress(trio.BrokenResourceError):
                    await self._feed(process, documents, announce)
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
        self, process: trio.Process, documents: Callable[[], Documents], announce: Callable[[str], None]
    ) -> None:
        assert process.stdin is not None
        assert process.stdout is not None
        await process.stdin.send_all(self._stage.model_dump_json().encode() + b"\n")
        if not (address := await process.stdout.receive_some()):
            return
        announce(f"3D view: {address.decode().strip()}")
        while True:
            await process.stdin.send_all(json.dumps(documents()).encode() + b"\n")
            await trio.sleep(FRAME_PERIOD)
