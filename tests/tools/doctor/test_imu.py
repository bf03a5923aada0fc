import math
from contextlib import closing
from types import SimpleNamespace

import pytest

from cmvr_es.base.settings.ume import ImuSettings
from cmvr_es.devices.imu import open_serial
from cmvr_es.tools.doctor import imu
from cmvr_es.tools.doctor.checks import Result
from tests.imus import Wire, leaning
from tests.tools.doctor.clinic import Clinic, having, said


@pytest.fixture
def wire(tmp_path, monkeypatch):
    """It sends a frame in place of each of the check's pauses."""
    with closing(Wire(tmp_path / "imu")) as wire:
        monkeypatch.setattr(imu, "time", SimpleNamespace(sleep=lambda _: wire.send()))
        yield wire


def examine(path):
    return {check.name: check for check in imu.check_imu(ImuSettings(port=str(path)))}


@pytest.mark.slow
def test_a_healthy_imu_is_part_of_the_examination(wire, tmp_path):
    clinic, wire.frame = Clinic(tmp_path, "ume"), leaning(math.radians(12.0))
    clinic.values |= {"imu.port": str(wire.path), "link.robot": "127.0.0.1:1"}
    checks = clinic.examine()
    assert {"imu.port", "imu.frames", "imu.tilt"} <= set(having(checks, Result.PASSED))
    assert "12° forward and 0° to the left" in checks["imu.tilt"].detail


@pytest.mark.parametrize(
    ("frame", "name", "result", "words"),
    [
        (b"", "imu.frames", Result.FAILED, "0 good"),
        (leaning(0.0) + leaning(0.0)[:9], "imu.frames", Result.FAILED, "cable"),
        (leaning(math.pi / 2.0), "imu.tilt", Result.WARNING, "imu.mount_rpy"),
    ],
)
def test_a_silent_noisy_or_wrongly_mounted_imu(wire, frame, name, result, words):
    wire.frame = frame
    checks = examine(wire.path)
    assert (having(checks, result), words in said(checks[name])) == ([name], True)


def test_a_port_that_cannot_be_used_says_why(wire, tmp_path):
    (tmp_path / "file").touch()
    with closing(open_serial(str(wire.path))):
        for name, words in (
            ("imu", "Stop the edge"),
            ("absent", "Plug it in"),
            ("file", "not a serial port"),
        ):
            checks = examine(tmp_path / name)
            assert (having(checks, Result.FAILED), words in said(checks["imu.port"])) == (["imu.port"], True)
