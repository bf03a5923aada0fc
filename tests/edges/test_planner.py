"""A planner's session with the production robot, on the mock clock."""

import math

import numpy as np
import pytest
import trio

from cmvr_es.base import messages as m
from cmvr_es.base.proposals import (
    Action,
    Constraints,
    ControlMode,
    Health,
    Obstacle,
    Quality,
    Reason,
    Verdict,
    WorldState,
)
from tests.planners import RAISED, bare_planner, frame, moved
from tests.worlds import each_tick, world_with

FAR_AWAY = Obstacle("crate", (0.1, 0.1, 0.1), (2.0, 0.0, 0.0))


def references(world):
    """Fills, in every tick, with the time and what the motors are sent."""
    sent = []
    each_tick(world.robot, lambda io: sent.append((io.tick.time, *io.tick.arms[0].command.plain()[:2])))
    return sent


def swing(t):
    return moved(j1=0.3 + 0.25 * (1 - math.cos(math.pi * t))), (
        0.25 * math.pi * math.sin(math.pi * t),
        *[0.0] * 7,
    )


@pytest.mark.slow
async def test_a_legal_trajectory_is_followed_unchanged_and_on_the_time_of_its_basis(autojump_clock):
    async with world_with({"servo.rate_hz": 800}) as world, bare_planner(world) as planner:
        await planner.go(RAISED)
        sent, began = references(world), planner.state.time + planner.state.age + 0.2
        answer = await planner.send(
            frame([(0.2 + t / 10, *swing(t / 10)) for t in range(21)], basis=planner.basis)
        )
        status = await planner.rest()
        assert (answer.gate.verdict, answer.chosen, status.answer) == (Verdict.PASS, 0, answer)
        errors = [math.dist(q, swing(now - began)[0]) for now, q, _ in sent if 0 < now - began < 2]
        assert len(errors) > 1500
        assert max(errors) < 25 / 65535, "one step of a motor's position"
        assert status.state.mode == "holding"


@pytest.mark.slow
async def test_late_chunks_are_spliced_without_a_jump_and_the_last_one_ends_at_rest(autojump_clock):
    async with world_with() as world, bare_planner(world) as planner:
        await planner.go(RAISED)
        sent, began = references(world), trio.current_time()
        for delay in (0.05, 0.25, 0.1, 0.2, 0.05, 0.15, 0.25, 0.1):
            basis, at = planner.basis, planner.state.time + planner.state.age - began
            await trio.sleep(delay)
            answer = await planner.send(
                frame([(t / 10, swing(at + t / 10)[0]) for t in range(8)], basis=basis)
            )
            assert answer.gate.verdict is Verdict.PASS
        await planner.rest()
        times, q, dq = (np.array(column) for column in zip(*sent, strict=True))
        streaming = (times > began + 0.3) & (times < began + at + 0.5)
        assert np.abs(q[streaming, 0] - [swing(t - began)[0][0] for t in times[streaming]]).max() < 0.005
        assert np.abs(np.diff(dq[streaming, 0]) / 0.005).max() < 6.0, "the swing itself needs 2.5 rad/s^2"
        assert not dq[-1].any()
        assert q[-1] == pytest.approx(swing(at + 0.7)[0], abs=1e-3)


async def test_a_vetoed_chunk_leaves_the_last_one_running_and_is_kept(autojump_clock):
    async with world_with() as world, bare_planner(world) as planner:
        good = await planner.send(frame([(1.0, RAISED)]))
        unsafe = frame([(1.0, moved(j6=2.0))])
        finding = (await planner.send(unsafe)).gate
        assert finding[:2] + finding[3:] == (Verdict.REJECTED, Reason.POSITION, "right_j6", 2.0, 0.785398)
        assert planner.statuses[-1].running == good.sequence
        assert (await planner.rest()).state.reference == pytest.approx(RAISED, abs=1e-3)
        (kept,) = world.robot.edge.service.refusals()
        assert (kept.frame, kept.status.answer.gate, kept.status.state.mode) == (unsafe, finding, "following")


