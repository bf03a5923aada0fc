"""One arm of Damiao motors, as the device thread drives it. The port's own calls go between these."""

import math

from cmvr_es.base.compiled import compiled, entry
from cmvr_es.base.faults import Code
from cmvr_es.base.joint_records import MotorCommand, Reading
from cmvr_es.base.records import Record
from cmvr_es.devices.arm import ArmSetup
from cmvr_es.devices.damiao.chain import MotorChain
from cmvr_es.devices.damiao.procedures import Goal, Procedure


class Driver(Record):
    chain: MotorChain
    procedure: Procedure
    is_worn: bool
    """A follower may be holding something up, so it is adopted as it is found.

    The exoskeleton is disabled.
    """
    watchdog: float
    commanded_at: float

    def __init__(self, setup: ArmSetup, is_worn: bool) -> None:
        self.chain, self.is_worn = MotorChain(setup, may_be_enabled=not is_worn), is_worn
        self.watchdog, self.commanded_at = setup.device.watchdog_ms / 1000.0, -math.inf
        self.procedure.begin(self.chain, Goal.STARTUP)

    @entry
    def read(self, now: float, reading: Reading) -> None:
        """After the port has received."""
        chain, procedure = self.chain, self.procedure
        if now - self.commanded_at >= self.watchdog and chain.driven_count():
            chain.latch_code(Code.LOCAL_WATCHDOG, value=now - self.commanded_at)
        chain.collect(now)
        if procedure.is_running():
            procedure.advance(chain, now)
        reading.count, reading.time, reading.lost_replies = chain.count, math.inf, chain.lost_replies
        for joint in range(chain.count):
            motor = chain.motors[joint]
            reading.time = min(reading.time, motor.measured_at)
            reading.q[joint], reading.dq[joint], reading.torque[joint] = motor.q, motor.dq, motor.torque
            reading.temperature[joint], reading.driven[joint] = motor.temperature, motor.driven
        reading.busy, reading.fault = procedure.is_running(), chain.fault
        if reading.busy and procedure.goal == Goal.CLEAR:
            reading.fault.clear()

    @entry
    def prepare_commands(self, now: float, command: MotorCommand) -> None:
        self.chain.prepare_commands(now, command)

    @entry
    def note_commands_sent(self, now: float) -> None:
        self.chain.expect_replies(now)
        if not self.chain.port.was_late:
            self.commanded_at = now

    @compiled
    def prepare_disable(self, now: float) -> None:
        self.procedure.end(self.chain)
        self.chain.prepare_disable(now)

    @compiled
    def was_all_sent(self) -> bool:
        port = self.chain.port
        return port.sent == port.outgoing.count and not port.was_late and not port.failure.code

    @compiled
    def torque_on(self, now: float) -> None:
        if self.is_worn and now - self.commanded_at >= self.watchdog:
            self.chain.latch_code(Code.NO_FRESH_COMMAND)
        if not self.chain.fault.code and not self.procedure.is_running():
            self.procedure.begin(self.chain, Goal.ENABLE)

    @compiled
    def clear_fault(self) -> None:
        if self.chain.fault.code:
            self.procedure.begin(self.chain, Goal.CLEAR)
