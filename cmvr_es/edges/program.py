"""An edge as a process: its domains, its operator, its observers, and a shutdown timed against a budget."""

import logging
import signal
import socket
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import trio

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.pacing import Pacer
from cmvr_es.control.modes import Control
from cmvr_es.edges.base import Document, Edge
from cmvr_es.edges.control import Answer, serve_control
from cmvr_es.edges.device import OBSERVER_CRASHED
from cmvr_es.edges.keys import has_keyboard, read_keys

log = logging.getLogger(__name__)

Observer = Callable[[], Awaitable[None]]
Annotator = Callable[[Document], None]
"""Adds to the status document."""


class Program:
    def __init__(self, edge: Edge[Any, Any], shutdown_budget: float) -> None:
        self.edge = edge
        self.observers: list[Observer] = []
        self.annotators: list[Annotator] = []
        self._budget = shutdown_budget
        self._exit_began: float | None = None

    def document(self) -> Document:
        document = self.edge.document()
        for annotate in self.annotators:
            annotate(document)
        return document

    @property
    def commands(self) -> list[str]:
        return [*Control, *self.edge.commands]

    async def handle(self, command: str, request: Answer) -> Answer:
        if command not in (known := ["status", *self.commands]):
            return {"ok": False, "error": f"unknown command {command[:40]!r}: use {', '.join(known)}"}
        mistake = self._unknown_keys(command, request)
        if mistake and command != Control.ESTOP:  # No mistake in a request may keep an arm from stopping.
            return self._refused(command, mistake)
        if command == "status":
            return {"ok": True, **self.document()}
        extra = self.edge.commands.get(command)
        if error := await (extra(request) if extra else self.edge.command(Control(command))):
            return self._refused(command, error)
        return {"ok": True, "mode": self.edge.status.mode} | ({"warning": mistake} if mistake else {})

    def _unknown_keys(self, command: str, request: Answer) -> str | None:
        allowed = self.edge.command_keys.get(command, ())
        if not (unknown := [repr(key[:40]) for key in request if key not in ("command", *allowed)]):
            return None
        takes = f"only {', '.join(allowed)}" if allowed else "no other key"
        return f"unknown key {', '.join(unknown[:10])}: {command} takes {takes}"

    def _refused(self, command: str, error: str) -> Answer:
        log.warning("%s refused: %s", command, error)
        return {"ok": False, "error": error}

    async def run(self, pacer: Pacer, control: socket.socket) -> None:
        """In the main thread, for the signals. Raises if anything crashed, or stopping failed or was slow."""
        try:
            async with trio.open_nursery() as supervisor:
                guard = await supervisor.start(self._guard_exit)
                try:
                    await self._run_domains(pacer, control)
                finally:
                    guard.cancel()
        finally:
            took = 0.0 if self._exit_began is None else trio.current_time() - self._exit_began
            log.info("stopped in %.2f s, of a budget of %g s", took, self._budget)
        if self.edge.loop.disable_failed_at_exit:
            raise CmvrError("the motors may still be enabled. Cut their power.")
        if took > self._budget:
            raise CmvrError(f"shutdown took {took:.2f} s, over device.shutdown_budget_s. Check the motors.")

    async def _run_domains(self, pacer: Pacer, control: socket.socket) -> None:
        async with trio.open_nursery() as nursery:

            async def run_edge(task_status: trio.TaskStatus[None]) -> None:
                await self.edge.run(pacer, task_status)
                nursery.cancel_scope.cancel()

            await nursery.start(run_edge)
            nursery.start_soon(serve_control, control, self.handle)
            if has_keyboard():
                nursery.start_soon(read_keys, lambda command: nursery.start_soon(self._on_key, command))
            nursery.start_soon(run_contained, self.observers)

    async def _on_key(self, command: str) -> None:
        if command == "quit":
            self._begin_exit("the q key")
        else:
            await self.handle(command, {})

    def _begin_exit(self, why: str) -> None:
        if self._exit_began is None:
            log.info("%s: stopping the motors", why)
            self._exit_began = trio.current_time()
            self.edge.loop.exit()
        else:
            log.warning("already stopping; cutting it short would drop the arm")

    async def _guard_exit(self, task_status: trio.TaskStatus[trio.CancelScope]) -> None:
        """Holds off signals until the motors are stopped. Only past the budget may one end the process."""
        with trio.CancelScope(shield=True) as scope:
            with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
                task_status.started(scope)
                while self._exit_began is None or trio.current_time() < self._exit_began + self._budget:
                    with trio.move_on_after(0.05):
                        self._begin_exit(signal.Signals(await anext(signals)).name)
                    if self.edge.loop.exiting and self._exit_began is None:
                        self._begin_exit("a crash")
            log.error("shutdown is over its budget: use the physical emergency stop. A signal now ends this.")
            signal.signal(signal.SIGINT, signal.SIG_DFL)


async def run_contained(observers: Sequence[Observer]) -> None:
    """A crash in an observer is reported, and stops nothing."""

    async def contain(observer: Observer) -> None:
        try:
            await observer()
        except Exception as error:
            log.error(OBSERVER_CRASHED, error)

    async with trio.open_nursery() as nursery:
        for observer in observers:
            nursery.start_soon(contain, observer)
