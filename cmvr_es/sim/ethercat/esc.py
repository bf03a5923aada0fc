"""An EtherCAT slave controller (ESC): the chip that frames pass through. Times are in nanoseconds.

The master reads and writes its memory on the fly. The slave's firmware sees the result afterwards.
"""

import struct
from typing import NamedTuple

from cmvr_es.sim.ethercat.clock import RECEIVE_TIMES, SYSTEM_TIME, DistributedClock

STATION_ADDRESS, AL_CONTROL, AL_STATUS = 0x0010, 0x0120, 0x0130
MAILBOX_OUT, MAILBOX_IN, OUTPUTS, INPUTS = range(4)
"""The sync managers, by number."""
HOP = 350
"""From one slave to the next, one way."""

_ALIAS, _DL_STATUS = 0x0012, 0x0110
_WATCHDOG_DIVIDER, _WATCHDOG_TIME, _WATCHDOG_STATUS, _WATCHDOG_COUNTER = 0x0400, 0x0420, 0x0440, 0x0442
_EEPROM_CONTROL, _EEPROM_DATA = 0x0502, 0x0508
_FMMUS, _SYNC_MANAGERS, _RAM, _END = 0x0600, 0x0800, 0x1000, 0x2000
_FMMU, _SYNC_MANAGER, _WORD = struct.Struct("<IH2xHxBB3x"), struct.Struct("<HHBxBx"), struct.Struct("<H")
_FMMU_COUNT, _SYNC_MANAGER_COUNT = 3, 4
_STATUS, _ACTIVATE, _PDI_CONTROL = 5, 6, 7
"""Bytes of a sync manager."""
_FULL, _REPEAT, _FEEDS_WATCHDOG = 0x08, 0x02, 0x40
_EEPROM_READ, _EEPROM_REFUSED = 1, 0x2000
_TWO_LINKS, _ONE_LINK = 0x5A31, 0x5611
_64_BIT_CLOCK = 0x000C

_WRITABLE = frozenset(
    address
    for start, length in (
        *((STATION_ADDRESS, 2), (0x0100, 4), (AL_CONTROL, 2), (0x0200, 2)),
        *((_WATCHDOG_DIVIDER, 2), (0x0410, 2), (_WATCHDOG_TIME, 2), (0x0500, 1), (_EEPROM_CONTROL, 14)),
        (_FMMUS, _FMMU_COUNT * _FMMU.size),
        *((_SYNC_MANAGERS + 8 * n, _STATUS) for n in range(_SYNC_MANAGER_COUNT)),
        *((_SYNC_MANAGERS + 8 * n + _ACTIVATE, 1) for n in range(_SYNC_MANAGER_COUNT)),
        *((0x0920, 12), (0x0930, 2), (0x0934, 2), (0x0980, 2), (0x0990, 8), (0x09A0, 8)),
    )
    for address in range(start, start + length)
)


class SyncManager(NamedTuple):
    start: int
    end: int
    control: int
    is_active: bool


class _Window(NamedTuple):
    """An FMMU: where a part of this slave's memory lies in the chain's process image, in whole bytes."""

    start: int
    end: int
    to_physical: int
    is_written: bool


