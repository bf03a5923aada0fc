"""Identifies one drive and sets it up, in PRE-OP. Nothing is saved in the drive."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.settings.ethercat import EthercatSettings
from cmvr_es.devices.ethercat.process_data import INPUTS, OUTPUTS, Entry, Figures, Layout

PERIOD_NS = 1_000_000
PATIENCE_US = 200_000
"""For each frame outside the cycle. SOEM's own 2 ms fails now and then on a busy computer."""

# Words of the EEPROM, and registers of the slave controller.
_ALIAS, _SERIAL = 0x04, 0x0E
_FEATURES, _HAS_CLOCK = 0x0008, 0x04
_WATCHDOG_DIVIDER, _WATCHDOG_TIME, _TENTHS_OF_A_MILLISECOND = 0x0400, 0x0420, 2498
_OUTPUTS_CONTROL, _OUTPUTS_ACTIVE, _FEEDS_WATCHDOG = 0x0814, 0x0816, 0x40
# Objects of the dictionary.
_IDENTITY, _RX_PDO, _TX_PDO, _RX_ASSIGNMENT, _TX_ASSIGNMENT = 0x1018, 0x1600, 0x1A00, 0x1C12, 0x1C13
_SYNCHRONISATION, _ON_SYNC0 = (0x1C32, 0x1C33), 2
_QUICK_STOP_OPTION, _RAMP_THEN_DISABLE, _COAST = 0x605A, 2, 0
_MAX_TORQUE, _RATED_TORQUE, _RESOLUTION, _GEAR_RATIO, _INTERPOLATION = 0x6072, 0x6076, 0x608F, 0x6091, 0x60C2


class Identity(NamedTuple):
    name: str
    vendor_id: int
    product_code: int
    alias: int
    serial: int

    def __str__(self) -> str:
        numbers = f"vendor 0x{self.vendor_id:08X}, product 0x{self.product_code:08X}"
        return f"{self.name} ({numbers}, alias {self.alias}, serial {self.serial})"


def drive_name(joints: Sequence[str], index: int) -> str:
    return f"drive {index + 1} ({joints[index]})"


def mismatch(found: Sequence[Identity], settings: EthercatSettings, joints: Sequence[str]) -> str | None:
    """The first way in which a chain is not the one in the settings, with the fix."""
    if len(found) < len(joints):
        cause = f"only {len(found)} of {len(joints)} drives answer"
        return f"{cause}: check the cable after drive {len(found)}, and the power of the next"
    if len(found) > len(joints):
        return (
            f"the chain has {len(found)} devices, for {len(joints)} joints: leave only the arm's drives on it"
        )
    keys = {"vendor_id": settings.vendor_id, "product_code": settings.product_code}
    keys |= {"aliases": settings.aliases or (), "serials": settings.serials or ()}
    for index, drive in enumerate(found):
        has = dict(zip(keys, drive[1:], strict=True))
        wrong = [[key for key in keys if keys[key] and keys[key][j] != has[key]] for j in range(len(joints))]
        if not wrong[index]:
            continue
        if [] in wrong:
            cause = (
                f"the drives are in the wrong order, with {joints[wrong.index([])]}'s as drive {index + 1}"
            )
            return f"{cause}, where {joints[index]}'s belongs: cable them from the base outward"
        key = wrong[index][0]
        form = "#010x" if key in ("vendor_id", "product_code") else "d"
        cause = f"{drive_name(joints, index)} has {has[key]:{form}} for {key}, not {keys[key][index]:{form}}"
        return f"{cause}: fit the right drive, or correct ethercat.{key}"
    return None


