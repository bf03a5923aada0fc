"""Sends each frame's words and time to browser.js, which judges its age, and hears what that sends back.

A browser may be on another computer, so it keeps telling us its own time. That was sent before it arrived, so
the offset between the clocks that we work out can make a frame seem older than it is, and never newer.
"""

import json
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from html import escape
from importlib.resources import files
from typing import Annotated, Any

import viser
from pydantic import BaseModel, Field, FiniteFloat, ValidationError
from viser._messages import GuiUpdateMessage, RunJavascriptMessage

from cmvr_es.base.joints import Side

OLDEST = 0.9
"""Seconds from an arm's reading until the page turns grey, which leaves it time to say so within one."""
_OFFSETS_KEPT = 20
"""The best of these is used, so that one slow message does not age the picture."""


class _Clock(BaseModel):
    page: Annotated[str, Field(max_length=20)]
    time: FiniteFloat


class _Grip(BaseModel):
    side: Side
    closure: FiniteFloat


class Feed:
    """viser has no public way to run a script or to hear from one, so its version is pinned."""

    def __init__(self, server: viser.ViserServer) -> None:
        self.on_grip: Callable[[Side, float], None] = lambda _side, _closure: None
        """Called on viser's thread."""
        self._carrier = server.gui.add_html("")
        self._offsets: dict[int, deque[float]] = {}
        self._clocks: dict[int, tuple[str, float]] = {}
        """By connection: the page's name for itself, and how far its clock is ahead of ours, at least."""
        script, style = (
            (files(__package__) / f"browser.{kind}").read_text("utf-8") for kind in ("js", "css")
        )
        options = json.dumps({"style": style, "oldest": OLDEST})
        server._websock_server.queue_message(RunJavascriptMessage(f"const options = {options};\n{script}"))
        server._websock_server.register_handler(GuiUpdateMessage, self._hear)
        server.on_client_disconnect(self._forget)

    def send(self, frame: Mapping[str, Any]) -> None:
        """It queues behind the poses that were set before it, so it cannot vouch for any that lag."""
        text = json.dumps(
            {**frame, "clocks": dict(self._clocks.copy().values()), "sent_at": time.monotonic()}
        )
        self._carrier.content = f'<div id="frame" data-frame="{escape(text)}"></div>'

    async def _hear(self, connection: int, message: GuiUpdateMessage) -> None:
        with suppress(ValidationError):
            if message.uuid == "clock":
                clock = _Clock.model_validate(message.updates)
                offsets = self._offsets.setdefault(connection, deque(maxlen=_OFFSETS_KEPT))
                offsets.append(clock.time - time.monotonic())
                self._clocks[connection] = clock.page, max(offsets)
            elif message.uuid == "grip":
                grip = _Grip.model_validate(message.updates)
                self.on_grip(grip.side, grip.closure)

    async def _forget(self, client: viser.ClientHandle) -> None:
        self._offsets.pop(client.client_id, None)
        self._clocks.pop(client.client_id, None)
