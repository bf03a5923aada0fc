"""EtherCAT frames go only on a veth pair, in a network namespace that each test makes for itself."""

from contextlib import ExitStack
from importlib.util import find_spec

import pytest

from cmvr_es.base.errors import CmvrError
from cmvr_es.sim.ethercat.veth import private_cable
from tests.ethercat.emulators import EXAMPLE, FAR, NEAR, Drives, refuse
from tests.processes import open_lab


@pytest.fixture
def cable():
    """The test's thread, and all that it starts, has only loopback and the pair NEAR and FAR."""
    if not find_spec("pysoem"):
        refuse("needs pysoem: run .ci/ethercat")
    with ExitStack() as stack:
        try:
            stack.enter_context(private_cable(NEAR, FAR))
        except CmvrError as error:
            refuse(str(error))
        yield NEAR


@pytest.fixture
def lab(cable):
    with open_lab() as lab:
        yield lab


@pytest.fixture
def start_drives(lab):
    """Starts `cmvr-es emulate` on a settings file. Call `ready()` on the result to wait for it."""
    started = []

    def start(settings=EXAMPLE):
        started.append(Drives(lab.folder / f"drives{len(started)}", settings))
        return started[-1]

    yield start
    for drives in started:
        drives.kill()


@pytest.fixture
def drives(start_drives):
    """The example's seven drives, running."""
    return start_drives().ready()
