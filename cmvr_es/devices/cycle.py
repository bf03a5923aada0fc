"""The device thread's period: read the arms, take Trio's newest word, step, command the arms, and report.

`run_robot` and `run_ume` do it all by themselves, without the GIL. For an arm whose backend is written in
Python, and on the mock clock, `edges.device` calls the same parts in the same order.
"""

from typing import Annotated

from cmvr_es.base.channels import Channel
from cmvr_es.base.compiled import compiled, entry
from cmvr_es.base.faults import Code, Fault
from cmvr_es.base.joints import Switch
from cmvr_es.base.native import Timespec, address_of, size_of
from cmvr_es.base.pacing import Schedule
from cmvr_es.base.records import MAX_ARMS, Array, Pointer, Record
from cmvr_es.base.ring import Ring
from cmvr_es.control.modes import STOPS
from cmvr_es.control.robot.controller import RobotController
from cmvr_es.control.tick import MAX_ORDERS, Order, Tick
from cmvr_es.control.ume.controller import UmeController
from cmvr_es.devices.damiao.driver import Driver
from cmvr_es.devices.remote import RemoteDriver

ORDER_LIFETIME = 0.25
"""Seconds. An order that would start something is void after this; a stop waits for as long as it takes."""


class Ticket(Record):
    number: int
    """Rises with each order, of whatever kind."""
    issued_at: float
    order: Order
    refusal: Fault


class Tickets(Record):
    """A place for each kind of order: bounded, and a stop can never be overwritten by anything else."""

    each: Annotated[Array[Ticket], MAX_ORDERS]


class Disables(Record):
    """Counts one arm's Disable batches, by whether the kernel took all of each in time."""

    sent: int
    failed: int

    @compiled
    def note(self, sent: bool) -> None:
        self.sent, self.failed = self.sent + (1 if sent else 0), self.failed + (0 if sent else 1)


class Cycle(Record):
    exiting: bool
    """Trio sets it, and never clears it."""
    link: Channel
    guidance: Channel
    imu: Channel
    deadman: Channel
    orders: Channel
    answers: Channel
    status: Channel
    outbox: Channel
    ring: Ring

    schedule: Schedule
    clock: Timespec
    drivers: Annotated[Array[Pointer[Driver]], MAX_ARMS]
    is_remote: bool
    """The arms have `remotes` in place of `drivers`."""
    remotes: Annotated[Array[Pointer[RemoteDriver]], MAX_ARMS]
    disables: Annotated[Array[Disables], MAX_ARMS]
    ticks: int
    posted: Tickets
    answered: Tickets
    has_answers: bool
    places: Annotated[Array[int], MAX_ORDERS]
    """Of each of the tick's orders among the tickets."""
    intents: int

    @compiled
    def read_arms(self, now: float, tick: Tick) -> None:
        for arm in range(tick.arm_count):
            driver = self.drivers[arm][0]
            driver.chain.port.receive()
            driver.read(now, tick.readings[arm])

    @compiled
    def command_arms(self, tick: Tick) -> None:
        for arm in range(tick.arm_count):
            driver, output = self.drivers[arm][0], tick.arms[arm]
            if output.switch == Switch.TORQUE_OFF:
                driver.prepare_disable(tick.time)
                driver.chain.port.send()
                self.disables[arm].note(driver.was_all_sent())
                continue
            driver.prepare_commands(tick.time, output.command)
            driver.chain.port.send()
            driver.note_commands_sent(tick.time)
            if output.switch == Switch.TORQUE_ON:
                driver.torque_on(tick.time)
            elif output.switch == Switch.CLEAR:
                driver.clear_fault()

    @compiled
    def read_remote_arms(self, now: float, tick: Tick) -> None:
        for arm in range(tick.arm_count):
            self.remotes[arm][0].read(now, tick.readings[arm])

    @compiled
    def command_remote_arms(self, tick: Tick) -> None:
        for arm in range(tick.arm_count):
            driver, output = self.remotes[arm][0], tick.arms[arm]
            driver.order(output.switch)
            sent = driver.send(tick.time, output.command)
            if output.switch == Switch.TORQUE_OFF:
                self.disables[arm].note(sent)

    @compiled
    def take_inputs(self, now: float, tick: Tick) -> None:
        tick.time, tick.number, tick.woke_late = now, self.ticks, self.schedule.lateness(now)
        tick.exiting, tick.order_count = self.exiting, 0
        self.deadman.fetch(address_of(tick.deadman), size_of(tick.deadman))
        self.has_answers = self.orders.fetch(address_of(self.posted), size_of(self.posted))
        while self.has_answers and self._take_oldest_order(tick):
            pass

    @compiled
    def _take_oldest_order(self, tick: Tick) -> bool:
        posted, answered, oldest = self.posted.each, self.answered.each, -1
        for place in range(MAX_ORDERS):
            number = posted[place].number
            if number > answered[place].number and (oldest < 0 or number < posted[oldest].number):
                oldest = place
        if oldest < 0:
            return False
        answered[oldest] = posted[oldest]
        ticket = answered[oldest]
        if ticket.order.control in STOPS or tick.time - ticket.issued_at < ORDER_LIFETIME:
            tick.orders[tick.order_count], self.places[tick.order_count] = ticket.order, oldest
            tick.order_count += 1
        else:
            ticket.refusal.set(Code.ORDER_EXPIRED)
        return True

    @compiled
    def report(self, ended: float, tick: Tick, address: int, size: int) -> None:
        """`address` and `size` are those of the edge's whole record, which holds `tick`."""
        tick.took, self.ticks = ended - tick.time, self.ticks + 1
        self.status.publish(address, size)
        self.ring.push(address, size)
        if self.has_answers:  # After the status, so that whoever has an answer can see its outcome.
            for index in range(tick.order_count):
                self.answered.each[self.places[index]].refusal = tick.refusals[index]
            self.answers.publish(address_of(self.answered), size_of(self.answered))

    @compiled
    def sleep(self, tick: Tick) -> None:
        self.clock.sleep_until(self.schedule.advance(tick.time, self.clock.now()))


