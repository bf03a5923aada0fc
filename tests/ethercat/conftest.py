"""EtherCAT frames go only on a veth pair, in a network namespace that each test makes for itself."""

import pytest

from tests.ethercat.emulators import EXAMPLE, NEAR, Drives, open_cable
from tests.processes import open_lab


@pytest.fixture
def cable():
    with open_cable():
        yield NEAR


@pytest.fixture
def lab(cable):
    with open_lab() as lab:
        yield lab


@pytest.fixture
def start_drives(lab):
    """Starts `cmvr-es emulate` on a settings file. Call `ready()` on the result to wait for it."""
    started = []

    def start(settings=EXAMPLE, **options):
        started.append(Drives(lab.folder / f"drives{len(started)}", settings, **options))
        return started[-1]

    yield start
    for drives in started:
        drives.kill()


@pytest.fixture
def drives(start_drives):
    """The example's seven drives, running."""
    return start_drives().ready()
