"""Pictures from a V4L2 device or a video file, through PyAV. It runs in the camera's process."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.pictures import Picture
from cmvr_es.base.settings.camera import CameraSettings
from cmvr_es.devices.camera.source import UnusableError, to_jpeg

_OLDEST_STAMP = 10.0
"""Seconds. A driver's stamp that is further back, or is in the future, is on some other clock."""


def capture(camera: CameraSettings, triggers: Iterator[object]) -> Iterator[Picture]:
    """It sets its own pace, and has no use for triggers."""
    try:
        import av
    except ImportError:
        raise UnusableError("PyAV is not installed. Run: pip install 'cmvr-es[camera]'") from None
    path = Path(camera.source)
    try:
        if path.is_char_device():
            with _open_device(av, camera) as device:
                yield from device_pictures(device, camera)
            raise CmvrError(f"{path} has stopped sending. Check its cable.")
        while True:
            # A playlist in the file must not reach the network.
            with av.open(str(path), options={"protocol_whitelist": "file"}) as file:
                yield from _played(file, camera)
    except FileNotFoundError:
        raise CmvrError(f"{path} is not there. Plug the camera in, or correct camera.source.") from None
    except PermissionError:
        raise CmvrError(f"{path} may not be read. For a device, join the group `video`.") from None
    except (av.FFmpegError, OSError) as error:
        raise CmvrError(
            f"{path}: {error.strerror}. Check that it is a camera or a video, and is not in use."
        ) from None


def _open_device(av: Any, camera: CameraSettings) -> Any:
    """For JPEG if it offers that, which needs no encoding and leaves room on the USB bus."""
    options = {"video_size": f"{camera.width}x{camera.height}", "framerate": f"{camera.rate_hz:g}"}
    with suppress(av.FFmpegError):
        return av.open(camera.source, format="v4l2", options=options | {"input_format": "mjpeg"})
    return av.open(camera.source, format="v4l2", options=options)


def device_pictures(device: Any, camera: CameraSettings) -> Iterator[Picture]:
    """V4L2 stamps a frame on the monotonic clock, which is the edge's, and FFmpeg passes that on."""
    stream, pace = device.streams.video[0], _Pace(camera.rate_hz)
    codec = stream.codec_context
    is_ready_made = (codec.name, codec.width, codec.height) == ("mjpeg", camera.width, camera.height)
    for packet in device.demux(stream):
        if not packet.size or packet.is_corrupt:
            continue
        now, stamp = time.monotonic(), float((packet.pts or 0) * packet.time_base)
        taken = stamp if 0.0 <= now - stamp < _OLDEST_STAMP else now
        if not is_ready_made:
            yield from (
                Picture(taken, _jpeg(frame, camera)) for frame in packet.decode() if pace.wants(taken)
            )
        elif pace.wants(taken):
            yield Picture(taken, bytes(packet))


def _played(file: Any, camera: CameraSettings) -> Iterator[Picture]:
    """Once through, at its own speed, as if the scene were in front of a camera now."""
    if not file.streams.video:
        raise CmvrError(f"{camera.source} has no video. Correct camera.source.")
    stream, pace, began, count = file.streams.video[0], _Pace(camera.rate_hz), time.monotonic(), 0
    period = 1.0 / float(stream.average_rate or camera.rate_hz)
    for count, frame in enumerate(file.decode(stream), start=1):
        due = began + count * period
        time.sleep(max(0.0, due - time.monotonic()))
        if pace.wants(due):
            yield Picture(due, _jpeg(frame, camera))
    if not count:
        raise CmvrError(f"{camera.source} has no frames. Correct camera.source.")


def _jpeg(frame: Any, camera: CameraSettings) -> bytes:
    return to_jpeg(frame.to_ndarray(width=camera.width, height=camera.height, format="rgb24"))


class _Pace:
    """Thins a faster source to the camera's rate, and drops nothing for mere jitter."""

    def __init__(self, rate_hz: float) -> None:
        self._period, self._due = 1.0 / rate_hz, -math.inf

    def wants(self, time: float) -> bool:
        if is_due := time >= self._due:
            self._due = max(self._due, time - 0.6 * self._period) + self._period
        return is_due
