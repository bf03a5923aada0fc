"""Renders a camera of the scene with no display, through OSMesa or EGL."""

import ctypes.util
import importlib
import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import mujoco
import numpy as np

from cmvr_es.base.errors import InputError
from cmvr_es.base.pictures import Picture
from cmvr_es.base.settings.camera import CameraSettings
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.devices.camera.capture import capture
from cmvr_es.devices.camera.source import Source, UnusableError, to_jpeg
from cmvr_es.sim.scene import Scene, Snapshot
from cmvr_es.sim.scene_model import ROBOT, scene_model

_NO_GL = "OpenGL is not installed, so there are no pictures. Run: sudo apt install libosmesa6"
_COSTLY = (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION)


def camera_number(model: mujoco.MjModel, camera: CameraSettings) -> int:
    names = [model.camera(number).name for number in range(model.ncam)]
    for name in (camera.scene_camera, f"{ROBOT}{camera.scene_camera}"):
        if name in names:
            return names.index(name)
    known = ", ".join(f'"sim:{name.removeprefix(ROBOT)}"' for name in names if name)
    raise InputError(f"camera.source: the scene has no camera {camera.scene_camera!r}. Use one of {known}.")


def _gl_context(camera: CameraSettings) -> Any:
    """Not `mujoco.GLContext`, which is chosen when MuJoCo is imported, and by default needs a display."""
    if (backend := os.environ.get("MUJOCO_GL", "").lower()) not in ("osmesa", "egl"):
        backend = "osmesa" if ctypes.util.find_library("OSMesa") else "egl"
    try:
        context = importlib.import_module(f"mujoco.{backend}").GLContext(camera.width, camera.height)
        context.make_current()
    except Exception as error:  # PyOpenGL meets a missing library with errors of many kinds.
        raise UnusableError(_NO_GL) from error
    return context


class Renderer:
    """For one thread. Raises `UnusableError` where there is no OpenGL."""

    def __init__(self, settings: RobotSettings, camera: CameraSettings) -> None:
        self._model = model = scene_model(settings)
        self._camera, self._options = mujoco.MjvCamera(), mujoco.MjvOption()
        self._camera.type, self._camera.fixedcamid = (
            mujoco.mjtCamera.mjCAMERA_FIXED,
            camera_number(model, camera),
        )
        self._options.sitegroup[:] = self._options.tendongroup[:] = 0
        # With no graphics card, shadows and multisampling take over ten times as long as all the rest.
        model.vis.quality.offsamples = model.vis.quality.shadowsize = 0
        model.vis.quality.numslices, model.vis.quality.numstacks, model.vis.quality.numquads = 12, 6, 1
        model.vis.global_.offwidth, model.vis.global_.offheight = camera.width, camera.height
        self._data, self._scene = mujoco.MjData(model), mujoco.MjvScene(model, model.ngeom + 1000)
        for flag in _COSTLY:
            self._scene.flags[flag] = False
        self._area = mujoco.MjrRect(0, 0, camera.width, camera.height)
        self._pixels = np.empty((camera.height, camera.width, 3), np.uint8)
        self._gl = _gl_context(camera)
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def picture(self, snapshot: Snapshot) -> Picture:
        model, data = self._model, self._data
        data.qpos[:] = snapshot.qpos
        for place in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            place(model, data)
        mujoco.mjv_updateScene(
            model, data, self._options, None, self._camera, mujoco.mjtCatBit.mjCAT_ALL, self._scene
        )
        self._gl.make_current()
        mujoco.mjr_render(self._area, self._scene, self._context)
        mujoco.mjr_readPixels(self._pixels, None, self._area, self._context)
        return Picture(snapshot.time, to_jpeg(self._pixels[::-1]))  # OpenGL's first row is the lowest.

    def close(self) -> None:
        self._gl.make_current()  # Or this would free another renderer's buffers.
        self._context.free()
        self._gl.free()


def _rendered(
    settings: RobotSettings, camera: CameraSettings, snapshots: Iterator[Snapshot]
) -> Iterator[Picture]:
    return map(Renderer(settings, camera).picture, snapshots)


def source_of(settings: RobotSettings, camera: CameraSettings, scene: Scene | None) -> Source:
    if not (scene and camera.scene_camera):
        return Source(partial(capture, camera))
    camera_number(scene.model, camera)  # A wrong name is refused before the edge starts.
    return Source(partial(_rendered, settings, camera), scene.snapshot)
