import io
import json
import os
import select
import signal
import subprocess
import sys

import pytest

from cmvr_es.base.settings.calibration import load_calibration
from cmvr_es.cli.passive import Keyboard
from cmvr_es.cli.settings import load_either
from cmvr_es.sim.motor import SERIAL
from cmvr_es.sim.rigs import fresh_rig
from tests.calibrating import calibrate


@pytest.fixture
def settings(lab):
    """Of a fresh robot on the emulator, naming a calibration file that is not there yet."""
    lab.overrides["robot"] |= {
        "right.interface": f"unix:{lab.folder}/bus",
        "right.calibration": "arm.toml",
        "hardware.motor_timeout_ms": 1000,
    }
    path = lab.settings("robot")
    lab.run("emulate", f"--settings={path}", "--fresh=7").logs("emulating")
    return path


def type_in(monkeypatch, text):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text)))


@pytest.mark.slow
def test_a_fresh_arm_is_calibrated_flashed_and_then_accepted_by_its_edge(lab, cli, settings, monkeypatch):
    given, file = f"--settings={settings}", lab.folder / "arm.toml"
    before = json.loads(cli("calibrate", given, "--show", "--json").out)
    assert before["arms"]["right"]["calibration_hash"] is None

    hashes, written = calibrate(lab, settings), load_calibration(file, 8)
    hidden = fresh_rig(load_either(settings), "right", 7).motors
    assert hashes == {"right": written.fingerprint()}
    assert written.offset == pytest.approx([motor.zero for motor in hidden], abs=0.001)
    assert written.motor_serials == tuple(motor.registers[SERIAL] for motor in hidden)
    assert written.direction == tuple(motor.direction for motor in hidden)

    assert cli("hand", given, "turn", "J4", "forward", "45").status == 0
    shown = json.loads(cli("calibrate", given, "--show", "--seconds=0.1", "--json").out)["arms"]["right"]
    assert shown["degrees"][:7] == pytest.approx([0, 0, 0, 45, 0, 0, 0], abs=0.1)
    assert "45.0" in cli("calibrate", given, "--show").out
    assert cli("hand", given, "turn", "j4", "inward")[::2] == (
        2,
        "j4 turns forward or backward, not 'inward'.\n",
    )

    for refusal in (b"", b"y\n"):
        type_in(monkeypatch, refusal)
        status, out, err = cli("flash", given)
        assert (status, out.count("TIMEOUT off -> 1000 ms")) == (1, 8)
        assert "Nothing was written" in err
    type_in(monkeypatch, b" Flash\r\n")
    assert cli("flash", given).out.count("stored and read back") == 8
    assert "Every motor already matches" in cli("flash", given, "--yes").out

    robot = lab.edge("robot").ready()
    robot.do("torque-on")
    robot.reaches("holding")
    assert "in use by another" in cli("calibrate", given).err
    assert "enabled" in cli("hand", given, "zero").err


@pytest.mark.slow
def test_stopping_early_changes_nothing(lab, cli, settings, monkeypatch):
    (file := lab.folder / "arm.toml").write_text("the old one")
    process = lab.run("calibrate", f"--settings={settings}", stdin=subprocess.PIPE)
    with process.popen.stdin:
        process.logs("press Enter")
        process.signal(signal.SIGINT)
        assert process.wait() == 1
    assert process.log.endswith("interrupted. Nothing was changed.\n")

    type_in(monkeypatch, b"\n")
    status, out, _ = cli("calibrate", f"--settings={settings}", "--json")
    assert (status, json.loads(out)["error"]) == (1, "the input ended. Nothing was changed.")
    assert [path.read_text() for path in lab.folder.glob(f"{file.name}*")] == ["the old one"]

    monkeypatch.setattr(sys, "stdin", None)  # As after `<&-`.
    status, _, err = cli("flash", f"--settings={settings}")
    sys.stdin.close()
    assert (status, err.endswith("the input ended. Nothing was written.\n")) == (1, True)


def test_an_enter_pressed_early_answers_no_step(terminal, monkeypatch):
    terminal.keyboard.write(b"early\n")
    assert select.select([terminal.device], [], [], 5.0)[0]
    with open(os.ttyname(terminal.device.fileno())) as stdin:  # noqa: PTH123
        monkeypatch.setattr(sys, "stdin", stdin)
        keyboard = Keyboard()
        keyboard.tell = lambda _instruction: terminal.keyboard.write(b"\nnext\n")
        keyboard.ask("Close the gripper.")
        assert keyboard.answer("") == "next"


@pytest.mark.parametrize(
    ("edge", "overrides", "arguments", "status", "message"),
    [
        ("robot", {}, ["calibrate", "--seconds=1"], 2, "give it with --show"),
        ("robot", {}, ["calibrate", "--show", "--seconds=nan"], 2, "0 or more"),
        ("ume", {"right.calibration": "a", "left.calibration": "a"}, ["calibrate"], 2, "its own file"),
        ("ume", {"right.calibration": "x" * 300}, ["calibrate"], 2, "name too long"),
        ("ume", {"right.calibration": "x" * 300}, ["calibrate", "--show"], 2, "name too long"),
        ("ume", {"hardware.motor_timeout_ms": 0}, ["flash", "--yes"], 2, "torque on the wearer"),
        ("robot", {}, ["flash", "--yes"], 2, "motor_timeout_ms: missing"),
        ("robot", {}, ["calibrate"], 2, "init --emulated"),
        ("robot", {}, ["hand", "zero"], 1, "Start `cmvr-es emulate`"),
    ],
)
def test_refusals(lab, cli, edge, overrides, arguments, status, message):
    lab.overrides[edge] |= overrides
    outcome = cli(*arguments, f"--settings={lab.settings(edge)}")
    assert outcome.status == status
    assert message in outcome.err
