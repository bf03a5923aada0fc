import gc
import importlib.util
import os
import subprocess
import sys
import threading
import time
import weakref
from pathlib import Path

import pytest

from cmvr_es.base import compiled
from cmvr_es.base.call_graph import call_graph
from cmvr_es.base.channels import Channel, FromDevice
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import Dynamics
from cmvr_es.base.records import Record
from tests.base import compiled_samples
from tests.base.compiled_samples import Cloud, Colour, Point, colour_at, sleep_for

SOURCE = Path(compiled_samples.__file__).read_text()


@pytest.mark.parametrize("twice", [False, True])
@pytest.mark.parametrize("by", [0.0, 0.25, -3.7, 1e9])
def test_machine_code_does_what_its_source_does(by, twice):
    ours, theirs = Cloud(count=5), Cloud(count=5)
    assert ours.stir(by, twice) == pytest.approx(Cloud.stir.source(theirs, by, twice), rel=1e-14)
    assert ours == theirs
    assert (ours.count, ours.points[1].colour, colour_at(ours, 0)) == (-50, Colour.RED, Colour.BLUE)


@pytest.mark.parametrize("index", [4, -1, 2**40, -(2**63)])
def test_every_index_is_checked(index):
    with pytest.raises(IndexError):
        colour_at(Cloud(), index)


def test_an_exception_reaches_python_with_its_words():
    with pytest.raises(ValueError, match="not that one"):
        colour_at(Cloud(), 99)


def test_a_record_of_another_kind_is_refused():
    with pytest.raises(Exception, match="expected LP_Cloud"):
        colour_at(Point(), 0)


def test_only_interpreted_can_a_patch_reach_inside(monkeypatch):
    monkeypatch.setattr(compiled_samples, "SCALE", 5.0)
    for interpreted, moved in ((False, 2.0), (True, 5.0)):
        monkeypatch.setattr(compiled, "INTERPRETED", interpreted)
        (cloud := Cloud()).stir(0.0, False)
        assert cloud.rows[1][0] == moved


def test_python_runs_while_machine_code_does():
    for _ in range(200):  # A busy machine may not let this thread run during one short sleep.
        cloud, seen = Cloud(), set()
        (thread := threading.Thread(target=sleep_for, args=(cloud, 0.02))).start()
        while thread.is_alive():
            seen.add(cloud.count)
            time.sleep(0.001)
        if 1 in seen:
            break
    assert (1 in seen, cloud.count) == (True, 2)


def fingerprint(path, source):
    path.write_text(source)
    spec = importlib.util.spec_from_file_location("samples", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return call_graph(module.Cloud.stir.source).fingerprint


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        pytest.param("min(low, values", "max(low, values", True, id="function"),
        pytest.param("+= by * times", "-= by * times", True, id="method"),
        pytest.param("range(3)", "range(2)", True, id="literal"),
        pytest.param("SCALE = 2.0", "SCALE = 2.5", True, id="constant"),
        pytest.param("times: int = 1", "times: int = 2", True, id="default"),
        pytest.param("RED = 1", "RED = 3", True, id="enum"),
        pytest.param("    seen: bool", "    spare: int\n    seen: bool", True, id="nested field"),
        pytest.param("Array[Point], 4", "Array[Point], 5", True, id="length"),
        pytest.param("SCALE = 2.0", "# A comment.\nSCALE = 2.0", False, id="comment"),
        pytest.param("not that one", "not this one", False, id="another entry"),
    ],
)
def test_the_fingerprint_changes_with_all_that_an_entry_reaches_and_nothing_else(tmp_path, old, new, matters):
    assert old in SOURCE
    edited = fingerprint(tmp_path / "edited.py", SOURCE.replace(old, new))
    assert (edited != fingerprint(tmp_path / "original.py", SOURCE)) == matters


def test_a_read_only_package_uses_the_users_cache_and_then_a_temporary_one(tmp_path, monkeypatch):
    writable, folder = [tmp_path / "cmvr-es"], compiled._cache_folder.__wrapped__
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(os, "access", lambda path, _: path in writable)  # Root can write anywhere.
    assert folder() == writable.pop()
    assert folder().match(f"{tmp_path}/cmvr-es-*")


@pytest.mark.slow
def test_a_program_compiles_once_and_again_after_an_edit(tmp_path):
    program = (
        "import pathlib, samples, cmvr_es.base.compiled as compiled\n"
        "compiled._cache_folder = pathlib.Path.cwd\n"
        "(cloud := samples.Cloud()).stir(0.0, False)\n"
        "print(cloud.rows[1][0])"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONDONTWRITEBYTECODE": "1"}
    for scale, compiles in ((2.0, True), (2.0, False), (3.0, True)):
        (tmp_path / "samples.py").write_text(SOURCE.replace("SCALE = 2.0", f"SCALE = {scale}"))
        run = subprocess.run(
            [sys.executable, "-c", program], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert (run.stdout, "Compiling" in run.stderr) == (f"{scale}\n", compiles), run.stderr


class Inner(Record):
    body: Dynamics
    channel: Channel


class Outer(Record):
    inner: Inner


def test_what_an_address_points_into_lives_as_long_as_a_record_that_it_was_copied_into():
    outer, body = Outer(), Dynamics(load_model("ume_right"))
    owner = weakref.ref(body.body)
    outer.inner = Inner(body, Channel(Point))
    del body
    gc.collect()
    assert owner() is not None
    outer.inner.channel.send(point := Point((1.0, 2.0, 3.0), Colour.RED))
    assert FromDevice(outer.inner.channel, Point).peek() == point
    assert bytes(point) in outer.inner.channel.memory
    del outer
    gc.collect()
    assert owner() is None
