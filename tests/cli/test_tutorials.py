"""Runs the tutorials' commands in order. test_bring_up.py does the same for the third tutorial.

Only the port, the patient timing and the length of the demos are not the tutorials' own.
"""

import json
import re
import shlex
import shutil
import signal
import time
from itertools import groupby
from pathlib import Path

import pyarrow.dataset
import pytest
import tomlkit

from cmvr_es.edges.control import default_socket
from tests.cli.test_demo import demo
from tests.processes import PATIENT, EdgeProcess

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _in_the_labs_folder(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)


def commands_of(tutorial):
    """Each as its words. A pattern is expanded when its turn comes, as a shell would do it."""
    for block in re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorials" / tutorial).read_text(), re.DOTALL):
        for line in block.splitlines():
            program, *words = shlex.split(line, comments=True)
            assert program == ".venv/bin/python" or (ROOT / program).exists()
            found = [sorted(map(str, Path().glob(word))) if "*" in word else [word] for word in words]
            yield [Path(program).name, *(word for matches in found for word in matches)]


def succeed(cli, words):
    assert words[0] == "cmvr-es"
    outcome = cli(*words[1:])
    assert outcome.status == 0, outcome
    return outcome.out


def start(lab, words, control):
    edge = EdgeProcess(lab.folder / f"{words[0]}.log", words, control)
    return lab.own(edge).ready()


def test_first_run(lab, cli):
    commands = commands_of("first-run.md")
    program, name, *options = next(commands)
    assert (program, name) == ("cmvr-es", "demo")
    assert demo(*options, "--seconds=6")["feedback_nm"] > 0.3

    robot, ume = (
        start(lab, [*next(commands), f"--settings={lab.settings(edge)}"], default_socket(edge))
        for edge in ("robot", "ume")
    )
    succeed(cli, next(commands))
    succeed(cli, next(commands))
    ume.until(lambda status: status["robot_mode"] == "holding")
    engage = next(commands)

    def follows():
        succeed(cli, engage)
        return ume.until(lambda status: status["mode"] != "aligning")["mode"] == "engaged"

    ume.wait_for(follows)  # On a loaded computer, a gap while aligning can look like contact.
    succeed(cli, next(commands))
    for edge in (robot, ume):
        edge.reaches("estop")
        edge.signal(signal.SIGTERM)
    assert (robot.wait(), ume.wait()) == (0, 0)

    assert "estop" in succeed(cli, next(commands))
    assert "estop" in Path("report.html").read_text()
    assert next(commands, None) is None


def test_collect_train_and_deploy(lab, cli, terminal):
    shutil.copytree(ROOT / "examples", "examples")
    path = Path("examples/pick/robot.toml")
    settings = tomlkit.parse(path.read_text())
    for key, value in (PATIENT["robot"] | {"link.listen": lab.address, "planner.heartbeat_ms": 400}).items():
        table, name = key.split(".")
        settings.setdefault(table, {})[name] = value
    path.write_text(tomlkit.dumps(settings))

    def python(words, **options):
        assert words[0] == "python"
        return lab.run(*words[1:], python=(), **options)

    commands = commands_of("pick.md")
    program, name, *options = next(commands)
    assert (program, name) == ("cmvr-es", "demo")
    assert demo(*options, "--episodes=2")["successes"] == 2
    assert json.loads(succeed(cli, [*next(commands), "--json"]))["episodes"] >= 2
    training = python(next(commands))
    assert training.wait() == 0, training.log

    robot = start(lab, next(commands), Path("robot.sock"))
    succeed(cli, next(commands))
    policy = python(next(commands))
    robot.until(lambda status: (status["lease"], status["mode"]) == ("planner", "following"))

    keyboard = python([*next(commands), f"--robot={lab.address}"], **terminal.options)
    keyboard.wait_for(lambda: terminal.shows(b"e engage") and terminal.takes_single_keys())
    terminal.keyboard.write(b"e")
    policy.logs("has lost the robot")
    keyboard.wait_for(lambda: terminal.shows(b"tool at"))
    robot.until(lambda status: (status["lease"], status["mode"]) == ("teleoperator", "following"))
    time.sleep(0.3)  # Some frames of the person's.
    robot.signal(signal.SIGTERM)
    assert robot.wait() == 0

    succeed(cli, next(commands))
    rows = pyarrow.dataset.dataset("data/corrected/data").to_table(["episode_index", "source"]).to_pylist()
    sources = [row["source"] for row in rows if row["episode_index"] == rows[-1]["episode_index"]]
    assert [source for source, _ in groupby(filter(None, sources))] == [2, 1]  # The policy, then the person.

    assert next(commands)[1] == "examples/pick/learn.py"  # tests/test_pick_example.py runs it.
    assert next(commands, None) is None
