"""Both production edges, their link and their physics, behind the few calls that a test needs."""

import json
import math
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import trio
import trio.testing

from cmvr_es.algorithms.pairing import pair
from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.identity import follower_model, local_arm
from cmvr_es.base.joints import SIDES, Side, Vector
from cmvr_es.base.messages import Refusal
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.client import Robot, Teleoperator, open_robot, open_teleoperator
from cmvr_es.client.opening import Transport
from cmvr_es.client.rig_settings import arm_options
from cmvr_es.control.modes import Control
from cmvr_es.edges.program import Program
from cmvr_es.sim import controls
from cmvr_es.sim.picker import TASK, Picker
from cmvr_es.sim.posing import wearer_pose
from cmvr_es.sim.rig import Rig as Arm
from cmvr_es.sim.world import Host, World, open_world
from cmvr_es.testing.cameras import RigCameras
from cmvr_es.testing.recorder import recording_in

Edge = Literal["robot", "ume"]


class Truth(NamedTuple):
    """One arm as the physics has it, and not as any sensor reads it. Units are rad, s, Nm and N."""

    q: Vector
    dq: Vector
    torque: Vector
    """What the motors are applying."""
    contact_force: float
    """Between the robot's tool and the wall."""


class Rig:
    """`open_rig` makes it."""

    def __init__(self, world: World, cameras: RigCameras, recording: Path | None = None) -> None:
        self._cameras = cameras
        self._world = world
        self.recording = recording
        """The robot's file, which is whole once the rig is closed."""

    async def ask(self, edge: Edge, command: str, **arguments: Any) -> dict[str, Any]:
        """Gives a control command, and returns the control socket's answer."""
        host, request = self._host(edge), {"command": command, **arguments}
        if command in list(Control):
            host.announce(Control(command))
        program = Program(host.edge, host.settings.device.shutdown_budget_s)
        program.annotators.append(lambda document: controls.annotate(document, host.rigs))
        answer = await program.handle(command, request)
        await trio.lowlevel.checkpoint()
        plain: dict[str, Any] = json.loads(json.dumps(answer))
        return plain

    async def engage(self) -> None:
        """From passive to following, as an operator would."""
        if problem := await self._world.engage():
            raise CmvrError(f"the rig did not engage: {problem}")

    def wear(self, side: Side, aim: Callable[[float], Sequence[float]], grip: float = 1.0) -> None:
        """From now on, the wearer pulls the exoskeleton toward `aim(trio time)`. A `grip` of 0 lets go."""
        arm = self._arm("ume", side)
        angles = tuple(aim(trio.current_time()))
        if len(angles) != len(arm.motors) or not math.isfinite(sum(angles)):
            raise InputError(
                f"aim gave {angles}. Return the exoskeleton's {len(arm.motors)} angles, in radians."
            )
        if not 0.0 <= grip <= 100.0:
            raise InputError(f"grip is {grip}. Use 0 to 100; 1 is a relaxed arm.")
        arm.wear(aim, grip)

    def wearer_pose(self, side: Side, q: Sequence[float]) -> Vector:
        """The exoskeleton's angles that send the robot's arm to `q`."""
        settings = self._world.ume.settings
        assert isinstance(settings, UmeSettings)
        leader, closed = self._arm("ume", side).model, settings.arm(side).gripper_closed
        if pair(leader, follower_model(settings, side), settings.retargeting).follows_pose:
            raise InputError(
                "this robot follows the hand from where it was engaged, so no pose leads to `q`."
            )
        return wearer_pose(leader, follower_model(settings, side), q, closed)

    async def demonstrate(self, seed: int, task: str = TASK) -> bool:
        """The wearer does the scene's pick and place, from this seed, and is engaged first if need be.

        Returns whether it succeeded. It leaves the arm where the next one begins. A recording gets an
        episode, from just after the reset until the cube has been let go.
        """
        settings = self._world.robot.settings
        picker = Picker(self.ask, local_arm(settings, settings.sides[0]).model)
        if self._world.ume.mode != "engaged":
            await self._world.power_up()
            await picker.engage()
        return await picker.episode(seed, task, ["robot"] if self.recording else [])

    def stall(self, what: Edge | Literal["link"], seconds: float) -> None:
        """Holds up a device thread, or every connection in both directions. It returns at once."""
        if what == "link":
            for connection in self._world.network.connections.values():
                connection.stall(seconds)
        else:
            self._host(what).thread_stalled_until = trio.current_time() + seconds

    def truth(self, edge: Edge, side: Side) -> Truth:
        arm = self._arm(edge, side)
        plant, count = arm.plant, arm.plant.count
        q, dq, torque = (tuple(values[:count]) for values in (plant.angles, plant.speeds, plant.torques))
        return Truth(q, dq, torque, plant.contact_force)

    def planner(self, **options: Any) -> AbstractAsyncContextManager[Robot]:
        """A session for the robot's arms, without the lease. `options` are those of `open_robot`."""
        ours: dict[str, Any] = {**arm_options(self._world.robot.settings)}
        return open_robot(_transport=self._transport("planner"), **(ours | options))

    def teleoperator(self, **options: Any) -> AbstractAsyncContextManager[Teleoperator]:
        """Another leader's session, not yet engaged. `options` are those of `open_teleoperator`."""
        ours: dict[str, Any] = {"settings": self._world.robot.settings}
        return open_teleoperator(_transport=self._transport("leader"), **(ours | options))

    def _transport(self, name: str) -> Transport:
        world = self._world

        async def fetch_refusals() -> list[Refusal]:
            return world.robot.edge.service.refusals()

        return Transport(
            lambda: world.network.connect(name),
            fetch_refusals,
            world.robot.edge.service.operate,
            lambda: nullcontext(self._cameras.picture),
        )

    def _host(self, edge: Edge) -> Host[Any]:
        if edge not in ("robot", "ume"):
            raise InputError(f"there is no edge {edge!r}. Use 'robot' or 'ume'.")
        return self._world.robot if edge == "robot" else self._world.ume

    def _arm(self, edge: Edge, side: Side) -> Arm:
        """With its physics brought up to date, which a stalled edge would not do."""
        rigs = self._host(edge).rigs
        if side not in rigs:
            raise InputError(f"the {edge} has no {side!r} arm. Use {' or '.join(rigs)}, or set `arms`.")
        rigs[side].advance(trio.current_time())
        return rigs[side]


