"""Notes where a scene's objects are, for the recording."""

from collections.abc import Callable
from typing import Any

import trio

from cmvr_es.recording.entries import Seen
from cmvr_es.recording.recorder.tap import Tap

PERIOD = 0.01
"""Seconds."""


class SceneWatch:
    def __init__(self, tap: Tap, view: Callable[[], tuple[Any, ...]]) -> None:
        """`view` gives the fields of `Seen`."""
        self._tap, self._view, self._noted_at = tap, view, tap.clock()

    def look(self) -> Seen:
        """The scene as it is now, which is recorded if it is news."""
        seen = Seen(*self._view())
        if seen.time > self._noted_at:
            self._noted_at = seen.time
            self._tap.add(seen)
        return seen

    async def run(self) -> None:
        while True:
            self.look()
            await trio.sleep(PERIOD - trio.current_time() % PERIOD + 1e-6)
