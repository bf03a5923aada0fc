import os

import av
import numpy as np
import pytest

from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.devices.camera.source import UnusableError
from cmvr_es.sim.camera import Renderer
from tests.cli.conftest import cli, lab  # noqa: F401


@pytest.fixture
def gl():
    camera = {"name": "front", "source": "sim:front"}
    settings = load_robot_settings(None, {"simulation.scene": "empty", "camera": [camera]})
    try:
        Renderer(settings, settings.camera[0]).close()
    except UnusableError as error:
        (pytest.fail if os.environ.get("CMVR_REQUIRE_GL") else pytest.skip)(str(error))


@pytest.fixture
def clip(tmp_path):
    """Half a second of 320x240 JPEGs at 30 Hz. They are reddish noise, so each needs several pieces."""
    path, chance = tmp_path / "clip.avi", np.random.default_rng(0)
    with av.open(path, "w") as file:
        stream = file.add_stream("mjpeg", rate=30, width=320, height=240, pix_fmt="yuvj420p")
        for _ in range(15):
            rgb = chance.integers((128, 0, 0), (256, 128, 128), (240, 320, 3), np.uint8)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, format="rgb24")))
        file.mux(stream.encode())
    return path
