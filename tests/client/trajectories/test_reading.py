import numpy as np
import pytest

from cmvr_es.base.errors import InputError
from cmvr_es.client.trajectories.reading import MAX_BYTES, MAX_ROWS, read_trajectory

JOINTS = ("right_j1", "right_j2", "right_gripper")
CLEAN = "time,right_j1,right_j2\n0,-0.25,1\n1.5,0.125,2\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "move.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_trajectory(path, JOINTS)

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
        ("time,right_j1 (deg)\n0,0\n", "line 1: right_j1 is in 'deg'. Convert it to radians"),
        ("time [ms],right_j1\n0,0\n", "line 1: time is in 'ms'. Convert it to seconds"),
        ("Title\n" + CLEAN + "\n2,0\n", "line 6: right_j2 has no value"),
        (CLEAN + "2,0,1_0\n", "line 4: right_j2 is '1_0'"),
        (CLEAN + "2,0,5,1\n", "line 4: '1', in column 4, has no heading"),
        (CLEAN + '2,"0,5",1\n', "line 4: right_j1 is '0,5', but line 2 has '-0.25'"),
        (CLEAN + "2,\x1b[2J,1\n", r"line 4: right_j1 is '\x1b[2J'"),
        (CLEAN + "4000,0,1\n", "line 4: 4000 s after the first row, and the limit is 3600 s"),
        pytest.param(CLEAN + '2,"' + "0,1\n" * 40_000, "line 4: not CSV", id="open quote"),
        pytest.param(CLEAN.encode("utf-16"), "not UTF-8", id="utf-16"),
        pytest.param("time" + ",a" * 64 + "\n0\n", "line 1: past the limit of 64 columns", id="columns"),
        pytest.param(CLEAN + "\n" * MAX_BYTES, "larger than the limit of 8192 KiB", id="bytes"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line_and_cause(read, text, message):
    with pytest.raises(InputError) as raised:
        read(text)
    assert message in str(raised.value)


def test_the_most_rows_are_read_and_one_more_is_refused(read):
    most = "time,right_j1\n" + "0,0\n" * MAX_ROWS
    assert len(read(most).times) == MAX_ROWS
    with pytest.raises(InputError, match=f"line {MAX_ROWS + 2}: past the limit"):
        read(most + "0,0\n")


def test_nan_is_left_for_the_check_to_reject(read):
    assert np.isnan(read(CLEAN + "2,NaN,1\n").q[2, 0])