@entry
def take_robot_inputs(cycle: Cycle, robot: RobotController, now: float) -> None:
    cycle.take_inputs(now, robot.io.tick)
    # Trio sends them the other way round, so the guidance is never older than the slot.
    cycle.link.fetch(address_of(robot.io.slot), size_of(robot.io.slot))
    cycle.guidance.fetch(address_of(robot.guidance), size_of(robot.guidance))


@entry
def report_robot(cycle: Cycle, robot: RobotController, ended: float) -> None:
    cycle.report(ended, robot.io.tick, address_of(robot.io), size_of(robot.io))


@compiled
def robot_period(cycle: Cycle, robot: RobotController, now: float) -> None:
    if cycle.is_remote:
        cycle.read_remote_arms(now, robot.io.tick)
    else:
        cycle.read_arms(now, robot.io.tick)
    take_robot_inputs(cycle, robot, now)
    robot.step()
    if cycle.is_remote:
        cycle.command_remote_arms(robot.io.tick)
    else:
        cycle.command_arms(robot.io.tick)
    report_robot(cycle, robot, cycle.clock.now())


@entry
def run_robot(cycle: Cycle, robot: RobotController) -> None:
    while not robot.io.tick.finished:
        robot_period(cycle, robot, cycle.clock.now())
        cycle.sleep(robot.io.tick)


@entry
def take_ume_inputs(cycle: Cycle, ume: UmeController, now: float) -> None:
    cycle.take_inputs(now, ume.io.tick)
    cycle.link.fetch(address_of(ume.io.robot), size_of(ume.io.robot))
    cycle.imu.fetch(address_of(ume.io.imu), size_of(ume.io.imu))


@entry
def report_ume(cycle: Cycle, ume: UmeController, ended: float) -> None:
    intent = ume.io.outputs.intent
    cycle.report(ended, ume.io.tick, address_of(ume.io), size_of(ume.io))
    if intent.number != cycle.intents:
        cycle.intents = intent.number
        cycle.outbox.publish(address_of(intent), size_of(intent))


@compiled
def ume_period(cycle: Cycle, ume: UmeController, now: float) -> None:
    cycle.read_arms(now, ume.io.tick)
    take_ume_inputs(cycle, ume, now)
    ume.step()
    cycle.command_arms(ume.io.tick)
    report_ume(cycle, ume, cycle.clock.now())


@entry
def run_ume(cycle: Cycle, ume: UmeController) -> None:
    while not ume.io.tick.finished:
        ume_period(cycle, ume, cycle.clock.now())
        cycle.sleep(ume.io.tick)
