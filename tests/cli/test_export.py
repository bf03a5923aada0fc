"""`cmvr-es export`, on the format-1 samples."""

import csv
import errno
import json
import os
import signal
from pathlib import Path

import pytest
from pyarrow import parquet

from cmvr_es.recording import dataset, read_episodes
from cmvr_es.recording.episodes import Spans

SAMPLES = Path(__file__).parents[1] / "fixtures" / "format1"
UME = SAMPLES / "ume.mcap"


def csv_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def with_marks(monkeypatch, **changes):
    see = Spans.see

    def changed(self, mark):
        for name, value in changes.items():
            setattr(mark, name, value)
        return see(self, mark)

    monkeypatch.setattr(Spans, "see", changed)


def in_the_middle(monkeypatch, act):
    blocks = dataset.Dataset.blocks

    def interrupted(self):
        yield from blocks(self)
        act()

    monkeypatch.setattr(dataset.Dataset, "blocks", interrupted)


@pytest.mark.parametrize("edge", ["ume", "robot"])
@pytest.mark.parametrize("rate", [None, 30])
def test_both_formats_hold_the_arrays_exactly(cli, tmp_path, monkeypatch, edge, rate):
    monkeypatch.setattr(dataset, "BLOCK_SAMPLES", 16)
    (episode,) = read_episodes(source := SAMPLES / f"{edge}.mcap", rate=rate)
    for name in ("new/t.parquet", "new/t.CSV"):
        status, out, _ = cli("export", source, tmp_path / name, "--json", *([f"--rate={rate}"] * bool(rate)))
        written = json.loads(out)
        assert (status, written["rows"], written["left_out"]) == (0, len(episode), 1)
    table, rows = parquet.read_table(tmp_path / "new/t.parquet"), csv_rows(tmp_path / "new/t.CSV")
    assert table.column_names == list(rows[0])
    assert ("ume_feedback_right_j1" in rows[0]) == (edge == "ume")
    for name, values, parse in (
        ("task", ["wave the arm"] * len(episode), str),
        ("unix_ns", episode.unix_ns, int),
        ("time", episode.time, float),
        ("robot_mode", episode.robot.mode, str),
        ("robot_captured_at_right", episode.robot.captured_at[:, 0], float),
        ("robot_effort_right_j2", episode.robot.effort[:, 1], float),
        ("action_right_gripper", episode.action[:, 7], float),
    ):
        assert table[name].to_pylist() == [parse(row[name]) for row in rows] == list(values)
    about = json.loads(table.schema.metadata[b"cmvr-es"])
    assert (about["format_version"], about["edge"], about["rate_hz"]) == (1, edge, rate or 100)
    assert sorted(path.name for path in (tmp_path / "new").iterdir()) == ["t.CSV", "t.parquet"]


def test_discarded_episodes_come_when_asked_for(cli, tmp_path):
    assert "Left out as discarded: 1" in cli("export", UME, tmp_path / "a.csv").out
    assert "a slip" in cli("export", UME, tmp_path / "b.csv", "--discarded").out
    assert {(row["episode"], row["discarded"]) for row in csv_rows(tmp_path / "b.csv")} == {
        ("1", "false"),
        ("2", "true"),
    }


def test_a_cut_file_without_marks_is_one_flagged_episode_with_empty_cells(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(Spans, "see", lambda self, mark: None)
    (cut := tmp_path / "cut.mcap").write_bytes(UME.read_bytes().partition(b"cmvr-es.end")[0])
    out = cli("export", cut, tmp_path / "t.csv").out
    assert all(words in out for words in ("unmarked", "cut off", "truncated"))
    first = csv_rows(tmp_path / "t.csv")[0]
    assert (first["episode"], first["cut_off"], first["action_right_j1"]) == ("0", "true", "")


@pytest.mark.parametrize(
    ("task", "cell"),
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-2 cups;+3", "'-2 cups;'+3"),
        ('[/b] pour, "a-b" 倒水', '[/b] pour, "a-b" 倒水'),
    ],
)
def test_a_task_stays_text(cli, tmp_path, monkeypatch, task, cell):
    with_marks(monkeypatch, task=task)
    assert task in cli("export", UME, tmp_path / "t.csv").out
    cli("export", UME, tmp_path / "t.parquet")
    assert csv_rows(tmp_path / "t.csv")[0]["task"] == cell
    assert parquet.read_table(tmp_path / "t.parquet")["task"][0].as_py() == task


def test_nothing_is_overwritten_even_if_it_appears_meanwhile(cli, tmp_path, monkeypatch):
    table = tmp_path / "t.csv"
    in_the_middle(monkeypatch, lambda: table.write_text("mine"))
    for _ in ("meanwhile", "before"):
        status, _, err = cli("export", UME, table)
        assert (status, table.read_text(), list(tmp_path.iterdir())) == (1, "mine", [table])
        assert "exists" in err


def fill_the_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("mishap", [fill_the_disk, lambda: signal.raise_signal(signal.SIGTERM)])
def test_a_failure_leaves_no_file(cli, tmp_path, monkeypatch, name, mishap):
    in_the_middle(monkeypatch, mishap)
    status, _, err = cli("export", UME, tmp_path / name)
    assert status
    assert "Traceback" not in err
    assert list(tmp_path.iterdir()) == []


def test_a_recording_of_only_discarded_episodes_says_so(cli, tmp_path, monkeypatch):
    with_marks(monkeypatch, action="discard")
    status, _, err = cli("export", UME, tmp_path / "t.csv")
    assert (status, list(tmp_path.iterdir())) == (1, [])
    assert "Add --discarded" in err


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["export", UME, "t.xlsx"], 2, "must end in .parquet or .csv"),
        (["export", UME, "t.csv", "--rate=101"], 2, "at most the 100 Hz"),
        (["export", UME, "bare.mcap/t.csv"], 1, "Not a directory"),
        (["export", SAMPLES / "ume.toml", "t.csv"], 2, "not an MCAP file"),
        (["export", "bare.mcap", "t.csv"], 1, "has no tick"),
        (["replay", "bare.mcap"], 1, "ends before its first tick"),
        (["replay", UME, "--set", "right.calibration='x.toml'"], 2, "keeps the recorded arms"),
        (["replay", UME, "--set", "loop.rate_hz=800"], 2, "keeps the recorded arms"),
        (["replay", UME, "--set", "feedback.gain.j1=0"], 2, "gain has no keys"),
    ],
)
def test_what_cannot_be_done_is_explained(cli, tmp_path, monkeypatch, arguments, status, message):
    monkeypatch.chdir(tmp_path)
    Path("bare.mcap").write_bytes(UME.read_bytes()[:9000])
    outcome = cli(*arguments, "--json")
    assert outcome.status == status
    assert message in json.loads(outcome.out)["error"]
    assert [path.name for path in tmp_path.iterdir()] == ["bare.mcap"]


def test_a_damaged_model_is_explained_by_replay(cli, tmp_path):
    (path := tmp_path / "x.mcap").write_bytes(UME.read_bytes().replace(b'"range"', b'"rangd"', 1))
    status, _, err = cli("replay", path)
    assert (status, "models are damaged" in err) == (2, True)
