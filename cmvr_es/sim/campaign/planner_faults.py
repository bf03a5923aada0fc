"""Faults of proposals and hand-over. As the others, each returns once its cause has gone away again."""

import contextlib
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from random import Random

import trio

from cmvr_es.base import messages as m
from cmvr_es.base.errors import LinkError
from cmvr_es.base.identity import identities
from cmvr_es.base.joints import Vector, joined
from cmvr_es.base.proposals import (
    ControlFrame,
    ControlMode,
    Health,
    Obstacle,
    Point,
    Proposal,
    Quality,
    Strategy,
    WorldState,
)
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.control.modes import Control
from cmvr_es.sim.campaign.poses import Pose, angles, twisted
from cmvr_es.sim.campaign.record import Record
from cmvr_es.sim.campaign.solids import Figure
from cmvr_es.sim.world import World
from cmvr_es.wire.session import ClientSession

PlannerFault = Callable[[World, Random, Record], Awaitable[None]]
PLANNER_FAULTS: dict[str, PlannerFault] = {}


def fault(strike: PlannerFault) -> PlannerFault:
    PLANNER_FAULTS[strike.__name__] = strike
    return strike


class _Planner:
    """It carries on regardless when its session ends, since the run may have ended it on purpose."""

    def __init__(self, world: World, rng: Random, record: Record, session: ClientSession) -> None:
        self._record = record
        self.alive = trio.CancelScope()
        self.basis = 0
        self.status: m.Status | None = None
        self._models = [rig.model for rig in world.robot.rigs.values()]
        self._rng, self._session = rng, session

    async def run(self) -> None:
        with self.alive, contextlib.suppress(LinkError):
            due = -math.inf
            while True:
                body, _ = await self._session.receive()
                if isinstance(body, m.State):
                    self.basis = self._session.sequences.heard
                elif isinstance(body, m.Status):
                    self._note(body)
                if trio.current_time() >= due:
                    due = trio.current_time() + self._session.opened.heartbeat
                    await self._session.send(m.Heartbeat())

    def _note(self, status: m.Status) -> None:
        answer = status.answer
        if answer.sequence and not (self.status and self.status.answer == answer):
            self._record.note(f"gate: frame {answer.sequence} {answer.gate.verdict} ({answer.gate.reason})")
        self.status = status

    async def until_idle(self, seconds: float) -> None:
        with trio.move_on_after(seconds):
            while self.status and self.status.running:
                await trio.sleep(0.02)

    async def send(self, body: m.ClientBody, then_wait: float) -> None:
        with contextlib.suppress(LinkError):
            await self._session.send(body)
        await trio.sleep(then_wait)

    def pose(self, pose: Pose, spread: float = 0.0) -> Vector:
        return self._spread(joined(angles(model, pose) for model in self._models), spread)

    def twist(self, twist: float) -> Vector:
        return self._spread(joined(twisted(model, twist) for model in self._models), 0.0)

    def _spread(self, pose: Vector, spread: float) -> Vector:
        return tuple(q + self._rng.uniform(-spread, spread) for q in pose)

    def move(self, seconds: float, world: WorldState | None = None) -> ControlFrame:
        """A legal one."""
        return _frame(Point(seconds, self.pose(Pose.RAISED, 0.3)))._replace(basis=self.basis, world=world)


def _frame(*points: Point, mode: ControlMode = ControlMode.TRAJECTORY) -> ControlFrame:
    return ControlFrame(mode, Quality.HIGH, (Proposal(points),))


def go_to(pose: Vector) -> ControlFrame:
    return _frame(Point(0.0, pose), mode=ControlMode.POSITION)


@contextlib.asynccontextmanager
async def _planner(world: World, rng: Random, record: Record, name: str) -> AsyncIterator[_Planner]:
    request = m.Open(m.PROTOCOL_VERSION, m.ClientKind.PLANNER, 50.0, identities(world.robot.settings))
    async with world.network.connect(name) as stream, trio.open_nursery() as nursery:
        planner = _Planner(world, rng, record, await ClientSession.open(stream, request))
        nursery.start_soon(planner.run)
        yield planner
        await planner.send(m.Release("done"), 0.03)
        planner.alive.cancel()


@contextlib.asynccontextmanager
async def planner_in_charge(world: World, rng: Random, record: Record) -> AsyncIterator[_Planner]:
    """It asks for the lease while the arm is still braking from the wearer's last command."""
    async with _planner(world, rng, record, "planner") as planner:
        await world.ume.command(Control.DISENGAGE)
        await trio.sleep(0.015)
        await planner.send(m.Engage(1), 0.0)
        yield planner


