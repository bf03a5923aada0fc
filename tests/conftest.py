import pytest
from trio._core import _run as trio_scheduler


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
