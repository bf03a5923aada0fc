"""The terminal's alternate screen, showing the newest document for as long as it is new."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live

from cmvr_es.tools.panel.guidance import Keyboard
from cmvr_es.tools.panel.history import History
from cmvr_es.tools.panel.render import edge_panel, silent_panel
from cmvr_es.tools.panel.text import Document

FRAME_PERIOD = 0.125
STALE_AFTER = 1.0
"""Seconds."""


class Screen:
    def __init__(self, keyboard: Keyboard) -> None:
        self._keyboard, self._history = keyboard, History()
        self._status: Document | None = None
        self._heard_at = 0.0
        self._gone: str | None = "waiting for the edge"

    def hear(self, now: float, status: Document) -> None:
        self._status, self._heard_at, self._gone = status, now, None
        self._history.add(now, status)

    def lose(self, problem: str) -> None:
        self._gone = problem

    def frame(self, now: float, width: int, height: int) -> Group:
        silence = now - self._heard_at
        if self._status and not self._gone and silence < STALE_AFTER:
            return edge_panel(self._status, self._history, self._keyboard, width, height)
        problem = self._gone or f"no news from the edge for {silence:.0f} s"
        return silent_panel(self._status, problem, self._keyboard, width)


@contextmanager
def alternate_screen() -> Iterator[Live]:
    with Live(console=Console(), screen=True, auto_refresh=False) as live:
        yield live