@pytest.mark.parametrize(
    ("control", "reason"),
    [
        (frame([(1.0, RAISED)], quality=Quality.INVALID), Reason.LOW_QUALITY),
        (frame([(1.0, RAISED)], quality=Quality.LOW), Reason.LOW_QUALITY),
        (frame([(1.0, RAISED)], basis=10**9), Reason.LATE),
        (frame([(-1.0, RAISED)]), Reason.LATE),
        (frame([(1.0 + t, RAISED) for t in range(129)]), Reason.TOO_LARGE),
        (frame(), Reason.MALFORMED),
        (frame([(1.0, RAISED)], world=WorldState((), 0.0)), Reason.WORLD_EXPIRED),
        (frame([(1.0, RAISED)], world=WorldState((), 9.0, Health.UNHEALTHY)), Reason.WORLD_UNHEALTHY),
        (frame([(1.0, RAISED)], world=WorldState((), 9.0, confidence=0.4)), Reason.WORLD_UNHEALTHY),
        (frame([(1.0, RAISED)], world=WorldState((FAR_AWAY._replace(size=()),), 9.0)), Reason.MALFORMED),
    ],
)
async def test_a_refused_frame_says_why_and_moves_nothing(autojump_clock, control, reason):
    async with world_with({"planner.min_quality": "medium"}) as world, bare_planner(world) as planner:
        before, answer = world.robot.edge.status.reference, await planner.send(control)
        await trio.sleep(0.1)
        assert (answer.gate.reason, answer.chosen, world.robot.edge.status.reference) == (
            reason,
            None,
            before,
        )


async def test_without_the_lease_a_planner_can_only_stop_the_robot(autojump_clock):
    async with world_with() as world, bare_planner(world, acquire=False) as planner:
        await world.robot.command("torque-on")
        assert (await planner.send(frame([(1.0, RAISED)]))).gate.reason is Reason.NO_LEASE
        await planner.send(frame(mode=ControlMode.EMERGENCY_STOP, quality=Quality.INVALID))
        await trio.sleep(0.15)
        assert (world.robot.mode, planner.statuses[-1].error) == ("estop", m.ErrorCode.ESTOP)


@pytest.mark.parametrize("stop", [frame(mode=ControlMode.IDLE), frame([(1.0, RAISED)], action=Action.WAIT)])
async def test_idle_and_wait_brake_and_keep_the_lease(autojump_clock, stop):
    async with world_with() as world, bare_planner(world) as planner:
        await planner.send(frame([(1.0, RAISED)]))
        await trio.sleep(0.4)
        await planner.send(stop)
        assert 0.2 < (await planner.rest()).state.reference[3] < 0.6
        assert (await planner.go(RAISED)).state.reference == pytest.approx(RAISED, abs=1e-3)


async def test_a_velocity_is_kept_for_its_time_and_then_ends_by_itself(autojump_clock):
    async with world_with() as world, bare_planner(world) as planner:
        await planner.go(RAISED)
        await planner.send(frame([(0.5, (), (0.8, *[0.0] * 7))], mode=ControlMode.VELOCITY))
        await trio.sleep(0.3)
        assert planner.state.dq[0] == pytest.approx(0.8, abs=0.1)
        assert (await planner.rest()).state.reference == pytest.approx(moved(j1=0.7), abs=0.01)


@pytest.mark.parametrize(("silence", "survives"), [(0.49, True), (0.51, False)])
async def test_five_missed_heartbeats_are_a_timeout_and_a_controlled_stop(autojump_clock, silence, survives):
    async with world_with() as world, bare_planner(world) as planner:
        await planner.send(frame([(3.0, RAISED)]))
        planner.beating = False
        await planner.session.send(m.Heartbeat())
        await trio.sleep(silence)
        assert (world.robot.mode == "following") == survives
        await trio.sleep(0.2)
        assert planner.statuses[-1].answer.gate[:2] == (Verdict.TIMEOUT, Reason.HEARTBEAT)
        assert (world.robot.mode, world.robot.edge.robot.lease.holder) == ("holding", None)


