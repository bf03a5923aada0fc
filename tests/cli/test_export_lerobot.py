"""`cmvr-es export --lerobot`, read back with pyarrow and PyAV. .ci/lerobot tries it with LeRobot itself."""

import errno
import io
import json
import os
import signal
from pathlib import Path

import av
import numpy as np
import pytest
import trio
import trio.testing
from PIL import Image
from pyarrow import parquet

from cmvr_es.base.pictures import Picture
from cmvr_es.recording import dataset, read_episodes
from cmvr_es.recording.entries import Batch
from cmvr_es.recording.header import RecordedCamera
from cmvr_es.recording.lerobot import export, statistics, writer
from cmvr_es.recording.writer import RecordingWriter
from cmvr_es.testing import open_rig, recorder

SAMPLES = Path(__file__).parents[1] / "fixtures" / "format1"
CAMERAS = (
    RecordedCamera(name="front", width=64, height=48, rate_hz=30),
    RecordedCamera(name="odd", width=33, height=25, rate_hz=30),
)
pytestmark = pytest.mark.slow


def colour_at(time):
    """A picture tells when it was captured."""
    return round(time * 30) * 40 % 240, 200, 30


def picture(camera, time):
    jpeg = io.BytesIO()
    Image.new("RGB", (camera.width, camera.height), colour_at(time)).save(jpeg, "JPEG", quality=95)
    return camera.name, Picture(time, jpeg.getvalue())


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Episodes: nobody drives; a policy succeeds; discarded; a stall; a person, cut off.

    During the second, camera `odd` loses three pictures and damages one.
    """
    header_for, finish, marks = recorder.header_for, RecordingWriter.finish, {}

    def with_pictures(self, whole):
        times = np.arange(0, marks["end"] + 0.1, 1 / 30)
        taken = [picture(camera, float(time)) for time in times for camera in CAMERAS]
        odd = 2 * int(np.searchsorted(times, marks["reach"] + 0.2)) + 1
        taken[odd] = "odd", taken[odd][1]._replace(jpeg=b"damaged")
        del taken[odd + 2 : odd + 8 : 2]
        self.write(Batch(np.empty(0), [], {}, [], taken))
        finish(self, whole)

    async def record():
        async with open_rig(record=tmp_path_factory.mktemp("run")) as rig:

            async def mark(action, then=0.0, **request):
                assert (await rig.ask("robot", f"episode-{action}", **request))["ok"]
                await trio.sleep(then)

            await rig.ask("robot", "torque-on")
            await mark("start", 0.5, task="idle")
            await mark("stop")
            async with rig.planner() as robot:
                await robot.acquire()
                rest = (await robot.state()).reference
                await robot.send([(2.0, [rest[0] + 0.2, *rest[1:]])])
                await trio.sleep(0.05)
                marks["reach"] = trio.current_time()
                await mark("start", 0.6, task="reach")
                await mark("stop", success=True)
                await mark("start", 0.1)
                await mark("discard")
                await mark("start", 0.2, task="stall")
                rig.stall("robot", 0.045)
                await trio.sleep(0.2)
                await mark("stop", success=False)
            await rig.engage()
            await mark("start", 0.3, task="wear")
            marks["end"] = trio.current_time()
        return rig.recording

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            recorder, "header_for", lambda *of: header_for(*of).model_copy(update={"cameras": CAMERAS})
        )
        patch.setattr(RecordingWriter, "finish", with_pictures)
        return trio.run(record, clock=trio.testing.MockClock(autojump_threshold=0))


@pytest.fixture
def exported(cli, tmp_path):
    def run(*arguments):
        result = cli("export", *arguments, "--lerobot", tmp_path / "set", "--json")
        assert result.status == 0, result.err
        return json.loads(result.out)

    return run


def columns(folder):
    return {name: np.array(cells) for name, cells in parquet.read_table(folder).to_pydict().items()}


def test_the_rows_are_the_episodes_own(exported, recording, tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "BLOCK_SAMPLES", 7)
    monkeypatch.setattr(writer, "EPISODES_A_FILE", 2)
    monkeypatch.setattr(writer, "FILES_A_CHUNK", 2)
    written, (_, *episodes) = exported(recording), read_episodes(recording, rate=30)
    assert (written["episodes"], written["cameras"], written["left_out"]) == (3, ["front", "odd"], 1)
    assert [each["episode"] for each in written["empty"]] == [1]
    assert [each["cut_off"] for each in written["details"]] == [False, False, True]
    rows, root = columns(tmp_path / "set/data"), tmp_path / "set"
    assert rows["index"].tolist() == list(range(written["frames"]))
    info = json.loads((root / "meta/info.json").read_text())
    listed = parquet.read_table(root / "meta/episodes").to_pylist()
    for meta, episode, labels in zip(listed, episodes, [(2, 1), (2, 0), (1, -1)], strict=True):
        place = {name: meta[f"data/{name}"] for name in ("chunk_index", "file_index")}
        own = columns(root / info["data_path"].format(**place))
        assert own["index"].tolist() == list(range(meta["dataset_from_index"], meta["dataset_to_index"]))
        assert meta["tasks"] == [episode.task]
        assert set(zip(own["source"], own["success"], strict=True)) == {labels}
        for name, values in {
            "action": episode.command,
            "observation.state": episode.robot.position,
            "observation.velocity": episode.robot.velocity,
            "observation.effort": np.nan_to_num(episode.robot.effort),
            "captured_at.state": episode.robot.captured_at[:, 0],
            "timestamp": np.arange(len(episode)) / 30,
        }.items():
            np.testing.assert_allclose(own[name], values, atol=1e-6, err_msg=name)
    stats = json.loads((root / "meta/stats.json").read_text())
    assert stats.keys() == info["features"].keys()
    np.testing.assert_allclose(stats["action"]["std"], rows["action"].std(axis=0), atol=1e-9)
    np.testing.assert_allclose(
        np.ravel(stats["observation.images.front"]["mean"])[1:], [0.78, 0.12], atol=0.02
    )


def test_each_frame_shows_the_picture_that_it_says_and_stale_ones_are_reported(exported, recording, tmp_path):
    written = exported(recording)
    # The stall gives two frames the same tick, and so the same picture.
    assert [list(each["stale_frames"].values()) for each in written["details"]] == [[0, 4], [1, 1], [0, 0]]
    assert written["stale_frames"] == {"front": 1, "odd": 5}
    rows = columns(tmp_path / "set/data/chunk-000/file-000.parquet")
    for name, stale in ("front", 0), ("odd", 4):
        with av.open(tmp_path / f"set/videos/observation.images.{name}/chunk-000/file-000.mp4") as video:
            frames = list(video.decode())
        captured_at, fresh = rows[f"captured_at.images.{name}"], rows[f"fresh.{name}"]
        np.testing.assert_allclose([frame.time for frame in frames], rows["timestamp"], atol=1e-5)
        shown = [frame.to_ndarray(format="rgb24").mean(axis=(0, 1)) for frame in frames]
        np.testing.assert_allclose(shown, [colour_at(time) for time in captured_at], atol=8)
        assert (~fresh).sum() == (np.diff(captured_at) == 0).sum() == stale
        assert np.abs(captured_at - rows["time"])[fresh].max() <= 1 / 60 + 1e-6


def test_people_are_told_what_is_missing(cli, recording, tmp_path):
    said = cli("export", recording, SAMPLES / "ume.mcap", "--lerobot", tmp_path / "set", "--rate", 60).out
    for words in "Camera front has no fresh picture", "nobody drove", "as discarded: 1", "the exoskeleton's":
        assert words in said


@pytest.mark.parametrize("block", [1, 5, 4096])
def test_missing_frames_split_an_episode(exported, recording, tmp_path, monkeypatch, block):
    frames = dataset.Dataset._frames
    monkeypatch.setattr(dataset, "BLOCK_SAMPLES", block)
    monkeypatch.setattr(dataset.Dataset, "_frames", lambda *of: [n for n in frames(*of) if n not in (5, 6)])
    details = exported(recording)["details"]
    assert [each["episode"] for each in details] == [2, 2, 4, 4, 5, 5]
    assert [each["frames"] for each in details[::2]] == [5, 5, 5]
    rows = columns(tmp_path / "set/data")
    assert np.diff(rows["time"])[rows["frame_index"][1:] > 0].max() < 2.5 / 30


def test_several_recordings_of_the_first_release_need_no_video(exported, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "find_spec", lambda name: None)
    (copy := tmp_path / "copy.mcap").write_bytes((SAMPLES / "robot.mcap").read_bytes())
    written = exported(SAMPLES / "robot.mcap", copy)
    assert (written["episodes"], written["cameras"]) == (2, [])
    assert sorted(path.name for path in (tmp_path / "set").iterdir()) == ["data", "meta"]


def test_refusals_say_why_and_leave_nothing(cli, recording, tmp_path, monkeypatch):
    def refused(*arguments):
        result = cli("export", *arguments, "--lerobot", tmp_path / "set")
        assert "Traceback" not in result.err
        return result.status, result.err

    for arguments, words in [
        ([SAMPLES / "ume.mcap"], "Name the robot's"),
        ([recording, SAMPLES / "robot.mcap"], "cameras differ"),
        ([recording, recording], "named twice"),
        *(([recording, "--rate", rate], "whole number") for rate in ("29.97", "0", "nan", "inf")),
    ]:
        status, said = refused(*arguments)
        assert (status, words in said) == (2, True), said
    with monkeypatch.context() as patch:
        patch.setattr(export, "find_spec", lambda name: None)
        assert "cmvr-es[camera]" in refused(recording)[1]
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "set").mkdir()
    assert refused(recording)[0] == 1
    assert list(tmp_path.rglob("*")) == [tmp_path / "set"]


def fill_the_disk(folder):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize(
    "act", [fill_the_disk, lambda folder: signal.raise_signal(signal.SIGTERM), Path.mkdir]
)
def test_it_appears_whole_or_not_at_all(cli, recording, tmp_path, monkeypatch, act):
    add_rows, folder = writer.Writer.add_rows, tmp_path / "set"

    def interrupted(self, rows):
        add_rows(self, rows)
        if self.episodes == 1:
            assert not folder.exists()
            act(folder)

    monkeypatch.setattr(writer.Writer, "add_rows", interrupted)
    result = cli("export", recording, "--lerobot", folder)
    assert result.status != 0
    assert "Traceback" not in result.err
    assert list(tmp_path.rglob("*")) == [folder] * (act is Path.mkdir)


def test_statistics_of_a_long_stream_match_numpy():
    values = 1e6 + np.sort(np.random.default_rng(1).normal(size=(50_000, 2)), axis=0)
    gathered = statistics.Statistics(2)
    for block in np.array_split(values, 37):
        gathered.add(np.vstack([block, [np.nan, 0.0]]))
    summary = gathered.summary()
    assert summary["count"] == [50_000]
    for name in "min", "max", "mean", "std":
        np.testing.assert_allclose(summary[name], getattr(values, name)(axis=0), rtol=0, atol=1e-6)
    for percent in statistics.QUANTILES:
        np.testing.assert_allclose(summary[f"q{percent:02}"], np.percentile(values, percent, axis=0), 0, 0.12)
