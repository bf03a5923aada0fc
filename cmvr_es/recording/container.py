"""The records of an MCAP file that may be cut short, damaged, or made to unpack without end."""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, McapRecord, Message, Schema
from mcap.stream_reader import StreamReader
from zstandard import ZstdDecompressor, ZstdError

from cmvr_es.base.errors import InputError

MAX_CHUNK_BYTES = 8 << 20
"""Unpacked. The writer ends a chunk at half of this."""
MAX_EXPANSION = 500
"""How many times its own size a file may unpack to, beyond one chunk."""
_SPARE_RECORDS = 20_000
"""Beyond one for each byte of the file. An edge's file spends 16 bytes on a message's index alone."""
_DAMAGE = (McapError, ZstdError, struct.error, ValueError, OverflowError, MemoryError)
"""How the `mcap` package meets a file that is cut short or corrupt."""


def records_in(file: BinaryIO, path: Path) -> Iterator[McapRecord | None]:
    """As far as they can be read. None stands for a chunk that is damaged."""
    reader = StreamReader(file, emit_chunks=True, record_size_limit=MAX_CHUNK_BYTES)
    unpacked = count = 0
    with suppress(*_DAMAGE):
        for record in reader.records:
            if not isinstance(record, Chunk):
                yield record
                continue
            size, data = file.tell(), bytearray()
            room = MAX_CHUNK_BYTES + min(0, MAX_EXPANSION * size - unpacked)
            try:
                _unpack(record, data, room)
                if len(data) > room:
                    raise _past(
                        path, f"{MAX_CHUNK_BYTES >> 20} MiB a chunk, or {MAX_EXPANSION} times its size"
                    )
                for inner in _records_of(data, record.uncompressed_crc):
                    if (count := count + 1) > _SPARE_RECORDS + size:
                        raise _past(path, "one message for each of its bytes")
                    yield inner
            except _DAMAGE:
                yield None
            unpacked += len(data)


def _past(path: Path, limit: str) -> InputError:
    return InputError(f"{path} unpacks past the limit of {limit}. No edge wrote it so: use another copy.")


def _records_of(data: bytearray, crc: int) -> Iterator[McapRecord]:
    """One at a time, where `mcap`'s `breakup_chunk` would make them all at once."""
    if crc and crc != zlib.crc32(data):
        raise ValueError("the checksum is wrong")
    stream: Any = ReadDataStream(io.BytesIO(data))  # It is only partly typed.
    while stream.count < len(data):
        opcode, length = stream.read1(), stream.read8()
        if opcode == Opcode.MESSAGE:
            yield Message.read(stream, length)
        elif opcode in (Opcode.CHANNEL, Opcode.SCHEMA):
            yield (Channel if opcode == Opcode.CHANNEL else Schema).read(stream)
        else:
            raise ValueError("no chunk holds such a record")


def _unpack(chunk: Chunk, data: bytearray, room: int) -> None:
    """Into `data`, until that is over `room`. The sizes that a chunk declares cannot be trusted."""
    if not chunk.compression:
        data += chunk.data
        return
    with ZstdDecompressor().stream_reader(chunk.data) as stream:  # An edge uses no other compression.
        while len(data) <= room and (piece := stream.read(1 << 18)):
            data += piece
