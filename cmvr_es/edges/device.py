"""The device domain: starts the device thread, talks to it, and stops the motors if its step crashes."""

import contextlib
import ctypes
import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, Generic, NamedTuple, TypeVar

import trio

from cmvr_es.base.channels import Channel, FromDevice, ToDevice
from cmvr_es.base.joints import Side, Switch
from cmvr_es.base.pacing import Clock, Pacer, Schedule, edge_clock
from cmvr_es.base.records import Record
from cmvr_es.control.last_check import LastCheck
from cmvr_es.control.lowering import Lowering
from cmvr_es.control.modes import Control
from cmvr_es.control.tick import MAX_ORDERS, Deadman, Order, Tick
from cmvr_es.devices.arm import RobotArm
from cmvr_es.devices.cycle import Cycle, Disables, Ticket, Tickets
from cmvr_es.devices.damiao.arm import DamiaoArm
from cmvr_es.devices.driver_process import DriverProcess
from cmvr_es.devices.remote import RemoteArm
from cmvr_es.edges.status import EdgeStatus

log = logging.getLogger(__name__)

OBSERVER_CRASHED = "an observer crashed, and control goes on without it: %r"

Link = TypeVar("Link")
Status = TypeVar("Status", bound=EdgeStatus)


class LastResort(NamedTuple):
    """How the arms are left if the step itself crashes."""

    hold: bool
    lowering: Lowering
    checks: Sequence[LastCheck]


