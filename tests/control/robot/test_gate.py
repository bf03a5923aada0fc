"""The gate's last word, against seeded hostile targets and proposals."""

import math
from random import Random

import numpy as np
import pytest
import trio

from cmvr_es.algorithms.collision import RESOLUTION
from cmvr_es.base.joint_records import Target
from cmvr_es.base.joints import zeros
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.proposals import ControlMode, Point, Proposal, Reason, Strategy
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.control.robot.gate import SafetyGate
from cmvr_es.control.robot.limiter import limits_for
from cmvr_es.control.robot.torque import ModelTorque
from tests.algorithms.gaps import Gaps
from tests.entries import pass_gate
from tests.planners import RAISED, bare_planner, frame
from tests.worlds import each_tick, world_with

MODELS = [load_model("openarm_right"), load_model("openarm_left")]
TABLE = {"name": "table", "low": [0.25, -1, -0.1], "high": [1, 1, 0.3]}
PERIOD = 1 / 400


def both_arms(**settings):
    loaded = load_robot_settings(None, {"arms": "both"} | settings)
    return loaded, SafetyGate(loaded, MODELS, PERIOD)


def chase(gate, target, seconds, after_each=lambda: None):
    reasons = set()
    for _ in range(round(seconds / PERIOD)):
        if pass_gate(gate, Target.of(target, zeros(16)), PERIOD):
            reasons.add(gate.in_the_way.reason)
        after_each()
    return reasons


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_no_target_brings_the_reference_into_a_collision(seed):
    (settings, gate), rng = both_arms(**{"gate.keep_out": [TABLE]}), Random(seed)
    geometry, gaps, reasons = Gaps(MODELS, settings.gate), [], set()
    for _ in range(12):
        target = [
            rng.uniform(max(low, -1.6), min(high, 1.6))
            for low, high in zip(*limits_for(settings, MODELS)[:2], strict=True)
        ]
        target[1], target[2], target[9], target[10] = 0.0, -abs(target[2]), 0.0, abs(target[10])  # Inward.
        reasons |= chase(
            gate, target, rng.uniform(0.1, 0.7), lambda: gaps.append(geometry.least(gate.reference()[:16]))
        )
    assert settings.gate.margin - RESOLUTION <= min(gaps) < 2 * settings.gate.margin
    assert len(reasons) >= 2


def test_while_one_arm_is_held_back_the_other_and_the_gripper_go_on():
    _, gate = both_arms()
    into_torso, free = (0.0, -0.17, 0.0, 0.0, 0.0, 0.0, 0.0, -0.9), (0.5, -0.6, 0.0, 1.0, 0.3, 0.0, 0.0, -0.4)
    assert chase(gate, into_torso + free, 2.0) == {Reason.TORSO}
    assert gate.reference()[7:16] == pytest.approx((-0.9, *free), abs=1e-3)
    assert -0.1 < gate.reference()[1] < 0.0


def test_an_arm_that_is_let_go_catches_up_without_a_lunge():
    _, gate = both_arms()
    chase(gate, (0.0, -0.17, *zeros(14)), 0.5)
    speeds = []
    chase(gate, (0.0, 1.5, *zeros(14)), 2.5, lambda: speeds.append(gate.reference_speed()[1]))
    assert (max(speeds) < 1.1, gate.reference()[1]) == (True, pytest.approx(1.5, abs=1e-3))


def test_the_models_torque_is_bounded_in_each_tick_and_the_arm_can_come_back_down():
    settings, gate = both_arms(**{"gate.max_torque": 7})
    model, torques = ModelTorque(settings, MODELS), []

    def measure():
        model.compute(gate._limiter.motion)
        torques.append(model.needed[0])

    chase(gate, (1.5, 0.2, *zeros(14)), 3.0, measure)
    assert max(torques) <= 7.0 + 0.05
    assert (gate.recent_intervention(0.0).reason, 0.5 < gate.reference()[0] < 0.7) == (Reason.TORQUE, True)
    chase(gate, (0.0, 0.2, *zeros(14)), 2.0)
    assert gate.reference()[0] == pytest.approx(0.0, abs=1e-3)


def hostile_proposal(rng, mode):
    def value(usual):
        return rng.choice([math.nan, math.inf, -1e300, 50.0]) if rng.random() < 0.002 else usual

    def vector(spread, around=(0.0,) * 8):
        return tuple(value(x + rng.uniform(-spread, spread)) for x in around)

    count = rng.randint(1, 6) if mode is ControlMode.TRAJECTORY else 1
    times = np.cumsum([rng.choice([0.0, 0.002, 0.05, 0.3, 0.3]) for _ in range(count)]).tolist()
    has_speed, spread = (
        mode is ControlMode.VELOCITY or rng.random() < 0.3,
        rng.choice([0.05, 0.45, 0.45, 2.0]),
    )
    points = [
        Point(value(t), vector(spread, RAISED), vector(rng.choice([1, 9])) if has_speed else ())
        for t in times
    ]
    return Proposal(tuple(points), value(rng.random()))


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
async def test_whatever_is_proposed_the_motors_are_sent_nothing_past_a_limit(autojump_clock, seed):
    rng, sent, verdicts = Random(seed), [], []
    async with (
        world_with({"gate.keep_out": [TABLE | {"low": [0.45, -1, -0.1]}]}) as world,
        bare_planner(world) as planner,
    ):
        await world.ume.kill()
        await planner.go(RAISED)
        each_tick(world.robot, lambda io: sent.append(io.tick.arms[0].command.plain()[:2]))
        for _ in range(100):
            mode = rng.choices(list(ControlMode)[:4], [1, 8, 3, 3])[0]
            proposals = [hostile_proposal(rng, mode) for _ in range(rng.randint(1, 3))]
            basis, strategy = rng.choice([0, planner.basis, planner.basis - 20]), rng.choice(list(Strategy))
            verdicts.append(
                (
                    await planner.send(frame(*proposals, mode=mode, basis=basis, strategy=strategy))
                ).gate.verdict
            )
            await trio.sleep(rng.uniform(0.0, 0.15))
        assert world.robot.edge.status.permit is not None
    q, dq = np.array(sent).swapaxes(0, 1)
    model, geometry = MODELS[0], Gaps(MODELS[:1], world.robot.settings.gate)
    assert ((q >= np.array(model.lower) - 1e-9) & (q <= np.array(model.upper) + 1e-9)).all()
    for order, limit in enumerate((4.0, 40.0, 4000.0)):
        assert np.abs(np.diff(dq, order, axis=0) * 200**order).max() <= limit * (1 + 1e-6)
    assert np.abs(np.diff(q, axis=0) * 200).max() <= 4.0 + 1e-6
    assert min(geometry.least(pose) for pose in q[::4]) > 0.004
    assert min(verdicts.count(verdict) for verdict in ("pass", "limited", "rejected")) >= 5
