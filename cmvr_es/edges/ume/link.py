"""`UmeTeleopTask`: keeps a session with the robot, and carries the haptic loop's intent over it."""

import logging
from collections.abc import Awaitable, Callable

import trio
from trio_util import wait_any

from cmvr_es.base.errors import LinkError
from cmvr_es.base.messages import (
    PROTOCOL_VERSION,
    ArmIdentity,
    ClientKind,
    Command,
    Engage,
    Estop,
    Event,
    EventKind,
    Heartbeat,
    Open,
    Release,
    State,
)
from cmvr_es.base.settings.ume import UmeLinkSettings
from cmvr_es.control.modes import Control
from cmvr_es.control.tick import Order
from cmvr_es.control.ume.records import Intent
from cmvr_es.edges.ume.loop import UmeHapticLoop
from cmvr_es.edges.ume.status import RobotView
from cmvr_es.wire.sequence import CONGESTED, Watchdog
from cmvr_es.wire.session import ClientSession
from cmvr_es.wire.stream import Connect

log = logging.getLogger(__name__)

HEARTBEAT_PERIOD = 0.02
FIRST_BACK_OFF, LONGEST_BACK_OFF = 0.05, 1.0
_LASTING_SESSION = 2.0
"""Seconds. Only a session that has lasted this long resets the back-off."""


class UmeTeleopTask:
    def __init__(
        self, loop: UmeHapticLoop, connect: Connect, link: UmeLinkSettings, arms: tuple[ArmIdentity, ...]
    ) -> None:
        self._loop, self._connect, self._link = loop, connect, link
        self._request = Open(PROTOCOL_VERSION, ClientKind.TELEOPERATOR, link.state_rate_hz, arms)

    async def run(self) -> None:
        back_off, logged, estops_heard = FIRST_BACK_OFF, None, 0
        while True:
            began = trio.current_time()
            try:
                async with self._connect() as stream:
                    session = await ClientSession.open(stream, self._request)
                    log.info("session %s opened with the robot", session.id)
                    logged = None
                    running = _Session(self._loop, session, self._link, estops_heard)
                    problem, estops_heard = await running.run(), running.estops_heard
            except LinkError as error:
                problem = str(error)
                self._loop.link.send(RobotView(problem=problem))
            if problem != logged:
                log.warning("no session: %s", logged := problem)
            if trio.current_time() - began >= _LASTING_SESSION:
                back_off = FIRST_BACK_OFF
            await trio.sleep(back_off)
            back_off = min(2.0 * back_off, LONGEST_BACK_OFF)


class _Session:
    """Sender, receiver and watchdog. When one of them ends, the others are cancelled."""

    def __init__(
        self, loop: UmeHapticLoop, session: ClientSession, link: UmeLinkSettings, estops_heard: int
    ) -> None:
        self._loop, self._session, self._link = loop, session, link
        self._watchdog = Watchdog(trio.current_time(), link.watchdog_ms / 1000.0)
        self._max_round_trip = link.max_round_trip_ms / 1000.0
        self._ignored = ""
        self._problem: str | None = None
        self._engagement = 0
        self._commanded_at = 0.0
        self.estops_heard = estops_heard
        """How many of this edge's the robot is known to have heard."""
        intent = loop.outbox.peek()
        # One that no earlier session got through is owed for as long as it is latched.
        self._estops_told = max(estops_heard, intent.estops - intent.is_estopped)
        self._told_in = 0

    async def run(self) -> str:
        """Returns why the session ended."""
        try:
            await wait_any(*(self._noting(task) for task in (self._send, self._receive, self._watch)))
        finally:
            self._problem = self._problem or "ume-edge is exiting"
            self._loop.link.send(RobotView(problem=self._problem))
        return self._problem

    def _noting(self, task: Callable[[], Awaitable[None]]) -> Callable[[], Awaitable[None]]:
        async def run() -> None:
            try:
                await task()
            except LinkError as error:
                self._problem = self._problem or str(error)

        return run

    async def _watch(self) -> None:
        while not self._watchdog.expired(trio.current_time()):
            await trio.sleep_until(self._watchdog.deadline)
        raise LinkError(f"link watchdog: no usable state for {self._link.watchdog_ms:g} ms{self._ignored}")

    async def _receive(self) -> None:
        session, sequences, released = self._session, self._session.sequences, None
        while True:
            body, age = await session.receive()
            if self._told_in and sequences.acknowledged >= self._told_in:
                self.estops_heard = self._estops_told
            if isinstance(body, State):
                if age > self._max_round_trip:
                    self._ignored = (
                        f"; the round trip was {min(age, 99.0) * 1000:.0f} ms, over link.max_round_trip_ms"
                    )
                    continue
                self._watchdog.feed(now := trio.current_time())
                view = RobotView(
                    session.id,
                    body,
                    now,
                    sequences.held_up(age),
                    sequences.round_trip,
                    released,
                    "it was replaced",
                )
                self._loop.link.send(view)
            elif isinstance(body, Event) and body.kind is EventKind.RELEASED:
                released = body
            elif isinstance(body, Event) and body.kind is EventKind.ESTOP:
                self._loop.submit(Order(Control.ESTOP, body.reason, session.id))

    async def _send(self) -> None:
        await self._tell_estop(self._loop.outbox.peek())
        await self._session.send(Heartbeat())
        while True:
            intent = None
            with trio.move_on_after(HEARTBEAT_PERIOD):
                intent = await self._loop.outbox.receive()
            if intent is None or not await self._say(intent):
                await self._session.send(Heartbeat())

    async def _tell_estop(self, intent: Intent) -> None:
        if intent.estops > self._estops_told:
            self._estops_told, self._told_in = intent.estops, self._session.sequences.sent + 1
            await self._session.send(Estop("estop given at the exoskeleton"))

    async def _say(self, intent: Intent) -> bool:
        """Returns whether commands are flowing, which makes a heartbeat needless."""
        session = self._session
        await self._tell_estop(intent)
        # An engagement belongs to the session in which it was asked for, and never carries over.
        engagement = intent.engagement if intent.session == session.id else 0
        if engagement != self._engagement:
            self._engagement = engagement
            await session.send(Engage(engagement) if engagement else Release(str(intent.reason)))
        now = trio.current_time()
        valid_for = self._link.valid_for_ms / 1000.0 - (now - intent.sampled_at)
        unanswered = session.sequences.unanswered_for(now)
        if not engagement or valid_for <= 0.0 or unanswered > self._max_round_trip:
            return False
        if session.sequences.held_up(unanswered) > CONGESTED and now - self._commanded_at < CONGESTED:
            return True  # The robot is behind. Fewer commands let it catch up; more would only queue.
        self._commanded_at = now
        await session.send(Command(valid_for, intent.target.positions, intent.target.velocities))
        return True
