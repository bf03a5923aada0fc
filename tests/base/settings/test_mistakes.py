"""Each refusal names the file, the key and the fix."""

from functools import partial
from pathlib import Path

import pytest

from cmvr_es.base.errors import InputError
from cmvr_es.base.files import MAX_FILE_BYTES
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.settings.calibration import load_calibration
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings

SAMPLES = Path(__file__).parents[2] / "fixtures" / "format1"
LOADERS = {
    "robot": load_robot_settings,
    "ume": load_ume_settings,
    "calibration": partial(load_calibration, joint_count=8),
    "model": lambda path: load_model(str(path)),
}
MISTAKES = {
    "robot": [
        ("max_velocity =", "max_velocty =", "servo.max_velocty", "Did you mean max_velocity?"),
        ("cpu =", "colour =", "device.colour", "Remove it; the keys here are watchdog_ms"),
        ("[servo]", "[Servo]", "Servo", "Did you mean servo?"),
        ("kp = [100, ", "kp = [", "servo.kp", "has 7 values. Give 8"),
        ("kp = [100, 100", "kp = [100, nan", "servo.kp (item 2)", "finite number"),
        ("max_jerk = 1500.0", "max_jerk = inf", "servo.max_jerk", "finite number"),
        ("max_velocity = 1.5", "max_velocity = -1", "servo.max_velocity", "greater than 0"),
        ("max_velocity = 1.5", 'max_velocity = "1.5"', "servo.max_velocity", "no quotes"),
        ("max_velocity = 1.5", "max_velocity = true", "servo.max_velocity", "valid number"),
        ("enabled = false", 'enabled = "no"', "hardware.enabled", "true or false"),
        ("enabled = false", "enabled = 1", "hardware.enabled", "boolean"),
        ("holding_torque = [10", "holding_torque = [13", "servo", "Lower it"),
        ("motor_timeout_ms = 0", "motor_timeout_ms = 100", "hardware", "Set motor_timeout_ms = 0"),
        ("lowering_s = 3.5", "lowering_s = 5", "device.shutdown_budget_s", "Make it larger"),
        (":50600", "", "link.listen", "Write HOST:PORT"),
        ("127.0.0.1:50600", "robot..lab:50600", "link.listen", "Write HOST:PORT"),
        ('"calibration.toml"', '"c\\u0000.toml"', "right.calibration", "In single quotes"),
        ('"sim"', '"can0"', "left.interface", "its own bus"),
        ('"sim"', '"/dev/can0"', "left.interface", 'such as "can0"'),
        ('[left]\ninterface = "sim"', "", "left", "Add a [left] table"),
        ("0123456789abcdef", "<the hash>", "right.peer_calibration_hash", "16 hexadecimal digits"),
        ('"calibration.toml"', '"~calibration.toml"', "right.calibration", "Write ~/"),
        (', key = "keys/key.pem"', "", "link.tls.key", "Add it"),
        ('edge = "robot"', 'edge = "ume"', "edge", "these settings are for ume-edge"),
        ("format_version = 1", "format_version = 2", "format_version", "Upgrade cmvr-es"),
        ("format_version = 1", "", "format_version", "Add it"),
        ("max_velocity = 1.5", "max_velocity = 1,5", "not valid TOML", "decimal points"),
    ],
    "ume": [
        ("gain = 0.25", "gain = 1.01", "feedback.gain", "less than or equal to 1"),
        ("gain = 0.25", "gain = nan", "feedback.gain", "finite number"),
        ("[0.85, 0.0, -9.77]", "[0, 0, -1]", "loop.gravity", "length 9.81"),
        ("[0.85, 0.0, -9.77]", "[0, -9.81]", "loop.gravity (item 3)", "Add it"),
        ("upper = [1.5", "upper = [90", "guard.upper (item 1)", "less than or equal to 6.3"),
        ("upper = [1.5", "upper = [-1.5", "guard", "Put lower below upper"),
        ("motor_timeout_ms = 100", "motor_timeout_ms = 45", "hardware.motor_timeout_ms", "Make it larger"),
        ("valid_for_ms = 25", "valid_for_ms = 6", "link.valid_for_ms", "Make it larger"),
        ("stale_after_ms = 25", "stale_after_ms = 7", "feedback.stale_after_ms", "Make it larger"),
    ],
    "calibration": [
        ("[0.012, ", "[", "offset", "has 7 values. Give 8"),
        ("0.012", "nan", "offset (item 1)", "finite number"),
        ("direction = [1", "direction = [0", "direction (item 1)", "1 or -1"),
    ],
    "model": [
        ("[-1.5, 1.5]", "[1.5, -1.5]", "joints (item 1)", "[low, high]"),
        ("axis = [0, 1, 0]", "axis = [0, 0, 0]", "joints (item 1).link", "unit vector"),
        ("[0.04, 0.04, 0.002", "[0.04, 0.01, 0.002", "joints (item 1).link", "xx, yy, zz"),
        ("link.mass = 2", "link.mass = 0", "joints (item 1).link.mass", "greater than 0"),
        ("[0.03, -0.17, 0.7]", "[0.03, -0.27, 0.7]", "joints (item 1).link.boxes (item 1)", "low corner"),
        ("[0.1, 0.1, 0.7]", "[0.1, 0.1, 0]", "torso (item 1)", "low corner"),
        ('"gripper"', '"j1"', "joints", "its own name"),
        ("[0, 0, 1]]", "[0, 0, -1]]", "tool.rotation", "right-handed"),
        ("[0, 0, 1]]", "[0, 1, 1]]", "tool.rotation", "right-handed"),
        ("link.boxes", "link.boxs", "joints (item 1).link.boxs", "Did you mean boxes?"),
    ],
}


