"""A quick look at a peer's protobuf bytes, before betterproto2 parses them.

betterproto2 accepts a truncated field, a wrong wire type, or two members of a oneof. Of a message field
that comes twice it drops the first, where protobuf would merge them. It also takes long enough
over thousands of tiny fields to trip another session's watchdog.
"""

import betterproto2

from cmvr_es.base.errors import ProtocolError

MAX_VALUES = 256
"""Fields and list items in one message, at any depth. A state of two 15-joint arms has 165."""
_BULKY = ("ControlFrame", "Status")
"""Within these a field counts for a third, and lists of numbers are limited only by the message's size."""

_VARINT, _DELIMITED = 0, 2
_WIDTHS = {1: 8, 5: 4}
_WIRE_TYPES = {
    **dict.fromkeys(betterproto2.WIRE_VARINT_TYPES, _VARINT),
    **dict.fromkeys(betterproto2.WIRE_FIXED_64_TYPES, 1),
    **dict.fromkeys(betterproto2.WIRE_LEN_DELIM_TYPES, _DELIMITED),
    **dict.fromkeys(betterproto2.WIRE_FIXED_32_TYPES, 5),
}


def screen(message: type[betterproto2.Message], data: bytes, count: float = 0, bulky: bool = False) -> float:
    """Raises `ProtocolError` unless `data` is well formed. Returns `count` plus the values in it."""
    metadata = message._betterproto  # type: ignore[arg-type]  # betterproto2 mistypes its class property.
    at, has_body, bulky = 0, False, bulky or message.__name__ in _BULKY
    messages_seen: set[str] = set()
    while at < len(data):
        tag, at = _varint(data, at)
        number, wire_type = tag >> 3, tag & 7
        if not 0 < number < 1 << 29:
            raise _malformed(f"no field can be numbered {number}")
        start, at = _extent(data, at, wire_type)
        count += 1 / 3 if bulky else 1
        if name := metadata.field_name_by_number.get(number):
            field = metadata.meta_by_field_name[name]
            if field.group == "body" and has_body:
                raise _malformed("it has two bodies")
            has_body = has_body or field.group == "body"
            expected = _WIRE_TYPES[field.proto_type]
            if field.repeated and wire_type == _DELIMITED != expected:
                count += 0 if bulky else (at - start) // _WIDTHS.get(expected, 1)
            elif wire_type != expected:
                raise _malformed(f"{message.__name__}.{name} has the wrong wire type")
            elif field.proto_type == betterproto2.TYPE_MESSAGE:
                if name in messages_seen and not field.repeated:
                    raise _malformed(f"{message.__name__}.{name} comes twice; merge the two before sending")
                messages_seen.add(name)
                count = screen(metadata.cls_by_field[name], data[start:at], count, bulky)
        if count > MAX_VALUES:
            raise ProtocolError(f"a message had more than {MAX_VALUES} values, which is the limit")
    return count


def _extent(data: bytes, at: int, wire_type: int) -> tuple[int, int]:
    """Where the value that follows a tag starts and ends."""
    if wire_type == _VARINT:
        return at, _varint(data, at)[1]
    if wire_type == _DELIMITED:
        size, at = _varint(data, at)
    elif not (size := _WIDTHS.get(wire_type, 0)):
        raise _malformed(f"proto3 has no wire type {wire_type}")
    if at + size > len(data):
        raise _malformed("it is cut short")
    return at, at + size


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The value, and where it ends."""
    value = 0
    for index, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise _malformed("a number in it does not end")


def _malformed(cause: str) -> ProtocolError:
    return ProtocolError(f"a message could not be decoded: {cause}")
