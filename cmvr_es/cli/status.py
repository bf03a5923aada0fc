"""`cmvr-es status`: the panel of an edge that is already running."""

import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import trio
import typer
from rich.console import Console

from cmvr_es.base.errors import CmvrError
from cmvr_es.cli.console import JsonFlag, print_json
from cmvr_es.cli.ctl import EdgeOption, find_sockets
from cmvr_es.cli.options import ControlOption
from cmvr_es.edges.control import Answer, ask
from cmvr_es.edges.keys import has_keyboard, read_keys
from cmvr_es.tools.panel.guidance import Keyboard
from cmvr_es.tools.panel.history import History
from cmvr_es.tools.panel.render import edge_panel
from cmvr_es.tools.panel.screen import FRAME_PERIOD, Screen, alternate_screen

_EVERY_ROW = 200


def status(
    edge: EdgeOption = None,
    control: ControlOption = None,
    as_json: JsonFlag = False,
    once: Annotated[bool, typer.Option("--once", help="Print the panel once, even on a terminal.")] = False,
) -> None:
    """Show a running edge's panel. Space stops the edge; q closes only this view."""
    (path,) = find_sockets(control, edge)
    document = trio.run(_ask_status, path)
    if as_json:
        print_json(document)
    elif once or not sys.stdout.isatty():
        console = Console()
        console.print(edge_panel(document, History(), Keyboard.NONE, console.width, _EVERY_ROW))
    else:
        trio.run(_Viewer(path).run, document)


async def _ask_status(path: Path) -> Answer:
    if "edge" not in (document := await ask(path, "status")):
        raise CmvrError(f"what answers on {path} is not an edge. Name an edge's socket with --control.")
    return document


class _Viewer:
    def __init__(self, path: Path) -> None:
        self._path, self._has_keyboard = path, has_keyboard()
        self._screen = Screen(Keyboard.VIEWER if self._has_keyboard else Keyboard.NONE)
        self._failed_stop: list[str] = []

    async def run(self, first: Answer) -> None:
        self._screen.hear(trio.current_time(), first)
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
            async with trio.open_nursery() as nursery:

                def on_key(command: str) -> None:
                    if command == "estop":
                        nursery.start_soon(self._stop)
                    elif command == "quit":
                        nursery.cancel_scope.cancel()

                if self._has_keyboard:
                    nursery.start_soon(read_keys, on_key)
                nursery.start_soon(self._poll)
                nursery.start_soon(self._draw, nursery.cancel_scope)
                await anext(signals)
                nursery.cancel_scope.cancel()
        if self._failed_stop:
            raise CmvrError(*self._failed_stop)

    async def _stop(self) -> None:
        with trio.CancelScope(shield=True):  # Closing the view straight after a stop must not lose it.
            try:
                error = (await ask(self._path, "estop")).get("error")
            except CmvrError as failure:
                error = str(failure)
        self._failed_stop = [f"the last stop from here was NOT confirmed: {error}"] if error else []

    async def _poll(self) -> None:
        while True:
            await trio.sleep(FRAME_PERIOD)
            try:
                document = await _ask_status(self._path)
            except CmvrError as error:
                self._screen.lose(str(error))
            else:
                document["warnings"] += self._failed_stop
                self._screen.hear(trio.current_time(), document)

    async def _draw(self, view: trio.CancelScope) -> None:
        with suppress(OSError), alternate_screen() as live:  # Until the terminal hangs up.
            while True:
                live.update(self._screen.frame(trio.current_time(), *live.console.size), refresh=True)
                await trio.sleep(FRAME_PERIOD)
        view.cancel()
