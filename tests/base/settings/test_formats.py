"""Files that users already have keep opening, with the same meaning and the same hashes."""

import tomllib
from pathlib import Path

import pytest

from cmvr_es.base.models.loading import load_model
from cmvr_es.base.settings.calibration import load_calibration
from cmvr_es.base.settings.fields import Address
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings

SAMPLES = Path(__file__).parents[2] / "fixtures" / "format1"
CALIBRATION = SAMPLES / "calibration.toml"


def assert_holds(loaded, written):
    if isinstance(written, dict):
        for key, value in written.items():
            assert_holds(getattr(loaded, key), value)
    elif isinstance(loaded, tuple) and not isinstance(loaded, Address):
        assert list(loaded) == (written if isinstance(written, list) else [written] * 8)
    elif isinstance(loaded, Path):
        assert loaded == SAMPLES / written
    else:
        assert written in (loaded, str(loaded))


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("robot", load_robot_settings),
        ("ume", load_ume_settings),
        ("calibration", lambda path: load_calibration(path, 8)),
    ],
)
def test_a_format_1_file_opens_with_every_value_as_written(name, load):
    path = SAMPLES / f"{name}.toml"
    assert_holds(load(path), tomllib.loads(path.read_text()))


@pytest.mark.parametrize(
    ("name", "pinned"),
    [
        ("openarm_right", "a98b74adf4dee6c0"),
        ("openarm_left", "07a8e9e79aaa8af3"),
        ("ume_right", "5f428b854f815449"),
        ("ume_left", "98f398a2a486c2b6"),
        pytest.param(str(SAMPLES / "model.toml"), "0367dadab5d3e5d2", id="format 1"),
    ],
)
def test_model_hashes_stay_the_same_so_that_two_releases_can_pair(name, pinned):
    assert load_model(name).fingerprint() == pinned


def test_calibration_hashes_stay_the_same_because_settings_hold_them():
    assert load_calibration(CALIBRATION, 8).fingerprint() == "1961043a7515f72c"
    assert load_calibration(None, 8).fingerprint() == "ea2ab761dd112b10"


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("\n", "  # A comment.\r\n", True),
        ("# Format", "\ufeff# Format", True),
        (", 0, ", ",\n\t0e0, ", True),
        ("0.012", "0.012001", False),
        ("[1, -1", "[1, 1", False),
    ],
)
def test_a_hash_follows_the_values_and_not_how_they_were_saved(tmp_path, old, new, same):
    path = tmp_path / "calibration.toml"
    path.write_bytes(CALIBRATION.read_text().replace(old, new).encode())
    assert (load_calibration(path, 8).fingerprint() == load_calibration(CALIBRATION, 8).fingerprint()) == same


def test_an_override_replaces_the_files_value_unless_it_is_none():
    settings = load_robot_settings(SAMPLES / "robot.toml", {"arms": " Left", "link.listen": None})
    assert (settings.sides, settings.link.listen) == (("left",), ("127.0.0.1", 50600))
