"""Runs each camera for a moment, as robot-edge would."""

from collections.abc import Iterator

import trio

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.pacing import MonotonicClock
from cmvr_es.base.pictures import Picture
from cmvr_es.base.settings.camera import CameraSettings
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.devices.camera.process import open_camera_process
from cmvr_es.devices.camera.source import Source
from cmvr_es.edges.robot.cameras import SLOW, STARTING
from cmvr_es.sim.camera import source_of
from cmvr_es.sim.scene import Scene, Snapshot
from cmvr_es.tools.doctor.checks import Check, failed, passed, warning

_WATCHED, _WARMING_UP = 1.0, 2
"""Seconds; and pictures that do not count."""


def check_cameras(settings: RobotSettings) -> Iterator[Check]:
    for camera in settings.camera:
        name = f"camera.{camera.name}"
        try:
            source = _source(settings, camera)
        except CmvrError as error:
            yield failed(name, *_cause_and_fix(error))
            continue
        try:
            rate = trio.run(_measure, source, clock=MonotonicClock())
        except CmvrError as error:
            yield (warning if camera.scene_camera else failed)(name, *_cause_and_fix(error))
            continue
        detail = f"{camera.width}x{camera.height} at {min(rate, camera.rate_hz):.0f} of {camera.rate_hz:g} Hz"
        is_slow = rate < SLOW * camera.rate_hz
        yield (
            warning(name, detail, "Lower its size or rate, or add light.")
            if is_slow
            else passed(name, detail)
        )


def _source(settings: RobotSettings, camera: CameraSettings) -> Source:
    """A rendered camera is shown the scene at rest, as fast as it can draw that."""
    if not camera.scene_camera:
        return source_of(settings, camera, None)
    scene = Scene(settings)
    at_rest = tuple(scene.model.qpos0.tolist())
    return source_of(settings, camera, scene)._replace(trigger=lambda: Snapshot(trio.current_time(), at_rest))


async def _measure(source: Source) -> float:
    times: list[float] = []
    with trio.move_on_after(STARTING):
        try:
            async with open_camera_process(source.take) as process:
                while len(times) < _WARMING_UP + 2 or times[-1] - times[_WARMING_UP] < _WATCHED:
                    if source.trigger:
                        await process.send(source.trigger())
                    if not isinstance(message := await process.receive(), Picture):
                        raise CmvrError(message.text)
                    times.append(message.time)
        except EOFError:
            raise CmvrError("its process ended. Check camera.source.") from None
        return (len(times) - _WARMING_UP - 1) / (times[-1] - times[_WARMING_UP])
    raise CmvrError(f"it sent {len(times)} pictures in {STARTING:g} s. Check its cable.")


def _cause_and_fix(error: CmvrError) -> tuple[str, str]:
    cause, _, fix = str(error).partition(". ")
    return cause, fix or "Check camera.source."