class Esc:
    def __init__(self, eeprom: bytes, powered_at: int, drift: float) -> None:
        self.memory = memory = bytearray(_END)
        self.clock = DistributedClock(memory, powered_at, drift)
        self.station = 0
        self.slaves_behind = 0
        self.has_state_request = self.has_outputs = self.was_configured = False
        """Set here, and cleared by the firmware."""
        self.sync_managers = [SyncManager(0, 0, 0, False)] * _SYNC_MANAGER_COUNT
        self.is_open = [False] * _SYNC_MANAGER_COUNT
        """The firmware opens each sync manager in the states that use it. A closed one is not counted."""
        self._eeprom = eeprom
        self._windows: list[_Window] = []
        self._watchdog_time = 0
        self._fed_at: int | None = None
        struct.pack_into("<4x4BH", memory, 0, _FMMU_COUNT, _SYNC_MANAGER_COUNT, 4, 0x0F, _64_BIT_CLOCK)
        memory[_ALIAS : _ALIAS + 2] = eeprom[8:10]
        self.write(0, _WATCHDOG_DIVIDER, _WORD.pack(2498))  # 100 µs, and so 100 ms.
        self.write(0, _WATCHDOG_TIME, _WORD.pack(1000))

    def link(self, slaves_behind: int) -> None:
        self.slaves_behind = slaves_behind
        _WORD.pack_into(self.memory, _DL_STATUS, _TWO_LINKS if slaves_behind else _ONE_LINK)

    # The master's side.

    def read(self, now: int, start: int, length: int) -> bytearray | None:
        """None if the access is refused."""
        end = start + length
        if end > _END or (end > _RAM and not self._may_read(start, end)):
            return None
        if start < SYSTEM_TIME + 8 and end > SYSTEM_TIME:
            self.clock.show(now)
        return self.memory[start:end]

    def write(self, now: int, start: int, data: bytes | bytearray) -> bool:
        end = start + len(data)
        if start == SYSTEM_TIME and len(data) >= 4:
            self.clock.follow(now, int.from_bytes(data[:4], "little"))
            if len(data) <= 8:  # As in every cycle.
                return True
        if end <= _RAM:
            self._write_registers(now, start, data)
        elif start >= _RAM and end <= _END and self._may_write(now, start, end):
            self.memory[start:end] = data
        else:
            return False
        return True

    def exchange(self, now: int, start: int, data: bytearray, reads: bool, writes: bool) -> int:
        """A logical access, which changes `data` in place. Returns what it adds to the working counter."""
        end, was_read, was_written = start + len(data), False, False
        for low, high, to_physical, is_written in self._windows:
            low, high = low if low > start else start, high if high < end else end
            if low >= high:
                continue
            if is_written:
                if writes and self.write(now, low + to_physical, data[low - start : high - start]):
                    was_written = True
            elif reads and (found := self.read(now, low + to_physical, high - low)):
                data[low - start : high - start], was_read = found, True
        return was_read + was_written * (2 if reads else 1)

    def _may_read(self, start: int, end: int) -> bool:
        number = self._manager_of(start, end)
        if number == MAILBOX_IN and self.is_open[number] and self.is_full(number):
            self.set_full(number, end < self.sync_managers[number].end)
            return True
        return number is None or (number == INPUTS and self.is_open[number])

    def _may_write(self, now: int, start: int, end: int) -> bool:
        number = self._manager_of(start, end)
        if number is None or not self.is_open[number]:
            return number is None
        _, last, control, _ = self.sync_managers[number]
        if number == OUTPUTS:
            if end >= last:  # A buffer is handed over with its last byte.
                self.has_outputs = True
                if control & _FEEDS_WATCHDOG:
                    self._fed_at, self.memory[_WATCHDOG_STATUS] = now, 1
            return True
        if number == MAILBOX_OUT and not self.is_full(number):
            self.set_full(number, end >= last)
            return True
        return False

    def _manager_of(self, start: int, end: int) -> int | None:
        for number in (OUTPUTS, INPUTS, MAILBOX_IN, MAILBOX_OUT):
            low, high, _, is_active = self.sync_managers[number]
            if is_active and start < high and end > low:
                return number
        return None

    def _write_registers(self, now: int, start: int, data: bytes | bytearray) -> None:
        memory, written = self.memory, range(start, start + len(data))
        for address in _WRITABLE.intersection(written):
            memory[address] = data[address - start]
        self.station = self.word(STATION_ADDRESS)
        self.has_state_request |= AL_CONTROL in written
        self._watchdog_time = 40 * (self.word(_WATCHDOG_DIVIDER) + 2) * self.word(_WATCHDOG_TIME)
        if _EEPROM_CONTROL + 1 in written:
            self._run_eeprom_command()
        if RECEIVE_TIMES in written:
            self.clock.latch(now, now + 2 * HOP * self.slaves_behind)
        if start < RECEIVE_TIMES and written.stop > _FMMUS:
            self._configure()

    def _run_eeprom_command(self) -> None:
        """It is write-protected."""
        control, word = struct.unpack_from("<HI", self.memory, _EEPROM_CONTROL)
        command = control >> 8 & 7
        if command == _EEPROM_READ:
            self.memory[_EEPROM_DATA : _EEPROM_DATA + 4] = self._eeprom[2 * word :][:4].ljust(4, b"\xff")
        _WORD.pack_into(self.memory, _EEPROM_CONTROL, _EEPROM_REFUSED if command > _EEPROM_READ else 0)

    def _configure(self) -> None:
        self.was_configured = True
        fmmus = _FMMU.iter_unpack(self.memory[_FMMUS : _FMMUS + _FMMU_COUNT * _FMMU.size])
        self._windows = [
            _Window(logical, logical + length, physical - logical, direction == 2)
            for logical, length, physical, directions, activate in fmmus
            for direction in (2, 1)
            if activate & 1 and directions & direction
        ]
        # Outputs first: where a master overlaps the two, the inputs take their place in the frame.
        self._windows.sort(key=lambda window: not window.is_written)
        for number in range(_SYNC_MANAGER_COUNT):
            start, length, control, activate = _SYNC_MANAGER.unpack_from(self.memory, _at(number))
            is_active = bool(activate & 1) and length > 0 and _RAM <= start <= _END - length
            self.sync_managers[number] = SyncManager(start, start + length, control, is_active)
            if not is_active:
                self.set_full(number, False)

    # The firmware's side.

    def word(self, address: int) -> int:
        return self.memory[address] | self.memory[address + 1] << 8

    def is_full(self, mailbox: int) -> bool:
        return bool(self.memory[_SYNC_MANAGERS + 8 * mailbox + _STATUS] & _FULL)

    def set_full(self, mailbox: int, is_full: bool) -> None:
        self.memory[_at(mailbox) + _STATUS] = _FULL if is_full else 0

    def take_repeat_request(self) -> bool:
        """A master toggles a bit when the frame that emptied the mailbox never came back."""
        at = _SYNC_MANAGERS + 8 * MAILBOX_IN
        if toggled := (self.memory[at + _ACTIVATE] ^ self.memory[at + _PDI_CONTROL]) & _REPEAT:
            self.memory[at + _PDI_CONTROL] ^= _REPEAT
        return bool(toggled)

    def is_starved(self, now: int) -> bool:
        """Whether the process-data watchdog is on, and has expired or was never fed."""
        if not self._watchdog_time:
            return False
        if self._fed_at is not None and now - self._fed_at > self._watchdog_time:
            self._fed_at, self.memory[_WATCHDOG_STATUS] = None, 0
            self.memory[_WATCHDOG_COUNTER] = min(self.memory[_WATCHDOG_COUNTER] + 1, 0xFF)
        return self._fed_at is None and bool(self.sync_managers[OUTPUTS].control & _FEEDS_WATCHDOG)


def _at(sync_manager: int) -> int:
    return _SYNC_MANAGERS + _SYNC_MANAGER.size * sync_manager
