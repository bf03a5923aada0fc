"""One CAN-FD bus: deadline-bound batches out, whatever has arrived in, and errors as fault codes."""

import errno
import os
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress

import can

from cmvr_es.base.compiled import compiled
from cmvr_es.base.faults import Code, Fault
from cmvr_es.base.native import Timespec
from cmvr_es.base.records import Name, Record
from cmvr_es.devices.frames import ERROR_FLAG, MOST_FRAMES, Batch

Frame = tuple[int, bytes]
"""An 11-bit id and its data."""
OpenBus = Callable[[], can.BusABC]

_BUS_OFF, _NO_ACK = 0x40, 0x20
_NOTHING_YET, _DOWN, _NOT_FD = errno.EAGAIN, errno.ENETDOWN, errno.EINVAL
_FULL = (errno.ENOBUFS, errno.EAGAIN)
_GONE = (errno.ENODEV, errno.ENXIO, errno.EPIPE, errno.ECONNRESET, 0)
"""The last three are how an emulator's socket says it."""


def is_classic(frame: can.Message) -> bool:
    """A CAN-FD frame that does not switch its bit rate counts too, since it is as slow."""
    return not frame.bitrate_switch


class Port(Record):
    """The device thread's side of a bus. It never blocks. A failure is latched until it is cleared."""

    name: Name
    descriptor: int
    is_classic: bool
    """Send classic frames, because the motors are not set up for CAN-FD."""
    failure: Fault
    hint: Code
    """The last trouble that was survived, which may explain why replies then stopped."""
    incoming: Batch
    outgoing: Batch
    deadline: float
    sent: int
    """How many of `outgoing` the kernel took. That is not delivery."""
    was_late: bool
    clock: Timespec

    @compiled
    def receive(self) -> None:
        incoming = self.incoming
        incoming.count = 0
        if self.failure.code or incoming.receive(self.descriptor):
            return
        if incoming.error.code != _NOTHING_YET:
            self.note_error(incoming.error.code)

    @compiled
    def send(self) -> None:
        self.sent, self.was_late = 0, self.clock.now() > self.deadline
        if not self.was_late:
            for index in range(self.outgoing.count if self.is_classic else 0):
                self.outgoing.frames[index].flags = 0
            self.sent = self.outgoing.send(self.descriptor)
            self.was_late = self.clock.now() > self.deadline
            if self.sent < self.outgoing.count:
                self.note_error(self.outgoing.error.code)

    @compiled
    def note_error(self, number: int) -> None:
        code = Code.BUS_DOWN if number == _DOWN else Code.BUS_NOT_FD if number == _NOT_FD else Code.BUS_ERROR
        if number in _FULL:
            self.hint = Code.QUEUE_FULL
        elif not self.failure.code:
            self.failure.about(self.name, Code.BUS_UNPLUGGED if number in _GONE else code)
            self.failure.value = number

    @compiled
    def note_error_frame(self, can_id: int) -> None:
        if not can_id & _BUS_OFF:
            self.hint = Code.NO_ACKNOWLEDGEMENT if can_id & _NO_ACK else Code.ERROR_FRAMES
        elif not self.failure.code:
            self.failure.about(self.name, Code.BUS_OFF)


class BatchBus(can.BusABC):
    """A bus with no socket that can move a whole batch at once. When it declines, frames go one by one."""

    @abstractmethod
    def send_batch(self, batch: Batch) -> bool:
        """Takes all of it, or none."""

    @abstractmethod
    def receive_batch(self, batch: Batch) -> bool:
        """Gives all that has arrived, or none."""


class CanPort:
    """Python's side of a bus, through python-can: for opening it, for set-up tools and for the mock clock."""

    def __init__(
        self, name: str, open_bus: OpenBus, clock: Callable[[], float], port: Port | None = None
    ) -> None:
        self.name, self.port = name, Port() if port is None else port
        self._open_bus, self._clock = open_bus, clock
        self._bus = open_bus()
        self.port.name, self.port.descriptor = name, -1
        with suppress(NotImplementedError):
            # A copy, so that its number stays the same when the bus is opened anew.
            self.port.descriptor = os.dup(self._bus.fileno())

    @property
    def failure(self) -> str | None:
        return str(self.port.failure) or None

    @property
    def hint(self) -> str:
        return self.port.hint.wording

    def send(self, frames: Sequence[Frame], deadline: float, classic: bool = False) -> int:
        """Returns how many frames the kernel took before the deadline. Any motor obeys `classic` ones."""
        is_fd = not (classic or self.port.is_classic)
        send, clock, message = self._bus.send, self._clock, can.Message
        self.port.was_late = False
        for sent, (can_id, data) in enumerate(frames):
            if clock() > deadline:
                self.port.was_late = True
                return sent
            try:
                send(message(0.0, can_id, False, data=data, is_fd=is_fd, bitrate_switch=is_fd), 0.0)
            except (can.CanError, OSError, ValueError) as error:
                self._note(error)
                return sent
        return len(frames)

    def receive(self) -> list[can.Message]:
        """The data frames that have arrived."""
        frames: list[can.Message] = []
        try:
            for _ in range(0 if self.port.failure.code else MOST_FRAMES):
                if (frame := self._bus.recv(0.0)) is None:
                    break
                if frame.is_error_frame:
                    self.port.note_error_frame(frame.arbitration_id | ERROR_FLAG)
                else:
                    frames.append(frame)
        except (can.CanError, OSError) as error:
            self._note(error)
        return frames

    def send_whole(self) -> bool:
        """Sends `port.outgoing`, if the bus takes it as a batch."""
        port, bus = self.port, self._bus
        if (
            not isinstance(bus, BatchBus)
            or self._clock() > port.deadline
            or not bus.send_batch(port.outgoing)
        ):
            return False
        port.sent, port.was_late = port.outgoing.count, False
        return True

    def receive_whole(self) -> bool:
        """Fills `port.incoming`, if the bus gives a batch."""
        port, bus = self.port, self._bus
        return isinstance(bus, BatchBus) and not port.failure.code and bus.receive_batch(port.incoming)

    def reopen(self) -> None:
        """From any thread. If it cannot, the old bus stays, and fails again when it is next used."""
        with suppress(can.CanError, OSError):
            old, self._bus = self._bus, self._open_bus()
            if self.port.descriptor >= 0:
                os.dup2(self._bus.fileno(), self.port.descriptor, inheritable=False)
            old.shutdown()

    def close(self) -> None:
        self._bus.shutdown()
        descriptor, self.port.descriptor = self.port.descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)

    def _note(self, error: Exception) -> None:
        number = getattr(error, "error_code", None) or getattr(error, "errno", None)
        if number or "buffer full" in str(error):  # python-can reports a full socket buffer with no code.
            self.port.note_error(number or errno.ENOBUFS)
        elif not self.port.failure.code:
            self.port.failure.about(self.name, Code.BUS_ERROR)
            self.port.failure.text = str(error)