@fault
async def legal_and_late_proposals(world: World, rng: Random, record: Record) -> None:
    async with planner_in_charge(world, rng, record) as planner:
        for _ in range(3):
            frame = planner.move(rng.uniform(0.05, 0.8))
            await trio.sleep(rng.choice([0.0, 0.05, 0.25]))
            await planner.send(frame, rng.uniform(0.0, 0.15))
        await planner.send(ControlFrame(ControlMode.IDLE), rng.uniform(0.0, 0.2))


@fault
async def hostile_proposals(world: World, rng: Random, record: Record) -> None:
    async with planner_in_charge(world, rng, record) as planner:
        here, wild = planner.pose(Pose.RAISED), planner.pose(Pose.RAISED, 9.0)
        frames = [
            _frame(Point(0.5, wild)),
            _frame(Point(0.5, here, wild, wild)),
            _frame(Point(0.5, (math.nan, *here[1:]))),
            _frame(Point(rng.choice([math.inf, math.nan, 1e300, -1.0]), here)),
            _frame(Point(0.5, here[1:])),
            _frame(Point(0.5, here), Point(0.4, here)),
            _frame(*(Point(0.2 + 1e-3 * n, planner.pose(Pose.RAISED, 0.02)) for n in range(4))),
            _frame(Point(0.3, (), wild), mode=ControlMode.VELOCITY),
            planner.move(0.01),
            planner.move(0.5)._replace(quality=Quality.INVALID),
            planner.move(0.5)._replace(basis=2**60),
        ]
        for frame in rng.sample(frames, 6):
            await planner.send(frame, rng.uniform(0.0, 0.15))


@fault
async def several_proposals_at_once(world: World, rng: Random, record: Record) -> None:
    async with planner_in_charge(world, rng, record) as planner:
        for strategy in rng.sample(list(Strategy), 2):
            poses = [planner.pose(Pose.RAISED, spread) for spread in (0.3, 0.3, 9.0)]
            poses.append(planner.pose(Pose.IN_THE_TORSO))
            proposals = tuple(Proposal((Point(0.5, q),), rng.random()) for q in rng.sample(poses, len(poses)))
            await planner.send(planner.move(0.5)._replace(proposals=proposals, strategy=strategy), 0.25)


@fault
async def proposal_past_the_limits(world: World, rng: Random, record: Record) -> None:
    """Only the forearm is twisted, so that neither torque nor a collision is what holds it back."""
    async with planner_in_charge(world, rng, record) as planner:
        await planner.send(planner.move(0.3), 0.3)
        for twist, seconds in ((-1.2, 0.1), (rng.uniform(1.7, 2.0), 0.3)):
            await planner.send(_frame(Point(seconds, planner.twist(twist))), 0.15)
            await planner.until_idle(0.8)


@fault
async def proposal_into_the_torso(world: World, rng: Random, record: Record) -> None:
    async with planner_in_charge(world, rng, record) as planner:
        await planner.send(go_to(planner.pose(Pose.IN_THE_TORSO)), 0.25)
        await planner.until_idle(2.0)


@fault
async def proposal_into_the_other_arm(world: World, rng: Random, record: Record) -> None:
    """For a robot with one arm, it is a legal move."""
    async with planner_in_charge(world, rng, record) as planner:
        await planner.send(go_to(planner.pose(Pose.HANDS_CROSSED, 0.1)), 0.25)
        await planner.until_idle(1.0)


@fault
async def proposal_into_an_obstacle(world: World, rng: Random, record: Record) -> None:
    model = next(iter(world.robot.rigs.values())).model
    async with planner_in_charge(world, rng, record) as planner:
        goal = planner.pose(Pose.REACHING, 0.1)
        hand = Figure(model).at(goal).placed.tool
        seen = WorldState((Obstacle("crate", (0.1,) * 3, (hand.x, hand.y, hand.z)),), 1.5)
        await trio.sleep(0.15)
        await planner.send(go_to(goal)._replace(world=seen), 0.25)
        await planner.until_idle(2.0)


