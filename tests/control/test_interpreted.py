"""One source: a whole run gives the same outputs as machine code and in the interpreter."""

import pytest
import trio

from cmvr_es.base.identity import local_arm
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.control.robot.controller import RobotController
from cmvr_es.edges.robot.status import RobotStatus
from cmvr_es.edges.ume.loop import build_controller
from cmvr_es.edges.ume.status import UmeStatus
from cmvr_es.sim.world import open_world
from tests.worlds import ROBOT, UME


def outcome(io, describe):
    status, arm = describe(io), io.tick.arms[0]
    extra = (
        (*status.reference, *status.effort)
        if describe is RobotStatus
        else (*status.feedback[0], *status.intent.target.positions)
    )
    return (status.mode, status.reason, arm.switch), [*sum(arm.command.plain(), ()), *extra]


@pytest.mark.slow
async def test_a_run_replays_the_same_in_the_interpreter(autojump_clock, monkeypatch):
    robot, ume = load_robot_settings(None, ROBOT | {"servo.lowering_s": 0.2}), load_ume_settings(None, UME)
    twins = {
        RobotStatus: RobotController(robot, [local_arm(robot, "right").model], 200.0, True),
        UmeStatus: build_controller(ume),
    }
    runs = {describe: [] for describe in twins}
    for describe, twin in twins.items():
        real = type(twin).step

        def step(controller, real=real, run=runs[describe], describe=describe):
            given = controller.io.copy()
            real(controller)
            run.append((given, outcome(controller.io, describe)))

        step.source = real.source
        monkeypatch.setattr(type(twin), "step", step)

    async with open_world(robot, ume) as world:
        assert await world.engage() is None
        await trio.sleep(0.5)
        for host, command in ((world.ume, "estop"), (world.robot, "clear"), (world.robot, "torque-off")):
            assert await host.command(command) is None
            await trio.sleep(0.1)

    for describe, twin in twins.items():
        for given, (words, numbers) in runs[describe]:
            take_inputs(twin.io, given)
            twin.step.source(twin)
            assert outcome(twin.io, describe) == (words, pytest.approx(numbers, rel=0, abs=1e-9))
    modes = {words[0] for run in runs.values() for _, (words, _) in run}
    assert modes >= {"passive", "aligning", "following", "engaged", "estop", "stopping"}


def take_inputs(io, given):
    for name in ("time", "readings", "order_count", "orders", "exiting", "deadman"):
        setattr(io.tick, name, getattr(given.tick, name))
    link = "slot" if hasattr(io, "slot") else "robot"
    setattr(io, link, getattr(given, link))
