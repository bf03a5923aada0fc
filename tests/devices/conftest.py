import pytest

from tests.devices.bench import Bench


@pytest.fixture
def benches():
    """Makes benches, as in `benches("leader", max_mos_temperature=60)`, and closes them afterwards."""
    made = []

    def make(kind, **options):
        made.append(getattr(Bench, kind)(**options))
        return made[-1]

    yield make
    for bench in made:
        bench.close()


@pytest.fixture(params=["follower", "leader"])
def unopened(request, benches):
    return benches(request.param)


@pytest.fixture
def raised(benches):
    """A follower that is holding itself up."""
    return benches("follower").start()
