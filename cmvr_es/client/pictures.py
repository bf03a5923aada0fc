"""Fetches cameras' pictures, over a connection for each camera that is opened at its first use."""

import io
import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import trio
from numpy.typing import NDArray

from cmvr_es.base.errors import CameraError, InputError, LinkError
from cmvr_es.client.link import Link
from cmvr_es.wire.stream import ConnectCameras, FetchPicture

_PATIENCE = 25.0
"""Seconds. The robot answers sooner, even for a camera that is starting."""


@dataclass(frozen=True)
class Picture:
    jpeg: bytes = field(repr=False)
    captured_at: float
    """On the robot's clock, as `RobotState.time` is."""
    age: float
    """Seconds from its capture until the robot sent it."""

    @cached_property
    def rgb(self) -> NDArray[np.uint8]:
        """Height x width x 3. It is decoded when first asked for, in the thread that asks."""
        from PIL import Image

        with Image.open(io.BytesIO(self.jpeg), formats=["jpeg"]) as image:
            return np.array(image.convert("RGB"))


@dataclass
class _Request:
    after: float
    outcome: Picture | CameraError | None = None
    is_wanted: bool = True


class Pictures:
    """A task of the link's does the talking, so that a call that is cancelled leaves no half answer."""

    def __init__(self, link: Link, connect: ConnectCameras | None) -> None:
        self.sizes = {camera.name: (camera.width, camera.height) for camera in link.opened.cameras}
        self._link, self._connect = link, connect
        self._queues: dict[str, trio.MemorySendChannel[_Request]] = {}

    async def fetch(self, name: str, after: Picture | None) -> Picture:
        if name not in self.sizes or not self._connect:
            way_on = f"Use {' or '.join(self.sizes)}." if self.sizes else "Add a [[camera]] to its settings."
            raise InputError(f"the robot has no camera {name!r}. {way_on}")
        if name not in self._queues:
            queue, requests = trio.open_memory_channel[_Request](math.inf)
            self._link.start(self._serve, self._connect, name, requests)
            self._queues[name] = queue
        self._queues[name].send_nowait(request := _Request(after.captured_at if after else -math.inf))
        try:
            outcome = await self._link.until(lambda: request.outcome)
        finally:
            request.is_wanted = False
        if isinstance(outcome, CameraError):
            raise outcome
        return outcome

    async def _serve(
        self, connect: ConnectCameras, name: str, requests: trio.MemoryReceiveChannel[_Request]
    ) -> None:
        async for request in requests:
            try:
                async with connect() as fetch:
                    while True:
                        if request.is_wanted:
                            request.outcome = await _answer(fetch, name, request.after)
                            self._link.wake()
                        request = await requests.receive()
            except LinkError as error:  # The session may be well, and the next request connects again.
                request.outcome = CameraError(f"camera {name}: {error}")
                self._link.wake()


async def _answer(fetch: FetchPicture, name: str, after: float) -> Picture | CameraError:
    with trio.move_on_after(_PATIENCE):
        try:
            (time, jpeg), age = await fetch(name, after)
        except CameraError as error:
            return error
        return Picture(jpeg, time, age)
    raise LinkError(f"the robot sent no picture for {_PATIENCE:g} s")
