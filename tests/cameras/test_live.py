"""Cameras beside a real robot-edge process."""

import io
import json
import os
import signal
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.client import CameraError, InputError, connect, observe
from cmvr_es.recording.pictures import read_pictures
from cmvr_es.recording.reader import Recording
from cmvr_es.recording.schema import Topic
from cmvr_es.sim.camera import Renderer
from cmvr_es.sim.scene import Snapshot
from cmvr_es.sim.scene_model import scene_model
from tests.processes import EdgeProcess, eventually

pytestmark = pytest.mark.slow

SIDE_ON = """<mujoco><worldbody><light dir="0 1 -1" directional="true"/>
<camera name="side" pos="0.1 -1.3 0.3" xyaxes="1 0 0 0 0 1" fovy="60"/></worldbody></mujoco>"""
PERIOD = 1 / 30


def settings_with(lab, source):
    path = lab.settings("robot")
    path.write_text(f'{path.read_text()}[[camera]]\nname = "eye"\nsource = "{source}"\n')
    return path


@pytest.fixture
def start(lab):
    started = []

    def start(settings):
        arguments = ["robot-edge", f"--settings={settings}", f"--record={lab.folder / 'runs'}"]
        started.append(EdgeProcess(lab.folder / "edge.log", arguments, lab.folder / "robot.sock"))
        return started[-1].ready()

    yield start
    for edge in started:
        edge.kill()


def eye(status):
    return status["cameras"]["eye"]


def is_filming(status):
    return eye(status)["age_ms"] is not None and not eye(status)["problem"]


def finished(edge):
    path = Path(edge.status()["recording"]["path"])
    edge.signal(signal.SIGTERM)
    assert edge.wait() == 0, edge.log
    return Recording(path)


def pixels(picture):
    return np.asarray(Image.open(io.BytesIO(picture.jpeg)), float)


def test_a_picture_shows_the_joints_of_its_own_moment(gl, lab, start):
    """The arm is drawn again from the recorded joints of nearby moments, to find which a picture shows."""
    (lab.folder / "scene.xml").write_text(SIDE_ON)
    lab.overrides["robot"]["simulation.scene"] = "scene.xml"
    edge = start(path := settings_with(lab, "sim:side"))
    edge.until(is_filming)
    edge.do("torque-on")
    with connect(lab.address) as robot:
        robot.acquire()
        q, began = list(robot.state().q), robot.state().time
        q[3] += 1.2
        robot.move_to(q, seconds=1.5)
        assert began < robot.picture("eye").captured_at < time.monotonic()
    recording, settings = finished(edge), load_robot_settings(path)
    ticks = [(r.time, r.message.inputs.arms[0]) for r in recording.records([Topic.TICK])]
    times, angles, speeds = (np.array(x) for x in zip(*[(t, a.q, a.dq[3]) for t, a in ticks], strict=True))
    model, renderer = scene_model(settings), Renderer(settings, settings.camera[0])

    def drawn(moment):
        qpos = model.qpos0.copy()
        for joint in range(7):
            qpos[model.joint(f"robot/right_j{joint + 1}").qposadr] = np.interp(
                moment, times, angles[:, joint]
            )
        return pixels(renderer.picture(Snapshot(moment, qpos)))

    moving = [p for p in read_pictures(recording, "eye") if np.interp(p.time, times, speeds) > 0.6][::3]
    shifts = np.arange(-8, 9) * PERIOD / 4
    found = [min(shifts, key=lambda s: np.abs(drawn(p.time + s) - pixels(p)).sum()) for p in moving]
    renderer.close()
    print("shifts in ms:", np.round(np.multiply(found, 1000)))
    assert len(found) >= 3
    assert max(map(abs, found)) < PERIOD


def test_killing_everything_loses_under_a_second_of_video(lab, start, clip):
    edge = start(settings_with(lab, clip))
    status = edge.until(lambda status: eye(status)["hz"])
    pid = edge.popen.pid
    children = [
        int(n) for file in Path(f"/proc/{pid}/task").glob("*/children") for n in file.read_text().split()
    ]
    killed_at = time.monotonic()
    for each in {pid, *children} - {camera := eye(status)["pid"]}:
        os.kill(each, signal.SIGKILL)
    recording = Recording(Path(status["recording"]["path"]))
    *_, last = read_pictures(recording, "eye")
    print("lost:", killed_at - last.time)
    assert recording.truncated
    assert killed_at - last.time < 1.0
    assert pixels(last).shape == (240, 320, 3)
    command_line = Path(f"/proc/{camera}/cmdline")
    eventually(lambda: not command_line.exists() or not command_line.read_bytes())


