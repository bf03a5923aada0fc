"""One client's session on the robot: receiver, watchdog, executor and state publisher."""

import contextlib
import math
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import trio

from cmvr_es.config.robot import RobotLinkSettings
from cmvr_es.edges.device import DeviceLoop
from cmvr_es.edges.robot.samples import Authority, RobotStatus, Setpoint
from cmvr_es.edges.samples import Order
from cmvr_es.errors import LinkError, ProtocolError
from cmvr_es.joints import joined
from cmvr_es.messages import (
    PROTOCOL_VERSION,
    ArmIdentity,
    ClientFrame,
    ClientKind,
    Command,
    EffortSource,
    Engage,
    Estop,
    Event,
    EventKind,
    Open,
    Opened,
    Release,
    RobotBody,
    RobotFrame,
    State,
)
from cmvr_es.safety.lease import Lease, Permit
from cmvr_es.safety.link import CONGESTED, Ledger, RateLimit, Watchdog
from cmvr_es.safety.modes import Control
from cmvr_es.wire.stream import RobotStream

HOLDER_RATE, OTHERS_RATE = 2000.0, 200.0
"""Messages a second from the lease holder, and from any other client. A second's worth may come at once."""
SEND_TIMEOUT = 1.0
_GOODBYE_TIMEOUT = 0.05


@dataclass(frozen=True)
class Robot:
    """What all sessions share."""

    loop: DeviceLoop[Authority, RobotStatus]
    link: RobotLinkSettings
    arms: tuple[ArmIdentity, ...]
    effort_source: EffortSource
    lease: Lease = field(default_factory=Lease)

    @property
    def status(self) -> RobotStatus:
        status = self.loop.status.peek()
        assert status is not None, "the server starts after the first tick"
        return status


@dataclass
class _Executor:
    permit: Permit
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    reason: str = "robot-edge is exiting"