async def test_a_world_that_expires_stops_the_arm_until_a_new_one_comes(autojump_clock):
    async with world_with() as world, bare_planner(world) as planner:
        answer = await planner.send(frame([(2.0, RAISED)], world=WorldState((FAR_AWAY,), 0.5)))
        status = await planner.rest()
        assert (status.answer.sequence, status.answer.gate.reason) == (answer.sequence, Reason.WORLD_EXPIRED)
        assert status.state.reference[3] < 0.3
        assert 1.5 < status.least_distance < 1.95
        assert (await planner.send(frame([(2.0, RAISED)]))).gate.verdict is Verdict.TIMEOUT
        assert (await planner.send(frame([(2.0, RAISED)], world=WorldState((), 9.0)))).gate.accepted


@pytest.mark.slow
async def test_an_obstacle_that_appears_on_a_vetted_path_stops_the_arm_short_of_it(autojump_clock):
    async with world_with() as world, bare_planner(world) as planner:
        goal = (await planner.go(moved(j1=1.2))).tools[0].position
        await planner.go(RAISED)
        await planner.send(frame([(1.5, moved(j1=1.2))]))
        seen = WorldState((Obstacle("hand", (0.05,) * 3, goal),), 9.0)
        assert (await planner.send(frame([(1.5, moved(j1=1.2))], world=seen))).gate.reason is Reason.OBSTACLE
        status = await planner.rest()
        assert status.answer.gate.reason is Reason.OBSTACLE
        assert 0.01 < status.least_distance < 0.04
        assert (await planner.go(RAISED)).least_distance > 0.1


async def test_pressing_on_something_ends_the_trajectory_with_bounded_force(autojump_clock):
    async with world_with({"simulation.wall_x": 0.42}) as world, bare_planner(world) as planner:
        await planner.go(moved(j1=0.0))
        status = await planner.go(moved(j1=1.0))
        assert (status.answer.gate.reason, status.error) == (Reason.BLOCKED, m.ErrorCode.NONE)
        assert world.robot.cables["right"].rig.plant.contact_force < 100.0


async def test_a_quick_move_through_free_space_is_not_taken_for_contact(autojump_clock):
    async with world_with() as world, bare_planner(world) as planner:
        await planner.go(moved(j1=0.0, j2=0.3, j4=0.2))
        goal = moved(j1=0.8, j4=1.1)
        answer = await planner.send(frame([(0.2, goal)]))
        status = await planner.rest()
        assert (answer.gate.verdict, status.answer) == (Verdict.LIMITED, answer)
        assert status.state.reference == pytest.approx(goal, abs=0.01)


async def test_the_status_tells_of_a_zone_that_the_arm_is_in_and_it_may_leave(autojump_clock):
    zone = {"name": "bin", "low": [-0.2, -0.3, 0.0], "high": [-0.025, -0.1, 0.15]}
    async with world_with({"gate.keep_out": [zone]}) as world, bare_planner(world) as planner:
        assert planner.statuses[-1].zone_violation
        deeper = await planner.send(frame([(1.0, (-0.2, 0, 0, 0, 0, 0, 0, -0.5))]))
        assert (deeper.gate.reason, "zone 'bin'" in deeper.gate.detail) == (Reason.KEEP_OUT_ZONE, True)
        assert not (await planner.go(moved(j2=0.0))).zone_violation


@pytest.mark.parametrize("constraints", [Constraints(5e-324), Constraints(1e-20), Constraints(0.0, 0.0009)])
async def test_a_constraint_too_small_to_plan_with_is_refused(autojump_clock, constraints):
    async with world_with() as world, bare_planner(world) as planner:
        control = frame([(0.0, RAISED), (1.0, moved(j1=0.5))], constraints=constraints)
        gate = (await planner.send(control)).gate
        assert (gate.reason, world.robot.mode) == (Reason.MALFORMED, "holding")
        assert "0.001" in gate.detail
