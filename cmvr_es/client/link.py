"""Keeps one session alive, and remembers the newest that the robot has said."""

from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Self, TypeVar

import trio

from cmvr_es.base.errors import LinkError
from cmvr_es.base.messages import (
    ClientBody,
    Engage,
    Event,
    EventKind,
    Heartbeat,
    Open,
    Release,
    State,
    Status,
)
from cmvr_es.base.proposals import ControlFrame, Finding, Reason, rejected
from cmvr_es.client.errors import ASK_AGAIN, LeaseError, LeaseLostError, ThinkTimeoutError
from cmvr_es.client.values import RobotState, encodable
from cmvr_es.wire.session import ClientSession
from cmvr_es.wire.stream import Connect

SILENCE = 3.0
"""Seconds for which the robot may say nothing, or read nothing, before the link counts as lost."""
CLOSED = "this connection is closed: use it inside its `with` block"
_OPEN_RECEIPTS = 256

T = TypeVar("T")


@dataclass
class Receipt:
    """One control frame's fate, filled in as the robot tells it."""

    sequence: int
    status: Status | None = None
    """The one that first answered it."""
    cut_short: Finding | None = None
    over: bool = False
    """It was refused or replaced, or the arm has come to rest."""
    replaces: bool = True
    """If accepted, it takes the place of what is running."""


