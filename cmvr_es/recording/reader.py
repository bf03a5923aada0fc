"""Reads a recording from its start, in bounded memory, as far as it can be read."""

import struct
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mcap.exceptions import McapError
from mcap.records import Channel, McapRecord, Message, Metadata
from mcap.stream_reader import StreamReader
from zstandard import ZstdError

from cmvr_es.base.errors import InputError
from cmvr_es.recording import schema
from cmvr_es.recording.header import END, HEADER, Header
from cmvr_es.recording.schema import Topic, class_of

Progress = Callable[[int], None]
"""Takes the number of bytes read so far."""
_LARGEST_RECORD = 64 << 20
_DAMAGE = (McapError, ZstdError, struct.error, ValueError, MemoryError)
"""How the `mcap` package meets a file that is cut short or corrupt."""


class Record(NamedTuple):
    topic: Topic
    time: float
    """Seconds, on the edge's clock."""
    message: schema.Message


class Recording:
    """Raises `InputError` for a file that is not one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.truncated = True
        """It does not end where it was meant to. Known once `records` is exhausted."""
        with self._open() as file:
            if not file.seekable():
                raise InputError(f"{path} is a pipe, and a recording is read more than once. Save it first.")
            self.size = path.stat().st_size
            self.header = self._read_header(file)

    def records(
        self, topics: Collection[Topic] = tuple(Topic), progress: Progress | None = None
    ) -> Iterator[Record]:
        """Each topic is in time order; between topics, the order may be off by a few milliseconds."""
        wanted: dict[int, Topic] = {}
        with self._open() as file:
            for count, record in enumerate(_readable(file)):
                if isinstance(record, Message) and (topic := wanted.get(record.channel_id)):
                    message = class_of(topic).FromString(record.data)
                    yield Record(topic, self.header.edge_time(record.log_time), message)
                elif isinstance(record, Channel) and record.topic in topics:
                    wanted[record.id] = Topic(record.topic)
                elif isinstance(record, Metadata) and record.name == END:
                    self.truncated = False
                if progress and not count % 1024:
                    progress(file.tell())

    def _open(self) -> BinaryIO:
        try:
            return self.path.open("rb")
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}. Name one .mcap file.") from None

    def _read_header(self, file: BinaryIO) -> Header:
        records = _readable(file)
        start, metadata = next(records, None), next(records, None)
        if isinstance(metadata, Metadata) and metadata.name == HEADER:
            return Header.parse(metadata.metadata, self.path)
        if not self.size:
            what = "is empty"
        elif start is None:
            what = "is not an MCAP file"
        elif metadata is None:
            what = "ends before its header does"
        else:
            what = "is an MCAP file, but not as an edge wrote it"
        raise InputError(f"{self.path} {what}. Name a file that `--record` or the flight recorder made.")


def _readable(file: BinaryIO) -> Iterator[McapRecord]:
    with suppress(*_DAMAGE):
        yield from StreamReader(file, validate_crcs=True, record_size_limit=_LARGEST_RECORD).records
