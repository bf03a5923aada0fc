"""The production machine code gives what the original controllers gave."""

from functools import partial

import numpy as np

from cmvr_es.algorithms.controllers.ume_legacy import Moments, UmeLegacyAlgorithm
from cmvr_es.base.models.loading import load_model
from tests.algorithms.laws import GROUPS, FollowerLaw, compensation, feedback
from tests.algorithms.wearer import Wearer

assert_close = partial(np.testing.assert_allclose, rtol=0, atol=1e-5)


def check(case, expected, **results):
    assert results.keys() == expected.keys()
    for key, result in results.items():
        assert_close(result, expected[key], err_msg=f"line {case['line']}, {key}")


def test_the_leader_torque_and_each_of_its_terms_match(cases):
    for case in cases("leader"):
        given = case["given"]
        algorithm = UmeLegacyAlgorithm(load_model(f"ume_{case['side']}"), given["gravity"])
        moments = Moments(
            **{group: tuple(m) if len(m) == 3 else m[0] for group, m in given["moment"].items()}
        )
        terms = compensation(algorithm, given["q"], given["dq"])
        terms["feedback"] = feedback(algorithm, moments, [given["error"][group] for group in GROUPS])
        check(case, case["expect"], **terms, torque=np.sum([*terms.values()], axis=0))


def test_the_follower_effort_and_moments_match(cases):
    laws = {side: FollowerLaw(side) for side in ("right", "left")}
    for case in cases("follower"):
        given, expected = case["given"], case["expect"]
        results = laws[case["side"]](given["q"], given["dq"], given["measured_torque"])
        check(case, expected.pop("moment"), **results.pop("moment"))
        check(case, expected, **results)


def test_retargeting_from_the_zero_pose_matches(cases):
    for case in cases("retarget"):
        given, wearer = case["given"], Wearer(case["side"])
        wearer.move_to(given["q"], seconds=2.0, dt=0.04)
        wearer.settle()
        check(case, case["expect"], **wearer.step(given["q"], given["dq"])._asdict())
