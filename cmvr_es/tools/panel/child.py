"""Runs the panel's process, and feeds it."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

import trio

from cmvr_es.base.errors import CmvrError
from cmvr_es.edges.keys import TerminalMode
from cmvr_es.tools.panel.screen import FRAME_PERIOD
from cmvr_es.tools.panel.text import Document

_ORDINARY_SCREEN_WITH_CURSOR = b"\x1b[?1049l\x1b[?25h"


async def show_panel(document: Callable[[], Document], mode: TerminalMode | None) -> None:
    """Runs until it is cancelled. Raises if the panel's process ends first."""
    command = [sys.executable, "-m", "cmvr_es.tools.panel", repr(mode)]
    process = await trio.lowlevel.open_process(command, stdin=subprocess.PIPE)
    assert process.stdin is not None
    try:
        while True:
            await process.stdin.send_all(json.dumps(document()).encode() + b"\n")
            await trio.sleep(FRAME_PERIOD)
    except trio.BrokenResourceError:
        raise CmvrError("the panel's process has ended; the keys still work") from None
    finally:
        with trio.move_on_after(2.0, shield=True):
            await process.stdin.aclose()
            await process.wait()
        process.kill()
        if process.returncode != 0:
            with suppress(OSError):
                os.write(sys.stdout.fileno(), _ORDINARY_SCREEN_WITH_CURSOR)
