"""What a camera's process runs, and what it says to its edge."""

import io
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.pictures import Picture

_QUALITY = 85


class UnusableError(CmvrError):
    """Trying again will not help, until something is installed."""


class Trouble(NamedTuple):
    text: str
    is_final: bool


Take = Callable[[Iterator[Any]], Iterator[Picture]]
"""Runs in the camera's process, so it must pickle. It is given the triggers. If it raises `CmvrError`, it is
run again."""


class Source(NamedTuple):
    take: Take
    trigger: Callable[[], object] | None = None
    """For a camera that takes each picture on request: called in the edge, and gives what to send it."""


def to_jpeg(rgb: Any) -> bytes:
    """From an array of height x width x 3 bytes."""
    from PIL import Image  # Late: an edge only passes JPEGs on.

    with io.BytesIO() as file:
        Image.fromarray(rgb).save(file, "jpeg", quality=_QUALITY)
        return file.getvalue()
