"""The long check, on its own."""

import math

import numpy as np
import pytest

from cmvr_es.algorithms.obstacles import ObstacleSet
from cmvr_es.algorithms.shaping import Start
from cmvr_es.algorithms.spline import Spline
from cmvr_es.algorithms.steps import finish
from cmvr_es.base.joints import zeros
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import RigidBody
from cmvr_es.base.proposals import (
    Constraints,
    ControlMode,
    Health,
    Obstacle,
    Point,
    Proposal,
    Reason,
    Shape,
    Strategy,
    Verdict,
    Waypoint,
    WorldState,
)
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.control.vetting import Vetter
from tests.planners import RAISED, frame, moved

MODEL = load_model("openarm_right")
AT_REST = Start(0.0, RAISED, zeros(8), 0.0)
COOL = (30.0,) * 8


def vet(control, settings=None, start=AT_REST, obstacles=(), temperatures=COOL):
    obstacle_set = ObstacleSet().updated(WorldState(tuple(obstacles), 9.0), 0.0, 0.5, stale=False)
    vetter = Vetter(load_robot_settings(None, settings), [MODEL])
    return finish(vetter.vet(control, start, obstacle_set, temperatures))


def path(spline: Spline):
    q, dq = zip(*(spline.at(t) for t in np.arange(0.0, spline.end + 0.002, 0.001)), strict=True)
    return np.array(q), np.array(dq)


def tool_at(q):
    return RigidBody(MODEL).tool_pose(q)[0]


@pytest.mark.parametrize(("speed", "verdict"), [(3.99, Verdict.PASS), (4.01, Verdict.LIMITED)])
def test_speed_at_either_side_of_its_limit(speed, verdict):
    finding, spline, *_ = vet(frame([(1.5 * 2.0 / speed, moved(j1=2.3))])).outcome
    assert finding.verdict is verdict
    assert np.abs(path(spline)[1]).max() <= 4.0


@pytest.mark.parametrize(
    ("control", "settings", "reason", "bound"),
    [
        (frame([(0.1, moved(j5=0.1))]), {}, Reason.ACCELERATION, 40.0),
        (frame([(0.2, moved(j5=0.1))]), {"servo.max_jerk": 100}, Reason.JERK, 100.0),
        (frame([(1.0, moved(j5=0.1), zeros(8), (80.0,) * 8)]), {}, Reason.ACCELERATION, 40.0),
        (frame([(0.3, moved(j1=0.7))]), {"gate.max_torque": 12}, Reason.TORQUE, 12.0),
        (frame([(1.0, moved(j5=1.0))], constraints=Constraints(max_speed=0.5)), {}, Reason.VELOCITY, 0.5),
        (frame([(1.0, moved(j5=1.0))], constraints=Constraints(0, 2.0)), {}, Reason.ACCELERATION, 2.0),
        (frame([(0.5, moved(j1=2.3))], constraints=Constraints(99.0, 999.0)), {}, Reason.VELOCITY, 4.0),
    ],
)
def test_what_is_too_quick_is_slowed_along_the_same_path(control, settings, reason, bound):
    finding, spline, *_ = vet(control, settings).outcome
    assert (finding.verdict, finding.reason, finding.bound) == (Verdict.LIMITED, reason, pytest.approx(bound))
    assert (spline.end > control.proposals[0].points[0].time, spline.q[-1]) == (
        True,
        control.proposals[0].points[0].q,
    )


@pytest.mark.parametrize("gap", [0.0, 1e-5, 1e-4, 0.0008, 0.0019, 0.01])
@pytest.mark.parametrize("step", [0.002, 0.01, 0.05])
def test_a_dense_trajectory_that_starts_a_hair_from_the_arm_keeps_its_pace(gap, step):
    ease = [(n * step, moved(j1=0.3 + gap + 0.01 * (n * step) ** 3)) for n in range(30)]
    finding, spline, aligning_for, _ = vet(frame(ease)).outcome
    assert (finding.verdict, spline.end - aligning_for) == (Verdict.PASS, pytest.approx(ease[-1][0]))


@pytest.mark.parametrize("late", np.arange(0.12, 0.26, 0.013))
def test_a_dense_chunk_that_is_joined_just_before_it_turns_keeps_its_pace(late):
    def elbow(t):
        return moved(j4=1.0 + 0.2 * math.cos(4.0 * (t - 0.3)))

    speed = (0.0, 0.0, 0.0, -0.8 * math.sin(4.0 * (late - 0.3)), *zeros(4))
    chunk = frame([(n / 100, elbow(n / 100)) for n in range(109)])
    assert vet(chunk, start=Start(late, elbow(late), speed, 0.0)).outcome.finding.verdict is Verdict.PASS


@pytest.mark.parametrize("late", np.arange(0.12, 0.26, 0.013))
def test_a_gripper_that_opens_during_the_splice_is_not_first_driven_past_shut(late):
    chunk = frame([(n / 100, moved(j8=-1.5 * min(0.4, max(0.0, n / 100 - 0.3)))) for n in range(100)])
    finding, spline, *_ = vet(chunk, start=Start(late, moved(j8=0.0), zeros(8), 0.0)).outcome
    assert finding.accepted
    assert path(spline)[0][:, 7].max() < 0.005


