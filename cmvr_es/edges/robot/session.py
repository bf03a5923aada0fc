"""One client's session on the robot: receiver, watchdog, executor and state publisher."""

import contextlib
import math
from collections import deque
from collections.abc import Awaitable, Callable

import trio

from cmvr_es.base.errors import LinkError, ProtocolError
from cmvr_es.base.joint_records import Target
from cmvr_es.base.messages import (
    PROTOCOL_VERSION,
    ClientFrame,
    ClientKind,
    Command,
    Engage,
    Estop,
    Event,
    EventKind,
    Open,
    Opened,
    Release,
    RobotBody,
    RobotFrame,
)
from cmvr_es.base.pacing import sleeper
from cmvr_es.base.proposals import ControlFrame, ControlMode, Finding, Reason, Verdict, rejected
from cmvr_es.control.modes import Control
from cmvr_es.control.robot.records import Permit, Setpoint
from cmvr_es.control.tick import Order
from cmvr_es.edges.robot.planner_session import PlannerSession
from cmvr_es.edges.robot.shared import Executor, Robot
from cmvr_es.edges.robot.status import RobotStatus
from cmvr_es.wire.sequence import CONGESTED, RateLimit, SequenceTracker, Watchdog
from cmvr_es.wire.stream import RobotStream

HOLDER_RATE, OTHERS_RATE = 2000.0, 200.0
"""Messages a second from the lease holder, and from any other client. A second's worth may come at once."""
_NUMBERS_A_MESSAGE = 50
"""A control frame counts as four messages, plus one a proposal, one an obstacle, and one for this many."""
STATUS_PERIOD = 0.1
SEND_TIMEOUT = 1.0
_GOODBYE_TIMEOUT = 0.05


