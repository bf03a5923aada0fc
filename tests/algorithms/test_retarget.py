import math

import numpy as np
import pytest

from cmvr_es.base.errors import InputError
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import RigidBody
from tests.algorithms.wearer import MAX_SPEED, Wearer

DT = 0.01
HANGING = (0.0, 0.0, 0.0, 0.5, 0.0, 0.0, 0.0, -0.6)
each_side = pytest.mark.parametrize("side", ["right", "left"])


def pose(side, shoulder):
    return np.array([*shoulder, *HANGING[3:]]) * (1.0 if side == "right" else -1.0)


def shoulder_error(wearer, target):
    """The angle between the two upper arms' orientations."""
    follower = RigidBody(wearer.follower)
    follower.place(target.q)
    cosine = (np.trace(follower.rotations[3].T @ np.array(wearer.body.rotations[3])) - 1.0) / 2.0
    return math.acos(min(cosine, 1.0))


def assert_bounded_and_continuous(wearer, targets):
    q, dq = np.swapaxes(targets, 0, 1)
    assert np.all((wearer.follower.lower <= q) & (q <= wearer.follower.upper))
    assert max(abs(np.diff(q, axis=0)).max() / DT, abs(dq).max()) <= MAX_SPEED + 1e-9


def test_a_pose_gives_what_the_original_controller_gave():
    q = (-0.787364, 1.124864, -1.313988, 0.068081, -0.748995, -0.614431, -0.415786, -0.527129)
    dq = (-0.311443, 1.086608, -0.885232, -0.871899, 0.172871, 0.010352, -1.512038, -0.918029)
    wearer = Wearer()
    wearer.move_to(q)
    wearer.settle()
    expected_q = (0.895831, 0.821569, 1.225944, 0.068081, -0.916660, -0.019450, -0.209107, -0.642871)
    expected_dq = (-0.810040, 1.457510, 0.997745, -0.871899, -0.162728, -1.409305, -0.050748, 0.918029)
    np.testing.assert_allclose(wearer.step(q, dq), (expected_q, expected_dq), rtol=0, atol=1e-5)


@each_side
def test_the_velocity_is_the_slope_of_the_position(side):
    wearer = Wearer(side, pose(side, (0.3, 0.0, 0.0)))
    goal = np.add(wearer.q, np.array([0.3, 0.2, -0.3, 0.4, 0.2, -0.2, 0.2, 0.1]) * np.sign(wearer.q[0]))
    q, dq = np.swapaxes(wearer.move_to(goal), 0, 1)
    np.testing.assert_allclose((q[2:] - q[:-2]) / (2 * DT), dq[1:-1], atol=1e-3)


@each_side
@pytest.mark.parametrize("miss", [0.0, 0.002, 0.05, -0.05, 0.2, -0.2, 0.5, -0.5])
def test_going_up_one_side_of_the_singularity_and_down_the_other_winds_nothing_up(side, miss):
    # The exoskeleton's first joint raises the arm sideways; at 90 degrees the follower is singular.
    wearer = Wearer(side, pose(side, (0.0, 0.0, 0.0)))
    start, targets = wearer.settle(), []
    for _ in range(2):
        for lift, forward in ((0.8, miss), (2.0, miss), (2.0, -miss), (0.8, -miss), (0.0, 0.0)):
            targets += wearer.move_to(pose(side, (lift, 0.0, forward)), seconds=1.2)
    assert_bounded_and_continuous(wearer, targets)
    shoulder_speed = abs(np.diff([target.q[:3] for target in targets], axis=0)).max() / DT
    assert shoulder_speed < 4.0  # The wearer's is 1 rad/s.
    assert wearer.settle().q == pytest.approx(start.q, abs=1e-6)


@each_side
def test_straight_through_the_singularity_the_orientation_is_kept(side):
    wearer = Wearer(side, pose(side, (1.0, 0.0, 0.0)))
    for lift in np.arange(1.0, 2.2, 0.05):
        assert shoulder_error(wearer, wearer.move_to(pose(side, (lift, 0.0, 0.0)), 0.05)[-1]) < 0.01


@each_side
def test_a_tremor_at_the_singularity_is_not_amplified(side):
    rng, wearer = np.random.default_rng(0), Wearer(side, pose(side, (0.0, 0.0, 0.0)))
    wearer.move_to(centre := pose(side, (math.pi / 2, 0.0, 0.0)))
    targets = [wearer.step(centre + rng.uniform(-0.003, 0.003, 8)).q for _ in range(200)]
    assert np.ptp(targets, axis=0).max() < 0.03


