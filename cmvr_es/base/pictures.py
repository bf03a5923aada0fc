"""Cameras and their pictures, as plain values."""

from typing import NamedTuple

MAX_PICTURE_BYTES = 2 << 20
"""Of one JPEG. With it, a recording's chunk stays within what its reader takes."""


class Camera(NamedTuple):
    name: str
    width: int
    height: int
    rate_hz: float


class Picture(NamedTuple):
    time: float
    """When it was captured, on the edge's clock."""
    jpeg: bytes


class CameraGap(NamedTuple):
    """protos/cmvr/recording documents each field."""

    time: float
    camera: str
    after: float
    until: float | None
    reason: str


class Served(NamedTuple):
    """The robot's answer to a request for a picture."""

    picture: Picture
    age: float
    """Seconds from its capture to this answer."""
