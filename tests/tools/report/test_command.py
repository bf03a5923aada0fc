import json
import sys
from html.parser import HTMLParser

import pytest
import trio
import trio.testing

from cmvr_es.cli.main import cmvr_es
from cmvr_es.recording.entries import Logged
from tests.tools.report.runs import engaged

TASK = '<img src=x onerror="a()">[/bold]&'
FIRST_RELEASE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>cmvr-es report: 9.00 s from old.mcap</title>
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")

    async def record():
        async with engaged(folder) as world:
            tape = world.tapes["ume"]
            await tape.command("episode-start", task=TASK)
            await trio.sleep(0.3)
            tape.tap.add(Logged(trio.current_time(), "WARNING", "</table><script>\x1b[2J"))
            await world.ume.command("estop")

    trio.run(record, clock=trio.testing.MockClock(autojump_threshold=0))
    return folder


@pytest.fixture
def report(folder, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.chdir(folder)
        monkeypatch.setenv("COLUMNS", "160")
        monkeypatch.setattr(sys, "argv", ["cmvr-es", "report", *map(str, arguments)])
        with pytest.raises(SystemExit) as exited:
            cmvr_es()
        return exited.value.code, *capsys.readouterr()

    return run


def test_json_is_one_document_even_with_a_page(report, tmp_path):
    status, out, err = report("robot.mcap", "ume.mcap", "--json", "--html", tmp_path / "page.html")
    document = json.loads(out, parse_constant=pytest.fail)
    assert (status, err, document["gaps"], document["truncated"]) == (0, "", 0, False)
    assert document["duration_s"] > 1.0
    assert document["episodes"][0]["task"] == TASK
    assert any(warning["text"].startswith("</table>") for warning in document["warnings"])


def test_the_summary_says_why_the_arm_stopped(report):
    status, out, _ = report("ume.mcap")
    assert status == 0
    assert "The exoskeleton latched estop" in out
    assert "No stutters." in out
    assert TASK in out


@pytest.mark.parametrize("files", [["ume.mcap"], ["robot.mcap"], ["ume.mcap", "robot.mcap"]])
def test_the_page_loads_nothing_and_keeps_text_as_text(report, tmp_path, files):
    path = tmp_path / "page.html"
    assert report(*files, "--html", path)[0] == 0
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), texts.append
    parser.feed(path.read_text())
    assert not {tag for tag, _ in tags} & {"script", "img", "link", "a", "iframe"}
    assert not {name for _, attributes in tags for name, _ in attributes} & {"src", "href", "onerror"}
    assert {"Timeline", "right_j4, degrees", "right_gripper, Nm", "Distributions", "Sequences"} <= set(texts)
    assert ({TASK, "</table><script>?[2J"} <= set(texts)) == ("ume.mcap" in files)


def test_a_page_of_this_release_or_the_first_is_replaced(report, tmp_path):
    (path := tmp_path / "page.html").write_text(FIRST_RELEASE)
    for edge in ("ume", "robot"):
        assert report(f"{edge}.mcap", "--html", path)[0] == 0
        assert f"from {edge}.mcap" in path.read_text()


@pytest.mark.parametrize(
    "start", ["<!doctype html>", "<!DOCTYPE html>", FIRST_RELEASE.partition("<title>")[0]]
)
def test_someone_elses_page_is_left_alone(report, tmp_path, start):
    (path := tmp_path / "index.html").write_text(
        theirs := f"{start}<title>Notes on cmvr-es report: 1</title>"
    )
    status, _, err = report("ume.mcap", "--html", path)
    assert (status, path.read_text()) == (2, theirs)
    assert "Name a new file" in err


@pytest.mark.parametrize("name", ["robot.mcap", "renamed.html", "link.html", "new.mcap", ".", "no/page.html"])
def test_only_a_page_is_ever_replaced(report, folder, tmp_path, name):
    recording = (folder / "robot.mcap").read_bytes()
    for copy in ("robot.mcap", "renamed.html"):
        (tmp_path / copy).write_bytes(recording)
    (tmp_path / "link.html").symlink_to("robot.mcap")
    status, _, err = report("--html", tmp_path / name, "ume.mcap")
    assert (status, err.startswith("--html")) == (2, True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [recording] * 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: b"time,q\n0,1\n", "is not an MCAP file"),
        (lambda data: data.replace(b"format_version\1\0\0\0001", b"format_version\1\0\0\0002"), "newer"),
    ],
)
def test_an_unreadable_file_gets_the_readers_message(report, folder, tmp_path, change, message):
    (tmp_path / "bad.mcap").write_bytes(change((folder / "ume.mcap").read_bytes()))
    status, out, err = report(tmp_path / "bad.mcap", "--json", "--html", tmp_path / "page.html")
    assert (status, json.loads(out)["ok"], (tmp_path / "page.html").exists()) == (2, False, False)
    assert message in err
    assert "Traceback" not in err


def test_a_third_file_is_refused(report):
    status, _, err = report("ume.mcap", "robot.mcap", "ume.mcap")
    assert (status, "That is 3 files" in err) == (2, True)
