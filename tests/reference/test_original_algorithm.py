"""The production code gives what the original controllers gave."""

from functools import partial

import numpy as np

from cmvr_es.algorithms.controllers.ume_legacy import GroupErrors, Moments, UmeLegacyAlgorithm
from cmvr_es.algorithms.effort import MomentSolver, external_effort
from cmvr_es.base.models.description import load_model
from cmvr_es.base.models.rigid_body import RigidBody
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
        moments = Moments(**{group: m if len(m) == 3 else m[0] for group, m in given["moment"].items()})
        terms = algorithm.compensation(given["q"], given["dq"])
        feedback = algorithm.feedback(moments, GroupErrors(**given["error"]))
        torque = np.sum([terms.dynamics, terms.assistance, feedback], axis=0)
        check(case, case["expect"], **terms._asdict(), feedback=feedback, torque=torque)


def test_the_follower_effort_and_moments_match(cases):
    for case in cases("follower"):
        given, expected, model = case["given"], case["expect"], load_model(f"openarm_{case['side']}")
        dynamics = RigidBody(model).torque(given["q"], given["dq"])
        effort = external_effort(given["measured_torque"], dynamics)
        check(case, expected.pop("moment"), **MomentSolver(model).moments(given["q"], effort)._asdict())
        check(case, expected, dynamics=dynamics, effort=effort)


def test_retargeting_from_the_zero_pose_matches(cases):
    for case in cases("retarget"):
        given, wearer = case["given"], Wearer(case["side"])
        wearer.move_to(given["q"], seconds=2.0, dt=0.04)
        wearer.settle()
        check(case, case["expect"], **wearer.step(given["q"], given["dq"])._asdict())
