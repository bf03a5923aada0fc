import time
from fractions import Fraction
from types import SimpleNamespace

import av
import pytest

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.settings.camera import CameraSettings
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.client import Picture
from cmvr_es.devices.camera.capture import capture, device_pictures
from cmvr_es.sim.camera import source_of
from cmvr_es.sim.scene import Scene

FRONT = {"name": "front", "source": "sim:front"}


@pytest.mark.parametrize(
    ("cameras", "said"),
    [
        ([FRONT], 'Add scene = "pick"'),
        ([FRONT | {"source": "a.mp4"}] * 2, "Rename one"),
        ([FRONT | {"source": "0"}], "/dev/video0"),
        ([FRONT | {"source": "rtsp://localhost/a"}], "/dev/video0"),
        ([FRONT | {"name": "a/b"}], "letters, digits"),
        ([FRONT | {"width": 321}], "multiple of 2"),
    ],
)
def test_a_mistake_is_refused_with_its_fix(cameras, said):
    with pytest.raises(InputError, match=said):
        load_robot_settings(None, {"camera": cameras})


def test_a_camera_that_the_scene_lacks_is_refused_with_those_it_has():
    settings = load_robot_settings(
        None, {"simulation.scene": "pick", "camera": [FRONT | {"source": "sim:top"}]}
    )
    with pytest.raises(InputError, match='"sim:front", "sim:right_wrist"'):
        source_of(settings, settings.camera[0], Scene(settings))


def test_a_file_that_is_no_video_says_so(tmp_path):
    (path := tmp_path / "notes.mp4").write_text("not a video")
    with pytest.raises(CmvrError, match="a camera or a video"):
        next(capture(CameraSettings(name="eye", source=str(path)), iter(())))


def as_device(clip, first_stamp, **camera):
    """The clip's packets, stamped in microseconds at 30 Hz as FFmpeg's V4L2 input stamps them."""
    with av.open(clip) as file:
        packets = [packet for packet in file.demux() if packet.size]
        for index, packet in enumerate(packets):
            packet.time_base, packet.pts = Fraction(1, 10**6), round((first_stamp + index / 30) * 1e6)
        device = SimpleNamespace(streams=file.streams, demux=lambda stream: packets)
        pictures = list(device_pictures(device, CameraSettings(name="eye", source=str(clip), **camera)))
        return pictures, list(map(bytes, packets))


def test_a_devices_jpegs_and_stamps_pass_through(clip):
    pictures, packets = as_device(clip, first := time.monotonic() - 1.0)
    assert [picture.jpeg for picture in pictures] == packets
    assert [picture.time - first for picture in pictures] == pytest.approx(
        [n / 30 for n in range(15)], abs=1e-5
    )


def test_a_device_with_another_size_and_rate_is_scaled_and_thinned(clip):
    pictures, _ = as_device(clip, time.monotonic() - 1.0, width=160, height=120, rate_hz=10.0)
    assert len(pictures) in (5, 6)
    assert Picture(pictures[0].jpeg, 0.0, 0.0).rgb.shape == (120, 160, 3)


def test_a_stamp_on_another_clock_gives_way_to_the_arrival(clip):
    before = time.monotonic()
    assert before <= as_device(clip, before + 1e6)[0][0].time <= time.monotonic()
