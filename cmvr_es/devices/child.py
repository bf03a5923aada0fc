"""A process for an SDK whose calls block, or hold the GIL. It ends when its parent does, however that was."""

import logging
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from cmvr_es.base.background import OWN_GROUP
from cmvr_es.base.errors import CmvrError

STARTING = 20.0
"""Seconds in which to import an SDK, and connect."""
_ENDING = 6.0
"""Seconds in which to stop an arm, and disconnect."""


class Child:
    """Runs `serve(pipe)`, which must pickle. A `CmvrError` that ends it is raised again by `receive`."""

    def __init__(self, name: str, serve: Callable[[Connection], None], inherits: Sequence[int] = ()) -> None:
        self._name = name
        self.pipe, far = Pipe()
        with far:
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(far.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,  # SDKs print, and ours may be a panel or JSON.
                pass_fds=[far.fileno(), *inherits],
                process_group=OWN_GROUP,
            )
        self.pid = self._process.pid
        self.send(serve)

    def send(self, message: object) -> None:
        with suppress(ConnectionError):  # The next `receive` says why.
            self.pipe.send(message)

    def receive(self, patience: float) -> Any:
        try:
            if not self.pipe.poll(patience):
                raise CmvrError(f"{self._name} does not answer: check its address, cable and power")
            message = self.pipe.recv()
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            raise CmvrError(f"the process for {self._name} has ended: read its error") from None
        if isinstance(message, CmvrError):
            raise message
        return message

    def close(self) -> None:
        self.pipe.close()
        try:
            self._process.wait(_ENDING)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def _main() -> None:
    # The edge has to bring the arm to rest first, and systemd signals all of a service's processes at once.
    for ignored in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTTOU):
        signal.signal(ignored, signal.SIG_IGN)
    logging.disable()
    with Connection(int(sys.argv[1])) as pipe, suppress(EOFError, ConnectionError):
        try:
            pipe.recv()(pipe)
        except CmvrError as error:
            pipe.send(error)


if __name__ == "__main__":
    _main()