class Session:
    def __init__(
        self, robot: Robot, stream: RobotStream, session_id: str, kind: ClientKind, rate_hz: float, heard: int
    ) -> None:
        now = trio.current_time()
        self.id, self.kind = session_id, kind
        self.ledger = Ledger()
        self.ledger.heard = heard
        self.heard_at = now
        self._robot, self._stream = robot, stream
        self._rate_hz = min(rate_hz or math.inf, robot.link.max_state_rate_hz)
        self._joints = sum(len(arm.joints) for arm in robot.arms)
        self._watchdog = Watchdog(
            now, math.inf if kind is ClientKind.OBSERVER else robot.link.watchdog_ms / 1000
        )
        self._watchdog.deadline += robot.link.max_round_trip_ms / 1000.0  # `Opened` has yet to arrive.
        self._allowance = RateLimit(now, HOLDER_RATE, HOLDER_RATE)
        self._events: deque[Event] = deque()
        self._estops_told = robot.status.estopped.number
        self._engagements = 0
        self._executor: _Executor | None = None
        self._ignored = ""
        self._scope = trio.CancelScope()
        self._reason = "robot-edge is exiting"

    async def run(self) -> str:
        """Returns why the session ended."""
        try:
            with self._scope:
                async with trio.open_nursery() as self._nursery:
                    self._nursery.start_soon(self._until_link_error, self._publish)
                    self._nursery.start_soon(self._until_link_error, self._receive)
                    self._nursery.start_soon(self._watch)
        finally:
            with trio.move_on_after(_GOODBYE_TIMEOUT, shield=True), contextlib.suppress(LinkError):
                await self._send(Event(EventKind.CLOSING, self._reason))
        return self._reason

    def release(self, reason: str) -> None:
        """Ends this session's engagement, if it has one, and tells its client why."""
        if executor := self._executor:
            self._executor, executor.reason = None, reason
            self._events.append(Event(EventKind.RELEASED, reason, executor.permit.engagement))
            executor.scope.cancel()

    def _end(self, reason: str) -> None:
        if not self._scope.cancel_called:
            self._reason = reason
            self.release(reason)
            self._scope.cancel()

    async def _until_link_error(self, task: Callable[[], Awaitable[None]]) -> None:
        try:
            await task()
        except LinkError as error:
            self._end(str(error))

    async def _watch(self) -> None:
        watchdog = self._watchdog
        while not watchdog.expired(now := trio.current_time()):
            await trio.sleep_until(min(watchdog.deadline, now + watchdog.timeout))  # The first one is longer.
        silence = f"nothing usable from the {self.kind} for {watchdog.timeout * 1000:g} ms"
        self._end(f"link watchdog: {silence}{self._ignored}")

    async def _receive(self) -> None:
        while True:
            frame = await self._stream.receive()
            now = trio.current_time()
            if not self._allowance.allows(now, 1.0 if self._executor else HOLDER_RATE / OTHERS_RATE):
                raise ProtocolError(f"over {OTHERS_RATE:g} messages a second, or {HOLDER_RATE:g} engaged")
            if frame.session != self.id:
                raise ProtocolError(f"a frame carried another session's id, {frame.session[:20]!r}")
            age = self.ledger.accept(now, frame.sequence, frame.echo)
            if frame.body is not None and self.kind is not ClientKind.OBSERVER:
                await self._dispatch(now, frame, age)

    async def _dispatch(self, now: float, frame: ClientFrame, age: float) -> None:
        fresh = age * 1000.0 <= self._robot.link.max_round_trip_ms
        if not fresh:
            self._ignored = f"; frames were {min(age, 99.0) * 1000:.0f} ms old, over max_round_trip_ms"
        match frame.body:
            case Command() as command:
                fresh = self._command(now, frame.sequence, command, age) and fresh
            case Engage(engagement):
                await self._engage(engagement, fresh)
            case Release(reason):
                self.release(f"released by the {self.kind}: {reason}")
            case Estop(reason):  # However old it is.
                self._robot.loop.submit(Order(Control.ESTOP, f"from the {self.kind}: {reason}", self.id))
            case Open():
                raise ProtocolError("Open was sent twice")
            case _:
                fresh = fresh and not self._executor
        if fresh:
            self._watchdog.feed(now)
            self.heard_at, self._ignored = now, ""

    def _command(self, now: float, sequence: int, command: Command, age: float) -> bool:
        """Returns whether the command was still valid."""
        if not len(command.q) == len(command.dq) == self._joints:
            raise ProtocolError(
                f"a command had {len(command.q)} positions, {len(command.dq)} velocities; not {self._joints}"
            )
        if not math.isfinite(sum(command.q) + sum(command.dq)):
            raise ProtocolError("a command held NaN or infinity")
        link = self._robot.link
        valid_for = min(command.valid_for, link.max_valid_for_ms / 1000.0)
        # One that was held up for longer than its validity has expired already.
        if self.ledger.held_up(age) >= valid_for or age * 1000.0 > link.max_round_trip_ms:
            return False
        if executor := self._executor:
            setpoint = Setpoint(sequence, now, now + valid_for, command.q, command.dq)
            self._robot.loop.link.send(Authority(executor.permit, setpoint))
        return True

    async def _engage(self, engagement: int, fresh: bool) -> None:
        if engagement <= self._engagements:
            raise ProtocolError(f"engagement {engagement} came after {self._engagements}; it must increase")
        self._engagements = engagement
        self.release("a new engagement took over")
        if not fresh or self._watchdog.expired(trio.current_time()):
            outcome: Permit | str = "the request to engage was too old when it arrived"
        else:
            outcome = self._robot.lease.acquire(self.id, self.kind, engagement)
        if isinstance(outcome, str):
            self._events.append(Event(EventKind.RELEASED, outcome, engagement))
        else:
            self._executor = _Executor(outcome)
            await self._nursery.start(self._execute, self._executor)

    async def _execute(self, executor: _Executor, task_status: trio.TaskStatus[None]) -> None:
        """The permit is in the servo thread's slot only while this task lives, however it ends."""
        slot, permit = self._robot.loop.link, executor.permit
        try:
            with executor.scope:
                if self._robot.lease.holder == permit:
                    slot.send(Authority(permit))
                task_status.started()
                await trio.sleep_forever()
        finally:
            self._robot.lease.release(permit)
            if slot.peek().permit == permit:
                slot.send(Authority(reason=executor.reason))

    async def _publish(self) -> None:
        watchdog = 0.0 if self.kind is ClientKind.OBSERVER else self._watchdog.timeout
        await self._send(Opened(PROTOCOL_VERSION, self._rate_hz, watchdog, self._robot.arms))
        due = trio.current_time()
        with trio.CancelScope() as blocked:
            while True:
                blocked.deadline = trio.current_time() + SEND_TIMEOUT + 1.0 / self._rate_hz
                status = self._robot.status
                self._notice(status)
                while self._events:
                    await self._send(self._events.popleft())
                await self._send(self._state(status))
                due = max(due + self._state_period(), trio.current_time())
                await trio.sleep_until(due)
        raise LinkError(f"the {self.kind} has stopped reading")

    def _state_period(self) -> float:
        """A client that has fallen behind gets fewer states until it catches up; more would only queue."""
        behind = (
            self.kind is not ClientKind.OBSERVER and self.ledger.held_up(self.ledger.round_trip) > CONGESTED
        )
        return max(1.0 / self._rate_hz, CONGESTED if behind else 0.0)

    def _notice(self, status: RobotStatus) -> None:
        """Turns the servo thread's sticky news into events."""
        if (estop := status.estopped).number > self._estops_told:
            self._estops_told = estop.number
            if estop.session != self.id:
                self._events.append(Event(EventKind.ESTOP, estop.reason))
        if self._executor and status.ended.epoch >= self._executor.permit.epoch:
            self.release(status.ended.reason)

    def _state(self, status: RobotStatus) -> State:
        readings, source, permit = status.readings, self._robot.effort_source, status.permit
        now = trio.current_time()
        age = min(now - min([reading.time for reading in readings]), 1000.0)
        verified = source is not EffortSource.NONE
        return State(
            now - age,
            age,
            status.mode,
            permit.engagement if self._executor and permit == self._executor.permit else 0,
            joined([reading.q for reading in readings]),
            joined([reading.dq for reading in readings]),
            status.reference,
            joined([reading.torque for reading in readings]) if verified else (),
            status.effort if verified else (),
            source,
            status.effort_valid and age * 1000.0 <= self._robot.link.max_valid_for_ms,
        )

    async def _send(self, body: RobotBody) -> None:
        await self._stream.send(RobotFrame(self.id, *self.ledger.stamp(trio.current_time()), body))