class DeviceLoop(ABC, Generic[Link, Status]):
    """`run_period` belongs to the device thread, and never waits on Trio. The rest belongs to Trio."""

    record_type: ClassVar[type[Record]]
    """Of each tick, in the status channel and the recorder's ring."""
    link: ToDevice[Link]

    def __init__(
        self, tick: Tick, arms: Mapping[Side, RobotArm], rate_hz: float, last_resort: LastResort
    ) -> None:
        self.cycle = cycle = Cycle(schedule=Schedule(rate_hz), status=Channel(self.record_type))
        cycle.deadman, cycle.orders, cycle.answers = Channel(Deadman), Channel(Tickets), Channel(Tickets)
        self.schedule = cycle.schedule
        self.deadman: ToDevice[Deadman] = ToDevice(Deadman(), cycle.deadman.send)
        self.disable_failed_at_exit = False
        self._records, self._answers = (
            FromDevice(cycle.status, self.record_type),
            FromDevice(cycle.answers, Tickets),
        )
        self._newest: tuple[Record, Status | None] = (self._records.peek(), None)
        self._tick, self.arms, self._last_resort = tick, dict(arms), last_resort
        self._tickets, self._issued = Tickets(), 0
        self._logged = [Disables() for _ in arms]
        self._on_sockets = [arm for arm in arms.values() if isinstance(arm, DamiaoArm) and arm.has_socket]
        for index, arm in enumerate(self._on_sockets):
            cycle.drivers[index] = ctypes.pointer(arm.driver)  # type: ignore[assignment]
        cycle.is_remote = all(isinstance(arm, RemoteArm) for arm in arms.values())
        for index, remote in enumerate(arm for arm in arms.values() if isinstance(arm, RemoteArm)):
            cycle.remotes[index] = ctypes.pointer(remote.driver)  # type: ignore[assignment]
        self._is_compiled = False
        self._clock: Clock = lambda: tick.time
        self._crash: BaseException | None = None
        self._unstopped = dict(enumerate(arms.values()))

    @abstractmethod
    def _describe(self, record: Record) -> Status: ...

    @abstractmethod
    def _step(self, now: float) -> None:
        """Takes Trio's inputs, and steps."""

    @abstractmethod
    def _report(self, ended: float) -> None: ...

    @abstractmethod
    def _run_compiled(self) -> None: ...

    @property
    def status(self) -> Status | None:
        """As of the newest tick, once there has been one."""
        if (record := self._records.peek()) is not self._newest[0]:
            self._newest = record, self._describe(record)
        return self._newest[1]

    @property
    def exiting(self) -> bool:
        return self.cycle.exiting

    def exit(self) -> None:
        """The step then stops the motors, as the settings ask."""
        self.cycle.exiting = True

    def submit(self, order: Order) -> Ticket:
        """The same order, given again before this one is taken, takes its place."""
        if order.control is Control.CLEAR and self._is_compiled:
            for arm in self._on_sockets:
                arm.reopen_if_failed()
        self._issued += 1
        self._tickets.each[_place(order)] = ticket = Ticket(self._issued, trio.current_time(), order)
        self.cycle.orders.send(self._tickets)
        return ticket

    def answer(self, ticket: Ticket) -> Ticket | None:
        """The ticket, or one that took its place, with any refusal.

        None until the device thread has taken it.
        """
        answered = self._answers.peek().each[_place(ticket.order)]
        return answered if answered.number >= ticket.number else None

    async def run(self, pacer: Pacer) -> None:
        """Returns once it has been told to exit and the motors are stopped.

        Being cancelled stops them too.
        """
        self._clock, all_compiled = (
            edge_clock(),
            self.cycle.is_remote or len(self._on_sockets) == len(self.arms),
        )
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._exit_when_cancelled)
                await pacer(self.run_period, self.schedule, self._run_all_periods if all_compiled else None)
                nursery.cancel_scope.cancel()
        finally:
            self.log_news(is_last=True)
        if self._crash:
            raise self._crash

    async def _exit_when_cancelled(self) -> None:
        try:
            await trio.sleep_forever()
        finally:
            self.exit()

    def log_news(self, is_last: bool = False) -> None:
        """The device thread may not log, so Trio does it."""
        for index, (side, arm) in enumerate(self.arms.items()):
            before, self._logged[index] = self._logged[index], self.cycle.disables[index].copy()
            if self._logged[index].sent > before.sent:
                log.info("%s arm: Disable sent", side)
            if self._logged[index].failed > before.failed:
                log.error("%s arm: Disable could NOT be sent. Cut the motors' power.", side)
                self.disable_failed_at_exit |= self.exiting
            for is_confirmed in arm.confirmations(is_last) if isinstance(arm, DriverProcess) else ():
                if is_confirmed:
                    log.info("%s arm: every drive's status word confirms that it is disabled", side)
                else:
                    log.error("%s arm: NOT every drive confirms that it is disabled. Cut their power.", side)
                    self.disable_failed_at_exit |= self.exiting

    def _run_all_periods(self) -> None:
        self._is_compiled = True
        try:
            self._run_compiled()
        except BaseException as error:
            self._crash = error
            self.exit()

    def run_period(self, now: float) -> bool:
        """One period, through the `RobotArm` interface. Returns whether to go on."""
        if self._crash is None:
            try:
                return not self._tick.finished and self._run_period(now)
            except BaseException as error:
                self._crash = error
                self.exit()
        return self._stop_without_the_step(now)

    def _run_period(self, now: float) -> bool:
        tick = self._tick
        for index, arm in enumerate(self.arms.values()):
            if isinstance(arm, DamiaoArm):
                arm.read_into(now, tick.readings[index])
            else:
                tick.readings[index].take(arm.read(now))
        self._step(now)
        for index, arm in enumerate(self.arms.values()):
            output = tick.arms[index]
            if (switch := output.switch) is Switch.TORQUE_OFF:
                self.cycle.disables[index].note(arm.torque_off(now))
                continue
            if isinstance(arm, DamiaoArm):
                arm.servo_checked(now, output.command)
            else:
                arm.servo(now, output.command.plain())
            if switch is Switch.TORQUE_ON:
                arm.torque_on(now)
            elif switch is Switch.CLEAR:
                arm.clear_fault(now)
        self._report(self._clock())
        return not tick.finished

    def _stop_without_the_step(self, now: float) -> bool:
        """Uses nothing but the last good command, since anything else may be what crashed."""
        self._last_resort.lowering.begin(now)
        for index, arm in list(self._unstopped.items()):
            with contextlib.suppress(Exception):  # An arm that cannot be lowered is still sent Disable.
                if self.cycle.ticks and not arm.capabilities.has_brakes and self._ease(now, index, arm):
                    continue
            del self._unstopped[index]
            if not self._last_resort.hold:
                sent = False
                with contextlib.suppress(Exception):
                    sent = arm.torque_off(now)
                self.cycle.disables[index].note(sent)
        return bool(self._unstopped)

    def _ease(self, now: float, index: int, arm: RobotArm) -> bool:
        """Returns whether the arm is still being lowered."""
        hold, lowering, checks = self._last_resort
        reading, last = self._tick.readings[index], self._tick.arms[index].command
        reading.take(arm.read(now))
        if not hold and lowering.finished(now, reading):
            return False
        wanted = last.copy()
        wanted.dq[: last.count] = (0.0,) * last.count
        if not hold:
            lowering.command(now, reading, last.torque, wanted)
        arm.servo(now, checks[index].screen(wanted, reading, not hold, self.schedule.period).plain())
        return not hold


def _place(order: Order) -> int:
    return MAX_ORDERS - 1 if order.session else list(Control).index(order.control)
