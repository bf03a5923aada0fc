"""What an edge hands to its recorder, as plain values. protos/cmvr/recording documents each field."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmvr_es.base.joints import Vector
from cmvr_es.base.messages import ClientFrame, RobotFrame
from cmvr_es.base.pictures import CameraGap, Picture
from cmvr_es.base.proposals import Answer

KEPT_GUIDANCE = 1024
"""The most plans and worlds that wait for their ticks, at either end of the pipe."""


class Framed(NamedTuple):
    time: float
    """When this edge sent it, or received it."""
    frame: ClientFrame | RobotFrame


class Decided(NamedTuple):
    time: float
    answer: Answer


class Logged(NamedTuple):
    time: float
    level: str
    text: str


class Marked(NamedTuple):
    time: float
    action: str
    episode: int
    task: str
    success: bool | None = None
    seed: int | None = None


class Seen(NamedTuple):
    time: float
    seed: int | None
    objects: dict[str, Vector]
    goal: Vector | None
    success: bool | None


class Gap(NamedTuple):
    time: float
    after: float
    ticks: int
    others: int


Entry = CameraGap | Framed | Decided | Logged | Marked | Seen | Gap


Taken = tuple[str, Picture]
"""With its camera's name."""


class Layout(NamedTuple):
    """Of the ring of ticks. With it, the recorder's process need not import the controllers."""

    descriptor: int
    capacity: int
    dtype: np.dtype[Any]
    text_words: list[int]
    """Which of a record's 8-byte words stand for texts."""


class Feed(NamedTuple):
    """All that goes by pipe, since the last."""

    ticks: int
    """So many had run. Their texts and guidance are in this feed, or an earlier one."""
    names: list[str]
    texts: list[str]
    guidance: dict[int, bytes]
    """By number, a pickled plan and obstacle set."""
    entries: bytes
    """A pickled list, which is opened only if it is to be written."""
    dropped_others: int
    pictures: Sequence[Taken] = ()


class Batch(NamedTuple):
    """A stretch of a run, with all that is needed to write it."""

    ticks: NDArray[Any]
    texts: list[str]
    guidance: dict[int, bytes]
    entries: list[bytes]
    pictures: Sequence[Taken] = ()
