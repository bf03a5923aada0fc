import math
from itertools import pairwise

import pytest

from cmvr_es.base.joints import Switch
from cmvr_es.base.messages import EffortSource, RobotMode
from tests.benches import PERIOD, UmeBench

FULL = -0.5 * 6.0 * (math.tanh(10 * (0.3 - math.radians(1))) + 1) / 2


def test_feedback_waits_for_alignment_and_then_ramps_in_over_its_time():
    bench = UmeBench()
    bench.order("torque-on")
    bench.hear()
    bench.order("engage")
    bench.run(0.2, lambda: bench.hear(mode=RobotMode.ALIGNING))
    assert (bench.status.mode, bench.felt) == ("aligning", 0.0)
    bench.run(0.5 - PERIOD, bench.hear)
    assert bench.felt == pytest.approx(FULL * (1 - PERIOD / 0.5))
    bench.run(PERIOD, bench.hear)
    assert bench.felt == pytest.approx(FULL)


@pytest.mark.parametrize(
    "spoiled",
    [
        {"effort_valid": False},
        {"effort_source": EffortSource.NONE},
        {"effort": (math.nan,) * 8},
        {"effort": (1e6,) * 8},
        {"effort": (1.0,) * 7},
        {"age": 0.031},
    ],
)
def test_unusable_effort_ramps_to_zero_within_the_ramp_time_without_a_step(spoiled):
    bench = UmeBench().engaged()
    felt = []
    bench.run(0.2 - PERIOD, lambda: (felt.append(bench.felt), bench.hear(**spoiled)))
    assert bench.felt < 0.0
    assert max(abs(b - a) for a, b in pairwise(felt)) == pytest.approx(-FULL * PERIOD / 0.2)
    bench.run(PERIOD, lambda: bench.hear(**spoiled))
    assert (bench.felt, bench.status.mode) == (0.0, "engaged")
    assert bench.status.feedback_problem
    bench.run(0.5, bench.hear)
    assert bench.felt == pytest.approx(FULL)


@pytest.mark.parametrize(("ticks", "whole"), [(23, True), (25, False)])
def test_effort_goes_stale_at_its_bound(ticks, whole):
    bench = UmeBench().engaged()
    bench.hear()
    bench.run(ticks * PERIOD)
    assert (bench.felt == pytest.approx(FULL)) == whole


@pytest.mark.parametrize(("ticks", "mode"), [(79, "engaged"), (81, "floating")])
def test_the_tick_has_its_own_link_watchdog(ticks, mode):
    bench = UmeBench().engaged()
    bench.hear()
    bench.run(ticks * PERIOD)
    bench.run(0.05, bench.hear)
    assert bench.status.mode == mode


def test_the_gain_halves_at_the_stated_round_trip():
    bench = UmeBench().engaged()
    bench.run(1.5, lambda: bench.hear(round_trip=0.1))
    assert bench.felt == pytest.approx(FULL / 2, rel=0.01)


def test_a_new_session_does_not_inherit_the_engagement():
    bench = UmeBench().engaged()
    bench.run(0.3, lambda: bench.hear(session="another", engagement=1))
    assert (bench.status.mode, bench.status.intent.engagement, bench.felt) == ("floating", 0, 0.0)


def test_compensation_ramps_in_from_zero():
    bench = UmeBench()
    assert not any(bench.command.torque)
    bench.order("torque-on")
    bench.run(0.25 - PERIOD)
    half = bench.command.torque[0]
    bench.run(0.3)
    assert half == pytest.approx(bench.command.torque[0] / 2, rel=0.01)
    assert half > 1.0


def test_an_estop_here_ramps_to_damping_and_clear_does_not_bring_compensation_back():
    bench = UmeBench().engaged()
    bench.order("estop")
    assert (bench.status.mode, bench.felt, bench.status.intent.estops) == ("estop", 0.0, 1)
    assert bench.command.torque[0] > 1.0
    bench.run(0.5)
    assert (any(bench.command.torque), all(bench.command.kd)) == (False, True)
    bench.order("clear")
    bench.run(1.0)
    assert (bench.status.mode, bench.switches) == (
        "passive",
        [Switch.TORQUE_ON, Switch.CLEAR, Switch.TORQUE_OFF],
    )


def test_an_estop_at_the_robot_leaves_the_arm_floating_and_is_not_sent_back():
    bench = UmeBench().engaged()
    bench.order("estop", session="s")
    bench.run(1.0)
    assert (bench.status.mode, bench.felt, bench.status.intent.estops) == ("estop", 0.0, 0)
    assert bench.command.torque[0] > 1.0
    bench.order("clear")
    assert bench.status.mode == "floating"


def test_a_faulted_arm_ramps_down_and_is_disabled_while_the_other_floats():
    bench = UmeBench({"arms": "both"}).engaged()
    bench.change(0, fault="right_j1 is too hot")
    bench.run(0.25)
    assert bench.command.torque[0] > 1.0
    assert all(bench.command.kd)
    bench.run(0.3)
    assert [all(reading.driven) for reading in bench.readings] == [False, True]
    assert abs(bench.commands[1].torque[0]) > 1.0
    assert "clear" in bench.order("torque-on")
    bench.order("clear")
    bench.hear()
    assert "torque-on" in bench.order("engage")


def test_a_denied_command_latches_a_fault_and_the_arm_is_let_down_under_damping():
    bench = UmeBench().engaged()
    torques = [bench.command.torque[0]]
    bench.controller.leaders[0].compensation_gain = math.nan
    bench.run(0.1, lambda: (bench.hear(), torques.append(bench.command.torque[0])))
    assert (bench.status.mode, bench.status.intent.engagement) == ("fault", 0)
    assert "the last check denied right_j1" in bench.status.reason
    assert all(0.0 <= a - b < 0.1 for a, b in pairwise(torques))
    assert torques[-1] < torques[0]
    assert (all(bench.command.kd), bench.switches[-1]) == (True, Switch.TORQUE_ON)
    bench.run(1.0)
    assert (any(bench.command.torque), bench.switches[-1]) == (False, Switch.TORQUE_OFF)
