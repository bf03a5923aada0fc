"""Moves the simulated wearer as the page asks. It runs on the edges' side of the pipe, and trusts no page."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import numpy as np
import trio
from pydantic import BaseModel, FiniteFloat, ValidationError

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.joints import Side
from cmvr_es.base.models.rigid_body import Array
from cmvr_es.tools.view.snapshot import Documents
from cmvr_es.tools.view.stage import Stage

Command = Callable[..., Awaitable[object]]
"""Gives ume-edge a control command, with its keys."""

_PERIOD, _FIRST_GLIDE = 0.05, 0.3
_SPEED = 1.2
"""rad/s. However fast the mouse is, the wearer stays well under the guard's speed limit."""
_GRIP = 2.0


class Wish(BaseModel):
    """One line from the page: where the wearer means one arm to be."""

    arm: Side
    q: tuple[FiniteFloat, ...]


class Wearer:
    def __init__(self, stage: Stage) -> None:
        self.dragged = trio.Event()
        """Set once a person has taken the hand. Whatever scripts the wearer must then stop."""
        self._ranges = stage.draggable
        self._goals: dict[Side, Array] = {}

    def hear(self, line: bytes, documents: Documents) -> None:
        """Ignores all but a whole pose for a rig that both its settings and its edges call simulated."""
        try:
            wish = Wish.model_validate_json(line)
        except ValidationError:
            return
        limits = self._ranges.get(wish.arm)
        if limits and len(wish.q) == len(limits[0]) and _is_simulated(documents):
            self._goals[wish.arm] = np.clip(wish.q, *limits)
            self.dragged.set()

    async def run(self, documents: Callable[[], Documents], command: Command) -> None:
        """Returns if ume-edge goes away, which whoever runs the edges will report."""
        await self.dragged.wait()
        with suppress(CmvrError):
            await self._lead(documents, command)

    async def _lead(self, documents: Callable[[], Documents], command: Command) -> None:
        aims: dict[Side, Array] = {}

        async def glide(side: Side, q: Array, seconds: float) -> None:
            aims[side] = q
            await command("wear", arm=side, q=q.tolist(), seconds=seconds, grip=_GRIP)

        for side, arm in documents()["ume"]["arms"].items():  # Every arm leaves its script.
            await glide(side, np.array(arm["q"]), _FIRST_GLIDE)
        await trio.sleep(_FIRST_GLIDE)
        while True:
            due = trio.current_time() + _PERIOD
            for side, goal in list(self._goals.items()):
                if (gap := np.abs(goal - aims[side]).max()) > 1e-6:
                    share = min(1.0, _SPEED * _PERIOD / gap)
                    await glide(side, aims[side] + share * (goal - aims[side]), _PERIOD)
            await trio.sleep_until(due)


def _is_simulated(documents: Documents) -> bool:
    return documents.keys() == {"ume", "robot"} and all(
        "simulation" in arm and arm["q"] for edge in documents.values() for arm in edge["arms"].values()
    )
