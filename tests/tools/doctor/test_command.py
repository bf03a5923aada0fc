"""`cmvr-es doctor` as people run it."""

import json
import socket

import pytest

from cmvr_es.base.files import shipped
from cmvr_es.tools.doctor.checks import failed
from cmvr_es.tools.doctor.text import describe
from cmvr_es.wire.tls import write_keys


@pytest.fixture
def shipped_settings(lab, monkeypatch):
    """Copies of the shipped files, on a port of their own, on a computer with no CAN adapter."""
    (ip := lab.folder / "ip").write_text("#!/bin/sh\necho '[]'\n")
    ip.chmod(0o700)
    monkeypatch.setenv("PATH", str(lab.folder))
    for path in shipped("settings").glob("*.toml"):
        (lab.folder / path.name).write_text(path.read_text().replace("127.0.0.1:50551", lab.address))
    monkeypatch.setattr("cmvr_es.cli.doctor.shipped", lambda _: lab.folder)
    return lab.folder


def run(cli, settings):
    status, out, _ = cli("doctor", "--settings", settings, "--json")
    return status, {check["name"]: check for check in json.loads(out)["checks"]}


def test_both_simulated_settings_pass_by_default(cli, shipped_settings):
    status, out, err = cli("doctor", "--arms", "both")
    assert (status, err) == (0, "")
    assert "robot-edge, robot-sim.toml" in out
    assert out.count("ok    left.motors") == 2
    assert "WARN  peer.reachable" in out
    assert max(map(len, out.splitlines())) <= 80


@pytest.mark.parametrize("edge", ["robot", "ume"])
def test_a_hardware_template_fails_with_a_fix_for_everything(cli, shipped_settings, edge):
    status, checks = run(cli, shipped_settings / f"{edge}-hardware.toml")
    failures = {name for name, check in checks.items() if not check["ok"]}
    assert status == 1
    assert {"hardware.enabled", "right.calibration", "right.interface", "right.motors"} <= failures
    assert ("peer.reachable" in failures) == (edge == "ume")
    assert all(checks[name]["detail"] and checks[name]["fix"] for name in failures)


def test_unreadable_settings_exit_2(cli, tmp_path):
    status, _, err = cli("doctor", "--settings", tmp_path / "absent.toml")
    assert status == 2
    assert "absent.toml" in err
    assert "Traceback" not in err


def test_an_emulator_that_is_not_running(cli, lab):
    lab.overrides["robot"]["right.interface"] = f"unix:{lab.folder}/bus"
    status, checks = run(cli, lab.settings("robot"))
    assert status == 1
    assert "cmvr-es emulate --settings" in checks["right.bus"]["fix"]


def test_a_port_that_something_else_has(cli, lab, monkeypatch):
    monkeypatch.setattr("cmvr_es.wire.grpc_client.CONNECT_TIMEOUT", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as other:
        lab.overrides["robot"]["link.listen"] = f"127.0.0.1:{other.getsockname()[1]}"
        status, checks = run(cli, lab.settings("robot"))
    assert status == 1
    assert "does not answer as robot-edge" in checks["link.listen"]["detail"]


@pytest.mark.slow
def test_beside_a_running_robot(cli, lab):
    for edge in ("robot", "ume"):
        files = ("authority", "certificate", "key")
        lab.overrides[edge] |= {f"link.tls.{name}": f"keys/{edge}/{name}.pem" for name in files}
    write_keys(lab.folder / "keys", days=100)
    lab.emulators("robot")
    status, checks = run(cli, lab.settings("robot"))
    assert status == 0
    assert checks["right.motors"]["result"] == "passed"
    robot = lab.edge("robot").ready()
    robot.do("torque-on")

    status, checks = run(cli, lab.settings("robot"))
    assert status == 1
    assert "in use by another cmvr-es program" in checks["right.bus"]["detail"]
    assert checks["link.listen"]["result"] == "warning"
    status, checks = run(cli, lab.settings("ume"))
    assert status == 0
    assert checks["peer.hashes"]["result"] == checks["tls.authority"]["result"] == "passed"
    assert "median" in checks["peer.round_trip"]["detail"]
    assert robot.status()["mode"] == "holding"


def test_foreign_text_cannot_drive_the_terminal():
    lines = describe([failed("peer.version", "a\x1b[2Jb\nc", "Set:\n  key = 1")])
    assert list(lines) == ["FAIL  peer.version: a [2Jb c", "      Fix: Set:", "        key = 1"]
