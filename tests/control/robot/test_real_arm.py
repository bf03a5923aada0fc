"""Clearance, speed and force, as the physics has them."""

import itertools

import numpy as np
import pytest

from cmvr_es.algorithms.obstacles import ObstacleSet
from cmvr_es.base.joints import smoothstep
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import RigidBody
from cmvr_es.control.robot import gate
from tests.swings import PAYLOAD, TEMPLATE, Floor, Judge, Swing, nearest_plan, perform, random_swing, sided

RAISED, LOWERED = (1.5, 0.15, 0, 0.3, 0, 0, 0, -0.5), (0.2, 0.15, 0, 0.3, 0, 0, 0, -0.5)
TABLE = ((0.0, -1.0, 0.0), (1.0, 1.0, 0.3))
SWEEP, PARTS = 520, 20


def onto_the_table(side="right", seconds=0.9, by_planner=False, **settings):
    return Swing(
        side, "zone", sided(side, RAISED), sided(side, LOWERED), seconds, TABLE, None, by_planner, settings
    )


@pytest.mark.parametrize(
    "swing",
    [
        onto_the_table(),
        onto_the_table("left", 0.4, **{"simulation.payload": PAYLOAD}),
        onto_the_table(**{f"servo.{key}": value for key, value in TEMPLATE.items()}),
        onto_the_table(seconds=0.5, by_planner=True),
    ],
)
def test_an_arm_swung_at_a_zone_does_not_coast_into_it(swing):
    result = perform(swing)
    assert result.least > 0.0
    assert result.last < 0.04


def test_the_judge_notices_an_arm_that_coasts_in(monkeypatch):
    """A predictor with no joints leaves only the reference's own stop to be checked."""
    build = gate.ArmPredictor

    def blind(*arguments):
        predictor = build(*arguments)
        predictor.count = 0
        return predictor

    monkeypatch.setattr(gate, "ArmPredictor", blind)
    assert perform(onto_the_table()).least < -0.02


@pytest.mark.parametrize("seed", [377, 517])
def test_a_loaded_wrist_is_not_whipped_into_the_torso(seed):
    assert perform(random_swing(seed)).least > 0.0


@pytest.mark.slow
@pytest.mark.parametrize("part", range(PARTS))
def test_in_a_sweep_of_swings_and_proposals_the_real_arm_enters_nothing(part):
    results = {seed: perform(random_swing(seed)) for seed in range(part, SWEEP, PARTS)}
    assert {seed: result for seed, result in results.items() if result.least <= 0.0} == {}


@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(s, marks=pytest.mark.slow) for s in range(2, 24))]
)
def test_a_slow_approach_still_gets_within_20_mm(seed):
    swing = random_swing(seed, seconds=4.0)._replace(by_planner=False)
    swing.settings.pop("simulation.payload", None)
    swing.settings["gate.obstacle_margin"] = 0.008  # By default it is 20 mm itself.
    assert 0.0 < perform(swing).least < 0.02


def tool_speeds(floor, seconds, slot):
    body, plant, places = RigidBody(load_model("openarm_right")), floor.rigs["right"].plant, []
    floor.run(seconds, slot, lambda: places.append(body.tool_pose(plant.q)[0]))
    return np.linalg.norm(np.diff(places, axis=0), axis=1) / 0.01


def wave(floor, seconds):
    travel = np.subtract(RAISED, LOWERED) + np.eye(8)[1] * 0.5

    def slot(elapsed):
        done, slope = smoothstep((elapsed - 0.5) / seconds)
        return floor.teleoperate(LOWERED + done * travel, slope / seconds * travel)

    return slot


def test_far_from_everything_the_speed_is_not_reduced():
    floor, verdicts = Floor({}, {"right": LOWERED}), set()
    floor.run(1.3, wave(floor, 0.6), lambda: verdicts.add(floor.status.gate.verdict))
    assert verdicts == {"pass"}


def quick_move(seed):
    """Between two poses, with 8 cm to spare all the way, as quickly as the gate will vet it.

    Returns any halt.
    """
    judge = Judge("right")
    for attempt in itertools.count():
        start, end = (random_swing(4 * (1000 * seed + 2 * attempt + n)) for n in range(2))
        start, end = sided(start.side, start.start), sided(end.side, end.start)
        if all(judge.distance(start + share * (end - start)) > 0.08 for share in np.linspace(0, 1, 9)):
            break
    floor, world = Floor({}, {"right": start}), ObstacleSet()
    plan = nearest_plan(floor, end - start, 0.1, world)
    floor.run(plan.spline.end - floor.now + 0.1, lambda _: floor.plan(plan, world))
    return floor.status.halted.finding.detail


