"""An arm whose driver runs elsewhere: in a process of its own, or in the simulator's thread.

A maker's SDK blocks, and may hold the GIL while it does. So the device thread only trades fixed records with
it, over a socket, in compiled code, and judges for itself whether the answers still come.
"""

import math
import socket
from typing import Annotated

from cmvr_es.base import texts
from cmvr_es.base.compiled import compiled, entry
from cmvr_es.base.faults import Code, Fault
from cmvr_es.base.joint_records import MotorCommand, Reading
from cmvr_es.base.joints import ArmReading, ServoCommand, Switch
from cmvr_es.base.native import address_of, receive_bytes, send_bytes, size_of
from cmvr_es.base.records import Array, Byte, Name, Record
from cmvr_es.devices.arm import ArmSetup, Capabilities, RobotArm

AT_ONCE = int(socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)
MOST_WAITING = 64
"""Records that are taken from the socket in one go."""
_LONGEST_WORDS = 480
_LEAST_UNANSWERED = 3
_SWITCHING = 8.0
"""Seconds for which a driver may be silent while it releases brakes, or connects again."""


def socket_pair() -> tuple[socket.socket, socket.socket]:
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)


class Request(Record):
    """Each repeats every order, so that only the newest need be read."""

    sequence: int
    time: float
    torque_on: int
    """The sequence at which it was last ordered. So are the next two."""
    torque_off: int
    clear: int
    torque_on_time: float
    """When that was ordered, so that a driver which was held up can let it lapse."""
    command: MotorCommand


class Report(Record):
    obeyed: int
    """The newest request whose orders have been carried out."""
    reading: Reading
    words: Annotated[Array[Byte], _LONGEST_WORDS]
    """The fault's text, if that comes from another process."""

    def take(self, reading: ArmReading) -> None:
        words = (reading.fault or "").encode(errors="replace")[:_LONGEST_WORDS]
        self.words[:] = words.ljust(_LONGEST_WORDS, b"\0")
        self.reading.take(reading._replace(fault=self.text() or None))

    def text(self) -> str:
        return bytes(self.words[:]).rstrip(b"\0").decode(errors="ignore")


class RemoteDriver(Record):
    """Its arm has brakes, and any fault stops the whole of it."""

    descriptor: int
    name: Name
    watchdog: float
    patience: float
    request: Request
    report: Report
    incoming: Report
    worded: Report
    """The last that had a fault, which Python can read long after."""
    commanded_at: float
    unanswered: int
    unanswered_since: float
    has_ended: bool
    fault: Fault

    def __init__(self, setup: ArmSetup, descriptor: int) -> None:
        self.descriptor, self.name, self.commanded_at = descriptor, setup.interface, math.inf
        self.watchdog, self.patience = setup.device.watchdog_ms / 1e3, setup.device.reply_timeout_ms / 1e3
        self.report.reading.count, self.report.reading.busy = len(setup.model.joints), True

    @entry
    def read(self, now: float, reading: Reading) -> None:
        request, report, theirs = self.request, self.report, self.report.reading
        self._receive()
        is_clearing, is_enabling = report.obeyed < request.clear, report.obeyed < request.torque_on
        is_switching = is_clearing or is_enabling or report.obeyed < request.torque_off
        if not self.fault.code:
            self._look_for_a_fault(now, is_clearing, _SWITCHING if is_switching else self.patience)
        reading.count, reading.time, reading.lost_replies = theirs.count, theirs.time, theirs.lost_replies
        reading.q, reading.dq, reading.torque = theirs.q, theirs.dq, theirs.torque
        reading.temperature, reading.fault = theirs.temperature, self.fault
        reading.busy = (theirs.busy or is_switching) and not self.fault.code
        is_on = request.torque_on > request.torque_off
        for joint in range(theirs.count):
            reading.driven[joint] = theirs.driven[joint] and is_on and not self.has_ended

    @compiled
    def _receive(self) -> None:
        size = size_of(self.incoming)
        for _ in range(MOST_WAITING):
            received = receive_bytes(self.descriptor, address_of(self.incoming), size, AT_ONCE)
            if received != size:
                self.has_ended = received == 0
                return
            self.report, self.unanswered = self.incoming, 0

    @compiled
    def _look_for_a_fault(self, now: float, is_clearing: bool, patience: float) -> None:
        theirs, silence = self.report.reading, now - self.unanswered_since
        if self.has_ended:
            self.fault.about(self.name, Code.DRIVER_ENDED)
        elif theirs.fault.code and not is_clearing:
            self.worded, self.fault = self.report, theirs.fault
        elif self.unanswered >= _LEAST_UNANSWERED and silence >= patience:
            self.fault.about(self.name, Code.ARM_SILENT)
        elif now - self.commanded_at >= self.watchdog and theirs.driven_count():
            self.fault.set(Code.LOCAL_WATCHDOG, value=now - self.commanded_at)
        if self.fault.code:
            self.request.torque_off = self.request.sequence + 1

    @entry
    def send(self, now: float, command: MotorCommand) -> bool:
        """Returns whether the kernel took it."""
        request, self.commanded_at = self.request, now
        request.sequence, request.time, request.command = request.sequence + 1, now, command
        if request.torque_on == request.sequence:
            request.torque_on_time = now
        if not self.unanswered:
            self.unanswered_since = now
        self.unanswered += 1
        return bool(send_bytes(self.descriptor, address_of(request), size_of(request), AT_ONCE) > 0)

    @compiled
    def order(self, switch: Switch) -> None:
        """It leaves with the next command."""
        request = self.request
        if switch == Switch.TORQUE_OFF:
            request.torque_off = request.sequence + 1
        elif switch == Switch.TORQUE_ON and not self.fault.code:
            request.torque_on = request.sequence + 1
        elif switch == Switch.CLEAR and self.fault.code:
            request.clear, self.unanswered = request.sequence + 1, 0
            self.fault.clear()


ENTRIES = (RemoteDriver.read, RemoteDriver.send)


class RemoteArm(RobotArm):
    """An edge's compiled loop runs `driver` by itself, and calls none of this in a tick."""

    def __init__(self, setup: ArmSetup, capabilities: Capabilities, wire: socket.socket) -> None:
        self.capabilities, self.driver, self._wire = capabilities, RemoteDriver(setup, wire.fileno()), wire
        self._reading, self._command = Reading(), MotorCommand(len(setup.model.joints))
        texts.sources.append(self._words)

    def _words(self) -> str:
        return self.driver.worded.text()

    def read(self, now: float) -> ArmReading:
        self.driver.read(now, self._reading)
        return self._reading.plain()

    def servo(self, now: float, command: ServoCommand) -> None:
        self._command.take(command)
        self._send(now)

    def torque_on(self, now: float) -> None:
        self.driver.order(Switch.TORQUE_ON)

    def torque_off(self, now: float) -> bool:
        self.driver.order(Switch.TORQUE_OFF)
        return self._send(now)

    def clear_fault(self, now: float) -> None:
        self.driver.order(Switch.CLEAR)

    def close(self) -> None:
        if self._words in texts.sources:
            texts.sources.remove(self._words)
        self._wire.close()

    def _send(self, now: float) -> bool:
        return self.driver.send(now, self._command)
