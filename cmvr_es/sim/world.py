"""Both production edges, their sessions and their plants in one Trio run, for the mock clock."""

import math
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any, Generic, TypeVar

import trio

from cmvr_es.base import compiled
from cmvr_es.base.call_graph import Function
from cmvr_es.base.joints import Side
from cmvr_es.base.pacing import Schedule, Tick, edge_clock, pace_in_task, sleeper
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.control.modes import Control
from cmvr_es.devices.arm import RobotArm
from cmvr_es.devices.damiao.arm import OpenArm, UmeRobotArm
from cmvr_es.devices.imu import OpenPort
from cmvr_es.devices.setup import arm_setup
from cmvr_es.edges.base import Edge
from cmvr_es.edges.robot.loop import robot_entries
from cmvr_es.edges.robot.service import RobotEdge
from cmvr_es.edges.ume.loop import ume_entries
from cmvr_es.edges.ume.service import UmeEdge
from cmvr_es.sim.cable import Cable
from cmvr_es.sim.controls import add_commands
from cmvr_es.sim.imu import simulated_imu
from cmvr_es.sim.maker_arm import Tether
from cmvr_es.sim.network import Network
from cmvr_es.sim.rig import RIG_ENTRIES
from cmvr_es.sim.rigs import rigs_for

WORLD_ENTRIES: tuple[Function, ...] = (
    *robot_entries(on_sockets=False),
    *ume_entries(on_sockets=False),
    *RIG_ENTRIES,
)
EdgeT = TypeVar("EdgeT", bound=Edge[Any, Any])


class Host(Generic[EdgeT]):
    """One computer. Its cables and rigs outlast the edge that runs on it."""

    edge: EdgeT

    def __init__(
        self,
        settings: RobotSettings | UmeSettings,
        build: Callable[[Mapping[Side, RobotArm]], EdgeT],
        nursery: trio.Nursery,
    ) -> None:
        self.settings = settings
        self.rigs = rigs_for(settings)
        self.cables = {side: Cable(rig, edge_clock()) for side, rig in self.rigs.items() if rig.motors}
        self.tethers = {side: Tether(rig) for side, rig in self.rigs.items() if not rig.motors}
        self.order_taps: list[Callable[[Control], None]] = []
        self.start_taps: list[Callable[[], object]] = []
        self.edge_taps: list[Callable[[EdgeT], object]] = []
        """Each is given a new edge before it runs."""
        self.thread_stalled_until = -math.inf
        self.running = False
        self._build, self._nursery = build, nursery
        self._killed = False
        self._scope = trio.CancelScope()

    @property
    def mode(self) -> str:
        mode: str = self.edge.status.mode
        return mode

    @property
    def reason(self) -> str:
        return self.edge.status.reason or ""

    def announce(self, control: Control) -> None:
        for tap in self.order_taps:
            tap(control)

    async def command(self, control: Control | str) -> str | None:
        self.announce(Control(control))
        if self.edge.loop.status is None:
            return "the edge is still starting"
        return await self.edge.command(Control(control))

    async def start(self) -> None:
        for tap in self.start_taps:
            tap()
        await self._nursery.start(self._run)

    async def kill(self) -> None:
        """As with SIGKILL, the motors are sent nothing more."""
        self._killed = True
        self._scope.cancel()
        await self.stopped()

    async def stopped(self) -> None:
        while self.running:
            await sleeper()(trio.current_time() + 0.005)

    async def _run(self, task_status: trio.TaskStatus[None]) -> None:
        backend = UmeRobotArm if isinstance(self.settings, UmeSettings) else OpenArm
        setups = {side: arm_setup(self.settings, side, edge_clock()) for side in self.rigs}
        arms: dict[Side, RobotArm] = {
            side: backend(setup, self.cables[side].open)
            if side in self.cables
            else self.tethers[side].open(setup)
            for side, setup in setups.items()
        }
        self.edge, self._killed, self.running = self._build(arms), False, True
        add_commands(self.edge, self.rigs)
        for tap in self.edge_taps:
            tap(self.edge)
        try:
            with trio.CancelScope() as self._scope:
                await self.edge.run(self._pace, task_status)
        finally:
            self.running = False
            for arm in arms.values():
                arm.close()

    async def _pace(self, tick: Tick, schedule: Schedule, compiled_loop: object = None) -> None:
        def tick_unless_stopped(now: float) -> bool:
            return not self._killed and (now < self.thread_stalled_until or tick(now))

        await pace_in_task(tick_unless_stopped, schedule)


class World:
    def __init__(self, robot: RobotSettings, ume: UmeSettings, nursery: trio.Nursery) -> None:
        self.network = network = Network()
        self.robot = Host(robot, lambda arms: RobotEdge(robot, arms, network.serve), nursery)
        self.ume = Host(ume, lambda arms: UmeEdge(ume, arms, network.connect, self._imu(ume)), nursery)
        self.nursery = nursery
        for cable in self.ume.cables.values():
            assert cable.rig.wearer is not None
            cable.rig.wearer.is_followed = self._is_followed

    def _imu(self, settings: UmeSettings) -> OpenPort | None:
        return simulated_imu(settings, self.ume.rigs, edge_clock())

    def _is_followed(self) -> bool:
        return (status := self.ume.edge.loop.status) is not None and status.mode == "engaged"

    async def until(self, condition: Callable[[], object], seconds: float) -> bool:
        with trio.move_on_after(seconds):
            while not condition():
                await sleeper()(trio.current_time() + 0.005)
        return bool(condition())

    async def power_up(self) -> str | None:
        """Waits for the link, and gives both edges torque. Returns what got in the way."""
        await self.until(lambda: self.ume.edge.loop.link.peek().session, 3.0)
        return await self.robot.command("torque-on") or await self.ume.command("torque-on")

    async def engage(self) -> str | None:
        """From passive to following, as an operator would. Returns what got in the way."""
        if refusal := await self.power_up() or await self.ume.command("engage"):
            return refusal
        await self.until(lambda: self.ume.mode != "aligning", 12.0)
        return None if self.ume.mode == "engaged" else f"{self.ume.mode}: {self.ume.reason}"


@asynccontextmanager
async def open_world(
    robot: RobotSettings, ume: UmeSettings, prepare: Callable[[World], object] = lambda world: None
) -> AsyncIterator[World]:
    """`prepare` runs before either edge has sent a frame. On leaving, both edges are killed."""
    compiled.prepare(*WORLD_ENTRIES)
    async with trio.open_nursery() as nursery:
        world = World(robot, ume, nursery)
        prepare(world)
        await world.robot.start()
        await world.ume.start()
        try:
            yield world
        finally:
            with trio.CancelScope(shield=True):
                await world.ume.kill()
                await world.robot.kill()
        nursery.cancel_scope.cancel()
