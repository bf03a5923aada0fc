"""The view's loop: a stage and then status documents come in, one a line, and pictures go to the page."""

import json
import os
import select
import sys
import time
from collections.abc import Iterator
from contextlib import redirect_stdout

from cmvr_es.tools.view.child import HOST
from cmvr_es.tools.view.handles import Handles
from cmvr_es.tools.view.legend import legend
from cmvr_es.tools.view.page import Page
from cmvr_es.tools.view.scene import Scene
from cmvr_es.tools.view.snapshot import STALE_AFTER, Snapshot
from cmvr_es.tools.view.stage import Stage

_FAREWELL = 0.2
"""Seconds for the last picture to reach the browsers."""


def serve(port: int) -> None:
    """Prints the page's address and then any wishes, one a line. Returns when standard input ends."""
    lines = _newest_lines(sys.stdin.fileno())
    stage = Stage.model_validate_json(next(line for line in lines if line))
    scene, seen = Scene(stage), Snapshot()
    with redirect_stdout(sys.stderr):  # viser prints a banner.
        page = Page(stage, HOST, port)
    handles = Handles(page.server, stage) if stage.draggable else None
    if handles:
        page.feed.on_grip = handles.slide
    print(f"http://{HOST}:{page.server.get_port()}", flush=True)

    def draw(has_ended: bool = False) -> None:
        now = time.monotonic()
        picture = scene.picture(seen, now)
        frame = {
            "title": stage.title,
            "html": legend(stage, seen, picture, now),
            "seen_at": seen.seen_at(now),
            "ended": has_ended,
            "grips": handles.closures if handles else {},
        }
        page.show(picture, frame)
        for wish in handles.update(seen.leader.q) if handles else ():
            print(wish.model_dump_json(), flush=True)

    for line in lines:
        if line:
            seen.take(json.loads(line))
        if page.server.get_clients():
            draw()
    if page.server.get_clients():
        draw(has_ended=True)
        page.server.flush()
        time.sleep(_FAREWELL)


def _newest_lines(descriptor: int) -> Iterator[bytes | None]:
    """Skips any backlog. Yields None during a silence, so that a frozen edge is drawn as stale."""
    unfinished = b""
    while True:
        if not select.select([descriptor], [], [], STALE_AFTER / 4.0)[0]:
            yield None
        elif chunk := os.read(descriptor, 1 << 20):
            *whole, unfinished = (unfinished + chunk).split(b"\n")
            yield whole[-1] if whole else None
        else:
            return
