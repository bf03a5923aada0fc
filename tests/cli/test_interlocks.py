"""A new rehearsal has a real rig's interlocks. One that the first release wrote starts as it always did."""

import json
from pathlib import Path

import pytest

from cmvr_es.base.settings.hardware_gate import missing_for_hardware
from cmvr_es.cli.settings import load_either
from cmvr_es.wire.tls import write_keys
from tests.cli.rehearsal import edit
from tests.processes import PATIENT, EdgeProcess

RELEASED = Path(__file__).parents[1] / "fixtures/emulated-0.1"
"""What its `init FOLDER --emulated` wrote."""


@pytest.mark.parametrize("edge", ["robot", "ume"])
def test_a_new_rehearsal_lacks_all_that_a_real_rig_does(cli, lab, edge):
    cli("init", lab.folder / "real")
    cli("init", lab.folder, "--emulated")
    real, rehearsal = (folder / f"{edge}.toml" for folder in (lab.folder / "real", lab.folder))
    assert missing_for_hardware(load_either(rehearsal)) == missing_for_hardware(load_either(real))
    status, _, err = cli(f"{edge}-edge", "--settings", rehearsal)
    assert (status, "hardware.enabled" in err, "right.calibration" in err) == (1, True, True)
    assert missing_for_hardware(load_either(RELEASED / f"{edge}.toml")) == []


def released_robot(lab):
    (path := lab.folder / "robot.toml").write_text(
        (RELEASED / "robot.toml").read_text().replace("FOLDER", str(lab.folder))
    )
    for key, value in (PATIENT["robot"] | {"link.listen": lab.address}).items():
        edit(path, *key.split("."), json.dumps(value))
    return path


@pytest.mark.slow
def test_the_releases_settings_start_disabled_and_uncalibrated_with_valid_effort(cli, lab):
    path = released_robot(lab)
    lab.run("emulate", f"--settings={path}").logs("emulating")

    def calibration_passes():
        checks = json.loads(cli("doctor", "--settings", path, "--json").out)["checks"]
        return next(check["ok"] for check in checks if check["name"] == "right.calibration")

    assert calibration_passes()
    robot = EdgeProcess(lab.folder / "log", ["robot-edge", f"--settings={path}"], lab.folder / "robot.sock")
    try:
        robot.ready().do("torque-on")
        robot.until(lambda status: status["mode"] == "holding" and status["effort"]["valid"])
    finally:
        robot.kill()
    edit(path, "hardware", "rehearsal", "true")
    assert not calibration_passes()


@pytest.mark.slow
def test_the_fit_finds_the_planners_keys_by_itself(cli, lab):
    write_keys(lab.folder, 1)
    lab.overrides["robot"] |= {
        f"link.tls.{name}": f"robot/{name}.pem" for name in ("authority", "certificate", "key")
    }
    lab.edge("robot").ready().logs("listening")
    assert "Send it torque-on" in cli("calibrate", "--fit", "--settings", lab.settings("robot")).err
