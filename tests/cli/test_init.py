"""`cmvr-es init`. No test here starts an edge, so the addresses are only ever written down."""

import io
import json
import sys

import pytest

from cmvr_es.base.settings.hardware_gate import missing_for_hardware, missing_for_network
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.wire.tls import client_context, server_context
from tests.adapters import adapters

__all__ = ["adapters"]

ELSEWHERE = "192.0.2.7:50600"


def pair_in(folder):
    return load_robot_settings(folder / "robot.toml"), load_ume_settings(folder / "ume.toml")


@pytest.mark.parametrize("arms", ["right", "left", "both"])
def test_the_pair_matches_and_its_hardware_is_disabled(cli, tmp_path, arms):
    status, out, _ = cli("init", tmp_path / "my rig", "--arms", arms, "--robot", "127.0.0.1:50600")
    robot, ume = pair_in(tmp_path / "my rig")
    assert status == 0
    assert f"cmvr-es doctor --settings '{tmp_path}/my rig/ume.toml'" in out
    assert robot.arms == ume.arms == arms
    assert robot.device.cpu != ume.device.cpu
    assert str(robot.link.listen) == str(ume.link.robot) == "127.0.0.1:50600"
    for settings in (robot, ume):
        assert settings.link.tls is None
        assert missing_for_hardware(settings)[0].startswith("hardware.enabled")
        assert "physical emergency stop" in (tmp_path / f"my rig/{settings.edge}.toml").read_text()


def test_an_address_off_loopback_gets_keys_that_load(cli, tmp_path):
    written = json.loads(cli("init", tmp_path, "--robot", ELSEWHERE, "--json").out)
    robot, ume = pair_in(tmp_path)
    assert written["keys"] == [str(tmp_path / role) for role in ("robot", "ume", "planner")]
    assert missing_for_network(robot.link, robot.link.listen) == []
    assert server_context(robot.link.tls).get_ca_certs() == client_context(ume.link.tls).get_ca_certs() != []


def test_an_emulated_rig_has_a_socket_for_each_arm(cli, lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    assert "cmvr-es emulate" in cli("init", "--emulated", "--arms", "both").out
    for settings in pair_in(lab.folder / "rig"):
        for side in ("right", "left"):
            assert settings.arm(side).interface == f"unix:{lab.folder}/rig/{settings.edge}-{side}.bus"


@pytest.mark.parametrize("existing", ["robot.toml", "ume.toml", "planner"])
def test_nothing_is_overwritten_or_half_written(cli, tmp_path, existing):
    (tmp_path / existing).write_text("mine")
    status, _, err = cli("init", tmp_path, "--robot", ELSEWHERE)
    assert (status, "never overwritten" in err) == (1, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {existing: "mine"}


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--robot", "robot"], "HOST:PORT"),
        (["--robot", "0.0.0.0:50551"], "nothing can connect"),
        (["--robot", "127.0.0.1:0"], "nothing can connect"),
        (["x" * 100, "--emulated"], "too long for a socket"),
        (["/tmp/\udcff", "--emulated"], "cannot be written in settings"),
        (["file/rig"], "Not a directory"),
    ],
)
def test_bad_arguments_are_explained_and_write_nothing(cli, tmp_path, monkeypatch, arguments, complaint):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    status, _, err = cli("init", *arguments)
    assert (status, complaint in err) == (2, True), err
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_udev_rules_pin_the_adapters_that_are_plugged_in(cli, tmp_path, adapters):
    adapters(can0=("1-1", "AAA", 0))
    robot, _ = json.loads(cli("init", tmp_path, "--arms", "both", "--json").out)["udev_rules"]
    right, left = (
        line for line in (tmp_path / robot).read_text().splitlines() if line.startswith("SUBSYSTEM")
    )
    assert right.endswith('ATTRS{serial}=="AAA", ATTR{dev_id}=="0x0", NAME="robot_right"')
    assert left.endswith('"SERIAL-OF-THE-ADAPTER", NAME="robot_left"')


def models_in(folder):
    robot, ume = pair_in(folder)
    return {name for side in robot.sides for name in (robot.arm(side).model, ume.arm(side).follower_model)}


@pytest.mark.parametrize("follower", [None, "openarm_v1", "openarm_v2"])
def test_the_follower_is_written_for_both_edges_and_a_script_is_not_asked(cli, tmp_path, follower):
    status, _, err = cli("init", tmp_path, "--arms", "both", *(["--follower", follower] if follower else []))
    assert (status, err, models_in(tmp_path)) == (0, "", {follower})


def test_a_person_is_asked_which_openarm_until_they_say(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("3\n2\n"))
    for stream in (sys.stdin, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    status, _, err = cli("init", tmp_path)
    assert (status, err.count("Which OpenArm"), models_in(tmp_path)) == (0, 2, {"openarm_v2"})
