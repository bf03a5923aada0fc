"""A slave's mailbox, which speaks CANopen over EtherCAT (CoE): SDO transfers and emergency messages."""

import struct
from collections import deque

from cmvr_es.sim.ethercat.esc import MAILBOX_IN, MAILBOX_OUT, Esc
from cmvr_es.sim.ethercat.objects import Abort, ObjectDictionary, SdoError

_HEADER = struct.Struct("<H3xB")
"""The length of the rest; and the protocol in the low four bits, with a counter above it."""
_SDO = struct.Struct("<HBHB4s")
"""The CoE service in the top four bits; then the command, index, sub-index and data."""
_ERROR, _COE = 0, 3
_UNSUPPORTED_PROTOCOL, _UNSUPPORTED_SERVICE, _TOO_SHORT = 2, 4, 6
_EMERGENCY, _REQUEST, _RESPONSE = 0x1000, 0x2000, 0x3000
_DOWNLOAD, _UPLOAD, _DOWNLOADED, _ABORT = 0x20, 0x40, 0x60, 0x80
_SIZED, _EXPEDITED, _COMPLETE_ACCESS = 0x01, 0x02, 0x10
_MOST_WAITING = 8


class Mailbox:
    def __init__(self, esc: Esc, objects: ObjectDictionary) -> None:
        self._esc, self._objects = esc, objects
        self._waiting: deque[tuple[int, bytes]] = deque(maxlen=_MOST_WAITING)
        self._last: tuple[int, bytes] | None = None
        self._sent_counter = self._heard_counter = 0

    def reset(self) -> None:
        self._waiting.clear()
        self._last, self._heard_counter = None, 0
        for number in (MAILBOX_OUT, MAILBOX_IN):
            self._esc.set_full(number, False)

    def send_emergency(self, code: int, error_register: int) -> None:
        self._waiting.append((_COE, struct.pack("<HHB5x", _EMERGENCY, code, error_register)))

    def serve(self) -> None:
        esc = self._esc
        if esc.is_full(MAILBOX_OUT):
            start, end, _, _ = esc.sync_managers[MAILBOX_OUT]
            self._take(bytes(esc.memory[start:end]))
            esc.set_full(MAILBOX_OUT, False)
        if esc.take_repeat_request() and self._last and not esc.is_full(MAILBOX_IN):
            self._post(*self._last)
        if self._waiting and not esc.is_full(MAILBOX_IN):
            self._sent_counter = self._sent_counter % 7 + 1
            self._post(*self._waiting.popleft())

    def _post(self, protocol: int, body: bytes) -> None:
        start, end, _, _ = self._esc.sync_managers[MAILBOX_IN]
        message = _HEADER.pack(len(body), protocol | self._sent_counter << 4) + body
        self._esc.memory[start:end] = message.ljust(end - start, b"\0")
        self._esc.set_full(MAILBOX_IN, True)
        self._last = protocol, body

    def _take(self, message: bytes) -> None:
        length, kind = _HEADER.unpack_from(message)
        counter, body = kind >> 4 & 7, message[_HEADER.size :][:length]
        if counter and counter == self._heard_counter:  # The master sent the same frame again.
            return
        self._heard_counter = counter
        if kind & 0x0F != _COE:
            self._refuse(_UNSUPPORTED_PROTOCOL)
        elif len(body) < _SDO.size:
            self._refuse(_TOO_SHORT)
        elif body[1] >> 4 != _REQUEST >> 12:
            self._refuse(_UNSUPPORTED_SERVICE)
        elif body[2] != _ABORT:
            self._waiting.append((_COE, self._transfer(body)))

    def _refuse(self, reason: int) -> None:
        self._waiting.append((_ERROR, struct.pack("<HH", 1, reason)))

    def _transfer(self, request: bytes) -> bytes:
        """Every object fits in one message, so there are no segments."""
        _, command, index, sub, data = _SDO.unpack_from(request)
        key = index << 8 | sub
        try:
            if command & 0xE0 not in (_UPLOAD, _DOWNLOAD):
                raise SdoError(Abort.UNKNOWN_COMMAND)
            if command & _COMPLETE_ACCESS:
                raise SdoError(Abort.UNSUPPORTED_ACCESS)
            if command & _UPLOAD:
                return _uploaded(index, sub, self._objects.upload(key))
            if command & _EXPEDITED:
                self._objects.download(key, data[: 4 - (command >> 2 & 3)])
            else:
                self._objects.download(key, request[_SDO.size :][: int.from_bytes(data, "little")])
        except SdoError as error:  # In CoE, an abort is a request of the slave's.
            return _SDO.pack(_REQUEST, _ABORT, index, sub, error.code.to_bytes(4, "little"))
        return _SDO.pack(_RESPONSE, _DOWNLOADED, index, sub, b"")


def _uploaded(index: int, sub: int, value: bytes) -> bytes:
    if len(value) <= 4:
        return _SDO.pack(_RESPONSE, _UPLOAD | (4 - len(value)) << 2 | _EXPEDITED | _SIZED, index, sub, value)
    return _SDO.pack(_RESPONSE, _UPLOAD | _SIZED, index, sub, len(value).to_bytes(4, "little")) + value
