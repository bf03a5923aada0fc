import json
import signal
import termios

import pytest

from tests.processes import eventually

ORDINARY_SCREEN = b"\x1b[?1049l"


@pytest.mark.slow
def test_status_prints_once_or_watches_and_stops_and_never_looks_live_when_it_is_not(lab, cli, terminal):
    robot, before = lab.edge("robot").ready(), termios.tcgetattr(terminal.device)
    where = f"--control={robot.control}"
    viewer = lab.run("status", where, **terminal.options)
    assert json.loads(cli("status", where, "--json").out)["mode"] == "passive"
    assert "PASSIVE" in cli("status", where).out

    viewer.wait_for(lambda: terminal.shows(b"PASSIVE") and terminal.takes_single_keys())
    with robot.frozen():
        viewer.wait_for(lambda: terminal.shows(b"NOT LIVE"))
    terminal.keyboard.write(b" ")
    viewer.wait_for(lambda: terminal.shows(b"ESTOP"))
    terminal.keyboard.write(b"q")
    viewer.wait_for(lambda: terminal.shows(ORDINARY_SCREEN))
    assert (viewer.wait(), termios.tcgetattr(terminal.device)) == (0, before)
    assert not robot.status()["exiting"]

    robot.kill()
    outcome = cli("status", where)
    assert (outcome.status, "no edge answers" in outcome.err) == (1, True)


@pytest.mark.slow
def test_the_panel_outlives_a_killed_edge_to_restore_the_terminal(lab, terminal):
    before = termios.tcgetattr(terminal.device)
    robot = lab.edge("robot", **terminal.options).ready()
    robot.wait_for(lambda: terminal.shows(b"PASSIVE") and terminal.takes_single_keys())
    robot.signal(signal.SIGKILL)
    eventually(lambda: terminal.shows(ORDINARY_SCREEN) and termios.tcgetattr(terminal.device) == before)


def test_a_socket_that_is_not_an_edges_is_named(cli, monkeypatch):
    async def refuse(_path, _command):
        return {"ok": False, "error": "say zero"}

    monkeypatch.setattr("cmvr_es.cli.status.ask", refuse)
    status, _, err = cli("status", "--control=bus.hand")
    assert (status, "bus.hand is not an edge" in err) == (1, True)
