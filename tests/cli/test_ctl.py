import json
import re
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from cmvr_es.edges.control import default_socket
from tests.processes import engage

MANUAL = Path(__file__).parents[2] / "docs/reference/control.md"


def keys_in(document):
    for key, value in document.items():
        yield key
        yield from keys_in(value) if isinstance(value, dict) else ()


def test_ctl_takes_both_edges_from_passive_to_following_and_stops_both(lab, cli):
    robot, ume = (lab.edge(name, control=default_socket(name)) for name in ("robot", "ume"))
    robot.ready()
    ume.ready().until(lambda status: status["robot_mode"])
    assert stat.S_IMODE(ume.control.stat().st_mode) == 0o600

    refusal = {"ok": False, "error": "motors are disabled: send torque-on first"}
    assert cli("ctl", "engage", "--edge=ume", "--json") == (1, json.dumps(refusal) + "\n", "")
    assert cli("ctl", "engage", "--edge=ume") == (1, "", f"engage: {refusal['error']}\n")
    assert "use status, torque-on" in ume.ask("dance")["error"]
    assert cli("ctl", "torque-on") == (
        2,
        "",
        "both edges are running here. Add --edge ume or --edge robot.\n",
    )
    assert cli("ctl", "torque-on", "--control", robot.control) == (0, "ok: holding\n", "")
    assert robot.status()["reason"] is None
    engage(ume, robot)

    leader, follower = (json.loads(cli("ctl", "status", "--edge", name).out) for name in ("ume", "robot"))
    assert (follower["ok"], follower["mode"]) == (True, "following")
    assert leader["session"] == follower["session"] is not None
    assert [len(follower["arms"]["right"][key]) for key in ("q", "dq")] == [8, 8]
    assert [len(leader["arms"]["right"][key]) for key in ("q", "dq", "feedback")] == [8, 8, 8]
    documented = set(re.findall(r"[`.](\w+)(?=[`.])", MANUAL.read_text()))
    assert {*keys_in(leader), *keys_in(follower)} - documented == set()

    for command in ("clutch", "unclutch"):  # With no --edge, they find the exoskeleton.
        status, _, err = cli("ctl", command)
        assert (status, "copies your joints, so it has no clutch" in err) == (1, True)

    assert cli("ctl", "estop") == (0, "ok: estop\n", "")
    assert ume.status()["mode"] == robot.status()["mode"] == "estop"
    assert "send clear first" in robot.ask("torque-on")["error"]


def test_ctl_explains_a_wrong_command_and_an_absent_edge(lab, cli):
    assert cli("ctl", "stop").status == 2
    status, out, err = cli("ctl", "status")
    assert (status, out, "no edge is running" in err) == (1, "", True)
    status, out, _ = cli("ctl", "status", "--json", "--control", lab.folder / "absent")
    assert (status, json.loads(out)["ok"]) == (1, False)


@pytest.mark.slow
def test_an_emergency_stop_does_not_wait_for_the_models_to_be_imported():
    check = "import sys, cmvr_es.cli.ctl; assert not {'mujoco', 'numpy', 'trimesh'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", check], check=True, timeout=60)
