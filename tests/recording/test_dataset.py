"""Episodes as arrays."""

import re
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import trio
import trio.testing

import cmvr_es.recording
from cmvr_es.recording import Episode, Gap, InputError, RobotSamples, UmeSamples, dataset, read_episodes
from cmvr_es.recording.entries import Marked
from cmvr_es.recording.reader import Recording
from cmvr_es.recording.recorder import tap
from cmvr_es.recording.writer import RecordingWriter
from tests.planners import RAISED, bare_planner
from tests.recordings import batch_of, recorded_world

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/how-to/datasets.md").read_text()
PERIOD = 0.005


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Episodes: plain, discarded afterwards, discarded while running, with a gap, and never stopped."""
    folder = tmp_path_factory.mktemp("run")

    async def record():
        async with recorded_world(folder, {"arms": "both"}, {"arms": "both"}) as world:

            async def mark(action, then=0.1, **request):
                for tape in world.tapes.values():
                    assert await tape.command(f"episode-{action}", **request) is None
                await trio.sleep(then)

            assert await world.engage() is None
            await mark("start", 0.5, task="pour")
            for action in ("stop", "start", "stop", "discard", "start", "discard"):
                await mark(action)
            await mark("start", 0.4, task="wipe")
            world.tapes["ume"].paused = True
            await trio.sleep(1.0)
            world.tapes["ume"].paused = False
            await trio.sleep(0.4)
            await mark("stop")
            await mark("start")
            world.network.connections["ume"].cut()
            await trio.sleep(0.05)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tap, "BUFFERED_TICKS", 100)
        trio.run(record, clock=trio.testing.MockClock(autojump_threshold=0))
    return folder


@pytest.fixture(scope="module")
def rewritten(tmp_path_factory):
    """Makes a robot's recording of ticks at these indices and times, and of these marks."""
    folder = tmp_path_factory.mktemp("passive")

    async def first_tick():
        async with recorded_world(folder) as world:
            await trio.sleep(0.02)
            return world.tapes["robot"].take().ticks[:1]

    tick = trio.run(first_tick, clock=trio.testing.MockClock(autojump_threshold=0))
    header = Recording(folder / "robot.mcap").header.model_copy(update={"started_at": 0.0})

    def write(ticks, marks=(), whole=True, **changes):
        with (folder / "made.mcap").open("wb") as file:
            writer = RecordingWriter(file, header.model_copy(update=changes))
            rows = np.frombuffer(bytearray(tick.tobytes() * len(ticks)), tick.dtype)
            rows["tick"]["number"], rows["tick"]["time"] = [n for n, _ in ticks], [time for _, time in ticks]
            writer.write(batch_of(rows))
            writer.write(batch_of(rows[:0], [Marked(*mark, "task") for mark in marks]))
            writer.finish(whole)
        return folder / "made.mcap"

    return write


def steady(start, stop):
    return [(index, index * PERIOD) for index in range(start, stop)]


@pytest.mark.parametrize("edge", ["ume", "robot"])
@pytest.mark.slow
def test_marks_decide_which_episodes_there_are(run, edge):
    episodes = list(read_episodes(run / f"{edge}.mcap", discarded=True))
    assert [episode.task for episode in episodes] == ["pour"] * 3 + ["wipe"] * 2
    assert [episode.number for episode in episodes if episode.discarded] == [2, 3]
    assert [episode.number for episode in episodes if episode.cut_off] == [5]
    assert [len(episode) for episode in episodes[:3]] == pytest.approx([100, 20, 20], abs=1)
    assert [episode.number for episode in read_episodes(str(run / f"{edge}.mcap"))] == [1, 4, 5]


