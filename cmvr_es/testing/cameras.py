"""The rig's cameras. They are rendered in this process, and only when a picture is wanted."""

import logging

import trio

from cmvr_es.base.errors import CameraError, InputError
from cmvr_es.base.pictures import CameraGap, Picture, Served
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.devices.camera.source import UnusableError
from cmvr_es.recording.recorder.tap import Tap
from cmvr_es.sim.camera import Renderer
from cmvr_es.sim.controls import scene_of
from cmvr_es.sim.scene import Snapshot
from cmvr_es.sim.world import World

log = logging.getLogger(__name__)


class RigCameras:
    def __init__(self, settings: RobotSettings) -> None:
        self.world: World
        """Set it before asking for a picture."""
        self._periods = {camera.name: 1.0 / camera.rate_hz for camera in settings.camera}
        self._renderers: dict[str, Renderer] = {}
        self._problems: dict[str, str] = {}
        self._newest: dict[str, Picture] = {}
        for camera in settings.camera:
            if not camera.scene_camera:
                raise InputError(
                    f'camera {camera.name}: the rig has no real cameras. Use one such as "sim:front".'
                )
            try:
                self._renderers[camera.name] = Renderer(settings, camera)
            except UnusableError as error:
                self._problems[camera.name] = str(error)
                log.warning("camera %s: %s", camera.name, error)

    async def picture(self, name: str, after: float) -> Served:
        """As from a real camera, a new one comes no sooner than a period after the last."""
        if problem := self._problems.get(name):
            raise CameraError(f"camera {name}: {problem}")
        period = self._periods[name]
        await trio.sleep_until(min(after, trio.current_time()) + period)
        newest = self._newest.get(name)
        if not newest or newest.time <= max(after, trio.current_time() - period + 1e-9):
            newest = self._newest[name] = self._renderers[name].picture(self._snapshot())
        return Served(newest, trio.current_time() - newest.time)

    async def record(self, tap: Tap) -> None:
        async def film(name: str) -> None:
            due = trio.current_time()
            while True:
                await trio.sleep_until(due := due + self._periods[name])
                self._newest[name] = self._renderers[name].picture(self._snapshot())
                tap.add_picture(name, self._newest[name])

        for name, problem in self._problems.items():
            tap.add(CameraGap(trio.current_time(), name, trio.current_time(), None, problem))
        async with trio.open_nursery() as nursery:
            for name in self._renderers:
                nursery.start_soon(film, name)

    def _snapshot(self) -> Snapshot:
        scene = scene_of(self.world.robot.rigs)
        assert scene, "the settings allow no rendered camera without one"
        return scene.snapshot()

    def close(self) -> None:
        for renderer in self._renderers.values():
            renderer.close()
