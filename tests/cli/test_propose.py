"""`cmvr-es propose` against a real robot-edge."""

import json
import signal

import pytest

from cmvr_es.wire.tls import write_keys

ELBOW = 3
BEND = "time,right_j4\n0,0.2\n0.5,0.5\n"
SLOW = "time,right_j4\n0,0.2\n600,2\n"


@pytest.fixture
def file(lab):
    lab.overrides["robot"]["planner.heartbeat_ms"] = 1000

    def write(text):
        (path := lab.folder / "move.csv").write_text(text)
        return path

    return write


@pytest.fixture
def propose(cli, lab, file):
    def run(text, *arguments):
        status, out, _ = cli("propose", file(text), "--robot", lab.address, "--json", *arguments)
        document = json.loads(out)
        assert status == (0 if document["completed"] else 1)
        return document["verdict"], document["completed"], " ".join(document["reasons"])

    return run


def pose(robot):
    return robot.status()["arms"]["right"]["q"]


@pytest.mark.slow
def test_a_file_runs_after_torque_on_and_only_if_all_of_it_can(lab, propose):
    lab.overrides["robot"] |= {"gate.workspace.low": [-0.2, -1, -1], "gate.workspace.high": [1, 1, 2]}
    robot = lab.edge("robot").ready()
    verdict, completed, why = propose(BEND)
    assert (verdict, completed, "torque-on" in why) == ("rejected", False, True)

    robot.do("torque-on")
    before, two_arms = pose(robot), "time,right_j1,left_j1\n0,0.1,0\n0.5,0.3,0.2\n"
    for text, cause in [
        ("time,right_j2\n0,0.3\n2,-0.17\n", "of the torso joints that the file leaves out"),
        ("time,right_j1\n0,-1.2\n", "on the straight way to the first row"),
        (two_arms, "Start robot-edge with --arms both, or give this command --arms right"),
    ]:
        verdict, completed, why = propose(text)
        assert (verdict, completed, cause in why) == ("rejected", False, True)
    assert pose(robot) == pytest.approx(before, abs=0.05)

    assert propose(two_arms, "--arms", "right") == ("pass", True, "")
    assert propose(BEND.replace("0.5,", "0.05,"))[:2] == ("limited", True)
    assert pose(robot)[:4] == pytest.approx([0.3, before[1], before[2], 0.5], abs=0.05)

    many_rows = "".join(f"{row / 100},{0.5 + row / 1000}\n" for row in range(151))
    assert propose("time,right_j4\n" + many_rows)[1]
    assert pose(robot)[ELBOW] == pytest.approx(0.65, abs=0.05)


@pytest.mark.slow
def test_ctrl_c_leaves_the_arm_holding_and_a_stop_is_explained(lab, file):
    robot = lab.edge("robot").ready()
    robot.do("torque-on")
    running = lab.run("propose", file(SLOW), "--robot", lab.address)
    robot.until(lambda status: status["arms"]["right"]["q"][ELBOW] > 0.18)
    running.signal(signal.SIGINT)
    assert running.wait() == 1
    assert "not completed\n  stopped by Ctrl-C" in running.log
    robot.until(lambda status: status["mode"] == "holding" and status["session"] is None)
    assert pose(robot)[ELBOW] == pytest.approx(0.2, abs=0.05)

    running = lab.run("propose", file(SLOW), "--robot", lab.address)
    robot.reaches("following")
    robot.do("estop")
    assert running.wait() == 1
    assert running.log.endswith("estop given at the robot\n")


@pytest.mark.slow
def test_a_calibrated_robot_with_both_arms_is_driven_over_tls(lab, propose):
    write_keys(lab.folder / "certs", 1)
    (lab.folder / "right.toml").write_text("format_version = 1\noffset = 0.001\ndirection = 1\n")
    lab.overrides["robot"]["right.calibration"] = "right.toml"
    for name in ("authority", "certificate", "key"):
        lab.overrides["robot"][f"link.tls.{name}"] = f"certs/robot/{name}.pem"
    robot = lab.edge("robot", "--arms=both").ready()
    robot.do("torque-on")
    keys = ("--tls", lab.folder / "certs/planner")
    assert "needs --tls" in propose(BEND)[2]
    assert "--settings" in propose(BEND, *keys)[2]
    assert propose(BEND, *keys, "--settings", lab.settings("robot")) == ("pass", True, "")


def test_a_flawed_file_is_rejected_with_no_robot_and_a_good_one_names_the_address(lab, propose):
    assert "degrees" in propose("time,right_j4\n0,0\n2,90\n")[2]
    verdict, completed, why = propose(BEND)
    assert (verdict, completed, lab.address in why) == ("rejected", False, True)


def test_an_arm_that_the_file_does_not_move_is_wrong_usage(cli, lab, file):
    status, _, err = cli("propose", file(BEND), "--robot", lab.address, "--arms", "left")
    assert (status, "no column for the left arm" in err) == (2, True)


@pytest.mark.slow
def test_a_file_runs_on_a_mounted_six_joint_arm(lab, propose):
    lab.overrides["robot"] |= {"right.model": "xarm6", "right.description.mount_position": [0, -0.4, 0]}
    lab.overrides["robot"]["simulation.start"] = [0, -0.3, -1, 0, 1, 0]
    robot, settings = lab.edge("robot").ready(), lab.settings("robot")
    robot.do("torque-on")
    assert propose("time,right_j1\n0,0\n0.5,0.2\n", "--settings", settings) == ("pass", True, "")
    assert pose(robot)[0] == pytest.approx(0.2, abs=0.03)
