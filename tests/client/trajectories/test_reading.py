import numpy as np
import pytest

from cmvr_es.base.errors import InputError
from cmvr_es.client.trajectories.reading import MAX_BYTES, Choices, read_trajectory
from cmvr_es.client.trajectories.table import MAX_COLUMNS, MAX_ROWS

JOINTS = ("right_j1", "right_j2", "right_gripper")
CLEAN = "time,right_j1,right_j2\n0,-0.25,1\n1.5,0.125,2\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **choices):
        path = tmp_path / "move.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_trajectory(path, JOINTS, Choices(**choices))

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n\n,,,\n"),
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Reach, second try\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "# " + CLEAN,
        "right_j2,time,right_j1\n1,0,-2.5E-1\n+2.,1.5,.125\n",
        'Time (s),Right J1 [rad],RIGHT-J2\n"0","-0,25","1"\n"1,5","0,125","2"\n',
        ",time,right_j1,right_j2\n0,0,-0.25,1\n1,1.5,0.125,2\n",
        'time,right_j1,Remarks,right_j2\n0,-0.25,"start, slowly",1\n1.5,0.125,,2\n',
        *(CLEAN.replace("time", name) for name in ("t", "timestamp", "time_from_start", "Time_sec")),
        CLEAN.replace("right_j", "openarm_right_joint"),
        CLEAN.replace("j1", "j1.pos").replace("j2", "joint_2_position"),
        "time [ms],right_j1,right_j2\n500,-0.25,1\n2000,0.125,2\n",
        "timestamp,right_j1,right_j2\n1800000000000000000,-0.25,1\n1800000001500000000,0.125,2\n",
        "time_from_start.sec,time_from_start.nanosec,right_j1,right_j2\n0,0,-0.25,1\n1,500000000,0.125,2\n",
        "t,right_j1_vel,right_j1,acc_right_j2,right_j2\n0,9,-0.25,9,1\n1.5,9,0.125,9,2\n",
        "__time,/js/header/stamp,/js/openarm_right_joint1/position,/js/openarm_right_joint1/effort,"
        "/js/openarm_right_joint2/position,/imu/x\n0,7,-0.25,9,1,\n0.7,,,,,3\n1.5,8,0.125,9,2,\n",
        "%time,field.header.seq,field.header.stamp,field.header.frame_id,field.name0,field.name1,"
        "field.position0,field.position1,field.velocity0\n"
        "5000000000,1,0,,right_joint2,right_joint1,1,-0.25,9\n6500000000,2,0,,right_joint2,right_joint1,2,0.125,9\n",
        "7,0,base,right_joint1,right_joint2,-0.25,1,9,9\n8,500000000,base,right_joint1,right_joint2,0.125,2,9,9\n",
        "time,right_j1,right_j2\n0,-0.25,1\n0,-0.25,1\n1.5,0.125,2\n1.5002,0.125,2\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, text):
    trajectory = read(text)
    assert trajectory.times.tolist() == [0.0, 1.5]
    columns = dict(zip(trajectory.joints, trajectory.q.T.tolist(), strict=True))
    assert columns == {"right_j1": [-0.25, 0.125], "right_j2": [1.0, 2.0]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: no header"),
        ("0,1,2\n1,1,2\n", "line 1: no header"),
        ("time,right_j1\n", "line 1: no rows"),
        ("time\n0\n", "line 1: no column names a joint"),
        ("right_j1\n0\n", "line 1: no column is named time"),
        ("time,right_griper\n0,0\n", "line 1: unknown column 'right_griper'. Did you mean right_gripper?"),
        ("time,right_j1,elbow\n0,0,\n1,0,1\n", "line 1: unknown column 'elbow'"),
        ("time,right_j1,Right J1\n0,0,0\n", "line 1: two columns are named right_j1"),
        ("time,right_j1 (turns)\n0,0\n", "line 1: right_j1 is in 'turns'. Convert it to one of rad, deg"),
        ("time [min],right_j1\n0,0\n", "line 1: time is in 'min'. Convert it to one of s, ms"),
        ("t,openarm_joint1\n0,0\n", "unknown column 'openarm_joint1'. Name the arm, as in right_j1"),
        ("t,right_j1,right_j2_offset\n0,0,0\n", "unknown column 'right_j2_offset'"),
        ("t,right_j1,/joint_states/left_joint1/position\n0,0,0\n", "unknown column '/joint_states/left"),
        ("t,name0,position0\n0,right_j1,0\n1,right_j2,0\n", "line 3: 'right_j2' is where line 2 has"),
        (
            "t,right_j1\n0,0\n20000000,0\n4000000000,1\n",
            "--time-unit ns if they are nanoseconds (4 s in all)",
        ),
        ("t,right_j1\n1800000000000,0\n1800000000020,0\n", "--time-unit ms if they are milliseconds"),
        pytest.param(
            CLEAN + "," * 8_000_000 + "1", "line 4: past the limit of 65536 characters", id="commas"
        ),
        pytest.param(CLEAN + "\n" * 8_000_000 + "2,0,0", "past the limit of 200000 lines", id="lines"),
        ("Title\n" + CLEAN + "\n2,0\n", "line 6: right_j2 has no value"),
        (CLEAN + "2,0,1_0\n", "line 4: right_j2 is '1_0'"),
        (CLEAN + "2,0,5,1\n", "line 4: '1', in column 4, has no heading"),
        (CLEAN + '2,"0,5",1\n', "line 4: right_j1 is '0,5', but line 2 has '-0.25'"),
        (CLEAN + "2,\x1b[2J,1\n", r"line 4: right_j1 is '\x1b[2J'"),
        (CLEAN + "4000,0,1\n", "line 4: 4000 s after the first row, and the limit is 3600 s"),
        pytest.param(CLEAN + '2,"' + "0,1\n" * 40_000, "line 4: not CSV", id="open quote"),
        pytest.param(CLEAN.encode("utf-16"), "not UTF-8", id="utf-16"),
        pytest.param(
            "time" + ",a" * MAX_COLUMNS + "\n0\n", "line 1: past the limit of 512 columns", id="columns"
        ),
        pytest.param(CLEAN + "\n" * MAX_BYTES, "larger than the limit of 8192 KiB", id="bytes"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line_and_cause(read, text, message):
    with pytest.raises(InputError) as raised:
        read(text)
    assert message in str(raised.value)


def test_the_most_rows_are_read_and_one_more_is_refused(read):
    most = "time,right_j1\n" + "".join(f"{row / 100},0\n" for row in range(MAX_ROWS))
    assert len(read(most).times) == MAX_ROWS
    with pytest.raises(InputError, match=f"line {MAX_ROWS + 2}: past the limit"):
        read(most + "0,0\n")


def test_nan_is_left_for_the_check_to_reject(read):
    assert np.isnan(read(CLEAN + "2,NaN,1\n").q[2, 0])


def test_flags_give_the_units_that_a_heading_leaves_out_and_never_overrule_one(read):
    trajectory = read("t,right_j1\n0,0\n1500,90\n", time_unit="ms", angle_unit="deg")
    assert (trajectory.times[1], trajectory.q[1, 0]) == pytest.approx((1.5, np.pi / 2))
    assert read("t,right_j1 (deg)\n0,180\n").q[0, 0] == pytest.approx(np.pi)
    with pytest.raises(InputError, match="in 'ms', but --time-unit is s"):
        read("t_ms,right_j1\n0,0\n", time_unit="s")


def test_rows_at_one_time_that_disagree_are_left_for_the_check_to_reject(read):
    assert read(CLEAN + "1.5,0.125,2\n1.5,0.5,2\n").lines == (2, 3, 5)


def test_a_fingers_travel_is_never_taken_for_an_angle(read):
    trajectory = read("t,openarm_right_joint1,openarm_right_finger_joint1\n0,0,0.044\n")
    assert trajectory.joints == ("right_j1",)
    assert "metres" in trajectory.notes[0]


def test_one_episode_of_an_exported_table_is_read_as_the_gate_let_it_through(read):
    table = "episode,time,action_right_j1,robot_reference_right_j1\n1,0,9,1\n2,5,9,2\n2,6,9,3\n"
    assert read(table, episode=2).q.tolist() == [[2.0], [3.0]]
    with pytest.raises(InputError, match="Choose one with --episode"):
        read(table)
