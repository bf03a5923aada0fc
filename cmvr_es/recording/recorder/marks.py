"""The control commands that mark episodes. A discarded episode is only marked so, and stays in the file."""

import logging
from collections.abc import Callable

from cmvr_es.edges.base import Command, Document
from cmvr_es.recording.entries import Marked
from cmvr_es.recording.recorder.tap import Tap

log = logging.getLogger(__name__)

MAX_TASK = 500
"""Characters."""


class Episodes:
    def __init__(self, tap: Tap, not_recording: Callable[[], str | None]) -> None:
        """`not_recording` says why a mark would be lost, if it would."""
        self.number, self.task, self.running = 0, "", False
        self._tap, self._not_recording = tap, not_recording
        self._discarded = False

    def commands(self) -> dict[str, Command]:
        def command(act: Callable[[Document], str | None]) -> Command:
            async def run(request: Document) -> str | None:
                return self._not_recording() or act(request)

            return run

        acts = {"start": self._start, "stop": self._stop, "discard": self._discard}
        return {f"episode-{name}": command(act) for name, act in acts.items()}

    def _start(self, request: Document) -> str | None:
        task = request.get("task", self.task)
        if self.running:
            return f"episode {self.number} is still running: send episode-stop or episode-discard first"
        if not isinstance(task, str) or len(task) > MAX_TASK or not task.isprintable():
            return f"the task must be one line of text, of at most {MAX_TASK} characters"
        self.number, self.task, self.running, self._discarded = self.number + 1, task, True, False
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
        if not self.number or self._discarded:
            return "there is no episode to discard"
        self.running, self._discarded = False, True
        self._mark("discard")
        return None

    def _mark(self, action: str) -> None:
        self._tap.add(Marked(self._tap.clock(), action, self.number, self.task))
        log.info("episode %d: %s%s", self.number, action, self.task and f" ({self.task})")
