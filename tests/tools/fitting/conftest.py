import pytest

from cmvr_es.tools.fitting.judging import fit_arm
from tests.tools.fitting.sweeps import LOADED, on_mock_clock, swept


@pytest.fixture(scope="session")
def loaded_sweep():
    return on_mock_clock(swept, LOADED)


@pytest.fixture(scope="session")
def loaded_fit(loaded_sweep):
    return fit_arm(*loaded_sweep)
