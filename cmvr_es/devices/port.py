"""One CAN-FD bus: deadline-bound batches out, whatever has arrived in, and errors in plain words."""

import errno
from collections.abc import Callable, Sequence

import can

Frame = tuple[int, bytes]
"""An 11-bit id and its data."""
OpenBus = Callable[[], can.BusABC]

_MOST_FRAMES_A_TICK = 64
"""Keeps a flooded bus from holding up the tick."""
_BUS_OFF, _NO_ACK = 0x40, 0x20
_UNPLUGGED = "the adapter is gone: plug it in and bring the link up"
_CAUSES: dict[int | None, str] = {
    errno.ENETDOWN: "the link is down: bring it up with `ip link set {name} up`",
    errno.ENODEV: _UNPLUGGED,
    errno.ENXIO: _UNPLUGGED,
    errno.EINVAL: "it does not take CAN-FD frames: configure it with `fd on`",
}


class CanPort:
    """Never blocks or raises after it is open. A failure is latched in `failure`, until `reopen`."""

    def __init__(self, name: str, open_bus: OpenBus, clock: Callable[[], float]) -> None:
        self.name = name
        self.failure: str | None = None
        self.hint = ""
        """The last trouble that was survived, which may explain why replies then stopped."""
        self.was_late = False
        """The last batch was cut short by its deadline."""
        self._open_bus, self._clock = open_bus, clock
        self._bus = open_bus()

    def send(self, frames: Sequence[Frame], deadline: float) -> int:
        """Returns how many frames the kernel took before the deadline. That is not delivery."""
        send, clock, message = self._bus.send, self._clock, can.Message
        self.was_late = False
        for sent, (can_id, data) in enumerate(frames):
            if clock() > deadline:
                self.was_late = True
                return sent
            try:
                send(message(0.0, can_id, False, data=data, is_fd=True, bitrate_switch=True), 0.0)
            except (can.CanError, OSError, ValueError) as error:
                self._note(error)
                return sent
        return len(frames)

    def receive(self) -> list[can.Message]:
        """The data frames that have arrived."""
        frames: list[can.Message] = []
        try:
            for _ in range(0 if self.failure else _MOST_FRAMES_A_TICK):
                if (frame := self._bus.recv(0.0)) is None:
                    break
                if not frame.is_error_frame:
                    frames.append(frame)
                elif frame.arbitration_id & _BUS_OFF:
                    self._fail("bus-off: check the wiring, termination and bit rates, then restart the link")
                elif frame.arbitration_id & _NO_ACK:
                    self.hint = "nothing acknowledges our frames"
                else:
                    self.hint = "the controller reports bus errors"
        except (can.CanError, OSError) as error:
            self._note(error)
        return frames

    def reopen(self) -> None:
        self._bus.shutdown()
        self.failure, self.hint = None, ""
        try:
            self._bus = self._open_bus()
        except (can.CanError, OSError) as error:
            self._note(error)

    def close(self) -> None:
        self._bus.shutdown()

    def _note(self, error: Exception) -> None:
        code = getattr(error, "error_code", None) or getattr(error, "errno", None)
        # python-can reports a full socket buffer with no code at all.
        if code in (errno.ENOBUFS, errno.EAGAIN) or "buffer full" in str(error):
            self.hint = "the transmit queue is full"
        else:
            self._fail(_CAUSES[code].format(name=self.name) if code in _CAUSES else str(error))

    def _fail(self, cause: str) -> None:
        self.failure = self.failure or f"{self.name}: {cause}"