class Link:
    def __init__(self, session: ClientSession, think_timeout: float) -> None:
        self.opened, self.session_id = session.opened, session.id
        self.state: RobotState | None = None
        self.status: Status | None = None
        self.newest: Receipt | None = None
        """Of the last frame that the gate accepted."""
        self._session, self._think_timeout = session, think_timeout
        self._receipts: deque[Receipt] = deque(maxlen=_OPEN_RECEIPTS)
        self._engagement = self._granted = 0
        self._released: str | None = None
        self._wants_lease = False
        self._failure: LinkError | None = None
        self._calls = 0
        self._called_at = self._beat_at = trio.current_time()
        self._starved = False
        self._news = trio.lowlevel.ParkingLot()
        self._sending = trio.StrictFIFOLock()
        self._nursery: trio.Nursery

    @property
    def has_lease(self) -> bool:
        return self._wants_lease and self._released is None and self._failure is None

    def check_lease(self) -> None:
        if self._failure:
            raise self._failure
        if not self._wants_lease:
            raise LeaseError("this program does not hold the lease: call acquire() first")
        if self._released is not None:
            raise LeaseLostError(f"the lease was lost: {self._released}{ASK_AGAIN}")

    async def acquire(self) -> None:
        if not self.has_lease:
            self._engagement += 1
            self._wants_lease, self._released, self.newest = True, None, None
            await self.send(Engage(self._engagement))
        await self.until(lambda: self._granted == self._engagement or self._released is not None)
        if self._released is not None:
            self._wants_lease = False
            raise LeaseError(f"could not take the lease: {self._released}")

    async def release(self, reason: str) -> None:
        held, self._wants_lease = self.has_lease, False
        if held:
            await self.send(Release(reason))
            await self.until(lambda: self._released is not None)

    async def submit(self, frame: ControlFrame) -> tuple[Receipt, Status]:
        """Returns once the gate has answered."""
        receipt = await self.send(encodable(frame))
        return receipt, await self.until(lambda: receipt.status)

    async def send(self, body: ClientBody) -> Receipt:
        async with self._turn_to_send():
            receipt = Receipt(self._session.sequences.sent + 1)
            if isinstance(body, ControlFrame):
                receipt.replaces = not body.is_world_only
                self._receipts.append(receipt)
            # Shielded, because half a message would break the stream.
            with trio.move_on_after(SILENCE, shield=True) as blocked, self._noting_failure():
                if not self._failure:
                    await self._session.send(body)
            if blocked.cancelled_caught:
                self._fail(LinkError(f"the robot has read nothing for {SILENCE:g} s"))
        if self._failure:
            raise self._failure
        return receipt

    @asynccontextmanager
    async def _turn_to_send(self) -> AsyncIterator[None]:
        """The lock's own `async with` would let every other task run before the message leaves."""
        await trio.lowlevel.checkpoint_if_cancelled()
        try:
            self._sending.acquire_nowait()
        except trio.WouldBlock:
            await self._sending.acquire()
        try:
            yield
        finally:
            self._sending.release()
        await trio.lowlevel.cancel_shielded_checkpoint()

    async def until(self, condition: Callable[[], T | None]) -> T:
        """Returns its first true value. Waiting here is the sign of life that keeps up the heartbeat."""
        with self.waiting():
            await trio.lowlevel.checkpoint()
            while not self._failure:
                if value := condition():
                    return value
                await self._news.park()
            raise self._failure

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """The program is in a call, and so is not hung."""
        self._calls += 1
        try:
            yield
        finally:
            self._calls -= 1
            self._called_at = trio.current_time()

    def start(self, task: Callable[..., Awaitable[None]], *arguments: object) -> None:
        """Runs it until the link is closed."""
        if self._failure:
            raise self._failure
        self._nursery.start_soon(task, *arguments)

    def wake(self) -> None:
        """Has each `until` look at its condition again."""
        self._news.unpark_all()

    async def _listen(self) -> None:
        while True:
            with trio.move_on_after(SILENCE) as silence:
                body, _ = await self._session.receive()
            if silence.cancelled_caught:
                raise LinkError(f"the robot has said nothing for {SILENCE:g} s")
            match body:
                case State():
                    self._granted, self.state = body.engagement, self._public(body)
                case Status():
                    self._note(body)
                case Event(EventKind.RELEASED, reason, self._engagement):
                    self._released = reason
            self._news.unpark_all()

    def _public(self, state: State) -> RobotState:
        return RobotState(
            *(
                state.time + state.age,
                state.age,
                state.mode,
                state.q,
                state.dq,
                state.reference,
                state.torque,
            ),
            state.effort if state.effort_valid else (),
            self.session_id,
            self._session.sequences.heard,
        )

    def _note(self, status: Status) -> None:
        self.status, answer = status, status.answer
        receipt = next((r for r in reversed(self._receipts) if r.sequence == answer.sequence), None)
        if receipt and receipt.status is None:
            receipt.status, receipt.over = status, not answer.gate.accepted
            if answer.gate.accepted and receipt.replaces:
                if (older := self.newest) and not older.over:
                    older.cut_short = older.cut_short or rejected(Reason.SUPERSEDED, "another command came")
                    older.over = True
                self.newest = receipt
        elif self.newest and self.newest.sequence == answer.sequence and not answer.gate.accepted:
            self.newest.cut_short = answer.gate
        if self.newest and not status.running:
            self.newest.over = True

    async def _beat(self) -> None:
        while period := self.opened.heartbeat:  # An observer has none.
            if not self._is_hung():
                self._starved |= self._is_overdue()
                self._beat_at = trio.current_time()
                await self.send(Heartbeat())
            await trio.sleep(period)

    def _is_hung(self) -> bool:
        quiet_for = 0.0 if self._calls else trio.current_time() - self._called_at
        return self.has_lease and quiet_for > self._think_timeout

    def _is_overdue(self) -> bool:
        return 0.0 < self.opened.watchdog <= trio.current_time() - self._beat_at

    def _fail(self, error: LinkError) -> None:
        if self._failure:
            return
        if (
            self._wants_lease
            and self._is_overdue()
            and self._beat_at - self._called_at > (self._think_timeout - self.opened.watchdog)
        ):
            error = ThinkTimeoutError(
                f"this program held the lease and made no call for over {self._think_timeout:g} s, so the "
                "robot stopped. Connect again; if the policy is only slow, raise think_timeout."
            )
        elif self._starved or self._is_overdue():
            error = LinkError(
                f"{error}. This program was too busy to send heartbeats: under Trio, run slow work "
                "with trio.to_thread.run_sync."
            )
        self._failure = error
        self._news.unpark_all()

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except LinkError as error:
            self._fail(error)

    async def _keep(self, task: Callable[[], Awaitable[None]]) -> None:
        """A lost link is raised by the caller's next call, and never cancels the caller."""
        with self._noting_failure():
            await task()

    @classmethod
    @asynccontextmanager
    async def open(cls, connect: Connect, request: Open, think_timeout: float) -> AsyncIterator[Self]:
        """Errors from the block come out as they are, not in a group."""
        failure: BaseException | None = None
        async with connect() as stream:
            link = cls(await ClientSession.open(stream, request), think_timeout)
            async with trio.open_nursery() as nursery:
                link._nursery = nursery
                nursery.start_soon(link._keep, link._listen)
                nursery.start_soon(link._keep, link._beat)
                try:
                    yield link
                    with link._noting_failure():  # So that the next program finds the lease free.
                        await link.release("it has finished")
                except (Exception, KeyboardInterrupt, SystemExit) as error:
                    failure = error
                finally:
                    link._failure = LinkError(CLOSED)
                    link._news.unpark_all()
                    nursery.cancel_scope.cancel()
        if failure:
            raise failure
