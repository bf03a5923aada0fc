"""Reads a camera's pictures from a recording."""

from collections.abc import Iterator

from foxglove_schemas_protobuf.CompressedImage_pb2 import CompressedImage
from google.protobuf.message import DecodeError

from cmvr_es.base.errors import InputError
from cmvr_es.base.pictures import Picture
from cmvr_es.recording.reader import Recording
from cmvr_es.recording.schema import camera_topic

__all__ = ["Picture", "read_pictures"]


def read_pictures(recording: Recording, name: str) -> Iterator[Picture]:
    """In order of capture, in bounded memory. A damaged one is skipped, and sets `recording.damaged`."""
    if name not in (names := [camera.name for camera in recording.header.cameras]):
        way_on = f"Use {' or '.join(names)}." if names else "Add a [[camera]] to the robot's settings."
        raise InputError(f"{recording.path} has no camera {name!r}. {way_on}")
    return _pictures(recording, name)


def _pictures(recording: Recording, name: str) -> Iterator[Picture]:
    for _, message in recording.messages([camera_topic(name)]):
        try:
            image = CompressedImage.FromString(message.data)
        except DecodeError:
            recording.damaged = recording.truncated = True
        else:
            yield Picture(recording.header.edge_time(message.log_time), image.data)
