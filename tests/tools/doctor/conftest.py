import pytest

from cmvr_es.devices.damiao import probe
from cmvr_es.tools.doctor import arm
from tests.cli.conftest import cli, lab
from tests.tools.doctor.clinic import Clinic

__all__ = ["cli", "lab"]


@pytest.fixture
def clinic(tmp_path, monkeypatch):
    """Its motors answer before `send` returns, so there is no need to wait for them."""
    monkeypatch.setattr(probe, "_QUIET_TIME", 0.0)
    monkeypatch.setattr(arm, "_LEAST_PATIENCE", 0.0)
    return Clinic(tmp_path)