def test_a_frozen_or_unplugged_camera_is_a_warning_and_a_gap_and_the_arm_goes_on(lab, start, clip):
    edge = start(settings_with(lab, clip))
    frozen = eye(edge.until(is_filming))["pid"]
    edge.do("torque-on")
    with connect(lab.address, think_timeout=60) as robot:

        def still_moves():
            q = list(robot.state().q)
            q[3] += 0.1
            assert robot.move_to(q, seconds=0.4).completed

        robot.acquire()
        os.kill(frozen, signal.SIGSTOP)
        edge.until(lambda status: any("camera eye: no picture" in each for each in status["warnings"]))
        with pytest.raises(CameraError, match="camera eye"):
            robot.picture("eye")
        still_moves()
        edge.until(lambda status: is_filming(status) and eye(status)["pid"] != frozen)
        clip.rename(away := clip.with_name("away"))
        edge.until(lambda status: any("Plug the camera in" in each for each in status["warnings"]))
        still_moves()
        away.rename(clip)
        status = edge.until(is_filming)
        assert robot.picture("eye").age < 0.3
        assert (status["lease"], status["reason"]) == ("planner", None)
    recording = finished(edge)
    gaps = [record.message for record in recording.records([Topic.CAMERA_GAP])]
    closed = [(gap.after, gap.until) for gap in gaps if gap.HasField("until")]
    times = [picture.time for picture in read_pictures(recording, "eye")]
    holes = [pair for pair in pairwise(times) if pair[1] - pair[0] > 2.6 * PERIOD]
    assert len(holes) >= 2
    assert all(any(hole == pytest.approx(gap, abs=1e-6, rel=0) for gap in closed) for hole in holes)
    assert {"frozen", "Plug"} <= {word.strip(",") for gap in gaps for word in gap.reason.split()}


def test_a_slow_camera_is_a_warning(lab, start, clip):
    path = settings_with(lab, clip)
    path.write_text(path.read_text() + "rate_hz = 90\n")  # The clip has 30.
    edge = start(path)
    edge.until(lambda status: any("camera eye: slow" in each for each in status["warnings"]))
    assert any(finished(edge).records([Topic.CAMERA_GAP]))


def test_pictures_come_over_tls(lab, start, clip, cli):
    assert cli("certs", lab.folder / "keys").status == 0
    for name in ("authority", "certificate", "key"):
        lab.overrides["robot"][f"link.tls.{name}"] = f"keys/robot/{name}.pem"
    start(settings_with(lab, clip))
    with observe(lab.address, tls=lab.folder / "keys/planner") as robot:
        assert robot.cameras == {"eye": (320, 240)}
        first = robot.picture("eye")
        assert len(first.jpeg) > 16_000
        assert (first.rgb.shape, first.rgb.dtype) == ((240, 320, 3), np.uint8)
        assert first.rgb.mean(axis=(0, 1)) == pytest.approx([192, 64, 64], abs=8)
        assert robot.picture("eye", after=first).captured_at > first.captured_at
        with pytest.raises(InputError, match="Use eye"):
            robot.picture("ear")


def test_without_opengl_all_else_goes_on(lab, start, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "egl")
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", str(lab.folder / "no-driver.json"))
    lab.overrides["robot"]["simulation.scene"] = "pick"
    edge = start(settings_with(lab, "sim:front"))
    edge.until(lambda status: any("apt install libosmesa6" in each for each in status["warnings"]))
    edge.do("torque-on")
    with observe(lab.address) as robot, pytest.raises(CameraError, match="libosmesa6"):
        robot.picture("eye")


@pytest.mark.parametrize(
    ("name", "ok", "said"), [("clip.avi", True, "320x240"), ("gone", False, "not there")]
)
def test_doctor_tries_each_camera(lab, cli, clip, name, ok, said):
    outcome = cli("doctor", "--settings", settings_with(lab, clip.with_name(name)), "--json")
    (check,) = [check for check in json.loads(outcome.out)["checks"] if check["name"] == "camera.eye"]
    assert check["ok"] == ok
    assert said in check["detail"]
