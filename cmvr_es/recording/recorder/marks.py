"""The control commands that mark episodes. A discarded episode is only marked so, and stays in the file."""

import logging
from collections.abc import Awaitable, Callable
from typing import ClassVar

from cmvr_es.base.texts import first_unprintable
from cmvr_es.edges.base import Command, Document
from cmvr_es.recording.entries import Marked
from cmvr_es.recording.recorder.tap import Tap

log = logging.getLogger(__name__)

MAX_TASK = 500
"""Characters."""


class Episodes:
    KEYS: ClassVar[dict[str, tuple[str, ...]]] = {
        f"episode-{act}": ("task",) for act in ("start", "stop", "discard")
    }
    """Only a start uses the task. Programs may send the same keys with each."""

    def __init__(
        self, tap: Tap, not_recording: Callable[[], str | None], resume: Callable[[], Awaitable[None]]
    ) -> None:
        """`not_recording` says why a mark would be lost, if it would. `resume` tries to mend that."""
        self.number, self.task, self.running = 0, "", False
        self._tap, self._not_recording, self._resume = tap, not_recording, resume
        self._can_discard = False

    def commands(self) -> dict[str, Command]:
        def command(act: Callable[[Document], str | None]) -> Command:
            async def run(request: Document) -> str | None:
                return self._not_recording() or act(request)

            return run

        acts = {"episode-stop": command(self._stop), "episode-discard": command(self._discard)}
        return {"episode-start": self._start, **acts}

    def cut_off(self) -> None:
        """The file has ended, so its last episode can be marked no more."""
        self.running = self._can_discard = False

    async def _start(self, request: Document) -> str | None:
        task = request.get("task", self.task)
        if not isinstance(task, str) or len(task) > MAX_TASK:
            return f"the task must be one line of text, of at most {MAX_TASK} characters"
        if character := first_unprintable(task):
            return f"the task must be one line of text: remove the character U+{ord(character):04X}"
        await self._resume()
        if refusal := self._not_recording():
            return refusal
        if self.running:
            return f"episode {self.number} is still running: send episode-stop or episode-discard first"
        self.number, self.task, self.running, self._can_discard = self.number + 1, task, True, True
        self._mark("start")
        return None

    def _stop(self, request: Document) -> str | None:
        if not self.running:
            return "no episode is running: send episode-start first"
        self.running = False
        self._mark("stop")
        return None

    def _discard(self, request: Document) -> str | None:
        """The one that is running, or else the last."""
        if not self._can_discard:
            return "there is no episode to discard"
        self.running = self._can_discard = False
        self._mark("discard")
        return None

    def _mark(self, action: str) -> None:
        self._tap.add(Marked(self._tap.clock(), action, self.number, self.task))
        log.info("episode %d: %s%s", self.number, action, self.task and f" ({self.task})")
