"""Chooses a camera's picture for each frame, and encodes them."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from cmvr_es.recording.pictures import Picture

Pixels = NDArray[np.uint8]
"""Height, width, and red, green and blue."""


class Shot(NamedTuple):
    """What one frame shows."""

    rgb: Pixels
    captured_at: float
    """On the edge's clock. NaN for the black that stands in before the camera's first picture."""
    fresh: bool
    """It was captured within a period of the frame, and the frame before did not show it."""


class Playback:
    """One camera of one recording, asked at rising times. It decodes only the pictures that are shown."""

    def __init__(self, pictures: Iterator[Picture], width: int, height: int, rate: int) -> None:
        self._pictures, self._period = pictures, 1 / rate
        self._next = next(pictures, None)
        self._decoder = av.CodecContext.create("mjpeg", "r")
        self._rgb, self._captured_at = np.zeros((height, width, 3), np.uint8), math.nan

    def at(self, time: float, first: bool) -> Shot:
        """The newest picture up to half a period after `time`, so that a steady camera's is the nearest.

        The `first` frame of an episode repeats nothing, even if the episode before showed its picture.
        """
        newest, is_new = None, first
        while self._next and self._next.time <= time + self._period / 2:
            newest, self._next = self._next, next(self._pictures, None)
        if newest and (rgb := self._decoded(newest.jpeg)) is not None:
            self._rgb, self._captured_at, is_new = rgb, newest.time, True
        return Shot(self._rgb, self._captured_at, is_new and time - self._captured_at <= self._period)

    def _decoded(self, jpeg: bytes) -> Pixels | None:
        """None for a damaged picture, which counts as a missing one."""
        try:
            frames = self._decoder.decode(av.Packet(jpeg)) if jpeg else []
        except av.FFmpegError:
            return None
        if not frames or (frames[0].height, frames[0].width) != self._rgb.shape[:2]:
            return None
        return np.asarray(frames[0].to_ndarray(format="rgb24"), np.uint8)


def video_info(width: int, height: int, rate: int) -> dict[str, Any]:
    """How `Video` encodes, in the words of LeRobot's info.json."""
    return {
        "video.height": height,
        "video.width": width,
        "video.codec": "h264",
        "video.pix_fmt": "yuv444p" if width % 2 or height % 2 else "yuv420p",  # The latter needs even sides.
        "video.fps": rate,
        "video.channels": 3,
        "is_depth_map": False,
        "has_audio": False,
    }


class Video:
    """One MP4 file."""

    def __init__(self, path: Path, width: int, height: int, rate: int) -> None:
        self._file, self._frames = av.open(str(path.absolute()), "w"), 0
        # A trainer reads frames at random, so every second one is a key frame, as in LeRobot's own files.
        options = {"crf": "23", "g": "2", "bf": "0", "preset": "veryfast"}
        self._stream = self._file.add_stream("h264", rate, options)
        self._stream.width, self._stream.height = width, height
        self._stream.pix_fmt = video_info(width, height, rate)["video.pix_fmt"]

    def add(self, rgb: Pixels) -> None:
        frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
        frame.pts, self._frames = self._frames, self._frames + 1
        self._file.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._file:
            self._file.mux(self._stream.encode(None))
