"""A camera's process, and the edge's end of it. They trade pickles, each after its length."""

import os
import pickle
import queue
import socket
import subprocess
import sys
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import trio

from cmvr_es.base.background import OWN_GROUP, run_in_background
from cmvr_es.base.errors import CmvrError
from cmvr_es.base.pictures import MAX_PICTURE_BYTES, Picture
from cmvr_es.devices.camera.source import Take, Trouble, UnusableError

_LENGTH_BYTES = 4
_NICENESS = 5
_RETRY_PERIOD, _ENDING = 1.0, 1.0
"""Seconds."""
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "LP_NUM_THREADS": "0"}
"""Or NumPy, and Mesa's software renderer, would each start a thread for every processor."""


def _framed(message: object) -> bytes:
    data = pickle.dumps(message)
    return len(data).to_bytes(_LENGTH_BYTES) + data


class CameraProcess:
    """In Trio. Both methods raise `EOFError` once the process has ended."""

    def __init__(self, stream: trio.SocketStream, pid: int) -> None:
        self.pid, self._stream, self._pending = pid, stream, bytearray()

    async def send(self, message: object) -> None:
        try:
            await self._stream.send_all(_framed(message))
        except trio.BrokenResourceError:
            raise EOFError from None

    async def receive(self) -> Picture | Trouble:
        pending = self._pending
        while len(pending) < (end := _LENGTH_BYTES + int.from_bytes(pending[:_LENGTH_BYTES])):
            data = b""
            with suppress(trio.BrokenResourceError):
                data = await self._stream.receive_some(1 << 18)
            if not data:
                raise EOFError
            pending += data
        message: Picture | Trouble = pickle.loads(pending[_LENGTH_BYTES:end])
        del pending[:end]
        return message


@asynccontextmanager
async def open_camera_process(take: Take) -> AsyncIterator[CameraProcess]:
    near, far = socket.socketpair()
    with far, trio.socket.from_stdlib_socket(near) as ours:
        process = await trio.lowlevel.open_process(
            [sys.executable, "-m", "cmvr_es.devices.camera"],
            stdin=far.fileno(),
            stdout=subprocess.DEVNULL,  # Drivers print, and ours may be a panel.
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD,
            process_group=OWN_GROUP,
        )
        far.close()
        try:
            camera = CameraProcess(trio.SocketStream(ours), process.pid)
            await camera.send(take)
            yield camera
        finally:
            process.kill()  # It has nothing to save, and may be stuck in a driver.
            with trio.move_on_after(_ENDING, shield=True):
                await process.wait()


def main() -> None:
    run_in_background(_NICENESS)
    edge, heard = socket.socket(fileno=sys.stdin.fileno()), queue.SimpleQueue[bytes]()

    def listen() -> None:
        """Apart, so that the process ends with its edge even while the camera hangs."""
        with suppress(OSError), edge.makefile("rb") as pipe:
            while length := pipe.read(_LENGTH_BYTES):
                heard.put(pipe.read(int.from_bytes(length)))
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    messages = map(pickle.loads, iter(heard.get, None))
    take: Take = next(messages)
    while True:
        try:
            for picture in take(messages):
                if len(picture.jpeg) > MAX_PICTURE_BYTES:
                    raise CmvrError(f"a picture is over {MAX_PICTURE_BYTES >> 20} MiB. Use a smaller size.")
                edge.sendall(_framed(picture))
        except Exception as error:
            text = str(error) if isinstance(error, CmvrError) else f"it crashed: {error!r}"
            edge.sendall(_framed(Trouble(text, isinstance(error, UnusableError))))
        time.sleep(_RETRY_PERIOD)
