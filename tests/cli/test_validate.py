import json
from pathlib import Path

import pytest

REACH = "time,right_j1,right_j4\n0,0,0.2\n2,0.8,1.2\n"
ONE_ARM = 'format_version = 1\nedge = "robot"\nright.interface = "sim"\n'


@pytest.fixture
def validate(cli, tmp_path):
    def run(text, *arguments, settings=None):
        (path := tmp_path / "move.csv").write_text(text)
        if settings:
            (tmp_path / "robot.toml").write_text(settings)
            arguments = (*arguments, "--settings", tmp_path / "robot.toml")
        return cli("validate", path, *arguments)

    return run


@pytest.mark.parametrize(
    ("text", "verdict", "status"),
    [
        (REACH, "pass", 0),
        ("time;left_j4\n0;0,2\n0,2;1,2\n", "limited", 0),
        ("time\tleft_j4\n0\t0\n2\t90\n", "rejected", 1),
    ],
)
def test_the_verdict_sets_the_exit_status_in_json_and_in_text(validate, text, verdict, status):
    as_json, as_text = validate(text, "--json"), validate(text)
    document = json.loads(as_json.out)
    assert (document["verdict"], as_json.status, as_text.status) == (verdict, status, status)
    assert bool(document["reasons"]) == (verdict != "pass")
    assert as_text.out.startswith(verdict)
    assert all(reason in as_text.out for reason in document["reasons"])


def test_a_malformed_file_exits_2_and_names_the_line(validate):
    status, out, err = validate(REACH + "3,oops,1\n", "--json")
    assert status == 2
    assert "line 4: right_j1 is 'oops'" in err
    assert json.loads(out)["error"] == err.strip()


def test_a_column_of_remarks_is_left_out_with_a_warning(validate):
    status, out, _ = validate("time,right_j4,Remarks\n0,1,start\n1,1.2,\n")
    assert status == 0
    assert "warning: the column 'Remarks'" in out


def test_the_settings_of_a_robot_with_one_arm_give_their_limits_and_zones(validate):
    assert validate(REACH, settings=ONE_ARM).out.startswith("pass")
    assert validate(REACH, settings=ONE_ARM + "servo.max_velocity = 0.5\n").out.startswith("limited")
    zone = 'gate.keep_out = [{name = "shelf", low = [0.25, -1.0, -1.0], high = [1.0, 1.0, 2.0]}]\n'
    status, out, _ = validate(REACH, settings=ONE_ARM + zone)
    assert (status, "shelf" in out) == (1, True)


def test_the_flag_that_a_message_names_settles_the_unit(validate):
    text = "stamp,openarm_right_joint4\n0,20\n2000000000,60\n"
    assert "--time-unit ns" in validate(text).err
    assert "--angle-unit deg" in validate(text, "--time-unit", "ns").out
    assert validate(text, "--time-unit", "ns", "--angle-unit", "deg").out == "pass: it takes 2 s\n"


@pytest.mark.parametrize("edge", ["robot", "ume"])
def test_what_export_writes_is_a_trajectory(cli, tmp_path, edge):
    recording = Path(__file__).parents[1] / f"fixtures/format1/{edge}.mcap"
    assert cli("export", recording, tmp_path / "run.csv", "--rate", "50").status == 0
    status, out, _ = cli("validate", tmp_path / "run.csv")
    assert status == 0, out
