import math

import pytest

from cmvr_es.base.settings.ume import GuardSettings
from cmvr_es.control.ume.guard import WearerGuard
from tests.entries import guard_joint

SETTINGS = GuardSettings()
AMPLE_TIME = 1.0
"""A step so long that the rate limit plays no part."""
each_joint_and_sign = pytest.mark.parametrize(("joint", "sign"), [(j, s) for j in range(8) for s in (1, -1)])


def guarded(
    joint, *, side="right", q=0.0, dq=0.0, support=0.0, active=0.0, level=1.0, last=0.0, dt=AMPLE_TIME
):
    return guard_joint(WearerGuard(SETTINGS, side).joints[joint], q, dq, support, active, level, last, dt)


@each_joint_and_sign
def test_torque_passes_up_to_its_limit_and_no_further(joint, sign):
    most = sign * SETTINGS.max_torque[joint]
    for asked, given in ((0.999, 0.999), (1.0, 1.0), (1.001, 1.0), (1e9, 1.0)):
        half = asked * most / 2
        assert guarded(joint, support=half, active=half) == pytest.approx(given * most)


@each_joint_and_sign
def test_torque_changes_up_to_its_rate_limit_and_no_faster(joint, sign):
    most = sign * SETTINGS.max_torque_rate[joint] * 0.001
    for asked, given in ((0.999, 0.999), (1.0, 1.0), (1.001, 1.0)):
        assert guarded(joint, active=asked * most, dt=0.001) == pytest.approx(given * most)


@each_joint_and_sign
@pytest.mark.parametrize("side", ["right", "left"])
def test_past_the_range_an_outward_push_gives_way_to_a_push_back(joint, sign, side):
    end, back = SETTINGS.range(side)[sign > 0][joint], SETTINGS.max_push_back[joint]
    for past, given in ((-0.001, 0.5), (0.0, 0.5), (0.001, 0.495 - back / 100), (0.1, -back), (3.0, -back)):
        torque = guarded(joint, side=side, q=end + sign * past, active=sign * 0.5)
        assert torque == pytest.approx(sign * given)


@each_joint_and_sign
def test_past_the_speed_limit_a_push_along_gives_way_to_a_brake(joint, sign):
    fastest, back = SETTINGS.max_speed[joint], SETTINGS.max_push_back[joint]
    for past, given in ((-0.01, 0.5), (0.0, 0.5), (0.01, 0.495 - back / 100), (1.0, -back), (30.0, -back)):
        assert guarded(joint, dq=sign * (fastest + past), active=sign * 0.5) == pytest.approx(sign * given)


def test_past_the_range_the_weight_is_still_carried_and_an_inward_push_is_kept():
    assert guarded(0, q=2.0, support=8.0, active=-1.0) == 8.0 - 1.0 - SETTINGS.max_push_back[0]


def test_the_left_range_mirrors_the_right():
    lower, upper = SETTINGS.range("left")
    assert (lower[3], upper[3]) == (-SETTINGS.upper[3], -SETTINGS.lower[3])


def test_at_level_zero_nothing_is_applied_even_past_every_limit():
    assert guarded(0, q=3.0, dq=9.0, support=5.0, active=5.0, level=0.0) == 0.0


def test_the_rate_limit_counts_from_the_last_torque():
    assert [guarded(0, active=10.0, last=last, dt=0.01) for last in (0.0, 1.5, 12.0)] == [1.5, 3.0, 10.5]


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("term", ["support", "active"])
def test_a_torque_that_is_not_finite_is_left_for_the_last_check_to_deny(term, bad):
    assert not math.isfinite(guarded(2, **{term: bad}))
