import math

import numpy as np
import pytest

from cmvr_es.algorithms.controllers.ume_legacy import Moments, UmeLegacyAlgorithm
from cmvr_es.base.joints import zeros
from cmvr_es.base.models.loading import load_model
from tests.algorithms.laws import compensation, feedback


def test_the_torque_is_what_the_original_controller_gave():
    algorithm = UmeLegacyAlgorithm(load_model("ume_left"))
    q = (-1.320998, -0.414585, -0.554144, 0.694468, -0.575609, 0.61957, 0.123502, 1.240745)
    dq = (0.892086, -0.868713, -0.03637, 0.004189, -0.001531, 0.03529, -0.000139, -0.03107)
    terms = compensation(algorithm, q, dq)
    felt = feedback(
        algorithm,
        Moments(
            (-15.371547, 1.113056, 27.948452), -39.797206, (-25.938882, -11.341336, -11.568844), 5.370727
        ),
        (0.0, 0.03598, 0.315368, 0.025096),
    )
    expected = (-10.826652, 3.941978, 3.939296, -3.129769, -0.784311, -0.861584, -0.014875, -0.989496)
    assert np.sum([*terms.values(), felt], axis=0) == pytest.approx(expected, abs=1e-5)


def test_the_support_follows_the_direction_of_gravity():
    upside_down = UmeLegacyAlgorithm(load_model("ume_right"), gravity=(0.0, 0.0, 9.81))
    upright = (2.496380, -0.048211, 0.096422, -0.059021, 0.006958, -0.011859, 0.183333, -0.011298)
    assert compensation(upside_down, zeros(8), zeros(8))["dynamics"] == pytest.approx(
        np.negative(upright), abs=1e-5
    )


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("deg_per_s", "torque"), [(1.0, 0.0), (1.01, 0.5), (9.99, 0.5), (10.0, 0.0)])
def test_stiction_helps_only_the_four_large_joints_and_only_while_they_creep(sign, deg_per_s, torque):
    dq = (sign * math.radians(deg_per_s),) * 8
    terms = compensation(UmeLegacyAlgorithm(load_model("ume_right")), zeros(8), dq)
    assert tuple(terms["stiction"]) == (sign * torque,) * 4 + zeros(4)
