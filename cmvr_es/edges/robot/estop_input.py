"""The external emergency stop's input. It only tells the software: the stop itself must cut motor power."""

import os
from pathlib import Path

import trio

from cmvr_es.base.channels import ToDevice
from cmvr_es.base.pacing import sleeper
from cmvr_es.control.tick import Deadman

_POLL = 0.01


class EstopWatcher:
    """A reading is good for `patience` seconds, so losing the watcher counts as pressed too."""

    def __init__(self, path: Path, released: str, patience: float, slot: ToDevice[Deadman]) -> None:
        self._path, self._released, self._patience, self._slot = path, released.encode(), patience, slot

    def read(self) -> None:
        try:
            with open(
                self._path, "rb", 0, opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK)
            ) as file:
                value = (file.read(32) or b"").strip()
        except OSError as error:
            reason = f"the emergency stop's input cannot be read ({self._path}: {error.strerror})"
        else:
            reason = "" if value == self._released else "the external emergency stop is pressed"
        until = trio.current_time() + (0.0 if reason else self._patience)
        self._slot.send(Deadman(until, reason or "the emergency stop's input was not read in time"))

    async def run(self) -> None:
        while True:
            self.read()
            await sleeper()(trio.current_time() + _POLL)
