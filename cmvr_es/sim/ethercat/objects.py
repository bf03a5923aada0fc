"""A drive's object dictionary, and the process data that are mapped from it.

An object's key is its index and sub-index as one number: 0x6091_02 is 0x6091, sub-index 2.
"""

import struct
from collections.abc import Mapping
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from cmvr_es.sim.ethercat.eeprom import NAME, REVISION, Identity

ERROR_REGISTER, ERROR_CODE, CONTROL_WORD, STATUS_WORD = 0x1001_00, 0x603F_00, 0x6040_00, 0x6041_00
QUICK_STOP_OPTION, QUICK_STOP_DECELERATION = 0x605A_00, 0x6085_00
MODE, MODE_DISPLAY = 0x6060_00, 0x6061_00
POSITION, VELOCITY, TORQUE = 0x6064_00, 0x606C_00, 0x6077_00
TARGET_POSITION, TARGET_TORQUE, TORQUE_OFFSET, MAX_TORQUE = 0x607A_00, 0x6071_00, 0x60B2_00, 0x6072_00
FOLLOWING_WINDOW, FOLLOWING_TIMEOUT, FOLLOWING_ERROR = 0x6065_00, 0x6066_00, 0x60F4_00
RATED_TORQUE, COUNTS_PER_TURN, MOTOR_TURNS, SHAFT_TURNS = 0x6076_00, 0x608F_01, 0x6091_01, 0x6091_02
DIGITAL_INPUTS, DIGITAL_OUTPUTS = 0x60FD_00, 0x60FE_01
OUTPUT_ASSIGNMENT, INPUT_ASSIGNMENT = 0x1C12_00, 0x1C13_00
CYCLIC_POSITION, CYCLIC_TORQUE = 8, 10

_DEVICE_NAME = 0x1008_00
_PDOS = {OUTPUT_ASSIGNMENT: (0x1600, 0x1601), INPUT_ASSIGNMENT: (0x1A00, 0x1A01)}
_MOST_ENTRIES = 12


class Abort(IntEnum):
    UNKNOWN_COMMAND = 0x0504_0001
    UNSUPPORTED_ACCESS = 0x0601_0000
    READ_ONLY = 0x0601_0002
    COUNT_IS_NOT_ZERO = 0x0601_0003
    NO_OBJECT = 0x0602_0000
    NOT_MAPPABLE = 0x0604_0041
    WRONG_LENGTH = 0x0607_0010
    NO_SUBINDEX = 0x0609_0011
    OUT_OF_RANGE = 0x0609_0030
    WRONG_STATE = 0x0800_0022


class SdoError(Exception):
    def __init__(self, code: Abort) -> None:
        super().__init__(code.name)
        self.code = code


class _Access(Enum):
    CONSTANT = auto()
    SETTING = auto()
    MAPPING = auto()
    """Written only in PRE-OP."""
    OUTPUT = auto()
    INPUT = auto()


class _Object(NamedTuple):
    access: _Access
    format: str
    """As `struct` spells it."""
    default: int = 0


def _record(index: int, access: _Access, formats: str, *defaults: int) -> dict[int, _Object]:
    entries = enumerate(zip(formats, defaults, strict=True), start=1)
    count = {index << 8: _Object(_Access.CONSTANT, "B", len(formats))}
    return count | {index << 8 | sub: _Object(access, *entry) for sub, entry in entries}


def _list(index: int, code: str, room: int, *defaults: int) -> dict[int, _Object]:
    entries = _record(index, _Access.MAPPING, code * room, *defaults, *[0] * (room - len(defaults)))
    return entries | {index << 8: _Object(_Access.MAPPING, "B", len(defaults))}


def _each(access: _Access, formats: Mapping[int, str]) -> dict[int, _Object]:
    return {key: _Object(access, code) for key, code in formats.items()}