def test_the_two_files_tell_the_same_story(run):
    at_ume, at_robot = (next(read_episodes(run / f"{edge}.mcap")) for edge in ("ume", "robot"))
    assert (at_ume.edge, at_robot.edge, at_robot.ume) == ("ume", "robot", None)
    assert at_ume.joints == at_robot.joints
    assert at_ume.joints[7:9] == ("right_gripper", "left_j1")
    for name in ("position", "velocity", "torque", "effort", "reference"):
        heard, measured = getattr(at_ume.robot, name), getattr(at_robot.robot, name)
        assert heard.shape == (len(at_ume), 16)
        assert np.abs(measured - heard[50]).max(axis=1).min() < 1e-5, name
    assert np.abs(at_robot.action - at_ume.action[50]).max(axis=1).min() < 1e-5
    assert set(at_ume.robot.mode) == set(at_robot.robot.mode) == {"following"}
    assert set(at_ume.ume.mode) == {"engaged"}
    for episode, body in ((at_ume, at_ume.ume), (at_ume, at_ume.robot), (at_robot, at_robot.robot)):
        ages = episode.time[:, None] - body.captured_at
        assert ages.shape == (len(episode), 2)
        assert -1e-6 <= ages.min() <= ages.max() < 4 * PERIOD
        assert episode.time - episode.action_at == pytest.approx(PERIOD, abs=2 * PERIOD)


def test_the_exoskeletons_own_signals_are_those_of_its_ticks(run):
    recording, episode = Recording(run / "ume.mcap"), next(read_episodes(run / "ume.mcap"))
    ticks = {recording.header.unix_ns(tick.time): tick for _, _, tick in recording.records(["/tick"])}
    tick = ticks[episode.unix_ns[-1]]
    for name, field in (("position", "q"), ("velocity", "dq"), ("torque", "torque")):
        assert list(getattr(episode.ume, name)[-1, 8:]) == getattr(tick.inputs.arms[1], field)
    assert list(episode.ume.feedback[-1, :8]) == tick.outputs.arms[0].feedback
    assert episode.ume.feedback.any()


def test_what_is_not_known_is_nan(run):
    *_, at_ume = read_episodes(run / "ume.mcap")
    *_, at_robot = read_episodes(run / "robot.mcap")
    for lost in (at_ume.action, at_ume.action_at, at_ume.robot.position, at_robot.action):
        assert np.isfinite(lost[0]).all()
        assert np.isnan(lost[-1]).all()
    assert at_ume.robot.mode[-1] == ""


async def test_a_planners_run_has_a_reference_and_no_action(autojump_clock, tmp_path):
    async with recorded_world(tmp_path) as world, bare_planner(world) as planner:
        await planner.go(RAISED)
    (episode,) = read_episodes(tmp_path / "robot.mcap")
    assert (episode.number, episode.task, episode.cut_off) == (0, "", False)
    assert episode.robot.reference[-1] == pytest.approx(RAISED, abs=0.01)
    assert np.isnan(episode.action).all()
    for unmeasured in (episode.robot.captured_at, episode.robot.position, episode.robot.effort):
        assert np.isnan(unmeasured[0]).all()


@pytest.mark.parametrize("rate", [None, 30, 200])
def test_a_gap_is_shown_and_has_no_rows(run, rate):
    _, episode, _ = read_episodes(run / "ume.mcap", rate=rate)
    (gap,) = episode.gaps
    assert gap.dropped_ticks == round((gap.stop - gap.start) / PERIOD) - 1 > 50
    assert list(episode.segment) == list(episode.time >= gap.stop)
    instants = episode.time[0] + episode.frame / (rate or 200)
    assert not ((gap.start + 1e-6 < instants) & (instants < gap.stop - 1e-6)).any()
    assert np.count_nonzero(np.diff(episode.frame) != 1) == 1


def test_resampling_takes_the_newest_real_tick(run):
    full, thin = (next(read_episodes(run / "ume.mcap", rate=rate)) for rate in (None, 29))
    rows = np.searchsorted(full.time, full.time[0] + np.arange(15) / 29, side="right") - 1
    assert list(thin.frame) == list(range(15))
    assert list(thin.unix_ns) == list(full.unix_ns[rows])
    assert (thin.robot.captured_at == full.robot.captured_at[rows]).all()
    assert (thin.ume.torque == full.ume.torque[rows]).all()


