"""Protobuf messages of one known shape, packed and unpacked in a single `struct` call.

When every field has a fixed width, only the values differ from one message to the next. That is far
quicker than betterproto2's field-by-field coding, which matters at hundreds of messages a second.
The bytes are ordinary protobuf, and the field numbers come from the generated classes.
"""

import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

import betterproto2

Shape = Mapping[str, "int | Shape | list[Shape]"]
"""Field names, in order. Each has 1 for a scalar, the length of a string or a list of numbers, a message's
shape, or a list of those."""

_SCALARS = {  # The struct code and the protobuf wire type.
    betterproto2.TYPE_DOUBLE: ("d", 1),
    betterproto2.TYPE_FIXED64: ("Q", 1),
    betterproto2.TYPE_FLOAT: ("f", 5),
    betterproto2.TYPE_FIXED32: ("I", 5),
    betterproto2.TYPE_BOOL: ("?", 0),
    betterproto2.TYPE_ENUM: ("B", 0),
    betterproto2.TYPE_UINT32: ("B", 0),  # Only below 128.
}


class _Piece(NamedTuple):
    code: str
    constant: bytes
    mask: bytes
    """Which bits of `constant` are the same in every message."""


class Layout:
    def __init__(self, message: type[betterproto2.Message], shape: Shape) -> None:
        codes, constants, masks = zip(*_pieces(message, shape), strict=True)
        self._struct = struct.Struct("<" + "".join(codes))
        self._constant, self._mask = int.from_bytes(b"".join(constants)), int.from_bytes(b"".join(masks))
        self.size = self._struct.size

    def pack(self, *values: Any) -> bytes:
        """Takes every value, flattened, in the shape's order."""
        return (int.from_bytes(self._struct.pack(*values)) | self._constant).to_bytes(self.size)

    def unpack(self, data: bytes) -> tuple[Any, ...] | None:
        """None if `data` has another shape, or the same one encoded in another way."""
        if len(data) != self.size or int.from_bytes(data) & self._mask != self._constant:
            return None
        return self._struct.unpack(data)


def _pieces(message: type[betterproto2.Message], shape: Shape) -> list[_Piece]:
    metadata, pieces = message._betterproto, []  # type: ignore[arg-type]
    occurrences = (
        (name, size) for name, each in shape.items() for size in (each if isinstance(each, list) else [each])
    )
    for name, size in occurrences:
        field = metadata.meta_by_field_name[name]
        if isinstance(size, Mapping):
            content, wire_type = _pieces(metadata.cls_by_field[name], size), 2
        elif field.proto_type in (betterproto2.TYPE_STRING, betterproto2.TYPE_BYTES):
            content, wire_type = [_value(f"{size}s", field.proto_type == betterproto2.TYPE_STRING)], 2
        else:
            code, wire_type = _SCALARS[field.proto_type]
            content, wire_type = [_value(f"{size}{code}", wire_type == 0)], 2 if field.repeated else wire_type
        header = betterproto2.encode_varint(field.number << 3 | wire_type)
        if wire_type == 2:
            header += betterproto2.encode_varint(sum(len(piece.constant) for piece in content))
        pieces += [_Piece(f"{len(header)}x", header, b"\xff" * len(header)), *content]
    return pieces


def _value(code: str, seven_bits: bool) -> _Piece:
    """A varint fits only while it is one byte long, and a string while it is ASCII: no top bit is set."""
    size = struct.calcsize(f"<{code}")
    return _Piece(code, bytes(size), (b"\x80" if seven_bits else b"\0") * size)