def test_a_pose_too_heavy_to_hold_is_rejected():
    finding = vet(frame([(9.0, moved(j1=1.5, j4=0.0))]), {"gate.max_torque": 7}).outcome.finding
    assert (finding.verdict, finding.reason, finding.joint) == (Verdict.REJECTED, Reason.TORQUE, "right_j1")


def test_a_limit_passed_only_between_the_points_is_found():
    bulge = frame([(1.0, moved(j6=0.7), (0, 0, 0, 0, 0, 1.5, 0, 0)), (2.0, moved(j6=0.7), zeros(8))])
    assert vet(bulge).outcome.finding[:2] == (Verdict.REJECTED, Reason.POSITION)


def test_without_velocities_a_gripper_closes_to_its_limit_and_waits_without_ringing():
    closing = frame([(t / 10, moved(j8=min(0.0, -0.5 + t / 10))) for t in range(1, 11)])
    finding, spline, *_ = vet(closing).outcome
    assert (finding.verdict, path(spline)[0][:, 7].max()) == (Verdict.PASS, 0.0)


def test_a_dense_chunk_that_runs_out_at_speed_is_not_slowed_and_comes_to_rest_on_its_last_point():
    moving = AT_REST._replace(dq=(0.5, *zeros(7)))
    finding, spline, *_ = vet(
        frame([(t / 50, moved(j1=0.3 + t / 100)) for t in range(1, 51)]), start=moving
    ).outcome
    q, dq = path(spline)
    assert (finding.verdict, q[-1, 0], dq[-1, 0], dq[0, 0]) == (Verdict.PASS, 0.8, 0.0, 0.5)
    assert q[:, 0].max() < 0.81


@pytest.mark.parametrize("shape", Shape)
def test_a_thin_obstacle_between_two_points_is_found(shape):
    wire = Obstacle("wire", (0.002, 0.002, 0.002), tool_at(moved(j1=1.0)), shape)
    assert vet(frame([(2.0, moved(j1=1.7))]), obstacles=[wire]).outcome.finding.reason is Reason.OBSTACLE


@pytest.mark.parametrize(("arrives", "verdict"), [(1.0, Verdict.REJECTED), (3.0, Verdict.PASS)])
@pytest.mark.parametrize("predicted", [False, True])
def test_a_moving_obstacle_matters_only_where_it_will_be_at_the_time(arrives, verdict, predicted):
    x, y, z = tool_at(moved(j1=1.0))
    ball = Obstacle("ball", (0.05,) * 3, (x, y - arrives, z), Shape.SPHERE, (0.0, 1.0, 0.0))
    if predicted:
        ball = ball._replace(velocity=(), path=(Waypoint(arrives, (x, y, z)),))
    assert vet(frame([(2.0, moved(j1=1.7))]), obstacles=[ball]).outcome.finding.verdict is verdict


def test_a_stopping_distance_widens_the_margin_but_cannot_narrow_it():
    x, y, z = tool_at(moved(j1=1.0, j2=0.0, j4=0.5708))
    start, points = (
        AT_REST._replace(q=moved(j1=0.0, j2=0.0, j4=0.5708)),
        [(4.0, moved(j1=1.0, j2=0.0, j4=0.5708))],
    )

    def verdict(gap, distance):
        wall = Obstacle("wall", (0.1, 2.0, 2.0), (x + 0.05 + gap, y, z))
        control = frame(points, constraints=Constraints(stopping_distance=distance))
        return vet(control, start=start, obstacles=[wall]).outcome.finding.verdict

    assert [verdict(0.08, 0.0), verdict(0.08, 0.1), verdict(0.025, 0.001)] == ["pass", "rejected", "rejected"]


def test_a_clear_path_with_no_room_to_stop_is_slowed():
    start = AT_REST._replace(q=moved(j1=-1.2, j4=0.0))
    rush = frame([(0.33, moved(j1=-0.55, j4=0.0))])
    assert vet(rush, start=start).outcome.finding.verdict is Verdict.PASS
    near = Obstacle("post", (0.02,) * 3, tool_at(moved(j1=-0.41, j4=0.0)))
    assert vet(rush, start=start, obstacles=[near]).outcome.finding[:2] == (
        Verdict.LIMITED,
        Reason.STOPPING_ROOM,
    )


def test_the_tool_must_stay_in_the_workspace():
    settings = {"gate.workspace": {"low": [-1, -1, 0], "high": [1, 1, 0.6]}}
    assert vet(frame([(2.0, moved(j1=0.5))]), settings).outcome.finding.verdict is Verdict.PASS
    assert vet(frame([(2.0, moved(j1=1.2))]), settings).outcome.finding.reason is Reason.WORKSPACE


BY_SHOULDER = Proposal((Point(1.0, moved(j1=0.8)),), cost=1.0)
BY_ELBOW = Proposal((Point(2.0, moved(j4=1.5)),), cost=1.2)
UNSAFE = Proposal((Point(1.0, moved(j6=3.0)),), cost=0.0)