class Session:
    def __init__(
        self, robot: Robot, stream: RobotStream, session_id: str, kind: ClientKind, rate_hz: float, heard: int
    ) -> None:
        now = trio.current_time()
        self.id, self.kind = session_id, kind
        self.sequences = SequenceTracker()
        self.sequences.heard = heard
        self.heard_at = now
        self._robot, self._stream = robot, stream
        self._rate_hz = min(rate_hz or math.inf, robot.link.max_state_rate_hz)
        self._joints = sum(len(arm.joints) for arm in robot.arms)
        self.planner = PlannerSession(robot, session_id) if kind is ClientKind.PLANNER else None
        timeout = robot.settings.planner.watchdog if self.planner else robot.link.watchdog_ms / 1000.0
        self._oldest = timeout if self.planner else robot.link.max_round_trip_ms / 1000.0
        self._status_due = now
        self._watchdog = Watchdog(now, math.inf if kind is ClientKind.OBSERVER else timeout)
        self._watchdog.deadline += robot.link.max_round_trip_ms / 1000.0  # `Opened` has yet to arrive.
        self._allowance = RateLimit(now, HOLDER_RATE, HOLDER_RATE)
        self._events: deque[Event] = deque()
        self._estops_told = robot.status.estopped.number
        self._engagements = 0
        self._executor: Executor | None = None
        self._ignored = ""
        self._scope = trio.CancelScope()
        self._reason = "robot-edge is exiting"

    async def run(self) -> str:
        """Returns why the session ended."""
        try:
            await self._greet()  # Before anything that could end the session, so that `Opened` is first.
        except LinkError as error:
            return str(error)
        try:
            with self._scope:
                async with trio.open_nursery() as self._nursery:
                    self._nursery.start_soon(self._until_link_error, self._publish)
                    self._nursery.start_soon(self._until_link_error, self._receive)
                    self._nursery.start_soon(self._watch)
        finally:
            with trio.move_on_after(_GOODBYE_TIMEOUT, shield=True), contextlib.suppress(LinkError):
                await self._send_answers()
                await self._send(Event(EventKind.CLOSING, self._reason))
        return self._reason

    def release(self, reason: str, link_failed: bool = False) -> None:
        """Ends this session's engagement, if it has one, and tells its client why."""
        if executor := self._executor:
            self._executor = None
            self._events.append(Event(EventKind.RELEASED, reason, executor.permit.engagement))
            executor.end(reason, link_failed)
            if self.planner and self._watchdog.expired(trio.current_time()):
                self.planner.give_up(Finding(Verdict.TIMEOUT, Reason.HEARTBEAT, reason), always_answer=True)
            elif self.planner:
                self.planner.give_up(rejected(Reason.RELEASED, reason))

    def _end(self, reason: str) -> None:
        if not self._scope.cancel_called:
            self._reason = reason
            self.release(reason, link_failed=True)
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
            cost = _cost(frame.body) if isinstance(frame.body, ControlFrame) else 1.0
            if not self._allowance.allows(now, cost if self._executor else cost * HOLDER_RATE / OTHERS_RATE):
                raise ProtocolError(f"over {OTHERS_RATE:g} messages a second, or {HOLDER_RATE:g} engaged")
            if frame.session != self.id:
                raise ProtocolError(f"a frame carried another session's id, {frame.session[:20]!r}")
            age = self.sequences.accept(now, frame.sequence, frame.echo)
            if frame.body is not None and self.kind is not ClientKind.OBSERVER:
                await self._dispatch(now, frame, age)

    async def _dispatch(self, now: float, frame: ClientFrame, age: float) -> None:
        fresh = age <= self._oldest
        if not fresh:
            self._ignored = (
                f"; frames were {min(age, 99.0) * 1000:.0f} ms old, and the limit is {self._oldest * 1000:g}"
            )
        match frame.body:
            case Command() as command if not self.planner:
                fresh = self._command(now, frame.sequence, command, age) and fresh
            case ControlFrame() as control if self.planner:
                if control.mode is ControlMode.EMERGENCY_STOP:
                    self._robot.loop.submit(Order(Control.ESTOP, "from the planner", self.id))
                origin = self.sequences.sent_at(control.basis)
                self.planner.submit(
                    frame.sequence, control, origin, not fresh or (origin is None and control.basis > 0)
                )
            case Engage(engagement):
                await self._engage(engagement, fresh)
            case Release(reason):
                self.release(f"released by the {self.kind}: {reason}")
            case Estop(reason):  # However old it is.
                self._robot.loop.submit(Order(Control.ESTOP, f"from the {self.kind}: {reason}", self.id))
            case Open():
                raise ProtocolError("Open was sent twice")
            case _:
                fresh = fresh and bool(self.planner or not self._executor)
        if fresh:
            self._watchdog.feed(now)
            self.heard_at, self._ignored = now, ""
            if self.planner:
                self.planner.heard(now)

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
        if self.sequences.held_up(age) >= valid_for or age * 1000.0 > link.max_round_trip_ms:
            return False
        if executor := self._executor:
            executor.offer(Setpoint(sequence, now, now + valid_for, Target.of(command.q, command.dq)))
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
            return
        self._executor = executor = Executor(self._robot, outcome)
        if self.planner:
            self.planner.take(executor)
        await self._nursery.start(executor.run, self.planner.run if self.planner else None)

    async def _greet(self) -> None:
        watchdog = 0.0 if self.kind is ClientKind.OBSERVER else self._watchdog.timeout
        heartbeat = self._robot.settings.planner.heartbeat_ms / 1000.0 if self.planner else 0.0
        arms, cameras = self._robot.arms, tuple(camera.described for camera in self._robot.settings.camera)
        with trio.move_on_after(SEND_TIMEOUT):
            await self._send(Opened(PROTOCOL_VERSION, self._rate_hz, watchdog, arms, heartbeat, cameras))
            return
        raise LinkError(f"the {self.kind} has stopped reading")

    async def _publish(self) -> None:
        due = trio.current_time()
        with trio.CancelScope() as blocked:
            while True:
                blocked.deadline = trio.current_time() + SEND_TIMEOUT + 1.0 / self._rate_hz
                status = self._robot.status
                self._notice(status)
                while self._events:
                    await self._send(self._events.popleft())
                await self._send(self._robot.state(status, self._executor.permit if self._executor else None))
                if self.planner:
                    await self._send_answers()
                due = max(due + self._state_period(), trio.current_time())
                await sleeper()(due)
        raise LinkError(f"the {self.kind} has stopped reading")

    def _state_period(self) -> float:
        """A client that has fallen behind gets fewer states until it catches up; more would only queue."""
        behind = (
            self.kind is ClientKind.TELEOPERATOR
            and self.sequences.held_up(self.sequences.round_trip) > CONGESTED
        )
        return max(1.0 / self._rate_hz, CONGESTED if behind else 0.0)

    def _notice(self, status: RobotStatus) -> None:
        """Turns the servo thread's sticky news into events."""
        if (estop := status.estopped).number > self._estops_told:
            self._estops_told = estop.number
            if estop.session != self.id:
                self._events.append(Event(EventKind.ESTOP, estop.reason))
        if self._executor and (reason := self._executor.lost_because(status)):
            self.release(reason)

    async def _send_answers(self) -> None:
        if not (planner := self.planner):
            return
        planner.notice()
        if not planner.unsent and trio.current_time() >= self._status_due:
            planner.unsent.append(planner.answer)
        while planner.unsent:
            self._status_due = trio.current_time() + STATUS_PERIOD
            await self._send(planner.status(planner.unsent.popleft()))

    async def _send(self, body: RobotBody) -> None:
        await self._stream.send(RobotFrame(self.id, *self.sequences.stamp(trio.current_time()), body))


def _cost(frame: ControlFrame) -> float:
    """In messages. Decoding takes time, and another client may be holding the lease."""
    points = [point for proposal in frame.proposals for point in proposal.points]
    obstacles = frame.world.obstacles if frame.world else ()
    numbers = sum(4 + len(point.q) + len(point.dq) + len(point.ddq) for point in points)
    numbers += sum(
        len(o.size + o.position + o.velocity) + sum(4 + len(w.position) for w in o.path) for o in obstacles
    )
    cost = 4.0 + len(frame.proposals) + len(obstacles) + numbers / _NUMBERS_A_MESSAGE
    return min(cost, 0.9 * OTHERS_RATE)  # The largest frame, sent without the lease, still gets its answer.
