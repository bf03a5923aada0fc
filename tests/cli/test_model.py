"""`cmvr-es model`, and what the other commands make of an arm that is not an OpenArm v1."""

import json

import pytest

from cmvr_es.base.models.loading import load_model
from tests.base.models.files import FINGERS, arm, urdf


def settings(folder, *lines, edge="robot"):
    (path := folder / f"{edge}.toml").write_text(f'format_version = 1\nedge = "{edge}"\n' + "\n".join(lines))
    return path


def robot(folder, model, interface="sim"):
    """With a left arm that is left over from the shipped settings."""
    right = f'right = {{ interface = "{interface}", model = "{model}" }}'
    return settings(folder, right, 'left.interface = "sim"')


def summary(cli, *arguments, side="right"):
    status, out, err = cli("model", *arguments, "--json")
    assert status == 0, err
    return json.loads(out)["arms"][side]


def test_it_says_what_it_understood_and_what_it_guessed(cli, tmp_path):
    path = urdf(tmp_path, arm(extra='<limit lower="-2" upper="2"/>'), FINGERS)
    found = summary(cli, path)
    assert (found["hash"], found["mass"]) == (load_model(str(path)).fingerprint(), 9.1)
    assert (found["joints"][0]["makers_name"], found["joints"][0]["guessed"]) == (
        "a1",
        ["max_torque", "rotor_inertia"],
    )
    assert (found["gripper"]["opening"], found["teleoperation"]["mode"]) == (0.08, "pose")
    assert [0, 6] in found["checked_pairs"]
    assert [5, 6] in found["unchecked_pairs"]
    assert len(found["derived_defaults"]["servo.kp"]) == 7
    text = cli("model", path).out
    for words in (
        "-2.00 to 2.00",
        "* Guessed",
        "opens 80 mm",
        "torso/6",
        "hand's pose",
        "servo.kp",
        found["hash"],
    ):
        assert words in text


def test_an_arm_that_cannot_follow_a_hand_is_shown_with_the_reason(cli, tmp_path):
    assert (
        "refused. right.follower_model: its tool cannot move"
        in cli("model", urdf(tmp_path, arm(count=2))).out
    )


def test_a_joint_that_cannot_carry_the_arm_is_named(cli, tmp_path):
    path = urdf(tmp_path, arm(extra='<limit lower="-2" upper="2" effort="25"/>'))
    assert (summary(cli, path)["weak_joints"], summary(cli, "fr3")["weak_joints"]) == (["right_j2"], [])
    assert "right_j2 cannot hold" in cli("model", path).out


def test_settings_of_either_edge_name_the_model(cli, tmp_path):
    lines = 'right = { interface = "sim", follower_model = "openarm_v2" }', 'retargeting.mode = "pose"'
    at_ume = summary(cli, "--settings", settings(tmp_path, *lines, edge="ume"))
    at_robot = summary(cli, "--settings", robot(tmp_path, "openarm_v2"))
    assert at_ume["hash"] == at_robot["hash"] == summary(cli, "OpenArm_v2")["hash"]
    assert (at_ume["teleoperation"]["mode"], at_robot["teleoperation"]["mode"]) == ("pose", "joints")


def test_it_writes_new_files_and_overwrites_none(cli, tmp_path):
    both, one = tmp_path / "both.urdf", tmp_path / "one.toml"
    assert cli("model", "openarm_v2", "--arms", "both", "--urdf", both).status == 0
    assert summary(cli, both, "--arms", "left", side="left")["tool"]["position"][1] > 0.1
    status, _, err = cli("model", "fr3", "--toml", one, "--urdf", both)
    assert (status, "never overwritten" in err, one.exists()) == (1, True, False)
    assert summary(cli, "fr3", "--toml", one)["hash"] == summary(cli, one)["hash"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "one of fr3"),
        (["fr3", "--settings", "robot.toml"], "give one model"),
        (["absent.urdf"], "No such file"),
        (["fr3", "--urdf", "absent/fr3.urdf"], "No such file"),
        (["openarm_v1", "--arms", "both", "--toml", "out.toml"], "holds one arm"),
    ],
)
def test_bad_arguments_are_explained(cli, tmp_path, monkeypatch, arguments, complaint):
    monkeypatch.chdir(tmp_path)
    status, _, err = cli("model", *arguments)
    assert (status, complaint in err, list(tmp_path.iterdir())) == (2, True, []), err


@pytest.mark.parametrize(
    "command", [["emulate"], ["hand", "zero"], ["flash"], ["calibrate"], ["calibrate", "--show"]]
)
def test_commands_for_damiao_motors_refuse_another_arm(cli, tmp_path, command):
    status, _, err = cli(*command, "--settings", robot(tmp_path, "fr3", "unix:bus"))
    assert (status, "Damiao motors" in err, "the model names none" in err) == (2, True, True), err


@pytest.mark.slow
@pytest.mark.parametrize(("j2", "status"), [(-0.6, 0), (-2.5, 1)])
def test_validate_checks_a_six_joint_arm_alone(cli, tmp_path, j2, status):
    heading = ",".join(["time", *load_model("xarm6").joint_names])
    (path := tmp_path / "move.csv").write_text(f"{heading}\n0,0,-0.3,-1,0,1,0\n4,0.5,{j2},-1,0,1,0\n")
    assert cli("validate", path, "--settings", robot(tmp_path, "xarm6")).status == status
