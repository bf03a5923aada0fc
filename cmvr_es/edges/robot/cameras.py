"""Keeps each camera's newest picture, and says when one is slow or silent. Nothing here reaches control."""

import logging
import math
from collections import deque
from collections.abc import Callable

import trio
from trio_util import periodic

from cmvr_es.base.errors import CameraError
from cmvr_es.base.pictures import Camera, CameraGap, Picture, Served
from cmvr_es.devices.camera.process import CameraProcess, open_camera_process
from cmvr_es.devices.camera.source import Source
from cmvr_es.edges.base import Document
from cmvr_es.wire.sequence import RateLimit

log = logging.getLogger(__name__)

STARTING = 20.0
"""Seconds for a camera's process to load its libraries, and send something."""
_FROZEN, _RESTART_PAUSE, _WATCH_PERIOD, _WAIT = 3.0, 1.0, 0.1, 1.0
_GAP_PERIODS, _LEAST_SILENCE = 2.5, 0.25
"""So many periods between two pictures are a gap. Silence must last that long, and so many seconds."""
SLOW = 0.8
"""A share of the camera's rate."""
_RATE_WINDOW, _LOG_PERIOD = 3.0, 60.0


class Feed:
    """One camera, in Trio."""

    def __init__(self, camera: Camera, source: Source) -> None:
        self.camera, self._source = camera, source
        self.on_picture: Callable[[str, Picture], None] = lambda name, picture: None
        self.on_gap: Callable[[CameraGap], None] = lambda gap: None
        self.newest: Picture | None = None
        self.problem: str | None = None
        """Why there are no pictures now."""
        self.gaps, self.pid = 0, 0
        self._period = 1.0 / camera.rate_hz
        self._silence = max(_GAP_PERIODS * self._period, _LEAST_SILENCE)
        self._after = self._steady_since = math.inf
        self._times: deque[float] = deque(maxlen=math.ceil(camera.rate_hz * _RATE_WINDOW) + 1)
        self._log_allowance: RateLimit | None = None
        self._news = trio.lowlevel.ParkingLot()

    @property
    def rate_hz(self) -> float | None:
        """Over the last seconds. None until it has run so long."""
        since = trio.current_time() - _RATE_WINDOW
        if since < self._steady_since:
            return None
        return sum(time > since for time in self._times) / _RATE_WINDOW

    @property
    def warning(self) -> str | None:
        name, wanted = self.camera.name, self.camera.rate_hz
        if self.problem:
            return f"camera {name}: {self.problem}"
        if (rate := self.rate_hz) is not None and rate + 1.0 / _RATE_WINDOW < SLOW * wanted:
            return (
                f"camera {name}: slow, at {rate:.0f} of {wanted:g} Hz. Lower its size or rate, or add light."
            )
        return None

    async def picture(self, after: float) -> Served:
        """The newest, once it is fresh and was captured later than `after`. A stale one is never given."""
        with trio.move_on_after(self._period + (_WAIT if self.newest or self.problem else STARTING)):
            while self.newest or not self.problem:
                now = trio.current_time()
                if self.newest and self.newest.time > max(after, now - self._silence):
                    return Served(self.newest, now - self.newest.time)
                await self._news.park()
        raise CameraError(self.warning or f"camera {self.camera.name}: no newer picture has come")

    async def run(self) -> None:
        self._after = trio.current_time()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._watch)
            while True:
                try:
                    async with open_camera_process(self._source.take) as process:
                        self.pid = process.pid
                        if await self._read(process):
                            return nursery.cancel_scope.cancel()
                    self._lose("it is frozen, and is being restarted. Check its cable.")
                except EOFError:
                    self._lose("its process ended, and is being restarted")
                except OSError as error:
                    self._lose(f"its process cannot start: {error.strerror}")
                await trio.sleep(_RESTART_PAUSE)

    async def _read(self, process: CameraProcess) -> bool:
        """Until the process falls silent, or says that it can never work, which returns True."""
        due, trigger = trio.current_time(), self._source.trigger
        with trio.move_on_after(STARTING) as patience:
            while True:
                if trigger:
                    await trio.sleep_until(due)
                    due = max(due, trio.current_time() - self._period / 2.0) + self._period
                    await process.send(trigger())
                message = await process.receive()
                patience.deadline = trio.current_time() + _FROZEN + self._period
                if isinstance(message, Picture):
                    self._take(message)
                else:
                    self._lose(message.text)
                    if message.is_final:
                        return True
        return False

    def _take(self, picture: Picture) -> None:
        if self.newest and picture.time <= self.newest.time:
            return
        if self.problem or (self.newest and picture.time - self._after > _GAP_PERIODS * self._period):
            self._mark(picture.time, self.problem or "pictures were missed")
        if self.problem:
            self._log(logging.INFO, f"camera {self.camera.name}: pictures are coming again")
        self._steady_since = min(self._steady_since, picture.time)
        self.newest, self._after, self.problem = picture, picture.time, None
        self._times.append(picture.time)
        self.on_picture(self.camera.name, picture)
        self._news.unpark_all()

    def _lose(self, problem: str) -> None:
        if problem != self.problem:
            self._mark(None, problem)
            self.problem = problem
            self._log(logging.WARNING, f"camera {self.camera.name}: {problem}")
            self._news.unpark_all()

    def _log(self, level: int, text: str) -> None:
        """A camera that comes and goes must not flood the log."""
        now = trio.current_time()
        self._log_allowance = self._log_allowance or RateLimit(now, per_second=0.1, burst=10.0)
        if self._log_allowance.allows(now):
            log.log(level, "%s", text)

    def _mark(self, until: float | None, reason: str) -> None:
        self.gaps += not self.problem
        self.on_gap(CameraGap(trio.current_time(), self.camera.name, self._after, until, reason))

    async def _watch(self) -> None:
        quiet_until = -math.inf
        async for _ in periodic(_WATCH_PERIOD):
            now = trio.current_time()
            if self.problem:
                continue
            if self.newest and now - self.newest.time > self._silence + self._period:
                self._lose("no picture is coming. Check its cable, and the computer's load.")
            elif now > quiet_until and (warning := self.warning):
                log.warning("%s", warning)
                quiet_until = now + _LOG_PERIOD


class Cameras:
    def __init__(self) -> None:
        self.feeds: dict[str, Feed] = {}

    async def picture(self, name: str, after: float) -> Served:
        if name not in self.feeds:
            raise CameraError(f"the robot has no camera {name!r}")
        return await self.feeds[name].picture(after)

    def annotate(self, document: Document) -> None:
        now = trio.current_time()
        document["warnings"] += filter(None, [feed.warning for feed in self.feeds.values()])
        document["cameras"] = {
            name: {
                "hz": feed.rate_hz,
                "age_ms": (now - feed.newest.time) * 1000.0 if feed.newest else None,
                "gaps": feed.gaps,
                "problem": feed.problem,
                "pid": feed.pid,
            }
            for name, feed in self.feeds.items()
        }
