"""Who may move the robot, and what stops them: hand-over, `home`, the gate's spring and the stop input."""

import pytest
import trio

from cmvr_es.algorithms.obstacles import ObstacleSet
from cmvr_es.sim import operator
from tests.planners import RAISED, bare_planner, frame
from tests.worlds import each_tick, engaged_world, world_with

STILL = {"simulation.scenario": "still"}


async def test_the_lease_passes_both_ways_only_by_release_and_acquire(autojump_clock):
    async with engaged_world(ume=STILL) as world, bare_planner(world, acquire=False) as planner:
        assert not await planner.acquire()
        assert "held by a teleoperator" in planner.events[-1].reason
        await world.ume.command("disengage")
        await trio.sleep(0.02)
        assert await planner.acquire()
        await planner.go(RAISED)
        assert "held by a planner" in await world.ume.command("engage")
        await planner.release()
        assert await world.engage() is None


async def test_a_teleoperator_may_preempt_and_the_arm_rests_before_it_aligns(autojump_clock):
    async with (
        world_with({"planner.teleoperator_preempts": True}, STILL) as world,
        bare_planner(world) as planner,
    ):
        await world.ume.command("torque-on")
        await planner.send(frame([(1.0, RAISED)]))
        await trio.sleep(0.5)
        speeds = []
        each_tick(
            world.robot, lambda io: speeds.append((io.outputs.permit.kind, any(io.tick.arms[0].command.dq)))
        )
        assert await world.engage() is None
        assert speeds.index(("teleoperator", True)) < speeds.index(("teleoperator", False))
        assert planner.events[-1].reason == "a teleoperator took over"
        assert planner.statuses[-1].answer.gate.detail == "a teleoperator took over"
        assert not await planner.acquire()
        assert world.ume.mode == "engaged"


async def test_a_newcomer_whose_trajectory_starts_elsewhere_aligns_slowly_first(autojump_clock):
    async with world_with({"servo.align_speed": 1.0}) as world, bare_planner(world) as planner:
        answer = await planner.send(frame([(0.0, RAISED), (0.1, RAISED)]))
        await trio.sleep(0.75)
        assert (answer.gate[:2], world.robot.mode) == (("limited", "aligning"), "aligning")
        assert planner.state.dq[3] == pytest.approx(1.0, abs=0.1)


@pytest.mark.slow
async def test_home_goes_slowly_to_the_settings_pose_and_gives_the_lease_back(autojump_clock):
    async with world_with() as world:
        edge, home = world.robot.edge, lambda: world.robot.edge.commands["home"]({})
        assert "torque-on" in await home()
        await world.robot.command("torque-on")
        assert await home() is None
        await trio.sleep(1.8)
        assert edge.document()["lease"] == "home"
        assert edge.status.readings[0].dq[3] == pytest.approx(0.5, abs=0.05)
        await world.robot.command("disengage")
        await trio.sleep(0.2)
        assert (world.robot.mode, edge.status.reference[3] < 0.8) == ("holding", True)
        assert await home() is None
        await trio.sleep(3.0)
        assert edge.status.reference == pytest.approx(world.robot.settings.right.home, abs=1e-3)
        assert (world.robot.reason, edge.document()["lease"]) == ("it is home", None)
        assert await world.engage() is None
        assert "teleoperator holds the lease" in await home()


async def test_home_is_gated(autojump_clock):
    async with world_with({"right.home": [0.0, 0.0, -1.5, 1.5, 0.0, 0.0, 0.0, 0.0]}) as world:
        await world.robot.command("torque-on")
        assert "of the torso" in await world.robot.edge.commands["home"]({})


@pytest.mark.slow
async def test_a_wearer_is_stopped_short_of_a_zone_feels_a_bounded_spring_and_backs_away(autojump_clock):
    zone = {"name": "screen", "low": [operator.WALL_X, -1, 0], "high": [1, 1, 1]}
    async with engaged_world({"gate.keep_out": [zone]}, {"simulation.scenario": "wall"}) as world:
        robot, rig = world.robot.edge.robot, world.ume.cables["right"].rig
        await trio.sleep(operator.STEADY_FROM + 0.3)
        reference = [r._replace(q=robot.status.reference) for r in robot.status.readings]
        assert 0.005 <= robot.proximity.measure(0.0, reference, ObstacleSet()).least_distance < 0.012
        assert world.robot.edge.document()["gate"]["reason"] == "keep_out_zone"
        felt, push = world.ume.edge.status.feedback[0], rig.truth()["push"]
        assert max(-f if p > 0 else f for f, p in zip(felt, push, strict=True)) > 0.5
        leader = world.ume.edge.loop.controller.leaders[0]
        limits = world.ume.settings.feedback.gate_max_torque
        assert all(abs(torque) <= most for torque, most in zip(leader.spring.torque[:8], limits, strict=True))

        pressing, began = rig.wearer.intent, trio.current_time()
        rig.wearer.aim = lambda now: tuple(
            a + min(1.0, now - began) * (b - a) for a, b in zip(pressing, operator.READY, strict=True)
        )
        await trio.sleep(2.0)
        assert (world.ume.mode, world.ume.reason, leader.spring.level) == ("engaged", "", 0.0)
        assert robot.status.reference == pytest.approx(
            world.ume.edge.status.intent.target.positions, abs=0.01
        )


@pytest.mark.parametrize(
    ("spoil", "words"),
    [(lambda path: path.write_text("0\n"), "pressed"), (lambda path: path.unlink(), "cannot be read")],
)
async def test_the_external_stop_or_its_loss_latches_both_edges(autojump_clock, tmp_path, spoil, words):
    (path := tmp_path / "value").write_text("1\n")
    async with engaged_world({"gate.estop_input": str(path)}, STILL) as world:
        assert world.robot.edge.status.estop_input == "released"
        spoil(path)
        await trio.sleep(0.04)
        assert (world.robot.mode, world.ume.mode, words in world.robot.reason) == ("estop", "estop", True)
        assert words in await world.robot.command("clear")
        path.write_text("1\n")
        await trio.sleep(0.04)
        assert world.robot.mode == "estop"
        assert await world.robot.command("clear") is None
