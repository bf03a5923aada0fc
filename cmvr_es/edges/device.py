"""The device domain: each period, read the arms, step the tick, and command the arms."""

import contextlib
import logging
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple

import trio

from cmvr_es.base.channels import LatestValue
from cmvr_es.base.joints import ServoCommand, Side, Switch, Vector, zeros
from cmvr_es.base.pacing import Pacer, Schedule
from cmvr_es.control.lowering import Lowering
from cmvr_es.control.modes import Control
from cmvr_es.devices.arm import RobotArm
from cmvr_es.edges.samples import STOPS, Deadman, Inputs, Link, Order, Outputs, Status, Tick

log = logging.getLogger(__name__)

ORDER_LIFETIME = 0.25
"""Seconds. An order that would start something is void after this; a stop waits for as long as it takes."""
OBSERVER_CRASHED = "an observer crashed, and control goes on without it: %r"


class LastResort(NamedTuple):
    """How the arms are left if the tick itself crashes."""

    hold: bool
    duration: float
    damping: Vector


@dataclass
class Ticket:
    """An order on its way to the device thread, which sets `refusal` and then `taken`."""

    order: Order
    issued_at: float
    number: int
    refusal: str | None = None
    taken: bool = False
    successor: "Ticket | None" = None
    """The same order, given again before this one was taken. Its outcome is this one's too."""

    def latest(self) -> "Ticket":
        ticket = self
        while ticket.successor and not ticket.taken:
            ticket = ticket.successor
        return ticket


class DeviceLoop(Generic[Link, Status]):
    """`cycle` belongs to the device thread, and never waits on Trio. The other methods belong to Trio."""

    def __init__(
        self,
        tick: Tick[Link, Status],
        arms: Mapping[Side, RobotArm],
        link: Link,
        rate_hz: float,
        last_resort: LastResort,
    ) -> None:
        self.link = LatestValue(link)
        self.deadman = LatestValue(Deadman())
        self.status: LatestValue[Status | None] = LatestValue(None)
        self.schedule = Schedule(rate_hz)
        self.ticked_at = 0.0
        self.exiting = False
        self.observers: list[Callable[[float, Inputs[Link], Outputs[Status]], None]] = []
        """Called in the device thread after each tick. They must not block. One that raises is dropped."""
        self.disable_failed_at_exit = False
        self.disables: deque[tuple[Side, bool]] = deque(maxlen=16)
        """Each Disable not yet logged, and whether the kernel took the whole batch in time."""
        self._observer_crashes: deque[Exception] = deque(maxlen=16)
        self._tick, self._arms, self._last_resort = tick, dict(arms), last_resort
        # One place for each kind of order: bounded, and a stop can never be overwritten by anything else.
        self._tickets: dict[tuple[Control, bool], Ticket] = {}
        self._issued = 0
        self._commands: dict[Side, ServoCommand] = {}
        self._crash: BaseException | None = None
        self._lowering: Lowering | None = None

    def submit(self, order: Order) -> Ticket:
        self._issued += 1
        ticket = Ticket(order, trio.current_time(), self._issued)
        if earlier := self._tickets.get(key := (order.control, order.session is None)):
            earlier.successor = ticket
        self._tickets[key] = ticket
        return ticket

    async def run(self, pacer: Pacer) -> None:
        """Returns once `exiting` is set and the motors are stopped. Being cancelled stops them too."""
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._exit_when_cancelled)
                await pacer(self.cycle, self.schedule)
                nursery.cancel_scope.cancel()
        finally:
            self.log_news()
        if self._crash:
            raise self._crash

    async def _exit_when_cancelled(self) -> None:
        try:
            await trio.sleep_forever()
        finally:
            self.exiting = True

    def log_news(self) -> None:
        """The device thread may not log, so Trio does it."""
        while self._observer_crashes:
            log.error(OBSERVER_CRASHED, self._observer_crashes.popleft())
        while self.disables:
            side, sent = self.disables.popleft()
            if sent:
                log.info("%s arm: Disable sent", side)
            else:
                log.error("%s arm: Disable could NOT be sent. Cut the motors' power.", side)
                self.disable_failed_at_exit |= self.exiting

    def cycle(self, now: float) -> bool:
        """One period. Returns whether to go on."""
        if self._crash is None:
            try:
                return self._step(now)
            except BaseException as error:
                self._crash, self.exiting = error, True
        return self._stop_without_the_tick(now)

    def _step(self, now: float) -> bool:
        tickets = self._take_tickets(now) if self._tickets else []
        readings = tuple([arm.read(now) for arm in self._arms.values()])
        orders = tuple([ticket.order for ticket in tickets])
        inputs = Inputs(readings, self.link.peek(), orders, self.exiting, self.deadman.peek())
        outputs = self._tick.step(now, inputs)
        self._share(outputs.status)
        for (side, arm), (command, switch) in zip(self._arms.items(), outputs.arms, strict=True):
            if switch is Switch.TORQUE_OFF:
                self.disables.append((side, arm.torque_off(now)))
                continue
            arm.servo(now, command)
            self._commands[side] = command
            if switch is Switch.TORQUE_ON:
                arm.torque_on(now)
            elif switch is Switch.CLEAR:
                arm.clear_fault(now)
        self.ticked_at = now
        for ticket, refusal in zip(tickets, outputs.refusals, strict=True):
            ticket.refusal, ticket.taken = refusal, True
        for observe in tuple(self.observers):
            try:
                observe(now, inputs, outputs)
            except Exception as error:
                self.observers.remove(observe)
                self._observer_crashes.append(error)
        return not outputs.finished

    def _share(self, status: Status) -> None:
        self.status.send(status)

    def _take_tickets(self, now: float) -> list[Ticket]:
        fresh = []
        for key in list(self._tickets):
            ticket = self._tickets.pop(key)
            if ticket.order.control in STOPS or now - ticket.issued_at < ORDER_LIFETIME:
                fresh.append(ticket)
            else:
                ticket.refusal, ticket.taken = "the device thread had stalled, so it was dropped", True
        return sorted(fresh, key=lambda ticket: ticket.number)

    def _stop_without_the_tick(self, now: float) -> bool:
        """Uses nothing but the last good command, since anything else may be what crashed."""
        hold, duration, damping = self._last_resort
        self._lowering = lowering = self._lowering or Lowering(now, duration, damping)
        for side, arm in list(self._arms.items()):
            with contextlib.suppress(Exception):  # An arm that cannot be lowered is still sent Disable.
                last, reading = self._commands[side], arm.read(now)
                if hold:
                    arm.servo(now, last._replace(dq=zeros(len(last.dq))))
                elif not lowering.finished(now, reading):
                    arm.servo(now, lowering.command(now, reading.q, last.torque))
                    continue
            del self._arms[side]
            if not hold:
                sent = False
                with contextlib.suppress(Exception):
                    sent = arm.torque_off(now)
                self.disables.append((side, sent))
        return bool(self._arms)