def _from_here(model: object) -> str:
    """A path in a test is from the working folder, and not from the shipped settings'."""
    return str(path.absolute() if (path := Path(str(model))).suffix else model)


@asynccontextmanager
async def open_rig(
    robot: Mapping[str, Any] | None = None,
    ume: Mapping[str, Any] | None = None,
    delay: float = 0.0005,
    record: str | Path | None = None,
) -> AsyncIterator[Rig]:
    """`robot` and `ume` override the simulated settings by dotted key. `delay` is the link's, each way.

    With `record`, the robot's recording is written in that folder.

    Run it under `trio.testing.MockClock(autojump_threshold=0)`. Whatever the settings name, every arm is
    simulated.
    """
    if not isinstance(trio.lowlevel.current_clock(), trio.testing.MockClock):
        raise InputError(
            "open_rig needs simulated time. Give the test `autojump_clock`, or trio.run a MockClock."
        )
    if not 0.0 <= delay <= 10.0:
        raise InputError(f"delay is {delay}. Give 0 to 10 seconds.")
    robot, ume = dict(robot or {}), dict(ume or {})
    arms = {"arms": robot.get("arms") or ume.get("arms")}  # Given for one edge, it is for both.
    if scene := robot.get("simulation.scene"):
        robot["simulation.scene"] = _from_here(scene)
    for side in SIDES:  # So is the robot's model.
        if model := robot.get(f"{side}.model") or ume.get(f"{side}.follower_model"):
            robot[f"{side}.model"] = _from_here(robot.get(f"{side}.model", model))
            ume[f"{side}.follower_model"] = _from_here(ume.get(f"{side}.follower_model", model))
        ume = {key: value for key, value in robot.items() if key.startswith(f"{side}.description")} | ume
    settings = load_robot_settings(None, arms | robot), load_ume_settings(None, arms | ume)

    def prepare(world: World) -> None:
        world.network.delay, cameras.world = delay, world
        if recorder:
            world.robot.edge_taps.append(partial(recorder.begin, world))

    try:
        with (
            closing(RigCameras(settings[0])) as cameras,
            nullcontext() if record is None else recording_in(Path(record)) as recorder,
        ):
            async with open_world(*settings, prepare) as world:
                if recorder:
                    world.nursery.start_soon(cameras.record, recorder.tap)
                yield Rig(world, cameras, recorder.path if recorder else None)
    except BaseExceptionGroup as group:
        if len(group.exceptions) > 1:
            raise
        error = group.exceptions[0]  # Bare, so that a failed assertion reads as one.
        raise error from error.__cause__
