import os

import pytest

from cmvr_es.base.errors import InputError
from cmvr_es.base.settings.calibration import load_calibration
from cmvr_es.tools.calibration.store import check_writable, save


def test_every_earlier_file_is_kept(tmp_path):
    path = tmp_path / "new" / "arm.toml"
    kept = [save(path, "An arm.", [offset, -1e-5], [1, -1]) for offset in (0.1, 0.2, 0.3)]
    assert kept == [None, path.with_name("arm.toml.1"), path.with_name("arm.toml.2")]
    assert [load_calibration(file, 2).offset for file in (*kept[1:], path)] == [
        (x, -1e-5) for x in (0.1, 0.2, 0.3)
    ]
    assert len(list(path.parent.iterdir())) == 3


def test_a_link_stays_a_link(tmp_path):
    (link := tmp_path / "link.toml").symlink_to(real := tmp_path / "real.toml")
    save(link, "An arm.", [0.5], [1])
    assert link.is_symlink()
    assert load_calibration(real, 1).offset == (0.5,)


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(_descriptor):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "arm.toml").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError, match="No space left"):
        save(path, "An arm.", [0.5], [1])
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_path_that_cannot_be_written_is_found_beforehand(tmp_path):
    (tmp_path / "file").touch()
    (loop := tmp_path / "loop").symlink_to("loop")
    for path in (tmp_path, tmp_path / "file" / "arm.toml", loop, tmp_path / ("x" * 300)):
        with pytest.raises(InputError, match=str(path)):
            check_writable(path)
