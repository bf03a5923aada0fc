import numpy as np

from cmvr_es.algorithms.collision import PathChecker
from cmvr_es.algorithms.obstacles import Track
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.proposals import MAX_OBSTACLES, Shape
from cmvr_es.base.settings.loading import load_robot_settings
from tests.algorithms.gaps import Gaps

MODELS = [load_model("openarm_right"), load_model("openarm_left")]
TABLE = {"name": "table", "low": [0.3, -1, -0.1], "high": [1, 1, 0.2]}
GATE = load_robot_settings(None, {"arms": "both", "gate.keep_out": [TABLE]}).gate


def test_no_point_of_a_solid_moves_further_than_its_reach_says():
    rng, geometry = np.random.default_rng(0), Gaps(MODELS, GATE)
    reach = np.array([np.add(moving.reach, other.reach) for moving, other, _ in geometry.pairs])
    tightest = 0.0
    for _ in range(300):
        pose, step = rng.uniform(-1.5, 1.5, 16), np.eye(16)[rng.integers(16)] * 0.02
        before, after = (np.maximum(geometry.distances(at), 0.0) for at in (pose, pose + step))
        assert (np.abs(after - before) <= reach @ step + 1e-6).all()
        tightest = max(tightest, (np.abs(after - before) / (reach @ step + 1e-3)).max())
    assert tightest > 0.8


def swept(checker, path):
    steps = checker.sweep(path, 100_000)
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value


def test_the_cheap_lower_bound_never_changes_a_result():
    rng, hits = np.random.default_rng(0), 0
    cheap, exact = checkers = PathChecker(MODELS, GATE), PathChecker(MODELS, GATE)
    for solid in exact._clearance.distances.solids[MAX_OBSTACLES:]:
        solid.radius, solid.size[:] = 1e3, [1e3] * 3  # So large that no bound ever suffices.
    lower, upper = (np.hstack([getattr(model, end) for model in MODELS]) for end in ("lower", "upper"))
    for _ in range(60):
        tracks = tuple(
            Track(
                str(shape), shape, tuple(rng.uniform(0.02, 0.2, 3)), (0.0, 1.0), tuple(map(tuple, ends)), 9.0
            )
            for shape, ends in zip(
                Shape, rng.uniform((-0.5, -0.7, 0.0), (0.5, 0.7, 1.0), (len(Shape), 2, 3)), strict=True
            )
        )
        start = rng.uniform(lower, upper) * rng.choice([0.3, 1.0])
        path = np.array([[*start, 0.0], [*start + rng.uniform(-0.4, 0.4, 16), 1.0]])
        for checker in checkers:
            checker.surround(tracks, 0.0)
        assert cheap.intrusions(path[0]) == exact.intrusions(path[0])
        assert cheap.least_distance(path[0]) == exact.least_distance(path[0])
        hit = swept(cheap, path)
        assert hit == swept(exact, path)
        hits += hit is not None
    assert 10 <= hits <= 50