class Commissioning:
    """Raises `CmvrError` for a drive that cannot be used, and pysoem's errors for one that falls silent."""

    def __init__(self, soem: Any, slave: Any) -> None:
        self._slave, self._refused = slave, soem.SdoError

    def identity(self) -> Identity:
        slave = self._slave
        alias, serial = (_number(slave.eeprom_read(word, PATIENCE_US)) for word in (_ALIAS, _SERIAL))
        return Identity(slave.name, slave.man, slave.id, alias & 0xFFFF, serial)

    def serial(self) -> int:
        """Many drives leave it out of their EEPROM."""
        return self._read(_IDENTITY, 4) or 0

    def figures(self, settings: EthercatSettings, index: int) -> Figures:
        counts, gears, torques = settings.counts_per_turn, settings.gear_ratio, settings.rated_torque
        figures = Figures(
            counts[index] if counts else self._ratio(_RESOLUTION),
            gears[index] if gears else self._ratio(_GEAR_RATIO),
            torques[index] if torques else (self._read(_RATED_TORQUE) or 0) / 1000.0,
        )
        for key, value in figures._asdict().items():
            if not value:
                raise CmvrError(f"does not give its {key}: set ethercat.{key}")
        return figures

    def map_process_data(self) -> tuple[Layout, Layout]:
        """Outputs, then inputs."""
        return self._map(_RX_ASSIGNMENT, _RX_PDO, OUTPUTS), self._map(_TX_ASSIGNMENT, _TX_PDO, INPUTS)

    def set_limits(self, most_thousandths: float) -> None:
        """A lower torque limit of the drive's own is kept."""
        if most_thousandths < (self._read(_MAX_TORQUE) or 0):
            self._offer(_MAX_TORQUE, 0, int(most_thousandths), 2)
        self._offer(
            _QUICK_STOP_OPTION, 0, _RAMP_THEN_DISABLE, 2
        )  # The profile's default, if it has no choice.
        if self._read(_QUICK_STOP_OPTION) == _COAST:
            raise CmvrError("would coast on a quick stop: set 0x605A to 2 with its maker's tool")

    def has_clock(self) -> bool:
        return bool(self._register(_FEATURES, 1) & _HAS_CLOCK)

    def set_period(self, has_clock: bool) -> None:
        self._offer(_INTERPOLATION, 1, PERIOD_NS // 1_000_000, 1)
        self._offer(_INTERPOLATION, 2, -3, 1)  # The power of ten.
        for address in _SYNCHRONISATION if has_clock else ():
            self._offer(address, 1, _ON_SYNC0, 2)

    def set_watchdog(self, milliseconds: float) -> None:
        """After the sync managers are set up. pysoem's own way to do this waits only 4 ms for each frame."""
        control = self._register(_OUTPUTS_CONTROL, 1)
        if not control & _FEEDS_WATCHDOG:  # That can be changed only while the sync manager is off.
            self._set_register(_OUTPUTS_ACTIVE, 0, 1)
            self._set_register(_OUTPUTS_CONTROL, control | _FEEDS_WATCHDOG, 1)
            self._set_register(_OUTPUTS_ACTIVE, 1, 1)
        wanted = {_WATCHDOG_DIVIDER: _TENTHS_OF_A_MILLISECOND, _WATCHDOG_TIME: round(10 * milliseconds)}
        for address, value in wanted.items():
            self._set_register(address, value, 2)
        is_fed = self._register(_OUTPUTS_CONTROL, 1) & _FEEDS_WATCHDOG
        if not is_fed or any(self._register(address, 2) != value for address, value in wanted.items()):
            raise CmvrError(
                "does not take a watchdog time, so it could outlive this computer: use another drive"
            )

    def _map(self, assignment: int, pdo: int, entries: Sequence[Entry]) -> Layout:
        """A drive's mapping may be fixed, so what counts is the one that it has afterwards."""
        if self._offer(assignment, 0, 0, 1):
            if self._offer(pdo, 0, 0, 1):
                count = 0
                for entry in entries:
                    count += self._offer(pdo, count + 1, entry.mapping, 4)
                self._offer(pdo, 0, count, 1)
            self._offer(assignment, 1, pdo, 2)
            self._offer(assignment, 0, 1, 1)
        layout = Layout(entries, [each for mapped in self._list(assignment) for each in self._list(mapped)])
        if layout.missing:
            cause = f"does not map 0x{layout.missing[0]:04X} into its process data"
            raise CmvrError(f"{cause}: use a CiA 402 drive with cyclic synchronous position and torque")
        return layout

    def _list(self, address: int) -> list[int]:
        return [self._read(address, sub + 1) or 0 for sub in range(self._read(address) or 0)]

    def _ratio(self, address: int) -> float:
        above, below = self._read(address, 1), self._read(address, 2)
        return above / below if above and below else 0.0

    def _read(self, address: int, sub: int = 0) -> int | None:
        """None if the drive has no such object."""
        with suppress(self._refused):
            return _number(self._slave.sdo_read(address, sub))
        return None

    def _offer(self, address: int, sub: int, value: int, size: int) -> bool:
        """Returns whether the drive took it."""
        with suppress(self._refused):
            self._slave.sdo_write(address, sub, value.to_bytes(size, "little", signed=value < 0))
            return True
        return False

    def _register(self, address: int, size: int) -> int:
        return _number(self._slave._fprd(address, size, PATIENCE_US))

    def _set_register(self, address: int, value: int, size: int) -> None:
        self._slave._fpwr(address, value.to_bytes(size, "little"), PATIENCE_US)


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")