def test_the_size_of_a_block_changes_nothing(run, monkeypatch):
    whole = next(read_episodes(run / "ume.mcap"))
    monkeypatch.setattr(dataset, "BLOCK_SAMPLES", 10)
    pieced = next(read_episodes(run / "ume.mcap"))
    assert (whole.robot.effort == pieced.robot.effort).all()
    assert list(whole.frame) == list(pieced.frame)


def test_a_frozen_edge_is_a_gap_and_a_late_tick_is_not(rewritten):
    path = rewritten([(0, 0.0), (1, 0.045), (2, 0.5), (3, 0.505)])
    (episode,) = read_episodes(path, rate=40)
    assert episode.gaps == (Gap(0.045, 0.5, 0),)
    assert (list(episode.frame), list(episode.time)) == ([0, 1, 20], [0.0, 0.0, 0.5])


def test_an_episode_inside_a_gap_is_empty_and_says_why(rewritten):
    path = rewritten(
        steady(0, 10) + steady(200, 210), [(0.3, "start", 1), (0.6, "stop", 1), (0.9, "start", 2)]
    )
    lost, late = read_episodes(path)
    assert (lost.robot.position.shape, len(late), late.segment.max()) == ((0, 8), 10, 0)
    assert lost.gaps == late.gaps == (Gap(9 * PERIOD, 1.0, 190),)


def test_a_late_first_tick_is_a_gap_except_in_a_flight_dump(rewritten):
    (episode,) = read_episodes(rewritten(steady(200, 210), whole=False))
    assert (episode.gaps, episode.cut_off) == ((Gap(0.0, 1.0, 200),), True)
    (episode,) = read_episodes(rewritten(steady(200, 210), [(1.022, "stop", 7)], saved_because="estop"))
    assert (episode.number, len(episode), episode.gaps, episode.cut_off) == (7, 5, (), True)


def test_a_file_that_grows_between_the_passes_is_read_as_it_was(run, tmp_path):
    whole, path = (run / "robot.mcap").read_bytes(), tmp_path / "live.mcap"
    path.write_bytes(whole[: len(whole) // 2])
    expected, episodes = [len(episode) for episode in read_episodes(path)], read_episodes(path)
    shutil.copy(run / "robot.mcap", path)
    assert [len(episode) for episode in episodes] == expected


@pytest.mark.parametrize("rate", [0, -1, 201, float("nan"), float("inf")])
def test_an_impossible_rate_is_refused_at_once(run, rate):
    with pytest.raises(InputError, match="at most the 200 Hz"):
        read_episodes(run / "ume.mcap", rate=rate)


def test_the_manuals_example_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], {})
    assert re.fullmatch(r"wave the arm \((4\d), 16\) \(\1, 8\)\n", capsys.readouterr().out)


def test_the_manual_has_every_public_name():
    names = [*cmvr_es.recording.__all__, *(field.name for kind in (Episode, Gap) for field in fields(kind))]
    names += [f"robot.{field.name}" for field in fields(RobotSamples)]
    names += [f"ume.{field.name}" for field in fields(UmeSamples)]
    reference = (ROOT / "docs/reference/python.md").read_text()
    assert [name for name in names if not re.search(rf"`{name}[`(]", reference)] == []


@pytest.mark.slow
def test_an_edge_does_not_load_what_only_readers_need():
    code = "import sys, cmvr_es.recording.recorder.tap, cmvr_es.recording.header; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"mcap", "google.protobuf", "pyarrow"} & set(loaded.split())


@pytest.mark.parametrize("command", ["report", "export"])
def test_reading_loads_no_compiler(run, tmp_path, command):
    arguments = ["cmvr-es", command, str(run / "robot.mcap"), *["x.csv"] * (command == "export")]
    code = (
        "import atexit, runpy, sys; atexit.register(lambda: print(*sys.modules));"
        f"from cmvr_es.recording import *; sys.argv = {arguments};"
        "runpy.run_module('cmvr_es', run_name='__main__')"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert not {"llvmlite", "numba"} & set(done.stdout.split())
