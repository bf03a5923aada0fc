import math

import numpy as np
import pytest

from cmvr_es.algorithms.effort import WELL_CONDITIONED, MomentSolver, group_errors
from cmvr_es.base.models.loading import load_model
from tests.algorithms.laws import FollowerLaw, moments_of


def test_effort_and_moments_are_what_the_original_controller_gave():
    q = (-2.374938, -2.169671, -0.916681, 0.745976, -0.364452, 0.435535, 0.610065, -0.227063)
    dq = (-0.627244, 0.400638, 0.177991, -1.508276, 0.031049, 1.252135, -0.820786, 1.163067)
    measured = (6.172927, 1.990923, 2.101065, -2.886589, 0.791141, -1.334665, -1.034344, 0.628988)
    moments = FollowerLaw("left")(q, dq, measured)["moment"]
    expected = (-3.687522, -0.847784, 2.682427, -3.811647, -1.082134, 1.368308, 0.623231, 0.628988)
    assert np.hstack([*moments.values()]) == pytest.approx(expected, abs=1e-5)


def test_the_moment_is_bounded_and_continuous_through_the_singularity():
    solver, effort = MomentSolver(load_model("openarm_right")), (1.0, 0.5, -0.7, 0.0, 0.0, 0.0, 0.0, 0.0)
    lifts = math.pi / 2 + np.linspace(-0.6, 0.6, 241)
    moments = np.array(
        [moments_of(solver, (0.3, lift, 0.2, 0, 0, 0, 0, 0), effort)["shoulder"] for lift in lifts]
    )
    assert np.linalg.norm(moments, axis=1).max() < math.sqrt(2) * math.hypot(*effort) / WELL_CONDITIONED
    assert abs(np.diff(moments, axis=0)).max() < 0.1


def test_each_groups_error_is_the_norm_of_its_joints_errors():
    reference = (1.3, 1.0, 0.6, 0.8, 1.0, 1.6, 1.8, 0.9)
    assert group_errors(reference, (1.0,) * 8, 0) == pytest.approx((0.5, 0.2, 1.0, 0.1))
