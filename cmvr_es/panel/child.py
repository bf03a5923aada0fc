"""Runs the panel's process, and feeds it."""

import json
import subprocess
import sys
from collections.abc import Callable, Mapping
from typing import Any

import trio

FRAME_PERIOD = 0.125


async def show_panel(document: Callable[[], Mapping[str, Any]]) -> None:
    """Runs until it is cancelled. Raises if the panel's process ends first."""
    process = await trio.lowlevel.open_process([sys.executable, "-m", "cmvr_es.panel"], stdin=subprocess.PIPE)
    assert process.stdin is not None
    try:
        while True:
            await process.stdin.send_all(json.dumps(document()).encode() + b"\n")
            await trio.sleep(FRAME_PERIOD)
    finally:
        with trio.move_on_after(2.0, shield=True):
            await process.stdin.aclose()
            await process.wait()
        process.kill()
