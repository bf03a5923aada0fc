"""Finds out who is on a bus. It sends only register reads and refreshes, which change nothing in a motor."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from cmvr_es.base.errors import CmvrError
from cmvr_es.devices.damiao import codec
from cmvr_es.devices.damiao.codec import Register
from cmvr_es.devices.port import CanPort, is_classic

MOTOR_IDS = range(1, 16)
"""A higher id would spill into the status bits of its feedback."""
_QUIET_TIME, _POLL_TIME = 0.1, 0.001
_BATCH = 8
"""Requests at a time. The kernel's queue holds ten by default."""
_ATTEMPTS = 2


class BusBusyError(CmvrError):
    """Something else is sending."""


@dataclass
class MotorReport:
    reply_id: int
    registers: dict[int, float] = field(default_factory=dict)
    feedback: bytes | None = None
    answered_twice: bool = False
    is_classic: bool = False
    """It answers in classic CAN frames."""

    @property
    def is_complete(self) -> bool:
        return self.feedback is not None and all(register in self.registers for register in Register)

    @property
    def ranges(self) -> codec.Ranges:
        scales = Register.PMAX, Register.VMAX, Register.TMAX
        return codec.Ranges(*(round(self.registers[register], 3) for register in scales))


def probe(port: CanPort, expected: Sequence[int], patience: float) -> dict[int, MotorReport]:
    """The motors that answer, by ESC_ID. Other ids are tried only if an expected one is silent.

    It blocks, for up to `patience` seconds a request. It listens first, and at any frame that it did not ask
    for it raises `BusBusyError` and sends nothing more.
    """
    inquiry = _Inquiry(port, patience)
    inquiry.listen(_QUIET_TIME, until=lambda: False)
    inquiry.read(expected, Register.ESC_ID)
    if len(inquiry.found) < len(expected):
        inquiry.read([other for other in MOTOR_IDS if other not in expected], Register.ESC_ID)
    for register in Register:
        inquiry.read(list(inquiry.found), register)
    inquiry.refresh()
    return inquiry.found


class _Inquiry:
    def __init__(self, port: CanPort, patience: float) -> None:
        self.found: dict[int, MotorReport] = {}
        self._port, self._patience = port, patience
        self._owed: Counter[bytes] = Counter()
        """Replies that are still due, by the first four bytes of their request."""

    def read(self, ids: Iterable[int], register: Register) -> None:
        requests = {motor_id: codec.read_request(motor_id, register) for motor_id in ids}
        self._ask(requests, lambda report: register in report.registers)

    def refresh(self) -> None:
        requests = {motor_id: codec.refresh_request(motor_id) for motor_id in self.found}
        self._ask(requests, lambda report: report.feedback is not None)

    def listen(self, seconds: float, until: Callable[[], bool]) -> None:
        deadline = time.monotonic() + seconds
        while True:
            expired = time.monotonic() > deadline  # Read once more after it, in case we were held up.
            for frame in self._port.receive():
                self._hear(frame.arbitration_id, bytes(frame.data), is_classic(frame))
            if expired or until() or self._port.failure:
                return
            time.sleep(_POLL_TIME)

    def _ask(self, requests: dict[int, bytes], is_answered: Callable[[MotorReport], bool]) -> None:
        def unanswered(ids: Iterable[int]) -> list[int]:
            return [i for i in ids if i not in self.found or not is_answered(self.found[i])]

        def ask_batch(ids: list[int]) -> None:
            self._owed.update(requests[i][:4] for i in ids)
            self._port.send([(codec.REGISTER_ID, requests[i]) for i in ids], float("inf"), classic=True)
            self.listen(self._patience, until=lambda: not unanswered(ids))

        for _ in range(_ATTEMPTS):
            waiting = unanswered(requests)
            for start in range(0, len(waiting), _BATCH):
                ask_batch(waiting[start : start + _BATCH])

    def _hear(self, can_id: int, data: bytes, classic: bool) -> None:
        """A reply is known by its content, because a motor's MST_ID may be anything."""
        if len(data) == 8 and can_id != codec.REGISTER_ID:
            if (header := data[:4]) in self._owed:
                report = self.found.setdefault(data[0], MotorReport(can_id, is_classic=classic))
                report.registers[data[3]] = codec.register_value(data)
                self._owed[header] -= 1
                report.answered_twice |= self._owed[header] < 0
                return
            motor_id = data[0] & 15
            if codec.refresh_request(motor_id)[:4] in self._owed:
                report = self.found[motor_id]
                if can_id == report.reply_id or report.answered_twice:
                    report.feedback = data
                    return
        raise BusBusyError(f"something else is sending on {self._port.name} (CAN id 0x{can_id:X})")
