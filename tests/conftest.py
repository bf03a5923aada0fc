import signal

import pytest
from trio._core import _run as trio_scheduler

from cmvr_es.base.compiled import prepare
from cmvr_es.sim.processes import LIVE_ENTRIES
from cmvr_es.sim.staging import STAGING_ENTRIES
from cmvr_es.sim.world import WORLD_ENTRIES
from cmvr_es.tools.bench.tick import TICK_ENTRIES
from tests.entries import TEST_ENTRIES
from tests.swings import run_arm


def pytest_sessionstart():
    """All at once is quicker, and no test's time limit then includes the compiler."""
    prepare(*WORLD_ENTRIES, *LIVE_ENTRIES, *TEST_ENTRIES, *TICK_ENTRIES, *STAGING_ENTRIES, run_arm)
    # A shell's background job ignores SIGINT, and the tests of Ctrl-C would then wait for ever.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def _own_state_folder(tmp_path_factory):
    """Flight dumps from the tests' edges must not push out the user's own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def _seeded_scheduler(request):
    """Trio shuffles its tasks. Seeded, a test on the mock clock is the same alone and in any company."""
    trio_scheduler._r.seed(request.node.nodeid)
