"""Recordings, and all that reads them, when the robot's joints are not the exoskeleton's."""

import numpy as np
import pytest
import trio
import trio.testing
from pyarrow import parquet

from cmvr_es.base.errors import InputError
from cmvr_es.base.settings.loading import load_ume_settings
from cmvr_es.recording import read_episodes
from cmvr_es.recording.dataset import Dataset
from cmvr_es.recording.export import export
from cmvr_es.recording.reader import Recording
from cmvr_es.recording.recorder.flight import FlightRecorder
from cmvr_es.recording.replay import tick_with
from cmvr_es.tools.report.document import document
from cmvr_es.tools.report.page import page
from cmvr_es.tools.report.run import Run
from tests.recording.test_replay import replayed
from tests.recordings import recorded_world
from tests.worlds import following

pytestmark = pytest.mark.slow


@pytest.fixture(
    scope="module", params=[("xarm6", "both", 12, 16), ("fr3", "right", 8, 8)], ids=lambda p: p[0]
)
def run(request, tmp_path_factory):
    """Its folder, how many joints the robot and the exoskeleton have, and the target that was clutched."""
    model, arms, *counts = request.param
    folder = tmp_path_factory.mktemp(model)

    async def record():
        robot, ume = following(model, arms)
        ume |= {"imu.port": "sim", "simulation.base_sway": 0.1, "simulation.scenario": "wide"}
        async with recorded_world(folder, robot, ume) as world:
            await trio.sleep(0.05)
            assert await world.engage() is None
            await trio.sleep(1.0)
            assert await world.ume.command("clutch") is None
            await trio.sleep(0.5)
            tape = world.tapes["ume"]
            tape.paused = True
            await trio.sleep(0.2)
            flight = FlightRecorder(tape.header.model_dump(mode="json"), folder, 1, lambda *news: None)
            flight.keep(batch := tape.take())
            tape.writer.write(batch)
            flight.save("a test")
            flight.wait()
            return [q for arm in world.ume.edge.document()["arms"].values() for q in arm["target"]]

    return folder, *counts, trio.run(record, clock=trio.testing.MockClock(autojump_threshold=0))


def test_both_edges_replay_exactly_and_other_joints_are_refused(run):
    folder, robot_count, *_ = run
    assert [replayed(folder / f"{edge}.mcap").mismatches for edge in ("ume", "robot")] == [0, 0]
    changes = replayed(folder / "ume.mcap", **{"retargeting.scale": 0.2}).changes
    header = Recording(folder / "ume.mcap").header
    moved = {name.removesuffix(" target") for name in changes if name.endswith(" target")}
    assert {f"{arm.side}_j2" for arm in header.arms} <= moved <= set(header.robot_joints)
    other = following("fr3", "both") if robot_count == 12 else following("xarm6")
    with pytest.raises(InputError, match="other joints"):
        tick_with(header, load_ume_settings(None, other[1]))


def test_each_column_of_a_dataset_or_a_dump_is_its_own_joints(run):
    folder, robot_count, ume_count, target = run
    (at_robot,) = read_episodes(folder / "robot.mcap")
    for path in (folder / "ume.mcap", *folder.glob("flight-ume*")):
        (episode,) = read_episodes(path)
        assert (episode.joints, len(episode.ume_joints)) == (at_robot.joints, ume_count)
        assert episode.action[-1] == pytest.approx(target, abs=1e-5)
        assert episode.robot.position[-1] == pytest.approx(at_robot.robot.position[-1], abs=0.02)
        assert np.isfinite(episode.ume.feedback[-1]).sum() == ume_count
    assert path.name.startswith("flight")
    export([Dataset(Recording(folder / "ume.mcap"), None, False)], folder / "table.parquet")
    last = parquet.read_table(folder / "table.parquet").to_pylist()[-1]
    assert [last[f"action_{joint}"] for joint in at_robot.joints] == pytest.approx(target, abs=1e-5)
    widths = [sum(name.startswith(f"{body}_position") for name in last) for body in ("robot", "ume")]
    assert widths == [robot_count, ume_count]


def test_a_report_finds_the_same_tracking_at_both_edges_and_charts_feedback_apart(run):
    folder, _, ume_count, _ = run
    ume, robot = (Recording(folder / f"{edge}.mcap") for edge in ("ume", "robot"))
    runs = [Run(files) for files in ([ume], [robot], [ume, robot], [Recording(*folder.glob("flight-ume*"))])]
    at_ume, at_robot, *_ = (document(each)["tracking_rms_deg"] for each in runs)
    assert 0.0 < at_ume == pytest.approx(at_robot, rel=0.3)
    charts = [page(each).count("_j7, Nm<") for each in runs]
    own = ume_count // 8
    assert [count - charts[1] for count in charts] == [own, 0, own, own]
