"""The blocking client, the manual's examples and `cmvr-es refusals`, against a robot-edge process."""

import asyncio
import json
import math
import re
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from cmvr_es import client
from cmvr_es.base.settings.common import DEFAULT_ADDRESS
from cmvr_es.wire.tls import write_keys
from tests.cli.conftest import cli  # noqa: F401
from tests.planners import RAISED, moved
from tests.processes import eventually, open_lab

MANUAL = (Path(__file__).parents[2] / "docs/how-to/planners.md").read_text()
REFERENCE = (Path(__file__).parents[2] / "docs/reference/python.md").read_text()
EXAMPLES = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
PRINTED = [
    r"\((\S+, ){7}\S+\)\n",
    r"((pass|limited) .*\n){5}",
    r"pass True\n",
    r"1 obstacle\n",
    r"(?s)holding\n.*",
]
PATIENT = {"planner.heartbeat_ms": 150, "planner.missed_heartbeats": 10}


@pytest.fixture(scope="module")
def running():
    with open_lab() as lab:
        lab.overrides["robot"] |= PATIENT
        edge = lab.edge("robot").ready()
        edge.do("torque-on")
        yield lab.address, edge


@pytest.fixture
def address(running):
    address, edge = running
    edge.until(lambda status: (status["mode"], status["lease"]) == ("holding", None))
    return address


@pytest.mark.parametrize(
    ("example", "printed"), [*zip(EXAMPLES, PRINTED, strict=True)], ids=range(len(PRINTED))
)
@pytest.mark.slow
def test_every_example_in_the_manual_runs(address, capsys, example, printed):
    assert example.count(DEFAULT_ADDRESS) == 1
    exec(example.replace(DEFAULT_ADDRESS, address), {})
    assert re.fullmatch(printed, capsys.readouterr().out)


def test_the_manual_names_all_that_is_public_and_both_clients_have_the_same_methods():
    methods = {name for name in dir(client.Robot) if name[0] != "_"}
    assert methods == {name for name in dir(client.BlockingRobot) if name[0] != "_"}
    assert [name for name in [*client.__all__, *methods] if f"`{name}" not in REFERENCE] == []


@pytest.mark.slow
def test_the_heartbeat_goes_on_while_a_blocking_policy_computes(address):
    with client.connect(address, think_timeout=30.0) as robot:
        with pytest.raises(client.LeaseError):
            robot.check_lease()
        robot.acquire()
        time.sleep(1.7)  # Longer than the robot's watchdog.
        robot.check_lease()
        crate = client.Obstacle(7, np.full(3, 0.1, np.float32), np.array([2, 0, 0]), "sphere")
        chunk = zip(np.ones(1), np.array([RAISED], np.float32), strict=True)
        assert robot.send(chunk, world=client.WorldState((crate,), 9.0)).gate.accepted
    with pytest.raises(client.LinkError, match="closed"):
        robot.state()


def test_an_asyncio_program_can_use_the_blocking_client(address):
    async def main():
        with client.observe(address) as robot:
            return robot.state().mode, (await asyncio.to_thread(robot.state)).mode

    assert asyncio.run(main()) == ("holding", "holding")


def test_ctrl_c_stops_the_move_that_is_waiting_and_keeps_the_session(address):
    def interrupt():
        eventually(lambda: robot.status().running)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with client.connect(address) as robot:
        robot.acquire()
        threading.Thread(target=interrupt, daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            robot.move_to(moved(j4=2.0), seconds=600.0)
        eventually(lambda: not robot.status().running)
        assert robot.state().reference[3] < 1.9


def test_refusals_shows_each_frame_with_the_state_and_its_json_is_strict(address, cli):  # noqa: F811
    with client.connect(address) as robot:
        robot.acquire()
        robot.send([(1.0, moved(j6=2.0))])
        robot.send([(1.0, moved(j2=math.nan))])
    status, out, _ = cli("refusals", "--robot", address, "--json")
    *_, far, broken = json.loads(out, parse_constant=pytest.fail)["refusals"]
    gate = far["status"]["answer"]["gate"]
    assert (status, gate["joint"], gate["value"], len(far["status"]["state"]["q"])) == (0, "right_j6", 2.0, 8)
    assert broken["frame"]["proposals"][0]["points"][0]["q"][:2] == [0.3, None]
    assert f"rejected (position): {gate['detail']}" in cli("refusals", "--robot", address).out


@pytest.mark.slow
def test_no_robot_and_then_one_that_needs_keys(cli):  # noqa: F811
    with open_lab() as lab:
        assert cli("refusals", "--robot", "nowhere").status == 2
        status, _, err = cli("refusals", "--robot", lab.address)
        assert (status, "start robot-edge" in err) == (1, True)
        with pytest.raises(client.LinkError, match="start robot-edge"), client.connect(lab.address):
            pass
        write_keys(lab.folder / "certs", 1)
        keys = {f"link.tls.{name}": f"certs/robot/{name}.pem" for name in client.Tls._fields}
        lab.overrides["robot"] |= PATIENT | keys
        edge, folder = lab.edge("robot").ready(), lab.folder / "certs/planner"
        assert "refused nothing" in cli("refusals", "--robot", lab.address, "--tls", folder).out
        with client.connect(lab.address, tls=folder) as robot:
            assert robot.state().mode == "passive"
            edge.kill()
            with pytest.raises(client.LinkError):
                eventually(lambda: not robot.state())