@each_side
@pytest.mark.parametrize("seed", range(3))
def test_any_flailing_gives_legal_targets_and_the_next_engage_finds_the_hanging_pose(side, seed):
    rng, wearer = np.random.default_rng(seed), Wearer(side, pose(side, (0.0, 0.0, 0.0)))
    start, leader, targets = wearer.settle(), load_model(f"ume_{side}"), []
    for _ in range(10):
        targets += wearer.move_to(rng.uniform(leader.lower, leader.upper), rng.choice([0.01, 0.3, 1.0]))
    targets += wearer.move_to(pose(side, (0.0, 0.0, 0.0)))
    assert_bounded_and_continuous(wearer, targets)
    assert Wearer(side, wearer.q, wearer.settle().q).settle().q == pytest.approx(start.q, abs=1e-6)


@pytest.mark.parametrize("way_out", ["engage", "lift"])
def test_a_shoulder_left_twisted_by_a_very_wide_loop_never_swings_by_itself_and_has_a_way_out(way_out):
    wearer = Wearer(q=HANGING)
    for lift, forward in ((0.8, -1.3), (2.0, -1.3), (2.0, 1.3), (0.8, 1.3), (0.0, 0.0)):
        arrived = wearer.move_to(pose("right", (lift, 0.0, forward)), seconds=1.2)[-1]
    assert wearer.settle().q[:2] == pytest.approx(arrived.q[:2], abs=0.01)
    if way_out == "engage":
        wearer = Wearer(q=HANGING, follower_q=arrived.q)
    else:
        wearer.move_to(pose("right", (1.2, 0.0, 0.0)), seconds=2.0)
        wearer.settle()
        wearer.move_to(HANGING)
    assert wearer.settle().q[:3] == pytest.approx((0.0, 0.0, 0.0), abs=1e-4)


@pytest.mark.parametrize(
    ("moved", "to", "stopped", "at"),
    [
        (0, -0.6, 1, -0.174533),
        (3, -0.3, 3, 0.0),
        (3, 2.6, 3, 2.443461),
        (7, -1.4, 7, 0.0),
        (7, 0.2, 7, -1.0472),
    ],
)
def test_out_of_reach_a_joint_waits_at_its_limit_and_then_follows_again(moved, to, stopped, at):
    wearer = Wearer(q=HANGING)
    start = wearer.settle()
    target = wearer.move_to([to if joint == moved else q for joint, q in enumerate(HANGING)])[-1]
    assert (target.q[stopped], target.dq[stopped]) == pytest.approx((at, 0.0), abs=1e-5)
    assert wearer.move_to(HANGING)[-1].q == pytest.approx(start.q, abs=1e-6)


def test_seeding_jumps_to_the_solution_with_nothing_left_to_catch_up():
    wearer = Wearer(
        q=(0.6, 0.2, -0.4, 1.0, 0.0, 0.0, 0.0, -0.6), follower_q=(-1.0, 0.0, 1.0, 2.0, 1, 0, 1, 0)
    )
    target = wearer.step(wearer.q)
    assert shoulder_error(wearer, target) < 1e-4
    assert target.dq == pytest.approx((0.0,) * 8, abs=1e-6)


def with_elbow(side, axis_sign, range_sign):
    model = load_model(f"openarm_{side}")
    elbow = model.joints[3]
    link = elbow.link.model_copy(update={"axis": tuple(axis_sign * x for x in elbow.link.axis)})
    elbow = elbow.model_copy(
        update={"link": link, "range": tuple(sorted(range_sign * x for x in elbow.range))}
    )
    return model.model_copy(update={"joints": (*model.joints[:3], elbow, *model.joints[4:])})


@pytest.mark.parametrize(("side", "sign"), [("right", 1.0), ("left", -1.0)])
def test_an_elbow_that_counts_the_other_way_bends_the_same_way(side, sign):
    pose = tuple(sign * x for x in (0.4, 0.1, 0.2, 1.1, 0.2, 0.1, -0.3, -0.6))
    usual, reversed_ = (Wearer(side, pose, follower=with_elbow(side, s, s)).settle().q for s in (1.0, -1.0))
    assert reversed_ == pytest.approx((*usual[:3], -1.1, *usual[4:]), abs=1e-6)


def test_an_elbow_that_would_sit_on_its_limit_is_refused():
    with pytest.raises(InputError, match="right_j4 does not bend as a person's"):
        Wearer(follower=with_elbow("right", 1.0, -1.0))


def test_joints_cannot_be_copied_without_a_wrist_frame():
    follower = load_model("openarm_right").model_copy(update={"wrist": None})
    with pytest.raises(InputError, match="shoulder and wrist frames"):
        Wearer(follower=follower, settings={"retargeting.mode": "joints"})


@pytest.mark.parametrize(("side", "sign"), [("right", 1.0), ("left", -1.0)])
def test_both_openarms_point_the_hand_the_same_way(side, sign):
    pose, turns = tuple(sign * x for x in (0.4, 0.1, 0.2, 1.1, 0.3, 0.3, -0.5, -0.6)), []
    for name in ("openarm_v1", "openarm_v2"):
        model = load_model(name, side)
        turns.append(RigidBody(model).tool_pose(Wearer(side, pose, follower=model).settle().q)[1])
    assert turns[0] == pytest.approx(turns[1], abs=1e-4)
