"""`RobotArm`s made of Damiao motors on one CAN-FD bus: the UME exoskeleton and the OpenArm.

An edge whose buses are all sockets runs their `Driver`s in its compiled loop, and calls none of this in a
tick.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from cmvr_es.base.faults import Code
from cmvr_es.base.joint_records import MotorCommand, Reading
from cmvr_es.base.joints import ArmReading, ServoCommand
from cmvr_es.base.messages import EffortSource
from cmvr_es.devices.arm import ArmSetup, Capabilities, RobotArm, ServoStyle
from cmvr_es.devices.damiao.classic import answers_in_classic_frames, classic_rate_hz
from cmvr_es.devices.damiao.driver import Driver
from cmvr_es.devices.frames import EXTENDED_FLAG, FD_FLAGS
from cmvr_es.devices.port import CanPort, OpenBus, is_classic

MAX_RATE_HZ = 1000.0
"""Eight commands and eight replies fill up to 89% of a 1 and 5 Mbit/s bus at this rate."""
ENTRIES = (Driver.read, Driver.prepare_commands, Driver.note_commands_sent)
"""What `read` and `servo` need compiled."""


class DamiaoArm(RobotArm):
    is_worn: bool

    def __init__(self, setup: ArmSetup, open_bus: OpenBus, adapter_mismatch: Callable[[], str] = str) -> None:
        """`adapter_mismatch` says what is wrong with the adapter that has just been opened, if anything."""
        self.calibration, self._adapter_mismatch = setup.calibration, adapter_mismatch
        names = setup.model.joint_names
        self.capabilities = Capabilities(
            names, ServoStyle.TIMED_GROUP, MAX_RATE_HZ, EffortSource.MOTOR_CURRENT
        )
        self.driver = Driver(setup, self.is_worn)
        self._bus = CanPort(setup.interface, open_bus, setup.clock, self.driver.chain.port)
        self._reading, self._command = Reading(), MotorCommand()
        self._check_adapter()

    def fit_to_bus(self) -> None:
        """Before the first tick, and it blocks. On a classic bus it lowers `capabilities.max_rate_hz`."""
        motors = len(self.capabilities.joints)
        if answers_in_classic_frames(self._bus, motors):
            self._bus.port.is_classic = True
            self.capabilities = replace(
                self.capabilities, max_rate_hz=min(MAX_RATE_HZ, classic_rate_hz(motors))
            )

    @property
    def is_classic(self) -> bool:
        return self._bus.port.is_classic

    @property
    def has_socket(self) -> bool:
        return self._bus.port.descriptor >= 0

    def read(self, now: float) -> ArmReading:
        self.read_into(now, self._reading)
        return self._reading.plain()

    def read_into(self, now: float, reading: Reading) -> None:
        if not self._bus.receive_whole():
            self._receive_each()
        self.driver.read(now, reading)

    def _receive_each(self) -> None:
        incoming, messages = self._bus.port.incoming, self._bus.receive()
        incoming.count, frames = len(messages), incoming.frames
        for index, message in enumerate(messages):
            frame, length = frames[index], len(message.data)
            frame.id = message.arbitration_id | EXTENDED_FLAG * message.is_extended_id
            frame.length, frame.data[:length] = length, message.data
            frame.flags = 0 if is_classic(message) else FD_FLAGS

    def servo(self, now: float, command: ServoCommand) -> None:
        if not math.isfinite(sum(map(sum, command))):
            raise ValueError(f"a servo command is not finite: {command}")
        if self.is_worn and any(command.kp):
            raise ValueError("the exoskeleton must never be given a position gain: a person is wearing it")
        self._command.take(command)
        self.servo_checked(now, self._command)

    def servo_checked(self, now: float, command: MotorCommand) -> None:
        """For a command that has passed the last check, which is what the compiled loop sends too."""
        self.driver.prepare_commands(now, command)
        self._send()
        self.driver.note_commands_sent(now)

    def torque_on(self, now: float) -> None:
        self.driver.torque_on(now)

    def torque_off(self, now: float) -> bool:
        self.driver.prepare_disable(now)
        self._send()
        return self.driver.was_all_sent()

    def clear_fault(self, now: float) -> None:
        self.reopen_if_failed()
        self.driver.clear_fault()

    def reopen_if_failed(self) -> None:
        """From any thread. It must come before a clear, which trusts the bus again."""
        if self._bus.failure:
            self._bus.reopen()
            self._check_adapter()  # Adapters that were plugged in again may have traded names.

    def _check_adapter(self) -> None:
        mismatch = self._adapter_mismatch()
        self.driver.chain.wrong_adapter.set(Code.WRONG_ADAPTER if mismatch else Code.NONE, text=mismatch)

    def close(self) -> None:
        self._bus.close()

    def _send(self) -> None:
        if self._bus.send_whole():
            return
        port = self._bus.port
        frames = port.outgoing.frames[: port.outgoing.count]
        port.sent = self._bus.send([(frame.id, frame.payload) for frame in frames], port.deadline)


class OpenArm(DamiaoArm):
    is_worn = False


class UmeRobotArm(DamiaoArm):
    """One arm of the exoskeleton. It starts passive, and is only ever commanded in torque and damping."""

    is_worn = True
