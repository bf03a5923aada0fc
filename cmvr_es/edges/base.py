"""What the two edges share: the device domain, operator commands, the status document and the log."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic

import trio

from cmvr_es.base.joints import Vector
from cmvr_es.base.pacing import Pacer
from cmvr_es.base.settings.common import EdgeSettings
from cmvr_es.control.modes import WAY_ON, Control
from cmvr_es.control.tick import Order
from cmvr_es.edges.cautions import cautions
from cmvr_es.edges.device import DeviceLoop, Link, Status
from cmvr_es.edges.heat import Heat, warm_motors
from cmvr_es.edges.status import EdgeStatus

log = logging.getLogger(__name__)

Document = dict[str, Any]
"""JSON-ready."""
Command = Callable[[Document], Awaitable[str | None]]
"""Takes the control socket's whole request. Returns None, or why it did not work."""
_POLL = 0.005
_ANSWER_TIMEOUT = 2.0


_SUCCESS = {
    Control.TORQUE_ON: ("holding", "floating", "aligning", "following", "engaged"),
    Control.ENGAGE: ("aligning", "engaged"),
    Control.CLEAR: ("passive", "holding", "floating", "aligning", "following", "engaged", "stopping"),
}
"""The modes that show that an order which takes time has worked."""


def widest_gap(names: Sequence[str], target: Vector, q: Vector) -> Document:
    """The status document's `alignment`. A gripper is left out, since it may keep hold of something."""
    gaps = {name: goal - x for name, goal, x in zip(names, target, q, strict=True)}
    joint = max(gaps, key=lambda name: 0.0 if name.endswith("gripper") else abs(gaps[name]))
    return {"joint": joint, "error": gaps[joint]}


def _way_on(status: EdgeStatus, heat: Sequence[Heat]) -> Control | None:
    """A motor that is still too hot would latch again, so until it has cooled the way on is to unload it."""
    if status.mode == "fault" and any(motor.is_too_hot for motor in heat):
        return Control.TORQUE_OFF if any(any(reading.driven) for reading in status.readings) else None
    return WAY_ON.get(status.mode)


class Edge(ABC, Generic[Link, Status]):
    name: str

    def __init__(self, settings: EdgeSettings, loop: DeviceLoop[Link, Status]) -> None:
        self.loop = loop
        self.commands: dict[str, Command] = {}
        """Control commands beyond those that the tick obeys."""
        self.command_keys: dict[str, tuple[str, ...]] = {}
        """What a request may have besides `command`, for the commands that take anything."""
        self._settings = settings
        self._cautions = list(cautions(settings, loop.arms, loop.schedule.rate_hz))

    @abstractmethod
    async def _run_link(self, task_status: trio.TaskStatus[None]) -> None: ...

    @abstractmethod
    def _describe(self, status: Status, document: Document) -> None:
        """Adds this edge's own keys to the status document."""

    @property
    def status(self) -> Status:
        status = self.loop.status
        assert status is not None, "`run` has not reported that it started"
        return status

    async def run(self, pacer: Pacer, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Runs until `loop.exit` is called, or a domain crashes. Either way the motors are stopped first."""
        for caution in self._cautions:
            log.warning("%s", caution)
        async with trio.open_nursery() as domains:

            async def device() -> None:
                await self.loop.run(pacer)
                domains.cancel_scope.cancel()

            domains.start_soon(device)
            while (status := self.loop.status) is None or status.settling:
                await trio.sleep(_POLL)
            domains.start_soon(self._log_changes)
            await domains.start(self._run_link)
            task_status.started()

    async def command(self, control: Control) -> str | None:
        """Gives an operator's command and waits for its outcome: None, or why it did not work."""
        ticket = self.loop.submit(Order(control))
        with trio.move_on_after(_ANSWER_TIMEOUT):
            while not (answer := self.loop.answer(ticket)):
                await trio.sleep(_POLL)
            refusal = str(answer.refusal) or None
            while control in _SUCCESS and not refusal and self.status.settling:
                await trio.sleep(_POLL)
            if refusal or control not in _SUCCESS or self.status.mode in _SUCCESS[control]:
                return refusal
            return self.status.reason or f"{control} was interrupted"
        if self.loop.answer(ticket):
            return f"{control} was taken, but has not finished: watch the status"
        return "the device thread does not answer: use the physical emergency stop"

    def document(self) -> Document:
        """The answer to `status`; docs/reference/control.md lists its keys."""
        status, timing, now = self.status, self.loop.schedule.timing(), trio.current_time()
        age, heat = now - status.tick.time, self._warm_motors(status)
        document: Document = {
            "edge": self.name,
            "mode": status.mode,
            "session": None,
            "reason": status.explanation,
            "next": _way_on(status, heat),
            "simulated": not self._settings.is_physical,
            "exiting": self.loop.exiting,
            "warnings": [
                *self._cautions,
                *(motor.warning for motor in heat),
                *filter(None, [status.warning]),
            ],
            "alignment": None,
            "time": status.tick.time,
            "loop": {
                "hz": timing.rate_hz,
                "ticks": timing.ticks,
                "late": timing.skipped + timing.overran,
                "worst_wake_ms": timing.worst_wake * 1000.0,
            },
            "arms": {
                side: {
                    "q": reading.q,
                    "dq": reading.dq,
                    "torque": reading.torque,
                    "temperature": reading.temperature,
                    "enabled": reading.driven,
                    "lost_replies": reading.lost_replies,
                }
                for side, reading in zip(self._settings.sides, status.readings, strict=True)
            },
        }
        if age * 1000.0 > self._settings.device.watchdog_ms:
            document["warnings"].append(f"the device thread has not ticked for {age:.2f} s")
        self._describe(status, document)
        return document

    def _warm_motors(self, status: Status) -> list[Heat]:
        arms = zip(self.loop.arms.values(), status.readings, strict=True)
        return [heat for arm in arms for heat in warm_motors(*arm, self._settings.temperature_limits)]

    async def _log_changes(self) -> None:
        """The device thread may not log, so its news is picked up here."""
        mode = reason = warning = None
        while True:
            status = self.status
            if (status.mode, explanation := status.explanation) != (mode, reason):
                level = logging.ERROR if status.mode in ("fault", "estop") else logging.INFO
                log.log(
                    level,
                    "%s%s",
                    status.mode,
                    f": {explanation}" if explanation and explanation != reason else "",
                )
                mode, reason = status.mode, explanation
            if warning != (warning := status.warning) and warning:
                log.warning("%s", warning)
            self.loop.log_news()
            await trio.sleep(0.05)
