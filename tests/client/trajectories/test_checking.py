import math

import numpy as np
import pytest

from cmvr_es.base.proposals import Verdict
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.client.trajectories.checking import Checker, warnings_about
from cmvr_es.client.trajectories.reading import Trajectory


@pytest.fixture(scope="module")
def checker():
    return Checker(load_robot_settings(None, {"arms": "both"}))


def trajectory(times, **joints):
    lines = tuple(range(2, len(times) + 2))
    return Trajectory(tuple(joints), lines, np.array(times, float), np.array([*joints.values()], float).T)


@pytest.mark.parametrize("began", [0.0, -1.0, 1.8e9])
def test_a_legal_trajectory_is_unchanged_and_timed_from_its_first_row(checker, began):
    checked = checker.check(trajectory([began, began + 1.1, began + 2.0], right_j4=[1.0, 1.5, 0.5]))
    assert (checked.verdict, checked.reasons, checked.spline.end) == (Verdict.PASS, (), 2.0)
    assert checked.spline.at(1.1)[0][3] == pytest.approx(1.5)


def test_joints_that_are_left_out_stay_where_they_rest(checker):
    rest = (0.2, 0.3, *[0.0] * 14)
    checked = checker.check(trajectory([0, 1], right_j4=[1.0, 1.5]), rest)
    assert checked.spline.at(1.0)[0] == (0.2, 0.3, 0.0, 1.5, *[0.0] * 12)


def test_a_quick_trajectory_is_slowed_to_the_speed_limit(checker):
    checked = checker.check(trajectory([0, 0.2], right_j4=[0.2, 1.7]))
    assert checked.verdict is Verdict.LIMITED
    assert "right_j4" in checked.reasons[0]
    assert max(checked.spline.at(time)[1][3] for time in np.linspace(0, checked.spline.end, 101)) <= 4.0


@pytest.mark.parametrize(
    ("times", "joints", "reason"),
    [
        ([0, 1], {"right_j4": [3.0, 1.0]}, "line 2: right_j4 is 3 rad, and its range is 0.000 to 2.443"),
        ([0, 1], {"right_j4": [1.0, math.nan]}, "line 3: right_j4 is nan"),
        ([0, math.inf], {"right_j4": [1.0, 1.0]}, "line 3: time is inf"),
        ([0, 2, 1], {"right_j4": [1.0, 1.0, 1.0]}, "line 4: time goes back"),
        ([0, 0], {"right_j4": [1.0, 1.0]}, "line 3: time must rise"),
        ([0, 2], {"right_j2": [0.3, -0.17]}, "of the torso"),
        ([0, 2], {"right_j2": [-0.17, 0.3]}, "line 2: right link"),
    ],
)
def test_a_bad_trajectory_is_rejected_with_the_cause(checker, times, joints, reason):
    checked = checker.check(trajectory(times, **joints))
    assert (checked.verdict, checked.spline) == (Verdict.REJECTED, None)
    assert reason in checked.reasons[0]


@pytest.mark.parametrize(("value", "hinted"), [(90.0, True), (10.0, True), (2.6, False), (1e5, False)])
def test_only_values_that_look_like_degrees_get_the_hint(checker, value, hinted):
    assert ("degrees" in checker.check(trajectory([0, 1], right_j4=[0.0, value])).reasons[-1]) == hinted


def test_many_reasons_are_cut_short(checker):
    reasons = checker.check(trajectory(range(100), right_j4=[math.nan] * 100)).reasons
    assert reasons[10:] == ("and 90 more",)


def test_times_that_look_like_milliseconds_get_a_warning():
    assert warnings_about(trajectory(range(10), right_j4=[1.0] * 10)) == ()
    assert "milliseconds" in warnings_about(trajectory(range(0, 100, 10), right_j4=[1.0] * 10))[0]


@pytest.mark.parametrize(
    ("rate", "jitter"), [(500, 0.0), (500, 0.0004), (500, 0.0009), (1000, 0.0003), (100, 0.003)]
)
@pytest.mark.parametrize("shape", [lambda t: 0.5 - 0.5 * np.cos(np.pi * t / 2), lambda t: 0.4 * np.sin(t)])
def test_a_log_in_encoder_counts_takes_its_own_time(checker, rate, jitter, shape):
    times, count = np.arange(2 * rate + 1) / rate, 25 / 65535
    stamps = times + np.random.default_rng(0).uniform(-jitter, jitter, len(times))
    elbow = np.round((0.5 + shape(times)) / count) * count
    checked = checker.check(trajectory(stamps, left_j4=elbow, left_gripper=0.5 - elbow))
    assert checked.spline.end == pytest.approx(2.0, abs=0.1), checked.reasons
    assert [checked.spline.at(time)[0][11] for time in times] == pytest.approx(elbow, abs=0.01)


def test_a_row_a_hair_past_a_limit_is_clamped(checker):
    checked = checker.check(trajectory([0, 1, 2], right_gripper=[0.012, -0.5, 0.03]))
    assert (checked.verdict, max(point.q[7] for point in checked.points)) == (Verdict.LIMITED, 0.0)
