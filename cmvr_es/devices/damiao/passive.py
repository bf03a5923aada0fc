"""Blocking questions to disabled motors, for set-up tools. Only register frames go out: none can enable."""

import math
from collections.abc import Callable, Sequence

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.joints import Vector
from cmvr_es.devices.damiao import codec
from cmvr_es.devices.damiao.codec import Codec, Ranges, Register
from cmvr_es.devices.port import CanPort

_QUIET_TIME = 0.05
_REPLY_TIMEOUT = 0.5
_POLL_INTERVAL = 0.0005


class PassiveMotors:
    """Motors are named by index; index 0 has id 1. Every failure is a `CmvrError`."""

    def __init__(
        self, port: CanPort, names: Sequence[str], clock: Callable[[], float], sleep: Callable[[float], None]
    ) -> None:
        self.names = names
        self._port, self._clock, self._sleep = port, clock, sleep
        sleep(_QUIET_TIME)
        if port.receive():
            raise CmvrError(f"{port.name} is not quiet. Stop whatever else is sending on it.")
        self._codecs = [self._position_codec(index) for index in range(len(names))]
        self.angles()

    def angles(self) -> Vector:
        return tuple(self.angle(index) for index in range(len(self.names)))

    def angle(self, index: int) -> float:
        """The motor's own angle, in radians. Refuses a motor that is enabled."""
        registers, name = codec.register_reply_headers(index + 1), self.names[index]
        reply = self.ask(
            index, codec.refresh_request(index + 1), lambda r: len(r) == 8 and r[:3] not in registers
        )
        feedback = self._codecs[index].feedback(reply)
        if (status := feedback.status) == codec.ENABLED:
            raise CmvrError(
                f"{name} is enabled. Support the arm, then send torque-off from its edge or cycle the "
                "motors' power."
            )
        if status != codec.DISABLED and status not in codec.FAULTS:  # Those faults leave the encoder sound.
            raise CmvrError(f"{name} reports the unknown status {status:X}. Cycle the motors' power.")
        return feedback.q

    def serials(self) -> tuple[int, ...]:
        return tuple(int(self.read(index, Register.SERIAL)) for index in range(len(self.names)))

    def read(self, index: int, register: Register) -> float:
        request = codec.read_request(index + 1, register)
        return codec.register_value(self.ask(index, request, lambda r: len(r) == 8 and r[:4] == request[:4]))

    def ask(self, index: int, request: bytes, is_answer: Callable[[bytes], bool], tries: int = 2) -> bytes:
        """One question at a time, so that a dead bus is left with next to nothing in its queue."""
        port = self._port
        for _ in range(tries):
            self._replies(index)  # Replies carry no sequence number, so older ones must go first.
            deadline = self._clock() + _REPLY_TIMEOUT
            port.send([(codec.REGISTER_ID, request)], deadline, classic=True)
            while True:
                is_late = self._clock() > deadline  # Before looking, in case this process was stalled.
                if answer := next(filter(is_answer, self._replies(index)), None):
                    return answer
                if is_late:
                    break
                self._sleep(_POLL_INTERVAL)
        hint = f" ({port.hint})" if port.hint else ""
        raise CmvrError(
            f"{port.name}: no reply from {self.names[index]}{hint}. Check motor power, the CAN cable, and "
            f"that it has ESC_ID {index + 1} and MST_ID {codec.REPLY_ID_OFFSET + index + 1:#x}."
        )

    def _position_codec(self, index: int) -> Codec:
        if not 0.0 < (most := self.read(index, Register.PMAX)) < math.inf:
            raise CmvrError(f"{self.names[index]} has PMAX {most:g}. Run `cmvr-es doctor` for the fix.")
        return Codec(Ranges(most, 1.0, 1.0))  # Only the position is decoded.

    def _replies(self, index: int) -> list[bytes]:
        frames = [frame for frame in self._port.receive() if not frame.is_extended_id]
        if self._port.failure:
            raise CmvrError(f"{self._port.failure}.")
        if any(1 <= frame.arbitration_id <= len(self.names) for frame in frames):
            raise CmvrError(f"{self._port.name}: another program is commanding these motors. Stop it.")
        reply_id = codec.REPLY_ID_OFFSET + index + 1
        return [bytes(frame.data) for frame in frames if frame.arbitration_id == reply_id]
