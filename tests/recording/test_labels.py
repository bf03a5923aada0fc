"""Labels given later, and several recordings at once, on the format-1 samples."""

# ruff: noqa: F811

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from pyarrow import parquet

from cmvr_es.recording import InputError, read_episodes
from tests.cli.conftest import cli  # noqa: F401

SAMPLES = Path(__file__).parents[1] / "fixtures" / "format1"


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copy(SAMPLES / "robot.mcap", tmp_path / "run.mcap"))


def labels(path):
    return [(e.task, e.success, e.discarded) for e in read_episodes(path, discarded=True)]


@pytest.mark.parametrize("edge", ["ume", "robot"])
def test_a_released_recording_has_a_command_and_no_labels(edge):
    (episode,) = read_episodes(SAMPLES / f"{edge}.mcap")
    assert np.array_equal(episode.command, episode.action)
    assert (set(episode.source), episode.success, episode.seed, episode.objects) == (
        {"person"},
        None,
        None,
        {},
    )


def test_labels_add_up_and_can_be_taken_back_and_the_recording_is_untouched(cli, copy):
    assert cli("label", copy, "1", "2", "--result", "success").status == 0
    assert cli("label", copy, "2", "--keep", "--task", 'verser "café"').status == 0
    assert cli("label", copy, "1", "--discard", "--result", "unknown").status == 0
    assert labels(copy) == [("wave the arm", None, True), ('verser "café"', True, False)]
    assert [episode.number for episode in read_episodes(copy)] == [2]
    assert [each["success"] for each in json.loads(cli("label", copy, "--json").out)["episodes"]] == [
        None,
        True,
    ]
    assert copy.read_bytes() == (SAMPLES / "robot.mcap").read_bytes()


def test_format_1_labels_are_read(copy):
    shutil.copy(SAMPLES / "labelled.labels.json", copy.with_suffix(".labels.json"))
    assert labels(copy) == [("wave the arm", True, False), ("wave again", False, False)]


@pytest.mark.parametrize("arguments", [["3", "--keep"], ["1"], ["--discard"], ["1", "--task", "a\nb"]])
def test_a_mistaken_label_writes_nothing(cli, copy, arguments):
    assert cli("label", copy, *arguments).status == 2
    assert list(copy.parent.iterdir()) == [copy]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('version": 1', 'version": 2', "Upgrade"),
        ('ns": ', 'ns": 1', "another recording"),
        ("true", '"yes"', "episodes.1.success"),
        ("{", "", "not valid JSON"),
    ],
)
def test_labels_that_cannot_be_trusted_are_refused(copy, old, new, words):
    text = (SAMPLES / "labelled.labels.json").read_text()
    copy.with_suffix(".labels.json").write_text(text.replace(old, new, 1))
    with pytest.raises(InputError, match=words):
        read_episodes(copy)


def test_several_recordings_make_one_table(cli, copy, tmp_path):
    cli("label", copy, "1", "2", "--keep", "--result", "failure")
    files = [SAMPLES / "robot.mcap", copy]
    assert cli("export", *files, tmp_path / "t.parquet").status == 0
    table, episodes = parquet.read_table(tmp_path / "t.parquet").to_pydict(), list(read_episodes(files))
    names = ("episode_index", "recording", "episode", "success")
    assert list(dict.fromkeys(zip(*(table[name] for name in names), strict=True))) == [
        (0, "robot.mcap", 1, None),
        (1, "run.mcap", 1, False),
        (2, "run.mcap", 2, False),
    ]
    assert table["command_right_j4"] == [x for episode in episodes for x in episode.command[:, 3]]


@pytest.mark.parametrize(("other", "words"), [("ume.mcap", "differ in their edge"), ("robot.mcap", "twice")])
def test_recordings_that_do_not_belong_together_are_refused(cli, tmp_path, other, words):
    status, _, error = cli("export", SAMPLES / "robot.mcap", SAMPLES / other, tmp_path / "t.csv")
    assert (status, words in error, list(tmp_path.iterdir())) == (2, True, [])
