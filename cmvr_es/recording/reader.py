"""Reads a recording from its start, in bounded memory, as far as it can be read."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar

from google.protobuf.message import DecodeError
from mcap.records import Channel, Message, Metadata

from cmvr_es.base.errors import InputError
from cmvr_es.recording import schema
from cmvr_es.recording.container import records_in
from cmvr_es.recording.header import END, HEADER, Header
from cmvr_es.recording.schema import Topic, class_of

T = TypeVar("T", bound=str)
Progress = Callable[[int], None]
"""Takes the number of bytes read so far."""
MAX_MESSAGE_BYTES = 1 << 20
_STAMP_TOLERANCE = 1e-3
"""Seconds between a message's own time and its log time, which are written from the same number."""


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
        """It is damaged, or does not end where it was meant to. Known once `records` is exhausted."""
        self.damaged = False
        """Some messages could not be read, and were skipped."""
        with self._open() as file:
            if not file.seekable():
                raise InputError(f"{path} is a pipe, and a recording is read more than once. Save it first.")
            self.size = path.stat().st_size
            self.header = self._read_header(file)

    def records(
        self, topics: Collection[Topic] = tuple(Topic), progress: Progress | None = None
    ) -> Iterator[Record]:
        """Each topic is in time order; between topics, the order may be off by a few milliseconds."""
        for topic, message in self.messages(topics, progress):
            if decoded := self._decoded(topic, message):
                yield decoded
            else:
                self.damaged = self.truncated = True

    def messages(
        self, topics: Collection[T], progress: Progress | None = None
    ) -> Iterator[tuple[T, Message]]:
        """As they are in the file, not yet decoded."""
        named = {str(topic): topic for topic in topics}
        wanted: dict[int, T] = {}
        with self._open() as file:
            for count, record in enumerate(records_in(file, self.path)):
                if record is None:
                    self.damaged = self.truncated = True
                elif isinstance(record, Message) and (topic := wanted.get(record.channel_id)):
                    yield topic, record
                elif isinstance(record, Channel) and record.topic in named:
                    wanted[record.id] = named[record.topic]
                elif isinstance(record, Metadata) and record.name == END:
                    self.truncated = self.damaged
                if progress and not count % 1024:
                    progress(file.tell())

    def _decoded(self, topic: Topic, record: Message) -> Record | None:
        """None if it is damaged."""
        if len(record.data) > MAX_MESSAGE_BYTES or record.log_time >> 63:
            return None
        try:
            message = class_of(topic).FromString(record.data)
        except DecodeError:
            return None
        time = self.header.edge_time(record.log_time)
        if topic not in (Topic.CLIENT, Topic.ROBOT) and not abs(message.time - time) < _STAMP_TOLERANCE:
            return None
        if topic is Topic.TICK and not self._is_whole(message):
            return None
        return Record(topic, time, message)

    def _is_whole(self, tick: schema.Message) -> bool:
        arms = len(self.header.arms)
        return len(tick.inputs.arms) == len(tick.outputs.arms) == arms and not tick.index >> 63

    def _open(self) -> BinaryIO:
        try:
            return self.path.open("rb")
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}. Name one .mcap file.") from None

    def _read_header(self, file: BinaryIO) -> Header:
        records = records_in(file, self.path)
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
