"""`cmvr-es calibrate --fit`, with a sweep from the mock clock in place of the network."""

import io
import json
import signal
import sys
from pathlib import Path

import pytest
import trio

from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.cli.main import cmvr_es
from cmvr_es.tools.fitting import session
from cmvr_es.tools.fitting.sweep import plan_sweep

SETTINGS = Path(__file__).parents[3] / "settings"
ROBOT = SETTINGS / "robot-sim.toml"


@pytest.fixture
def calibrate(monkeypatch, capsys, loaded_sweep):
    async def plan(settings, _transport):
        return [plan_sweep(settings, "right", (0.0,) * 8)]

    async def record(*_):
        run.has_moved = True
        return [loaded_sweep[2]]

    def run(*arguments, typed="yes\n", settings=ROBOT):
        monkeypatch.setattr(sys, "argv", ["cmvr-es", "calibrate", "--settings", str(settings), *arguments])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed.encode())))
        with pytest.raises(SystemExit) as ended:
            cmvr_es()
        return ended.value.code, *capsys.readouterr()

    run.has_moved = False
    monkeypatch.setattr(session, "plan", plan)
    monkeypatch.setattr(session, "record", record)
    return run


@pytest.mark.slow
def test_the_printed_lines_are_settings(calibrate, loaded_fit, tmp_path):
    status, out, err = calibrate("--fit")
    assert (status, "WILL MOVE" in err) == (0, True)
    lines = out[out.index("friction.coulomb") : out.index("Then restart")]
    (path := tmp_path / "robot.toml").write_text(ROBOT.read_text().replace("[right]\n", f"[right]\n{lines}"))
    arm = load_robot_settings(path).right
    assert (arm.friction, arm.rotor_inertia, arm.payload, arm.mass_scale) == loaded_fit[:4]


def test_only_write_changes_the_settings_and_an_earlier_fit_is_replaced(calibrate, loaded_fit, tmp_path):
    earlier = (
        "[right]\nfriction = { coulomb = 1.0, viscous = 1.0 }\npayload.mass = 2.0\npayload.com = [0, 0, 0]\n"
    )
    (path := tmp_path / "robot.toml").write_text(text := ROBOT.read_text().replace("[right]\n", earlier))
    for flags in ([], ["--json"]):
        assert calibrate("--fit", *flags, typed="yes\ny\ny\n", settings=path)[0] == 0
        assert [file.read_text() for file in tmp_path.iterdir()] == [text]
    written = json.loads(calibrate("--fit", "--json", "--write", settings=path)[1])["settings_written"]
    arm = load_robot_settings(path).right
    assert (arm.friction, arm.rotor_inertia, arm.payload, arm.mass_scale) == loaded_fit[:4]
    assert written == [{"file": str(path), "previous_file": f"{path}.1"}]


def test_json_is_one_document(calibrate, loaded_fit):
    status, out, _ = calibrate("--fit", "--json")
    arm = json.loads(out)["arms"]["right"]
    assert (status, arm["payload"]["mass"]) == (0, loaded_fit.payload.mass)
    assert arm.keys() == {"joints", *loaded_fit._fields}


@pytest.mark.parametrize("typed", ["", "\n", "no\n"])
def test_nothing_moves_without_a_yes(calibrate, typed):
    status, out, err = calibrate("--fit", typed=typed)
    assert (status, out, "Nothing moved." in err, calibrate.has_moved) == (1, "", True, False)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_the_sweep(calibrate, monkeypatch, number):
    async def record(*_):
        signal.raise_signal(number)
        await trio.sleep_forever()

    monkeypatch.setattr(session, "record", record)
    status, out, err = calibrate("--fit")
    assert (status, out) == (1, "")
    assert err.endswith("interrupted. The arm holds where it is. Nothing was fitted.\n")


def test_wrong_usage_exits_2(calibrate):
    for arguments in (["--fit", "--show"], ["--robot", "127.0.0.1:1"], ["--fit", "--robot", "nowhere"]):
        assert calibrate(*arguments)[0] == 2
    status, _, err = calibrate("--fit", settings=SETTINGS / "ume-sim.toml")
    assert (status, "robot-edge's settings" in err, calibrate.has_moved) == (2, True, False)
