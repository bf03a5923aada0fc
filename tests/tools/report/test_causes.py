"""Each cause of a stutter is brought about in the running system, and must be the only one named."""

import math

import pytest
import trio

from cmvr_es.base.proposals import Point
from tests.planners import RAISED, bare_planner, frame, moved
from tests.recordings import recorded_world
from tests.tools.report.runs import blamed, engaged, reported

VIEWS = [("ume", "robot"), ("ume",), ("robot",)]
REACHING = (0.3, 0.0, -0.62, 0.75, 0.0, 0.0, -0.3, -0.65)


@pytest.mark.parametrize(("arms", "delay"), [("right", 0.03), ("both", 0.0)])
async def test_a_clean_run_names_no_cause_even_over_a_slow_link(autojump_clock, tmp_path, arms, delay):
    async with recorded_world(tmp_path, {"arms": arms}, {"arms": arms}) as world:
        world.network.delay = delay
        assert await world.engage() is None
        await trio.sleep(1.0)
        await world.ume.command("disengage")
        await trio.sleep(0.2)
    report = reported(tmp_path)
    assert (report["stutters"], report["gaps"], report["truncated"]) == ([], 0, False)
    assert 0.0 < report["tracking_rms_deg"] < 3.0
    assert report["edges"]["ume"]["round_trip_s"]["p50"] == pytest.approx(2 * delay, abs=0.0051)
    assert report["edges"]["robot"]["period_s"]["max"] == pytest.approx(0.005)
    assert {stop["edge"] for stop in report["stops"] if "disengage" in stop["reason"]} == {"ume", "robot"}


@pytest.mark.parametrize("edge", ["ume", "robot"])
async def test_a_loop_that_is_not_run_is_local_jitter(autojump_clock, tmp_path, edge):
    async with engaged(tmp_path) as world:
        paused_at = trio.current_time()
        getattr(world, edge).thread_stalled_until = paused_at + 0.0325
    for view in VIEWS:
        assert blamed(tmp_path, *view) == [("local_jitter", edge)]
    (stutter,) = reported(tmp_path)["stutters"]
    assert stutter["at_s"] == pytest.approx(paused_at, abs=0.015)
    assert reported(tmp_path)["edges"][edge]["skipped"] in (6, 7)


@pytest.mark.parametrize("stall", [0.05, 0.2])
async def test_held_up_frames_are_the_link(autojump_clock, tmp_path, stall):
    async with engaged(tmp_path) as world:
        world.network.connections["ume"].stall(stall)
    for view in VIEWS:
        assert blamed(tmp_path, *view) == [("link", None)]
    report = reported(tmp_path)
    assert any("link watchdog" in stop["reason"] for stop in report["stops"]) == (stall > 0.1)
    assert report["edges"]["robot"]["sequences"]["lost"] == 0


@pytest.mark.parametrize("edge", ["ume", "robot"])
async def test_ticks_that_outlast_their_period_are_controller_load(autojump_clock, tmp_path, edge):
    async with engaged(tmp_path) as world:
        loop = getattr(world, edge).edge.loop
        step, slow_ticks = loop._step, iter(range(16))

        def laboured_step(now):
            if next(slow_ticks, None) is not None:
                autojump_clock.jump(0.006)
            return step(now)

        loop._step = laboured_step
        await trio.sleep(0.2)
    for view in (VIEWS[0], (edge,)):
        assert blamed(tmp_path, *view) == [("controller_load", edge)]


@pytest.mark.parametrize("size", [0.012, 0.1], ids=["passed", "limited"])
async def test_a_planners_zigzag_is_a_rough_proposal(autojump_clock, tmp_path, size):
    async with recorded_world(tmp_path) as world, bare_planner(world) as planner:
        await planner.go(RAISED)
        zigzag = [Point(0.08 * n, moved(j5=size * (-1) ** n)) for n in range(1, 9)]
        answer = await planner.send(frame(zigzag))
        assert answer.gate.verdict == ("pass" if size < 0.05 else "limited")
        await planner.rest()
    assert set(blamed(tmp_path, "robot")) == {("rough_proposal", None)}


@pytest.mark.slow
async def test_a_shaking_leader_is_a_rough_proposal(autojump_clock, tmp_path):
    async with engaged(tmp_path, ume={"simulation.scenario": "wide"}) as world:
        wearer = world.ume.cables["right"].rig.wearer
        aim = wearer.aim
        wearer.aim = lambda now: tuple(
            q + 0.1 * math.sin(math.tau * 7.0 * now) * (joint == 4) for joint, q in enumerate(aim(now))
        )
        await trio.sleep(0.4)
    for view in VIEWS:
        assert blamed(tmp_path, *view) == [("rough_proposal", None)]
    assert "7 Hz" in reported(tmp_path)["stutters"][0]["evidence"]


async def test_a_smooth_plan_is_clean_until_the_gate_vetoes_one(autojump_clock, tmp_path):
    async with recorded_world(tmp_path) as world, bare_planner(world) as planner:
        await planner.go(RAISED)
        vetoed_at = trio.current_time()
        answer = await planner.send(frame([(2.0, moved(j1=0.0, j2=-0.15, j3=-1.5, j4=1.6))]))
        assert answer.gate.reason == "torso"
    report = reported(tmp_path)
    assert [(s["cause"], s["at_s"] >= vetoed_at - 0.01) for s in report["stutters"]] == [
        ("gate_limiting", True)
    ]
    assert [(i["verdict"], i["reason"]) for i in report["interventions"]] == [("rejected", "torso")]


async def test_a_leader_that_outruns_the_speed_limit_is_gate_limiting(autojump_clock, tmp_path):
    async with engaged(tmp_path, {"servo.max_velocity": [4, 4, 4, 4, 4, 4, 4, 0.7]}):
        await trio.sleep(0.4)
    assert set(blamed(tmp_path)) == {("gate_limiting", None)}
    assert "right_gripper" in reported(tmp_path)["stutters"][0]["evidence"]


async def test_a_leader_that_reaches_out_of_the_workspace_is_gate_limiting(autojump_clock, tmp_path):
    async with engaged(tmp_path, {"gate.workspace": {"low": [-1, -1, -1], "high": [0.45, 1, 2]}}) as world:
        wearer, began = world.ume.cables["right"].rig.wearer, trio.current_time()
        start = wearer.intent
        wearer.aim = lambda now: tuple(
            q + min(1.0, 1.5 * (now - began)) * (goal - q) for q, goal in zip(start, REACHING, strict=True)
        )
        assert await world.until(lambda: world.robot.edge.status.gate.verdict == "limited", 2.0)
    for view in VIEWS:
        assert blamed(tmp_path, *view) == [("gate_limiting", None)]
    assert reported(tmp_path)["interventions"][-1]["reason"] == "workspace"
