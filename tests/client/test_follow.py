"""Whole trajectories, on the mock clock."""

import math

import numpy as np
import pytest
import trio

from cmvr_es.algorithms.spline import Spline, monotone_velocities
from cmvr_es.client import Constraints, InputError, Reason, Verdict
from cmvr_es.edges.robot.status import RobotStatus
from tests.client.rigs import driving
from tests.planners import RAISED, moved
from tests.worlds import each_tick


def swing(t):
    return moved(j1=0.3 + 0.25 * (1 - math.cos(math.pi * t)), j4=1.0 + 0.1 * (1 - math.cos(2 * math.pi * t)))


def rows(seconds, rate):
    return [(n / rate, swing(n / rate)) for n in range(round(seconds * rate) + 1)]


def plans(world):
    """Fills with the time and the reference of each tick in which a plan is followed."""
    sent = []
    each_tick(world.robot, lambda io: sent.append((io.tick.time, RobotStatus(io).reference)))
    return sent


def worst_error(sent, path, seconds):
    """Against the path, started at whichever instant fits best."""
    times, q = (np.array(column) for column in zip(*sent, strict=True))
    moving = times[np.abs(q - q[0]).max(axis=1) > 0.01][0]
    grid = np.arange(0.0, seconds, 0.002)
    wanted = np.array([path(t) for t in grid])

    def error(began):
        return max(np.abs(np.interp(grid + began, times, q[:, j]) - wanted[:, j]).max() for j in (0, 3))

    return min(map(error, np.arange(moving - 0.2, moving, 0.0005)))


@pytest.mark.parametrize(("rate", "delay"), [(20, 0.0), (1000, 0.04)])
async def test_a_trajectory_of_any_length_is_followed_unchanged(autojump_clock, rate, delay):
    async with driving() as (world, robot):
        await robot.move_to(RAISED)
        world.network.delay, sent = delay, plans(world)
        assert await robot.follow(rows(3, rate)) == (Verdict.PASS, (), True)
        assert worst_error(sent, swing, 3.0) < 0.002


@pytest.mark.slow
async def test_a_splice_cuts_no_corner_of_a_sparse_trajectory(autojump_clock):
    times = np.cumsum(
        [0.0, 0.12, 0.12, *[0.01] * 110, *[0.12] * 18]
    )  # Two corners, a pause, and more corners.
    q = np.array([moved(j1=0.3 + 0.04 * (n % 2) * (not 2 < n < 113)) for n in range(len(times))])
    whole = Spline.of(times, q, monotone_velocities(times, q))
    async with driving() as (world, robot):
        await robot.move_to(RAISED)
        sent = plans(world)
        assert await robot.follow(zip(times, q, strict=True)) == (Verdict.PASS, (), True)
        assert worst_error(sent, lambda t: whole.at(t)[0], times[-1]) < 0.005


@pytest.mark.slow
async def test_a_long_trajectory_that_is_too_quick_is_slowed_and_keeps_its_path(autojump_clock):
    async with driving() as (world, robot):
        await robot.move_to(RAISED)
        sent = plans(world)
        outcome = await robot.follow(rows(3, 100), constraints=Constraints(max_speed=0.5))
        assert (outcome.verdict, outcome.findings[0].reason, outcome.completed) == (
            "limited",
            "velocity",
            True,
        )
        q = np.array([reference for _, reference in sent])
        assert np.abs(np.diff(q, axis=0)).max() / 0.005 < 0.52
        assert np.abs(np.diff(q[:, 0])).sum() == pytest.approx(1.5, abs=0.01), "three whole swings"
        phase = np.arccos(np.clip(1 - (q[:, 0] - 0.3) / 0.25, -1, 1))
        assert np.abs(q[:, 3] - 1.0 - 0.1 * (1 - np.cos(2 * phase))).max() < 0.005
        assert q[-1] == pytest.approx(swing(3.0), abs=1e-3)


@pytest.mark.slow
async def test_a_veto_far_along_leaves_the_arm_at_rest_on_the_path_before_it(autojump_clock):
    points = [(n / 100, moved(j6=0.1 * (n / 100) ** 2)) for n in range(400)]
    async with driving() as (_, robot):
        outcome, state = await robot.follow(points), await robot.state()
        assert (outcome.verdict, outcome.completed) == (Verdict.REJECTED, False)
        assert [(found.reason, found.joint) for found in outcome.findings] == [(Reason.POSITION, "right_j6")]
        assert (state.mode, 0.3 < state.reference[5] < 0.786) == ("holding", True)


async def test_a_first_point_that_is_refused_is_an_outcome_and_one_point_is_a_trajectory(autojump_clock):
    async with driving() as (_, robot):
        assert (await robot.follow([(0.0, moved(j6=2.0))]))[::2] == (Verdict.REJECTED, False)
        assert await robot.follow([(1.7e9, RAISED)]) == (Verdict.PASS, (), True)


async def test_a_stop_from_another_task_ends_it_for_good(autojump_clock):
    async def stop_soon():
        await trio.sleep(1.0)
        await robot.stop()

    async with driving() as (_, robot), trio.open_nursery() as nursery:
        await robot.move_to(RAISED)
        nursery.start_soon(stop_soon)
        outcome = await robot.follow(rows(4, 100))
        assert (outcome.completed, outcome.findings[-1].reason) == (False, Reason.SUPERSEDED)
        await trio.sleep(0.5)
        assert (await robot.state()).mode == "holding"


@pytest.mark.parametrize(
    ("points", "words"),
    [
        ([], "no points"),
        ([RAISED], r"not \(time, q\)"),
        ([(0.0, RAISED[:7])], "has 7 values. Give 8: right_j1"),
        ([(0.0, RAISED), (1.0, RAISED, [0.0] * 8)], "at every point or none"),
        ([(0.0, RAISED), (0.0, RAISED)], "point 2 is 0 s after"),
        ([*rows(2, 100), (3.0, moved(j1=math.nan))], "point 202 holds NaN"),
    ],
)
async def test_bad_points_are_refused_before_anything_moves(autojump_clock, points, words):
    async with driving() as (_, robot):
        with pytest.raises(InputError, match=words):
            await robot.follow(points)
        assert (await robot.status()).answer.sequence == 0
