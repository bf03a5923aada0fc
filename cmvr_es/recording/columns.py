"""Protobuf for many messages at once. A column has some of the fields of each message, already encoded.

A message's fields may come in any order, so joining a row's columns gives its message.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from numpy.typing import NDArray

from cmvr_es.recording.schema import class_named

Column = list[bytes]
Values = NDArray[Any]
"""A row for each message."""

_VARINT, _LENGTH = 0, 2
_FIXED: dict[int, tuple[str, int]] = {
    FieldDescriptor.TYPE_DOUBLE: ("<f8", 1),
    FieldDescriptor.TYPE_FLOAT: ("<f4", 5),
    FieldDescriptor.TYPE_BOOL: ("?", _VARINT),
}
"""The NumPy type and the wire type."""


def numbers(message: str, /, **fields: Values) -> Column:
    """Fields that change with every message: floats, booleans, unsigned integers, and lists of the first
    two."""
    parts = []
    for name, values in fields.items():
        field = _field(message, name)
        if field.type in _FIXED:
            kind, wire_type = _FIXED[field.type]
            with np.errstate(over="ignore", invalid="ignore"):  # Too large for a float is infinite.
                body = bytes_of(values.astype(kind))
        else:
            body, wire_type = _padded_varints(values), _VARINT
        head = (
            _head(field.number, body.shape[1]) if values.ndim > 1 else _varint(field.number << 3 | wire_type)
        )
        if body.shape[1]:
            parts += [np.frombuffer(head * len(body), np.uint8).reshape(len(body), -1), body]
    rows = np.concatenate(parts, axis=1)
    column: Column = rows.view(f"V{rows.shape[1]}").ravel().tolist()
    return column


def words(message: str, keys: Sequence[Values], fields_at: Callable[[int], dict[str, Any]]) -> Column:
    """Fields that seldom change. `fields_at` is asked for a row only where one of `keys` has changed."""
    column: Column = []
    for run in runs(keys):
        column += [class_named(message)(**fields_at(run.start)).SerializeToString()] * (run.stop - run.start)
    return column


def nested(message: str, name: str, *columns: Column) -> Column:
    """A field that is a message, or one element of a list of them."""
    number = _field(message, name).number
    return [_head(number, len(body)) + body for body in joined(*columns)]


def joined(*columns: Column) -> Column:
    return list(map(b"".join, zip(*columns, strict=True)))


def runs(keys: Sequence[Values]) -> Iterator[slice]:
    """The stretches of rows in which no key changes."""
    starts = np.flatnonzero(changes(keys)) + 1
    return (slice(*ends) for ends in pairwise([0, *starts.tolist(), len(keys[0])]))


def changes(keys: Sequence[Values]) -> NDArray[np.bool_]:
    """For each row but the first, whether any key differs from the row before. NaN equals itself."""
    rows = np.concatenate([bytes_of(key) for key in keys], axis=1)
    return np.asarray((rows[1:] != rows[:-1]).any(axis=1))


def bytes_of(values: Values) -> NDArray[np.uint8]:
    return values[..., None].view(np.uint8).reshape(len(values), values[:1].nbytes)


def _padded_varints(values: Values) -> NDArray[np.uint8]:
    """All as long as the longest, which protobuf allows."""
    unsigned = values.astype(np.uint64)
    shifts = np.arange(len(_varint(int(unsigned.max()))), dtype=np.uint64) * np.uint64(7)
    groups: NDArray[np.uint8] = (unsigned[:, None] >> shifts).astype(np.uint8) | np.uint8(0x80)
    groups[:, -1] &= 0x7F
    return groups


@cache
def _field(message: str, name: str) -> Any:
    return class_named(message).DESCRIPTOR.fields_by_name[name]


def _head(number: int, length: int) -> bytes:
    return _varint(number << 3 | _LENGTH) + _varint(length)


def _varint(value: int) -> bytes:
    if value < 0x80:
        return bytes((value,))
    return bytes((value & 0x7F | 0x80,)) + _varint(value >> 7)
