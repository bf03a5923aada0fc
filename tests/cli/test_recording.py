"""The recorder beside a real edge."""

import json
import os
import resource
import signal
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
import trio

from cmvr_es.edges.control import ask
from cmvr_es.recording import read_episodes
from cmvr_es.recording.reader import Recording
from cmvr_es.recording.schema import Topic
from tests.processes import engage, eventually


def recorder_of(edge):
    children = Path(f"/proc/{edge.popen.pid}/task").glob("*/children")
    (child,) = eventually(lambda: [int(pid) for tasks in list(children) for pid in tasks.read_text().split()])
    return child


def last_tick_time(path):
    with suppress(Exception):  # It may have no header yet.
        return max(time for _, time, _ in Recording(Path(path)).records([Topic.TICK]))
    return 0.0


@pytest.mark.slow
def test_a_session_is_recorded_marked_dumped_and_replayed(lab, cli):
    robot, ume = (lab.edge(name, f"--record={lab.folder}/new/folder") for name in ("robot", "ume"))
    engage(ume.ready(), robot.ready())
    assert cli("ctl", "episode-start", "--task", "wipe [bold]", "--control", ume.control).status == 0
    assert ume.status()["recording"]["episode"] == 1
    ume.do("episode-stop", "estop")
    dump = ume.until(lambda status: status["recording"]["flight_dump"])["recording"]["flight_dump"]
    assert dump.startswith(os.environ["XDG_STATE_HOME"])
    assert "estop" in Recording(Path(dump)).header.saved_because
    paths = [Path(edge.status()["recording"]["path"]) for edge in (robot, ume)]
    for edge in (robot, ume):
        edge.signal(signal.SIGTERM)
    assert (robot.wait(), ume.wait()) == (0, 0)
    assert sorted((lab.folder / "new/folder").iterdir()) == paths
    for path in paths:
        status, out, _ = cli("replay", path, "--json")
        assert (status, json.loads(out)["mismatches"]) == (0, 0)
    assert json.loads(cli("replay", paths[1], "--set", "loop.compensation_gain=0.5", "--json").out)[
        "mismatches"
    ]
    recording = Recording(paths[1])
    said = [message for _, _, message in recording.records([Topic.EVENT, Topic.EPISODE])]
    assert any("Disable sent" in getattr(message, "text", "") for message in said)
    assert [message.task for message in said if hasattr(message, "task")] == ["wipe [bold]"] * 2
    assert not recording.truncated


@pytest.mark.slow
def test_the_file_outlasts_a_kill_of_the_edge_and_its_recorder(lab):
    robot = lab.edge("robot", f"--record={lab.folder}").ready()
    status = robot.status()
    eventually(lambda: last_tick_time(status["recording"]["path"]) >= status["time"])
    os.kill(recorder_of(robot), signal.SIGKILL)
    assert "NOT RECORDING" in robot.until(lambda status: status["warnings"])["warnings"][0]
    robot.do("torque-on")
    robot.kill()
    recording = Recording(Path(status["recording"]["path"]))
    assert max(time for _, time, _ in recording.records()) >= status["time"]
    assert recording.truncated


@pytest.mark.slow
def test_the_recorder_of_a_killed_edge_drains_the_ring_and_saves_a_dump(lab):
    robot = lab.edge("robot", f"--record={lab.folder}").ready()
    status = robot.status()
    os.kill(robot.popen.pid, signal.SIGKILL)
    path, state = Path(status["recording"]["path"]), Path(os.environ["XDG_STATE_HOME"])
    eventually(lambda: path.read_bytes().count(b"\x89MCAP") == 2)
    indices = [tick.index for _, _, tick in Recording(path).records([Topic.TICK])]
    assert indices == list(range(len(indices)))
    last = last_tick_time(path)
    assert last > 0.0
    eventually(lambda: last in map(last_tick_time, state.rglob("flight-robot-*.mcap")))


@pytest.mark.slow
def test_a_full_disk_ends_the_recording_and_control_goes_on(lab):
    robot = lab.edge("robot", f"--record={lab.folder}").ready()
    resource.prlimit(recorder_of(robot), resource.RLIMIT_FSIZE, (30_000, 30_000))
    robot.do("torque-on")
    status = robot.until(lambda status: status["recording"]["problem"])
    assert (status["mode"], status["warnings"]) == ("holding", ["NOT RECORDING: File too large"])
    assert "has ended" in robot.ask("episode-stop")["error"]


@pytest.mark.slow
def test_a_folder_that_cannot_be_used_is_refused_before_anything_runs(lab):
    (lab.folder / "file").touch()
    robot = lab.edge("robot", f"--record={lab.folder}/file/x")
    assert robot.wait() == 1
    assert "cannot record in" in robot.log
    assert "Traceback" not in robot.log


@pytest.mark.parametrize("ending", ["a full disk", "a killed recorder"])
@pytest.mark.slow
def test_the_next_episode_opens_a_new_file_and_the_arm_stays_up(lab, ending):
    robot = lab.edge("robot", f"--record={lab.folder}").ready()
    robot.do("torque-on", "episode-start")
    first, recorder = robot.status()["recording"]["path"], recorder_of(robot)
    if ending == "a full disk":
        resource.prlimit(recorder, resource.RLIMIT_FSIZE, (30_000, resource.RLIM_INFINITY))
        robot.until(lambda status: status["recording"]["problem"])
        resource.prlimit(recorder, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    else:
        os.kill(recorder, signal.SIGKILL)
        robot.until(lambda status: status["recording"]["problem"])
    eventually(lambda: robot.ask("episode-start")["ok"])
    status = robot.status()
    assert (status["mode"], status["recording"]["problem"]) == ("holding", None)
    eventually(lambda: last_tick_time(status["recording"]["path"]) >= status["time"])
    robot.do("episode-stop")
    robot.signal(signal.SIGTERM)
    assert robot.wait() == 0
    assert status["recording"]["path"] != first
    (episode,) = read_episodes(status["recording"]["path"])
    assert (episode.number, episode.cut_off, set(episode.robot.mode)) == (2, False, {"holding"})


@pytest.mark.slow
def test_a_task_is_kept_whole_and_a_discard_names_no_episode(lab, cli):
    robot = lab.edge("robot", f"--record={lab.folder}").ready()
    task = "\u6ce8\u3050\u3000\u00a0\u200d" + "\U0001f375" * 490 + "end"
    assert cli("ctl", "episode-start", "--task", task, "--control", robot.control).status == 0
    answer = trio.run(partial(ask, robot.control, "episode-discard", episode=2))
    assert "unknown key 'episode'" in answer["error"]
    robot.do("episode-stop")
    path, page = robot.status()["recording"]["path"], lab.folder / "report.html"
    robot.signal(signal.SIGTERM)
    assert robot.wait() == 0
    assert [episode.task for episode in read_episodes(path)] == [task]
    assert cli("report", path, "--html", page).out.count("\U0001f375") == 490
    assert task in page.read_text()