def complaints(kind, path):
    with pytest.raises(InputError) as refusal:
        LOADERS[kind](path)
    return str(refusal.value).splitlines()


@pytest.mark.parametrize(
    ("kind", "right", "wrong", "key", "fix"), [(kind, *row) for kind in MISTAKES for row in MISTAKES[kind]]
)
def test_one_mistake_gets_one_line_with_file_key_and_fix(tmp_path, kind, right, wrong, key, fix):
    path = tmp_path / "mine.toml"
    path.write_text((SAMPLES / f"{kind}.toml").read_text().replace(right, wrong))
    (line,) = complaints(kind, path)
    assert line.startswith(f"{path}: {key}: ")
    assert fix in line


def test_several_mistakes_are_listed_at_once(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text((SAMPLES / "ume.toml").read_text().replace("max_torque =", "max_torq ="))
    assert [line.split(": ")[1] for line in complaints("ume", path)] == [
        "feedback.max_torq",
        "guard.max_torq",
    ]


@pytest.mark.parametrize(
    ("content", "fix"),
    [
        (None, "Check the path"),
        ("a = 1".encode("utf-16"), "as UTF-8"),
        (b"#" * (MAX_FILE_BYTES + 1), "256 KiB"),
        (b"a = " + b"[" * 2000, "nested too deeply"),
        (b"a = " + b"9" * 5000, "too long"),
        (b"a = 0x" + b"f" * 5000, "too long"),
    ],
    ids=["absent", "UTF-16", "too large", "too deep", "too many digits", "too many in hexadecimal"],
)
def test_a_file_that_cannot_be_read_is_refused(tmp_path, content, fix):
    path = tmp_path / "mine.toml"
    if content:
        path.write_bytes(content)
    (line,) = complaints("robot", path)
    assert line.startswith(f"{path}: ")
    assert fix in line


@pytest.mark.parametrize("name", ["openarm_v3", "a" * 300], ids=["short", "long"])
def test_an_unknown_model_is_refused_with_the_known_ones(name):
    with pytest.raises(InputError, match="openarm_left, openarm_right, ume_left, ume_right"):
        load_model(name)
