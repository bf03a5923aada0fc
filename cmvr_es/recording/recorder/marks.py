"""The control commands that mark episodes. A discarded episode is only marked so, and stays in the file."""

import logging
from collections.abc import Awaitable, Callable
from typing import ClassVar

from cmvr_es.base.texts import task_mistake
from cmvr_es.edges.base import Command, Document
from cmvr_es.recording.entries import Marked
from cmvr_es.recording.recorder.scene import SceneWatch
from cmvr_es.recording.recorder.tap import Tap

log = logging.getLogger(__name__)


class Episodes:
    KEYS: ClassVar[dict[str, tuple[str, ...]]] = {
        f"episode-{act}": ("task",) for act in ("start", "discard", "success", "failure")
    } | {"episode-stop": ("task", "success")}
    """Only a start uses the task. Programs may send the same keys with each."""

    def __init__(
        self, tap: Tap, not_recording: Callable[[], str | None], resume: Callable[[], Awaitable[None]]
    ) -> None:
        """`not_recording` says why a mark would be lost, if it would. `resume` tries to mend that."""
        self.number, self.task, self.running = 0, "", False
        self._tap, self._not_recording, self._resume = tap, not_recording, resume
        self.scene: SceneWatch | None = None
        """It gives each episode its seed, and judges those that are stopped without a label."""
        self._can_discard = False

    def commands(self) -> dict[str, Command]:
        def command(act: Callable[[Document], str | None]) -> Command:
            async def run(request: Document) -> str | None:
                return self._not_recording() or act(request)

            return run

        return {
            "episode-start": self._start,
            "episode-stop": command(self._stop),
            "episode-discard": command(self._discard),
            "episode-success": command(lambda _: self._label(True)),
            "episode-failure": command(lambda _: self._label(False)),
        }

    def cut_off(self) -> None:
        """The file has ended, so its last episode can be marked no more."""
        self.running = self._can_discard = False

    async def _start(self, request: Document) -> str | None:
        task = request.get("task", self.task)
        if mistake := task_mistake(task):
            return mistake
        await self._resume()
        if refusal := self._not_recording():
            return refusal
        if self.running:
            return f"episode {self.number} is still running: send episode-stop or episode-discard first"
        self.number, self.task, self.running, self._can_discard = self.number + 1, task, True, True
        self._mark("start", seed=self.scene.look().seed if self.scene else None)
        return None

    def _stop(self, request: Document) -> str | None:
        if not isinstance(success := request.get("success"), bool | None):
            return "success must be true or false, or be left out"
        if not self.running:
            return "no episode is running: send episode-start first"
        self.running = False
        seen = self.scene.look() if self.scene else None
        self._mark("stop", seen.success if seen and success is None else success, seen.seed if seen else None)
        return None

    def _label(self, success: bool) -> str | None:
        """Stops the one that is running, or else labels the last."""
        if self.running:
            return self._stop({"success": success})
        if not self._can_discard:
            return "there is no episode to label"
        self._mark("label", success)
        return None

    def _discard(self, request: Document) -> str | None:
        """The one that is running, or else the last."""
        if not self._can_discard:
            return "there is no episode to discard"
        self.running = self._can_discard = False
        self._mark("discard")
        return None

    def _mark(self, action: str, success: bool | None = None, seed: int | None = None) -> None:
        self._tap.add(Marked(self._tap.clock(), action, self.number, self.task, success, seed))
        action += {True: ", a success", False: ", a failure", None: ""}[success]
        log.info("episode %d: %s%s", self.number, action, self.task and f" ({self.task})")