@pytest.mark.parametrize(
    ("strategy", "temperatures", "chosen"),
    [
        (Strategy.FIRST, COOL, 1),
        (Strategy.CHEAPEST, COOL, 1),
        (Strategy.CHEAPEST, (75.0, *COOL[1:]), 2),
        (Strategy.SMOOTHEST, COOL, 2),
    ],
)
def test_the_strategy_chooses_and_the_others_say_why_not(strategy, temperatures, chosen):
    choice = vet(frame(UNSAFE, BY_SHOULDER, BY_ELBOW, strategy=strategy), temperatures=temperatures)
    reasons = [Reason.POSITION, Reason.NOT_CHOSEN, Reason.NOT_CHOSEN]
    reasons[chosen] = Reason.NONE
    assert (choice.chosen, [finding.reason for finding in choice.findings]) == (chosen, reasons)


@pytest.mark.parametrize(
    "control",
    [
        frame([(1.0, moved(j3=math.nan))]),
        frame([(1.0, RAISED, (math.inf,) * 8)]),
        frame([(1.0, RAISED[:7])]),
        frame([(1.0, RAISED), (1.0, RAISED)]),
        frame([(math.nan, RAISED)]),
        frame([(1.0, RAISED)], mode=ControlMode.VELOCITY),
        frame([(1.0, RAISED), (2.0, RAISED)], mode=ControlMode.POSITION),
        frame(BY_ELBOW._replace(cost=math.nan)),
    ],
)
def test_points_that_mean_nothing_are_malformed(control):
    assert vet(control).outcome.finding[:2] == (Verdict.REJECTED, Reason.MALFORMED)


def test_an_obstacle_goes_only_when_it_has_expired_and_a_trusted_world_leaves_it_out():
    crate = Obstacle("crate", (0.1,) * 3, (1.0, 0.0, 0.0), lifetime=2.0)
    seen = ObstacleSet().updated(WorldState((crate,), 5.0), 0.0, 0.5, False)
    assert (seen.problem(1.99), seen.problem(2.0).reason) == (None, Reason.WORLD_EXPIRED)
    assert seen.updated(WorldState((), 5.0), 1.9, 0.5, False).tracks
    assert seen.updated(WorldState((), 5.0, Health.UNHEALTHY), 2.1, 0.5, False).tracks
    assert seen.updated(WorldState((), 5.0), 2.1, 0.5, True).tracks
    assert not seen.updated(WorldState((), 5.0), 2.1, 0.5, False).tracks


@pytest.mark.parametrize(("joint", "limit"), [("j8", 0.0), ("j6", 0.785398)])
@pytest.mark.parametrize(("past", "verdict"), [(0.012, "limited"), (0.034, "limited"), (0.04, "rejected")])
def test_a_hair_past_a_limit_is_clamped(joint, limit, past, verdict):
    index = int(joint[1]) - 1
    ramp = np.linspace(RAISED[index], limit + past, 41)[1:].tolist() + [limit + past] * 10
    finding, spline, *_ = vet(
        frame([((n + 1) / 40, moved(**{joint: q})) for n, q in enumerate(ramp)])
    ).outcome
    assert finding.verdict == verdict
    if spline:
        assert (path(spline)[0][:, index].max() < limit + 1e-3, spline.end < 1.4) == (True, True), finding


@pytest.mark.parametrize("seed", range(12))
def test_a_gripper_that_is_only_open_or_shut_keeps_its_limits_and_slows_no_arm(seed):
    rng, step = np.random.default_rng(seed), (0.01, 0.02, 1 / 30, 0.1)[seed % 4]
    grip = -(np.cumsum(rng.random(60) < 0.1) % 2.0) + rng.normal(size=60) * 0.003 * (seed > 5)
    points = [((n + 1) * step, moved(j1=0.3 + 0.2 * (n + 1) * step, j8=g)) for n, g in enumerate(grip)]
    finding, spline, *_ = vet(frame(points), start=AT_REST._replace(dq=(0.2, *zeros(7)))).outcome
    q, dq = path(spline)
    assert [spline.at(time)[0][0] for time, _ in points] == pytest.approx([q[0] for _, q in points]), finding
    assert (np.abs(dq).max() <= 4.001, np.abs(np.diff(dq[:, 7])).max() <= 0.0401) == (True, True)
    assert q[-1, 7] == pytest.approx(min(grip[-1], 0.0))


def test_noise_is_smoothed_within_its_tolerance_and_hides_no_obstacle():
    noise = np.random.default_rng(0).normal(size=100) * 0.005
    points = [((n + 1) / 50, moved(j1=0.3 + (n + 1) / 100, j7=wobble)) for n, wobble in enumerate(noise)]
    finding, spline, *_ = vet(frame(points)).outcome
    assert (finding.verdict, finding.joint, spline.end < 2.2) == (Verdict.LIMITED, "right_j7", True)
    assert max(math.dist(spline.at(time)[0], q) for time, q in points) < 0.035
    wire = Obstacle("wire", (0.002,) * 3, tool_at(moved(j1=1.0)))
    assert vet(frame(points), obstacles=[wire]).outcome.finding.reason is Reason.OBSTACLE
