"""`ArmTeleopService`: admits streams as sessions, or says why not."""

import contextlib
import logging
import secrets
from collections.abc import Mapping

import trio

from cmvr_es.base.errors import LinkError
from cmvr_es.base.messages import ClientKind, Open, Operation, OperationKind, Refusal, Refused, RobotFrame
from cmvr_es.edges.base import Command
from cmvr_es.edges.robot.home import go_home
from cmvr_es.edges.robot.session import Session
from cmvr_es.edges.robot.shared import Robot
from cmvr_es.wire.handshake import differences
from cmvr_es.wire.sequence import RateLimit
from cmvr_es.wire.stream import RobotStream

log = logging.getLogger(__name__)

OPEN_TIMEOUT = 2.0
MAX_OBSERVERS = MAX_CONTROLLERS = 4
"""Counted apart, so that observers can never keep a controlling client out."""


class ArmTeleopService:
    def __init__(self, robot: Robot, commands: Mapping[str, Command]) -> None:
        self.sessions: dict[str, Session] = {}
        self._robot, self._commands = robot, commands
        self._log_allowance: RateLimit | None = None

    @property
    def controller(self) -> Session | None:
        """The lease holder's session, or else the oldest that could take the lease."""
        if (holder := self._robot.lease.holder) and holder.session in self.sessions:
            return self.sessions[holder.session]
        return next((s for s in self.sessions.values() if s.kind is not ClientKind.OBSERVER), None)

    def refusals(self) -> list[Refusal]:
        return list(self._robot.refusals)

    async def operate(self, operation: Operation) -> str | None:
        session, kind = self.sessions.get(operation.session), operation.kind
        if session is None or session.kind is ClientKind.OBSERVER:
            return "only the live session of a planner or a teleoperator may ask for this"
        if kind is None:
            return "this robot does not know that operation: upgrade cmvr-es there"
        if kind is OperationKind.HOME:
            return await go_home(self._robot, lambda: operation.session in self.sessions)
        if not (command := self._commands.get(kind)):
            return "nothing is being recorded: start the edge with --record DIR"
        given = {"task": operation.task, "success": operation.success}
        return await command({key: value for key, value in given.items() if value is not None})

    async def teleoperate(self, stream: RobotStream) -> None:
        """Serves one stream to its end. Nothing that a client does makes it raise."""
        outcome = await self._admit(stream)
        if isinstance(outcome, list):
            self._log(logging.WARNING, f"refused a client: {'; '.join(outcome)}")
            with trio.move_on_after(OPEN_TIMEOUT), contextlib.suppress(LinkError):
                await stream.send(RobotFrame("", 1, 0, Refused(tuple(outcome))))
            return
        self.sessions[outcome.id] = outcome
        self._log(logging.INFO, f"session {outcome.id} opened for a client of kind {outcome.kind}")
        try:
            self._log(logging.INFO, f"session {outcome.id} ended: {await outcome.run()}")
        finally:
            del self.sessions[outcome.id]

    async def _admit(self, stream: RobotStream) -> Session | list[str]:
        try:
            with trio.fail_after(OPEN_TIMEOUT):
                first = await stream.receive()
        except trio.TooSlowError:
            return [f"no Open came within {OPEN_TIMEOUT:g} s"]
        except LinkError as error:
            return [str(error)]
        if not isinstance(request := first.body, Open):
            return ["the first frame must be Open"]
        if (reasons := differences(request, self._robot.arms)) or request.kind is None:
            return reasons
        observes = request.kind is ClientKind.OBSERVER
        most = MAX_OBSERVERS if observes else MAX_CONTROLLERS
        if sum((s.kind is ClientKind.OBSERVER) == observes for s in self.sessions.values()) >= most:
            return [f"the robot already has {most} sessions of this kind, which is its limit"]
        session_id = secrets.token_hex(4)
        return Session(self._robot, stream, session_id, request.kind, request.state_rate_hz, first.sequence)

    def _log(self, level: int, text: str) -> None:
        """A client that reconnects in a loop must not flood the log."""
        now = trio.current_time()
        self._log_allowance = self._log_allowance or RateLimit(now, per_second=1.0, burst=20.0)
        if self._log_allowance.allows(now):
            log.log(level, "%s", text)
