import re
import signal
import termios

import pytest

from tests.processes import engage, eventually


def assert_stopped_well(edge):
    assert edge.wait() == 0, edge.log
    assert edge.log.count("right arm: Disable sent") == 1
    took, budget = re.search(r"stopped in (\S+) s, of a budget of (\S+) s", edge.log).groups()
    assert 0 < float(took) <= float(budget)
    afterwards = edge.log.partition("stopped in")[2].splitlines()[1:]
    assert all("are saved in" in row for row in afterwards), "something was printed while Python exited"
    assert "Traceback" not in edge.log
    assert "confirmed" not in edge.log
    assert not edge.control.exists()


@pytest.mark.slow
def test_signals_lower_the_arms_and_a_second_ctrl_c_does_not_cut_that_short(lab):
    lab.overrides["robot"]["servo.lowering_s"] = 3.0
    (follower,) = lab.emulators("robot")
    robot, ume = lab.edge("robot"), lab.edge("ume")
    engage(ume.ready(), robot.ready())

    robot.signal(signal.SIGINT)
    robot.logs("SIGINT: stopping the motors")
    robot.signal(signal.SIGINT)
    assert "exiting" in ume.reaches("floating")["reason"]
    ume.signal(signal.SIGTERM)

    assert_stopped_well(ume)
    assert_stopped_well(robot)
    assert "already stopping" in robot.log
    assert {motor.status for motor in follower.motors(poll=True)} == {0}


@pytest.mark.slow
def test_keys_drive_an_edge_under_its_panel_and_the_terminal_is_restored(lab, terminal):
    before = termios.tcgetattr(terminal.device)
    robot = lab.edge("robot", **terminal.options).ready()
    eventually(lambda: terminal.shows(b"PASSIVE") and terminal.takes_single_keys())
    # Ctrl-Z, Ctrl-\ and Ctrl-S would each freeze or end it, with the arm in the air.
    for keys, mode in ((b"t", b"HOLDING"), (b"\x1a\x1c\x13 ", b"ESTOP"), (b"C", b"HOLDING")):
        terminal.screen = b""
        terminal.keyboard.write(keys)
        robot.wait_for(lambda mode=mode: terminal.shows(mode))
    terminal.keyboard.write(b"q")

    robot.wait_for(lambda: terminal.shows(b"\x1b[?1049l"))  # The ordinary screen is back.
    assert_stopped_well(robot)
    assert termios.tcgetattr(terminal.device) == before


@pytest.mark.slow
def test_keys_mark_episodes_and_the_panel_says_where_the_dump_is(lab, terminal):
    robot = lab.edge("robot", f"--record={lab.folder}", **terminal.options).ready()
    robot.wait_for(lambda: terminal.shows(b"no episode") and terminal.takes_single_keys())
    for key, words in ((b"s", b"EPISODE 1"), (b"f", b"episode 1: stop"), (b"x", b"episode 1: discard")):
        terminal.keyboard.write(key)
        robot.wait_for(lambda words=words: terminal.shows(words))
    terminal.keyboard.write(b" ")
    robot.wait_for(lambda: terminal.shows(b"dump "))


@pytest.mark.slow
def test_closing_the_terminal_stops_the_motors(lab, terminal):
    ume = lab.edge("ume", "--no-panel", **terminal.options).ready()
    ume.do("torque-on")
    terminal.keyboard.close()
    assert_stopped_well(ume)
    assert "SIGHUP: stopping the motors" in ume.log
