"""A slave's EEPROM (the SII of ETG.2010), from which a master learns what it has found."""

import struct
from typing import NamedTuple

NAME = "Emulated CiA 402 drive"
REVISION = 1
MAILBOX_OUT, MAILBOX_IN, MAILBOX_SIZE = 0x1000, 0x1080, 128
"""Addresses in the slave controller's memory, and bytes. Out is from the master."""
_OUTPUTS, _INPUTS = 0x1100, 0x1400
_SIZE = 2048
_STRINGS, _GENERAL, _FMMUS, _SYNC_MANAGERS = 10, 30, 40, 41
_COE = 0x0004
_SDO_AND_PDO_CONFIGURATION = 0x0D
"""With neither complete access nor SDO information."""


class Identity(NamedTuple):
    vendor_id: int
    product_code: int
    serial: int
    alias: int


def eeprom_image(identity: Identity, output_size: int, input_size: int) -> bytes:
    """The sizes are those of the factory's process data, in bytes."""
    vendor_id, product_code, serial, alias = identity
    configuration = struct.pack("<H6xH4x", 0x0005, alias)
    header = configuration + struct.pack(
        "<H4I16x5H66x2H",
        _checksum(configuration),
        *(vendor_id, product_code, REVISION, serial),
        *(MAILBOX_OUT, MAILBOX_SIZE, MAILBOX_IN, MAILBOX_SIZE, _COE),
        *(_SIZE // 128 - 1, 1),
    )
    sync_managers = (  # Start, length, control byte and purpose.
        (MAILBOX_OUT, MAILBOX_SIZE, 0x26, 1),
        (MAILBOX_IN, MAILBOX_SIZE, 0x22, 2),
        (_OUTPUTS, output_size, 0x64, 3),
        (_INPUTS, input_size, 0x20, 4),
    )
    categories = {
        _STRINGS: bytes([1, len(NAME)]) + NAME.encode(),
        _GENERAL: struct.pack("<3xBxB3xB6xH14x", 1, _SDO_AND_PDO_CONFIGURATION, 1, 0x0011),
        _FMMUS: bytes([1, 2]),
        _SYNC_MANAGERS: b"".join(struct.pack("<HHBxBB", *each[:3], 1, each[3]) for each in sync_managers),
    }
    for kind, data in categories.items():
        words = (len(data) + 1) // 2
        header += struct.pack("<HH", kind, words) + data.ljust(2 * words, b"\0")
    return header.ljust(_SIZE, b"\xff")


def _checksum(data: bytes) -> int:
    """CRC-8, with the polynomial x^8 + x^2 + x + 1."""
    crc = 0xFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc << 1) ^ 0x107 if crc & 0x80 else crc << 1
    return crc
