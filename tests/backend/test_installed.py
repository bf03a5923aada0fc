"""The example backend, found through its entry point, run by robot-edge and driven by the client."""

import configparser
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from cmvr_es.backend.discovery import GROUP
from cmvr_es.base.settings.common import DeviceSettings, RecordingSettings
from cmvr_es.client import connect
from tests.processes import PATIENCE

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/six-joint-arm"


@pytest.fixture
def install(lab, monkeypatch):
    """Leaves the metadata that pip would, beside a copy of the example, for this process and its children."""
    shutil.copytree(EXAMPLE, lab.folder, dirs_exist_ok=True)
    monkeypatch.setenv("PYTHONPATH", str(lab.folder), prepend=os.pathsep)

    def install(package, points):
        (info := lab.folder / f"{package}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        lines = [f"[{GROUP}]", *(f"{name} = {target}" for name, target in points.items())]
        (info / "entry_points.txt").write_text("\n".join(lines))
        monkeypatch.syspath_prepend(lab.folder)

    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    install("six_joint_arm", project["entry-points"][GROUP])
    return install


def dotted(table, prefix=""):
    for key, value in table.items():
        yield from dotted(value, f"{key}.") if isinstance(value, dict) else [(prefix + key, value)]


@pytest.fixture
def settings(lab, install):
    """The example's, enabled, and on an interface that no other test has locked."""
    values = lab.overrides["robot"]
    values.update(dotted(tomllib.loads((EXAMPLE / "robot.toml").read_text())))
    values.update({"hardware.enabled": True, "right.interface": lab.folder.name})
    return values


@pytest.mark.slow
def test_the_example_passes_the_conformance_test(lab, install):
    command = [sys.executable, "-m", "pytest", "-q", "test_conformance.py"]
    run = subprocess.run(command, cwd=lab.folder, capture_output=True, text=True, timeout=PATIENCE)
    assert run.returncode == 0, run.stdout


@pytest.mark.slow
def test_a_planner_drives_six_joints_as_the_manual_shows(lab, settings, monkeypatch, capsys):
    robot = lab.edge("robot").ready()
    assert robot.status()["arms"]["right"]["enabled"] == [False] * 6
    robot.do("torque-on")
    robot.reaches("holding")

    (program,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/how-to/backends.md").read_text(), re.DOTALL)
    monkeypatch.chdir(ROOT)
    exec(program.replace("127.0.0.1:50551", lab.address), {})
    reached = json.loads(f"[{capsys.readouterr().out.strip('()' + os.linesep)}]")
    assert reached == pytest.approx([0.2, 0.4, 0.5, 0.0, -0.3, 0.1], abs=0.02)

    with connect(lab.address, models={"right": EXAMPLE / "model.toml"}) as planner:
        planner.acquire()
        x, y, z = planner.tool_pose().position
        planner.move_to(planner.solve([x, y, z + 0.03]))
        assert planner.tool_pose().position == pytest.approx((x, y, z + 0.03), abs=0.005)

    robot.signal(signal.SIGTERM)
    assert robot.wait() == 0, robot.log
    assert "Disable sent" in robot.log


@pytest.mark.parametrize(
    ("changes", "status", "complaint"),
    [
        ({"right.backend": "ur5"}, 2, r"no backend 'ur5'.*one of: .*openarm, .*six-joint"),
        ({"right.backend": "broken"}, 1, r"cannot import 'broken'.*No module named 'vendor_sdk'"),
        ({"right.backend": "twice"}, 1, r"a:b and c:d are both installed"),
        ({"right.backend": "unplugged"}, 1, r"right.interface: unplugged cannot open .*Connection refused"),
        ({"right.backend": "no-arm"}, 1, r"made no RobotArm"),
        ({"right.interface": "sim"}, 2, r"counts as hardware"),
        ({"hardware.enabled": False}, 1, r"hardware.enabled"),
    ],
)
def test_a_backend_that_cannot_be_used_is_explained(lab, cli, install, settings, changes, status, complaint):
    (lab.folder / "needs_sdk.py").write_text("import vendor_sdk")
    (lab.folder / "unplugged.py").write_text("def arm(setup): raise OSError(111, 'Connection refused')")
    points = {
        "broken": "needs_sdk:arm",
        "unplugged": "unplugged:arm",
        "no-arm": "builtins:id",
        "twice": "a:b",
    }
    install("faulty", points)
    install("rival", {"twice": "c:d"})
    settings.update(changes)
    outcome = cli("robot-edge", "--settings", lab.settings("robot"))
    assert (outcome.status, "Traceback" in outcome.err) == (status, False), outcome.err
    assert re.search(complaint, outcome.err)


def test_the_systemd_unit_fits_the_default_settings():
    unit, device = configparser.ConfigParser(interpolation=None), DeviceSettings()
    unit.read(ROOT / "examples/robot-edge.service")
    service = unit["Service"]
    assert service.getint("LimitRTPRIO") >= device.priority
    assert service.getfloat("TimeoutStopSec") > device.shutdown_budget_s
    assert service["Restart"] == "no"
    assert f"--control /run/{service['RuntimeDirectory']}/" in service["ExecStart"]


def test_the_systemd_unit_has_a_bus_and_a_state_folder_from_boot(monkeypatch):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(ROOT / "examples/robot-edge.service")
    for relation in ("Wants", "After"):
        assert "cmvr-can@can0.service" in unit["Unit"][relation].split()
    for assignment in unit["Service"]["Environment"].replace("%S", "/var/lib").split():
        monkeypatch.setenv(*assignment.split("="))
    assert str(RecordingSettings().folder) == f"/var/lib/{unit['Service']['StateDirectory']}"
    bus = (ROOT / "examples/cmvr-can@.service").read_text()
    assert "After=sys-subsystem-net-devices-%i.device" in bus
    by_hand = re.findall(
        r"^sudo ((?:ip|tc) .*can0.*)", (ROOT / "docs/tutorials/bring-up.md").read_text(), re.MULTILINE
    )
    commands = re.findall(r"ExecStart=(.*)", bus.replace("%i", "can0"))
    assert commands == by_hand[:4]
    assert "restart-ms" not in bus  # Some kernels refuse even 0 for an adapter that cannot restart.
