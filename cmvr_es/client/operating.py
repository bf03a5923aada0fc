"""What a client may ask of the robot as an operator would: episode marks, and home."""

from collections.abc import Awaitable, Callable

import numpy as np

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.messages import Operation, OperationKind
from cmvr_es.base.texts import task_mistake
from cmvr_es.client.link import Link

Operate = Callable[[Operation], Awaitable[str | None]]
"""Returns None, or why the robot did not do it."""


class Operator:
    """Each method raises `CmvrError` with the robot's reason if it is refused."""

    _link: Link
    _operate: Operate

    async def start_episode(self, task: str | None = None) -> None:
        """In the robot's recording. Without a task, the last one is kept."""
        if task is not None and (mistake := task_mistake(task)):
            raise InputError(f"{mistake}.")
        await self._ask(OperationKind.EPISODE_START, task=task)

    async def stop_episode(self, success: bool | None = None) -> None:
        """Without `success`, a simulated scene judges it, and otherwise it has no label."""
        if not isinstance(success, bool | np.bool_ | None):
            raise InputError(f"success is {success!r}. Give True or False, or leave it out.")
        await self._ask(OperationKind.EPISODE_STOP, success=None if success is None else bool(success))

    async def discard_episode(self) -> None:
        """The one that is running, or else the last."""
        await self._ask(OperationKind.EPISODE_DISCARD)

    async def _ask(self, kind: OperationKind, task: str | None = None, success: bool | None = None) -> None:
        link = self._link
        with link.waiting():
            await link.until(lambda: True)  # A lost session is raised as such.
            refusal = await self._operate(Operation(link.session_id, kind, task, success))
        if refusal:
            raise CmvrError(f"{kind}: {refusal}")