@fault
async def rival_planner(world: World, rng: Random, record: Record) -> None:
    """It is refused the lease, and proposes all the same. Then the holder lets go, and it may."""
    async with _planner(world, rng, record, "rival") as rival:
        async with planner_in_charge(world, rng, record) as planner:
            if rng.random() < 0.5:
                await planner.send(planner.move(0.6), 0.0)
            await trio.sleep(0.15)
            await rival.send(m.Engage(1), 0.03)
            await rival.send(rival.move(0.4), 0.2)
        await rival.send(m.Engage(2), 0.0)
        await rival.send(rival.move(0.4), 0.2)


@fault
async def planner_vanishes_or_stops(world: World, rng: Random, record: Record) -> None:
    async with planner_in_charge(world, rng, record) as planner:
        await planner.send(planner.move(1.0), rng.uniform(0.15, 0.4))
        if rng.random() < 0.5:
            world.network.connections["planner"].up.close()
        else:
            await planner.send(ControlFrame(ControlMode.EMERGENCY_STOP), 0.05)
            await planner.send(m.Engage(2), 0.0)
        await planner.send(planner.move(0.5), 0.15)


@fault
async def planner_hangs(world: World, rng: Random, record: Record) -> None:
    async with planner_in_charge(world, rng, record) as planner:
        await planner.send(planner.move(1.5), rng.uniform(0.0, 0.1))
        planner.alive.cancel()
        await trio.sleep(0.75)


@fault
async def world_expires_or_fails(world: World, rng: Random, record: Record) -> None:
    async with planner_in_charge(world, rng, record) as planner:
        await planner.send(planner.move(1.0, WorldState((), 0.4)), 0.3)
        if rng.random() < 0.5:
            await planner.send(planner.move(1.0, WorldState((), 9.0, Health.UNHEALTHY)), 0.0)
        await trio.sleep(0.3)


@fault
async def obstacle_appears(world: World, rng: Random, record: Record) -> None:
    async with planner_in_charge(world, rng, record) as planner:
        await planner.send(planner.move(0.7), 0.25)
        if planner.status:
            near = tuple(x + rng.uniform(-0.15, 0.15) for x in rng.choice(planner.status.tools).position)
            drift = tuple(rng.uniform(-0.3, 0.3) for _ in near)
            seen = WorldState((Obstacle("hand", (0.08,) * 3, near, velocity=drift),), 0.6)
            await planner.send(planner.move(0.7, seen), 0.3)


@fault
async def wearer_preempts(world: World, rng: Random, record: Record) -> None:
    """Only some runs' settings allow it."""
    async with planner_in_charge(world, rng, record) as planner:
        await planner.send(planner.move(0.6), rng.uniform(0.15, 0.4))
        await world.ume.command(Control.ENGAGE)
        await planner.send(planner.move(0.6), 0.2)


@fault
async def home_interrupted(world: World, rng: Random, record: Record) -> None:
    await world.ume.command(Control.DISENGAGE)
    await trio.sleep(rng.uniform(0.0, 0.05))
    record.order_home()  # Now, since the arm may start before the answer comes.
    if refusal := await world.robot.edge.commands["home"]({}):
        record.home_refused(refusal)
    await trio.sleep(rng.uniform(0.05, 0.4))
    if rng.random() < 0.5:
        await world.ume.command(Control.ENGAGE)
        await trio.sleep(0.15)
    await world.robot.command(Control.DISENGAGE)


async def _external_stop(world: World, rng: Random, record: Record, strike: Callable[[Path], object]) -> None:
    """Half the time, the operator tries to carry on without mending it."""
    settings = world.robot.settings
    assert isinstance(settings, RobotSettings)
    assert settings.gate.estop_input
    strike(settings.gate.estop_input)
    await trio.sleep(0.011)  # The robot may take 10 ms to read it.
    record.external_stop = True
    for tap in world.robot.order_taps:
        tap(Control.ESTOP)
    await trio.sleep(rng.uniform(0.02, 0.2))
    if rng.random() < 0.5:
        await world.robot.command(Control.CLEAR)
        await world.ume.command(Control.CLEAR)
        await world.ume.command(Control.ENGAGE)
        await trio.sleep(0.1)
    record.external_stop = False
    settings.gate.estop_input.write_text(settings.gate.estop_released)


@fault
async def external_stop_pressed(world: World, rng: Random, record: Record) -> None:
    await _external_stop(world, rng, record, lambda path: path.write_text(rng.choice(["0", "", "11"])))


@fault
async def external_stop_lost(world: World, rng: Random, record: Record) -> None:
    await _external_stop(world, rng, record, Path.unlink)
