"""`cmvr-es configure`, and the offer that `calibrate` makes through it."""

import os
import shlex
import sys
import tomllib

import pytest

from cmvr_es.base.files import shipped
from cmvr_es.base.models.loading import load_model
from cmvr_es.cli import calibrate, configure
from cmvr_es.cli.passive import Keyboard
from cmvr_es.cli.settings import load_either
from cmvr_es.tools.calibration.guide import Findings
from cmvr_es.tools.calibration.instructions import PICTURES, picture_of

HEAD = '# Mine.\nformat_version = 1\nedge = "robot"\n'
LAYOUTS = {
    "tables": HEAD + '[right]\ninterface = "sim"  # Why.\n\n[servo]\nrate_hz = 800  # Hz',
    "dotted": HEAD + 'right.interface = "sim"  # Why.\nservo.rate_hz = 800  # Hz\nright.mass_scale = 1.1\n',
    "inline": HEAD + 'right = { interface = "sim" }  # Why.\nservo = { rate_hz = 800 }  # Hz\n',
    "scattered": HEAD + '[right]\ninterface = "sim"  # Why.\n[servo]\nrate_hz = 800  # Hz\n'
    "[right.payload]\nmass = 1.0\ncom = [0, 0, 0]\n",
}
LAYOUTS["windows"] = "\ufeff" + LAYOUTS["tables"].replace("\n", "\r\n")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_comments_and_permissions_survive_and_a_backup_is_kept(cli, tmp_path, layout):
    (path := tmp_path / "robot.toml").write_bytes(before := LAYOUTS[layout].encode())
    path.chmod(0o640)
    keys = ["servo.rate_hz=400", "right.friction.coulomb=0.1", "right.friction.viscous=0.2", "right.payload="]
    keys += ["right.peer_calibration_hash=12e4567890123456", "hardware.on_exit=hold"]
    for _ in range(2):
        status, _, err = cli("configure", "--settings", path, *keys)
        assert status == 0, err
    settings, arm = load_either(path), load_either(path).right
    assert (settings.servo.rate_hz, settings.hardware.on_exit) == (400, "hold")
    assert (arm.friction.viscous[0], arm.payload, arm.peer_calibration_hash) == (
        0.2,
        None,
        "12e4567890123456",
    )
    assert all(comment in path.read_text() for comment in ("# Mine.", "# Why.", "# Hz"))
    assert (b"\r\n" in path.read_bytes(), path.stat().st_mode & 0o777) == (layout == "windows", 0o640)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir() if file != path} == {
        "robot.toml.1": before
    }


@pytest.mark.parametrize(
    ("assignment", "complaint"),
    [
        ("servo.rate_hz", "not KEY=VALUE"),
        ("servo..rate_hz=1", "not KEY=VALUE"),
        ("servo.rate_hz=400\nedge=1", "not KEY=VALUE"),
        ("servo.rate_hs=400", "Did you mean rate_hz"),
        ("servo.rate_hz=fast", "is text"),
        ("servo.rate_hz=nan", "not allowed"),
        ("edge.name=1", "not a table"),
        ("right.interface=", "missing"),
    ],
)
def test_settings_that_would_not_load_are_not_written(cli, tmp_path, assignment, complaint):
    (path := tmp_path / "robot.toml").write_text(LAYOUTS["tables"])
    status, _, err = cli("configure", "--settings", path, assignment)
    assert (status, complaint in err) == (2, True), err
    assert [file.read_text() for file in tmp_path.iterdir()] == [LAYOUTS["tables"]]


@pytest.fixture
def rig(cli, lab, monkeypatch):
    """A new rig's folder, in which `calibrate` finds its result without a person or motors."""
    found = Findings((0.1,) * 8, (1,) * 8, None, ()), ((), None)
    monkeypatch.setattr(calibrate, "_guide", lambda settings: dict.fromkeys(settings.sides, found))
    cli("init", lab.folder, "--emulated", "--arms", "both")
    return lab.folder


def texts_in(folder):
    return [(folder / f"{edge}.toml").read_text() for edge in ("robot", "ume")]


def assert_both_know_the_calibration(rig):
    for side in ("right", "left"):
        assert load_either(rig / "robot.toml").arm(side).calibration.is_file()
        assert load_either(rig / "ume.toml").arm(side).peer_calibration_hash


@pytest.mark.parametrize("flags", [[], ["--json"], ["--no-write"]])
def test_a_script_writes_no_settings_unless_it_asks_to(cli, rig, flags):
    before = texts_in(rig)
    assert cli("calibrate", "--settings", rig / "robot.toml", *flags).status == 0
    assert texts_in(rig) == before
    assert cli("calibrate", "--settings", rig / "robot.toml", *flags, "--write").status == 0
    assert_both_know_the_calibration(rig)


def test_the_printed_commands_do_the_same_with_the_peer_elsewhere(cli, rig):
    (rig / "ume.toml").rename(rig / "away")
    out = cli("calibrate", "--settings", rig / "robot.toml").out
    (rig / "away").rename(rig / "ume.toml")
    assert "On the exoskeleton's computer" in out
    for line in out.splitlines():
        if line.startswith("  cmvr-es "):
            assert cli(*shlex.split(line)[1:]).status == 0
    assert_both_know_the_calibration(rig)


def test_a_copy_beside_it_does_not_pass_for_the_other_computers_file(cli, rig):
    cli("configure", "--settings", rig / "robot.toml", "link.listen=192.0.2.7:50600")  # Only written down.
    assert (
        "On the exoskeleton's computer" in cli("calibrate", "--settings", rig / "robot.toml", "--write").out
    )


@pytest.mark.parametrize(("typed", "is_written"), [("y", True), ("", False), ("n", False)])
def test_a_person_at_a_terminal_is_asked(rig, terminal, monkeypatch, typed, is_written):
    with open(os.ttyname(terminal.device.fileno()), "r+b", buffering=0) as device:  # noqa: PTH123
        monkeypatch.setattr(sys, "stdin", device)
        monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
        monkeypatch.setattr(Keyboard, "answer", lambda *_: typed)
        configure.offer({rig / "ume.toml": {"feedback.gain": 0.3}}, None, as_json=False)
    assert (tomllib.loads(texts_in(rig)[1])["feedback"]["gain"] == 0.3) == is_written


@pytest.mark.parametrize("side", ["right", "left"])
def test_each_built_in_damiao_arm_has_its_picture(side):
    names = (f"ume_{side}", f"openarm_{side}", "openarm_v1", "openarm_v2")
    pictures = [picture_of(load_model(name, side)) for name in names]
    assert pictures == ["exoskeleton.png", "openarm_v1.png", "openarm_v1.png", "openarm_v2.png"]
    assert all((shipped(PICTURES) / picture).is_file() for picture in pictures)
