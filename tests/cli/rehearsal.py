"""Does what the bring-up tutorial says, as a reader with the emulator would."""

import io
import json
import re
import shlex
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import pytest

from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.edges.control import default_socket
from tests.calibrating import calibrate
from tests.cli.conftest import Outcome
from tests.processes import PATIENT, EdgeProcess

GUIDE = Path(__file__).parents[2] / "docs/tutorials/bring-up.md"
_STEP = re.compile(
    r"```sh\n(?P<commands>.*?)```|```toml\n(?P<edits>.*?)```|^## (?P<heading>[^\n]*)"
    r"|quit\s`(?P<quit>\w+)-edge`|\*\*Pass:\*\*(?P<criterion>.*?)\n\n",
    re.DOTALL | re.MULTILINE,
)


def edit(path, table, key, value):
    """Replaces the key's line, commented out or not. Returns whether the file had one."""
    text = path.read_text()
    if f"\n[{table}]\n" not in text:
        text += f"\n[{table}]\n"
    before, heading, rest = text.partition(f"\n[{table}]\n")
    body, bracket, after = rest.partition("\n[")
    body, found = re.subn(rf"^(# )?{key} = .*", f"{key} = {value}", body, flags=re.MULTILINE)
    path.write_text(before + heading + ("" if found else f"{key} = {value}\n") + body + bracket + after)
    return bool(found)


def is_at_home(status):
    home = pytest.approx(load_robot_settings(Path("rig/robot.toml")).right.home, abs=0.05)
    arm = status["arms"]["right"]
    return status["mode"] == "holding" and arm["q"] == home and max(map(abs, arm["dq"])) < 0.05


class Rehearsal:
    """The working folder must be the lab's. Only the port and the patient timing are not the guide's.

    Short commands run in this process, through `cli`, since starting Python for each would double the time.
    """

    def __init__(self, lab, cli, stack):
        self.edges, self.results = {}, {}
        """By edge: its process, and the outcome of its last check."""
        self.steps = _STEP.finditer(GUIDE.read_text())
        self.last_block = ""
        self._lab, self._cli, self._stack, self._heading = lab, cli, stack, ""

    def up_to_pass(self, heading):
        """Follows the guide to its next pass criterion, which must be under this heading, and returns it."""
        for step in self.steps:
            if step["criterion"]:
                assert self._heading == heading
                return step["criterion"]
            self._take(step)
        raise AssertionError(f"the guide has no further pass criterion for {heading}")

    def up_to(self, words):
        """Follows the guide to the end of the next block of commands that has these words."""
        for step in self.steps:
            assert not step["criterion"], f"this is not checked: {step['criterion']}"
            self._take(step)
            if words in (step["commands"] or ""):
                return
        raise AssertionError(f"the guide has no further command with {words}")

    def finish(self):
        for step in self.steps:
            assert not step["criterion"], f"this is not checked: {step['criterion']}"
            self._take(step)

    def _take(self, step):
        if step["heading"]:
            self._heading = step["heading"]
        elif step["edits"]:
            self._edit(*step["edits"].splitlines())
        elif step["quit"]:
            _stop(self.edges.pop(step["quit"]))
        elif not step["commands"].startswith("# Hardware only"):
            self.run(step["commands"])

    def _edit(self, comment, *lines):
        for line in lines:
            if line.startswith("["):
                table = line.strip("[]")
                continue
            was_there = edit(Path(comment.removeprefix("# ")), table, *line.split(" = ", 1))
            assert was_there, f"the template has no line for {line}"

    def run(self, block):
        """A block that gives one long command to both computers is run on both at once."""
        self.last_block = block
        commands = [words for line in block.splitlines() if (words := shlex.split(line, comments=True))]
        at_once = all(words[1] in ("doctor", "emulate") for words in commands)
        with ThreadPoolExecutor(2) as pool:
            list((pool.map if at_once else map)(self._run_one, commands))

    def _run_one(self, words):
        arguments = words[1:] if words[0] == "cmvr-es" else words
        edge = "robot" if "robot" in " ".join(arguments) else "ume"
        match arguments:
            case ["init", folder, *_]:
                self._init(arguments, Path(folder))
            case ["emulate", *_]:
                self._lab.run(*arguments).logs("emulating")
            case ["calibrate", "--settings", settings]:
                calibrate(self._lab, Path(settings), "--write")  # In place of the reader's `y`.
            case [
                "calibrate",
                "--fit",
                *_,
            ]:  # The sweep takes 40 s, so tests/tools/fitting runs it on the mock clock.
                self.edges["robot"].reaches("holding")
                with patch("sys.stdin", io.TextIOWrapper(io.BytesIO(b"no\n"))):
                    self.results[edge] = self._cli(*arguments)
            case ["robot-edge" | "ume-edge", *_]:
                self.edges[edge] = EdgeProcess(Path(f"{edge}.log"), arguments, default_socket(edge))
                self._stack.callback(self.edges[edge].kill)
                self.edges[edge].ready()
            case ["ctl", command, *_]:
                if command == "engage":
                    self.edges["ume"].until(lambda status: status["robot_mode"] == "holding")
                outcome = self._cli(*arguments)
                assert outcome.status == 0, f"{outcome}\n{self.edges[edge].log}"
                if command == "home":
                    self.edges[edge].until(is_at_home)
            case ["doctor", *_]:
                process = self._lab.run(*arguments)
                self.results[edge] = Outcome(process.wait(), process.log, "")
            case _:
                with patch("sys.stdin", io.TextIOWrapper(io.BytesIO(b"flash\n"))):
                    self.results[edge] = outcome = self._cli(*arguments)
                assert outcome.status == 0, outcome

    def _init(self, arguments, folder):
        assert self._cli(*arguments, "--robot", self._lab.address).status == 0
        for edge, values in PATIENT.items():
            for key, value in values.items():
                edit(folder / f"{edge}.toml", *key.split("."), json.dumps(value))


def _stop(process):
    process.signal(signal.SIGTERM)
    assert process.wait() == 0, process.log
