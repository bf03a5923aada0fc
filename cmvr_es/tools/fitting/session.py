"""The two visits that a fit pays to a running robot-edge: one to plan, and one to move."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

from cmvr_es.base.errors import CmvrError, LinkError
from cmvr_es.base.identity import local_arm, local_model
from cmvr_es.base.joints import Vector
from cmvr_es.base.messages import RobotMode
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.client import Robot, open_robot
from cmvr_es.client.errors import for_the_command_line
from cmvr_es.client.opening import Transport
from cmvr_es.tools.fitting.sweep import Recording, Sweep, plan_sweep, run_sweep
from cmvr_es.wire.session import RefusedError

_SAME_POSE = 0.01
"""Radians."""


async def plan(settings: RobotSettings, transport: Transport) -> list[Sweep]:
    """One sweep for each arm, from where the robot now holds. Takes no lease, and moves nothing."""
    async with _planner(settings, transport) as robot:
        rest = await _rest(robot)
    return [plan_sweep(settings, side, rest) for side in settings.sides]


async def record(
    settings: RobotSettings, transport: Transport, sweeps: Sequence[Sweep], starting: Callable[[Sweep], None]
) -> list[Recording]:
    """Runs the sweeps in turn. Cancelling it leaves the arm holding where it is."""
    recordings = []
    async with _planner(settings, transport) as robot:
        await robot.acquire()
        for name, then, now in zip(robot.joints, sweeps[0].back.q, await _rest(robot), strict=True):
            if abs(now - then) > _SAME_POSE:
                raise CmvrError(f"{name} has moved since the sweep was planned. Run this again.")
        for sweep in sweeps:
            starting(sweep)
            recordings.append(await run_sweep(robot, sweep))
    return recordings


@asynccontextmanager
async def _planner(settings: RobotSettings, transport: Transport) -> AsyncIterator[Robot]:
    hashes = {side: local_arm(settings, side).calibration.fingerprint() for side in settings.sides}
    models = {side: local_model(settings, side) for side in settings.sides}
    try:
        async with open_robot(
            arms=settings.arms, calibration_hashes=hashes, models=models, _transport=transport
        ) as robot:
            yield robot
    except RefusedError as error:
        raise CmvrError(f"{error}. Give the --settings and --arms that robot-edge runs with.") from None
    except LinkError as error:
        raise CmvrError(f"{for_the_command_line(error).removesuffix('.')}.") from None


async def _rest(robot: Robot) -> Vector:
    state = await robot.state()
    if state.mode is not RobotMode.HOLDING:
        way_on = {
            RobotMode.PASSIVE: "Send it torque-on",
            RobotMode.FAULT: "Send it clear, then torque-on",
            RobotMode.ESTOP: "Send it clear",
        }.get(state.mode, "Disengage whatever drives it")
        raise CmvrError(f"the robot's mode is {state.mode}, and a fit starts from holding. {way_on}.")
    if not state.torque:
        raise CmvrError(
            "the robot reports no torque, so there is nothing to fit. Check its effort against a known load, "
            "and set hardware.effort_verified."
        )
    return state.reference