@pytest.mark.slow
def test_the_quickest_moves_that_pass_vetting_are_not_halted_in_free_space():
    assert {seed: halt for seed in range(30) if (halt := quick_move(seed))} == {}


def test_the_tools_speed_is_bounded_for_a_wearer():
    free, bounded = Floor({}, {"right": LOWERED}), Floor({"gate.max_tool_speed": 0.5}, {"right": LOWERED})
    assert tool_speeds(free, 1.3, wave(free, 0.6)).max() > 1.5
    assert 0.45 < tool_speeds(bounded, 3.0, wave(bounded, 0.6)).max() < 0.55
    assert bounded.rigs["right"].plant.q[0] == pytest.approx(RAISED[0], abs=0.05)


def test_a_proposal_is_slowed_to_the_tools_speed_and_still_arrives():
    floor, world = Floor({"gate.max_tool_speed": 0.5}, {"right": LOWERED}), ObstacleSet()
    plan = nearest_plan(floor, np.subtract(RAISED, LOWERED), 0.7, world)
    assert (
        0.4
        < tool_speeds(floor, plan.spline.end - floor.now + 0.2, lambda _: floor.plan(plan, world)).max()
        < 0.55
    )
    assert floor.status.halted.run == 0


BLOWS = (
    ((-0.9, 0.2, 0, 2.3, 0, 0, 0, -0.5), (1.2, 0.2, 0, 0.5, 0, 0, 0, -0.5), 0.5),
    ((-0.6, 0.2, 0, 0.2, 0, 0, 0, -0.5), (1.0, 0.2, 0, 0.2, 0, 0, 0, -0.5), 0.3),
)
"""From, to, and the wall's x: a thrust that meets it end on, and a swing of the straight arm."""


def blow(max_tool_speed, start, end, wall_x):
    """The tool's speed as it meets the simulated wall, in m/s; the peak force; and the steady force, in N."""
    start, end = np.array(start), np.array(end)
    floor = Floor({"simulation.wall_x": wall_x, "gate.max_tool_speed": max_tool_speed}, {"right": start})
    plant, body, forces, speed = floor.rigs["right"].plant, RigidBody(load_model("openarm_right")), [], 0.0
    for tick in range(3200):
        floor.offer(
            floor.teleoperate(
                start + np.clip(tick / 400 - 1, 0, 1) * (end - start), (400 < tick < 800) * 2 * (end - start)
            )
        )
        floor.step()
        forces.append(plant.contact_force)
        if tick % 4 == 0 and not any(forces):
            speed = (body.tool_pose(plant.q + 1e-4 * plant.dq)[0][0] - body.tool_pose(plant.q)[0][0]) / 1e-4
    return speed, max(forces), np.mean(forces[-200:])


@pytest.mark.slow
@pytest.mark.parametrize(("max_tool_speed", "newtons"), [(0.25, 55), (0.5, 120), (1.0, 325)])
def test_the_peak_force_of_a_blow_is_as_the_manual_says(max_tool_speed, newtons):
    speeds, peaks, steady = zip(*(blow(max_tool_speed, *each) for each in BLOWS), strict=True)
    assert max(speeds) < max_tool_speed
    assert max(peaks) == pytest.approx(newtons, rel=0.3)
    assert max(steady) < 45.0


@pytest.mark.slow
def test_a_heavy_declared_load_is_not_swung_into_the_torso():
    heavy = dict.fromkeys(("simulation.payload", "right.payload", "left.payload"), PAYLOAD | {"mass": 1.2})
    swings = [random_swing(seed, 0.5)._replace(settings=heavy, by_planner=False) for seed in range(1, 48, 4)]
    assert min(perform(swing).least for swing in swings) > 0.0


def test_an_arm_that_is_wedged_behind_the_torso_goes_no_deeper_and_says_how_to_free_it():
    wedged, judge = np.array([-0.171, -0.224, 0.119, 0.19, -0.696, 0.249, -0.11, -0.563]), Judge("right")
    floor, goal = Floor({}, {"right": wedged}), np.array([-0.44, 0.4, 0.18, 0.8, 0.0, 0.24, 0.0, -0.52])
    floor.run(3.0, lambda _: floor.teleoperate(goal, 0.0 * goal))
    assert judge.distance(floor.rigs["right"].plant.q) > judge.distance(wedged) - 0.003
    assert "send torque-off at the robot and move it clear by hand" in floor.status.reason
