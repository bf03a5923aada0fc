"""Writes batches to one MCAP file."""

import pickle
from itertools import repeat
from operator import itemgetter
from typing import Any, BinaryIO

from mcap.writer import Writer

from cmvr_es.base.messages import ClientFrame
from cmvr_es.base.pictures import CameraGap
from cmvr_es.base.texts import text_id
from cmvr_es.recording.entries import Batch, Decided, Entry, Framed, Gap, Logged, Marked, Seen
from cmvr_es.recording.foxglove import Drawn, FoxgloveEncoder, descriptors_of
from cmvr_es.recording.header import END, HEADER, Header
from cmvr_es.recording.schema import SCHEMA_NAMES, Topic, class_of
from cmvr_es.recording.ticks import encoder_for
from cmvr_es.wire.cyclic import ClientCodec, RobotCodec
from cmvr_es.wire.descriptors import DESCRIPTORS

_CHUNK_BYTES = 4 << 20
"""More than comes between two flushes, each of which ends a chunk."""


class RecordingWriter:
    """It blocks on the disk, and raises OSError when that fails."""

    def __init__(self, file: BinaryIO, header: Header) -> None:
        self._header = header
        self._mcap: Any = Writer(file, chunk_size=_CHUNK_BYTES)  # It is only partly typed.
        self._channels: dict[str, int] = {}
        self._foxglove = FoxgloveEncoder(header)
        self._encoder = encoder_for(header.edge)
        self._client_codec, self._robot_codec = ClientCodec(), RobotCodec()
        self._mcap.start()
        self._mcap.add_metadata(HEADER, header.metadata())
        self.flush()

    def write(self, batch: Batch) -> None:
        messages: list[tuple[float, str, bytes]] = [
            (entry.time, *self._encode(entry)) for part in batch.entries for entry in pickle.loads(part)
        ]
        if len(batch.ticks):
            for text in batch.texts:  # They may have been forgotten while the batch waited.
                text_id(text)
            ticks = self._encoder.ticks(batch.ticks, batch.guidance)
            messages += zip(batch.ticks["tick"]["time"].tolist(), repeat(Topic.TICK), ticks)
            messages += map(self._serialise, self._foxglove.poses(batch.ticks["tick"]))
        messages += (self._serialise(self._foxglove.picture(*taken)) for taken in batch.pictures)
        for time, topic, data in sorted(messages, key=itemgetter(0)):
            if topic not in self._channels:
                self._register(topic, SCHEMA_NAMES[Topic(topic)], DESCRIPTORS)
            stamp = self._header.unix_ns(time)
            self._mcap.add_message(self._channels[topic], stamp, data, stamp)

    def flush(self) -> None:
        """What has been written so far can now be read, whatever becomes of this process."""
        self._mcap.flush()

    def finish(self, whole: bool) -> None:
        """`whole` says that the recording ends where it was meant to."""
        self._mcap.flush()
        if whole:
            self._mcap.add_metadata(END, {})
        self._mcap.finish()
        self._mcap.flush()

    def _register(self, topic: str, name: str, descriptors: bytes) -> None:
        schema = self._mcap.register_schema(name, "protobuf", descriptors)
        self._channels[topic] = self._mcap.register_channel(topic, "protobuf", schema)

    def _serialise(self, drawn: Drawn) -> tuple[float, str, bytes]:
        time, topic, message = drawn
        if topic not in self._channels:
            self._register(topic, message.DESCRIPTOR.full_name, descriptors_of(message))
        return time, topic, message.SerializeToString()

    def _encode(self, entry: Entry) -> tuple[Topic, bytes]:
        match entry:
            case Framed(_, frame):
                if isinstance(frame, ClientFrame):
                    return Topic.CLIENT, self._client_codec.encode(frame)
                return Topic.ROBOT, self._robot_codec.encode(frame)
            case Decided(time, (sequence, gate, chosen, findings)):
                said = {"gate": gate._asdict(), "findings": [finding._asdict() for finding in findings]}
                return _message(Topic.GATE, time=time, sequence=sequence, chosen=chosen, **said)
            case Logged():
                return _message(Topic.EVENT, **entry._asdict())
            case Marked():
                return _message(Topic.EPISODE, **entry._asdict())
            case Seen():
                objects = [{"name": name, "pose": pose} for name, pose in entry.objects.items()]
                return _message(Topic.SCENE, **entry._asdict() | {"objects": objects})
            case CameraGap():
                return _message(Topic.CAMERA_GAP, **entry._asdict())
            case Gap():
                return _message(Topic.GAP, **entry._asdict())
        raise TypeError(entry)


def _message(topic: Topic, **fields: Any) -> tuple[Topic, bytes]:
    return topic, class_of(topic)(**fields).SerializeToString()