_OBJECTS = {
    0x1000_00: _Object(_Access.CONSTANT, "I", 0x0002_0192),  # A servo drive of profile 402.
    0x6502_00: _Object(_Access.CONSTANT, "I", 1 << CYCLIC_POSITION - 1 | 1 << CYCLIC_TORQUE - 1),
    RATED_TORQUE: _Object(_Access.CONSTANT, "I"),
    QUICK_STOP_OPTION: _Object(_Access.SETTING, "h", 2),
    0x6007_00: _Object(_Access.SETTING, "h", 1),  # A lost connection is a fault.
    0x605E_00: _Object(_Access.SETTING, "h", 2),  # A fault stops it on the quick stop's ramp.
    FOLLOWING_TIMEOUT: _Object(_Access.SETTING, "H", 10),
    **_each(_Access.SETTING, {FOLLOWING_WINDOW: "I", QUICK_STOP_DECELERATION: "I"}),
    **_each(_Access.OUTPUT, {CONTROL_WORD: "H", MODE: "b", TARGET_POSITION: "i"}),
    **_each(_Access.OUTPUT, {TARGET_TORQUE: "h", TORQUE_OFFSET: "h", MAX_TORQUE: "H"}),
    **_each(_Access.INPUT, {STATUS_WORD: "H", MODE_DISPLAY: "b", ERROR_CODE: "H", ERROR_REGISTER: "B"}),
    **_each(_Access.INPUT, {POSITION: "i", VELOCITY: "i", TORQUE: "h", FOLLOWING_ERROR: "i"}),
    **_each(_Access.INPUT, {DIGITAL_INPUTS: "I"}),
    **_record(0x1018, _Access.CONSTANT, "IIII", 0, 0, REVISION, 0),
    **_record(0x1C00, _Access.CONSTANT, "BBBB", 1, 2, 3, 4),
    **_record(0x1C32, _Access.SETTING, "HI", 1, 1_000_000),  # How outputs are timed, and the cycle in ns.
    **_record(0x1C33, _Access.SETTING, "HI", 0x22, 1_000_000),
    **_record(0x608F, _Access.CONSTANT, "II", 0, 1),
    **_record(0x6091, _Access.CONSTANT, "II", 1, 1),
    **_record(0x60C2, _Access.SETTING, "Bb", 1, -3),  # The interpolation period, 1e-3 s.
    **_record(0x60FE, _Access.INPUT, "I", 0),
    # The factory's mapping is small on purpose, so that a master has to write its own.
    **_list(0x1600, "I", _MOST_ENTRIES, 0x6040_00_10, 0x607A_00_20, 0x6060_00_08),
    **_list(0x1A00, "I", _MOST_ENTRIES, 0x6041_00_10, 0x6064_00_20, 0x6061_00_08),
    **_list(0x1601, "I", _MOST_ENTRIES),
    **_list(0x1A01, "I", _MOST_ENTRIES),
    **_list(0x1C12, "H", 2, 0x1600),
    **_list(0x1C13, "H", 2, 0x1A00),
}
_CHOICES = {
    QUICK_STOP_OPTION: (0, 2, 6),
    MODE: (0, CYCLIC_POSITION, CYCLIC_TORQUE),
    0x6007_00: (1,),
    0x605E_00: (2,),
    **{key + sub: (0, *pdos) for key, pdos in _PDOS.items() for sub in (1, 2)},
}


class ProcessData(NamedTuple):
    keys: tuple[int, ...]
    layout: struct.Struct


class ObjectDictionary:
    def __init__(self, identity: Identity) -> None:
        self.values = {key: each.default for key, each in _OBJECTS.items()}
        self.values |= {0x1018_01: identity.vendor_id, 0x1018_02: identity.product_code}
        self.values[0x1018_04] = identity.serial
        self.is_mapping_fixed = False

    def upload(self, key: int) -> bytes:
        if key == _DEVICE_NAME:
            return NAME.encode()
        return struct.pack("<" + _find(key).format, self.values[key])

    def download(self, key: int, data: bytes) -> None:
        if key == _DEVICE_NAME or (found := _find(key)).access in (_Access.CONSTANT, _Access.INPUT):
            raise SdoError(Abort.READ_ONLY)
        if len(data) != struct.calcsize(found.format):
            raise SdoError(Abort.WRONG_LENGTH)
        (value,) = struct.unpack("<" + found.format, data)
        if value not in _CHOICES.get(key, (value,)):
            raise SdoError(Abort.OUT_OF_RANGE)
        if found.access is _Access.MAPPING:
            self._check_mapping(key, value)
        self.values[key] = value

    def process_data(self, assignment: int) -> ProcessData:
        entries = [entry for pdo in self._listed(assignment) for entry in self._listed(pdo << 8)]
        codes = (_OBJECTS[entry >> 8].format if entry >> 8 else f"{entry // 8}x" for entry in entries)
        keys = tuple(entry >> 8 for entry in entries if entry >> 8)
        return ProcessData(keys, struct.Struct("<" + "".join(codes)))

    def _listed(self, key: int) -> list[int]:
        return [self.values[key + sub] for sub in range(1, self.values[key] + 1)]

    def _check_mapping(self, key: int, value: int) -> None:
        count_key = key & ~0xFF
        if self.is_mapping_fixed:
            raise SdoError(Abort.WRONG_STATE)
        if key == count_key:
            if not all(self.values.get(key + sub) for sub in range(1, value + 1)):
                raise SdoError(Abort.OUT_OF_RANGE)
        elif self.values[count_key]:
            raise SdoError(Abort.COUNT_IS_NOT_ZERO)
        elif count_key not in _PDOS:
            is_output = key >> 8 in _PDOS[OUTPUT_ASSIGNMENT]
            if not _is_mappable(value, _Access.OUTPUT if is_output else _Access.INPUT):
                raise SdoError(Abort.NOT_MAPPABLE)


def _find(key: int) -> _Object:
    if key not in _OBJECTS:
        raise SdoError(Abort.NO_SUBINDEX if key & ~0xFF in _OBJECTS else Abort.NO_OBJECT)
    return _OBJECTS[key]


def _is_mappable(entry: int, access: _Access) -> bool:
    """An entry is a key and a length in bits. With no key, it is padding."""
    key, bits = divmod(entry, 0x100)
    if not key:
        return bits % 8 == 0
    found = _OBJECTS.get(key)
    return found is not None and found.access is access and bits == 8 * struct.calcsize(found.format)
