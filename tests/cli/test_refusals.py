"""What an edge refuses before it has opened anything."""

import re

import pytest

from cmvr_es.base.files import shipped

UNDECIDED = {
    "hardware.enabled",
    "hardware.status_whitelist",
    "hardware.max_mos_temperature",
    "hardware.max_coil_temperature",
    *(f"{side}.{key}" for side in ("right", "left") for key in ("calibration", "peer_calibration_hash")),
}


@pytest.fixture(autouse=True)
def _nothing_can_be_opened(monkeypatch):
    for opener in ("Backends", "GrpcServer", "GrpcArmTeleopClient", "bound_socket"):
        monkeypatch.setattr(f"cmvr_es.cli.edges.{opener}", lambda *_, name=opener: pytest.fail(f"{name} ran"))


@pytest.mark.parametrize(
    ("edge", "also"), [("ume", set()), ("robot", {"hardware.motor_timeout_ms", "hardware.on_exit"})]
)
def test_a_hardware_template_exits_1_and_lists_all_that_is_missing(cli, edge, also):
    template = shipped("settings") / f"{edge}-hardware.toml"
    status, out, err = cli(f"{edge}-edge", "--arms=both", "--settings", template)
    assert (status, out) == (1, "")
    assert set(re.findall(r"^  ([\w.]+): ", err, re.MULTILINE)) == UNDECIDED | also


@pytest.mark.parametrize(("program", "flag"), [("robot-edge", "--listen"), ("ume-edge", "--robot")])
def test_an_address_off_loopback_needs_tls(cli, program, flag):
    status, _, err = cli(program, flag, "0.0.0.0:0")
    assert status == 1
    assert "nothing was started" in err
    assert "cmvr-es certs" in err


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["robot-edge", "--listen=nowhere"], "Write HOST:PORT"),
        (["ume-edge", "--settings", shipped("settings") / "robot-sim.toml"], "Give ume-edge its own"),
        (["emulate", "--settings", shipped("settings") / "robot-sim.toml"], "unix:PATH"),
        (["demo", "--seconds=nan"], "--seconds"),
    ],
)
def test_wrong_usage_exits_2_with_the_fix(cli, arguments, advice):
    status, _, err = cli(*arguments)
    assert (status, advice in err, "Traceback" in err) == (2, True, False)


def test_the_emulator_never_answers_on_a_real_bus(cli, monkeypatch):
    monkeypatch.setattr("cmvr_es.cli.emulate.open_virtual_can", pytest.fail)
    status, _, err = cli("emulate", "--settings", shipped("settings") / "robot-hardware.toml")
    assert (status, "cannot emulate on 'can0'" in err) == (2, True)
