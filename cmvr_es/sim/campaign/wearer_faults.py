"""What a wearer can do to the robot, and faults that only the physics shows.

Some of these judge their own outcome, by the physics, unless the operator or another fault got in the way.
"""

import contextlib
from collections.abc import AsyncIterator, Callable
from functools import cache
from random import Random

import trio

from cmvr_es.base.joints import Side, Vector, smoothstep
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.proposals import Obstacle, WorldState
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.control.modes import Control
from cmvr_es.sim.campaign.planner_faults import PlannerFault, go_to, planner_in_charge
from cmvr_es.sim.campaign.poses import Pose, angles, mirrored
from cmvr_es.sim.campaign.record import Record
from cmvr_es.sim.campaign.scenes import NEEDS
from cmvr_es.sim.campaign.solids import Figure
from cmvr_es.sim.operator import READY
from cmvr_es.sim.posing import wearer_pose
from cmvr_es.sim.world import World

WEARER_FAULTS: dict[str, PlannerFault] = {}

# The wearer stands as they would to bring a right OpenArm to these, whatever the robot is.
_FORWARD, _SIDEWAYS = Pose.FORWARD.value, Pose.SIDEWAYS.value
_AT_THE_HIP = (0.0, -0.17, 0.0, 0.1, 0.0, 0.0, 0.0, -0.9)
_PRESSING = (0.5, 0.15, 0.0, 0.9, 0.0, 0.0, 0.0, -0.9)
_OPEN = (0.0, 0.4, 0.0, 1.0, 0.0, 0.0, 0.0, -0.9)
_STRAIGHT = (0.0, 0.4, 0.0, -0.08, 0.0, 0.0, 0.0, -0.9)
_CLOSED = (*_OPEN[:7], -0.1)
_ELBOW, _GRIPPER, _HEAVY_JOINTS = 3, 7, range(4)
_FASTEST_KICK = 2.5
"""Rad/s, of the exoskeleton's joints once it is let go."""
_HEAVY = 3.9
"""Nm of weight, beside which friction compensation is small."""


def fault(*needs: str) -> Callable[[PlannerFault], PlannerFault]:
    def register(strike: PlannerFault) -> PlannerFault:
        WEARER_FAULTS[strike.__name__], NEEDS[strike.__name__] = strike, needs
        return strike

    return register


@cache
def _stance(side: Side, pose: Vector) -> Vector:
    return wearer_pose(load_model(f"ume_{side}"), load_model(f"openarm_{side}"), mirrored(pose, side))


class _Wearer:
    """One arm of theirs, and the robot's arm that follows it."""

    def __init__(self, world: World, rng: Random, record: Record) -> None:
        self.side = rng.choice(world.ume.settings.sides)
        self.exoskeleton, self.robot = world.ume.rigs[self.side], world.robot.rigs[self.side]
        assert self.exoskeleton.wearer is not None
        self._operator, self._rng, self._record = self.exoskeleton.wearer, rng, record
        self._orders = record.order_count if world.ume.mode == "engaged" else -1

    @property
    def is_left_alone(self) -> bool:
        """They began engaged, the operator has done nothing since, and no motor has tripped."""
        motors = self.exoskeleton.motors + self.robot.motors
        return self._record.order_count == self._orders and all(motor.status <= 1 for motor in motors)

    def allow_an_order(self) -> None:
        self._orders += self._orders >= 0

    def reach(self, pose: Vector, seconds: float, grip: float = 3.0) -> None:
        """Begins to move so that the robot would go to about there."""
        goal = tuple(q + self._rng.uniform(-0.05, 0.05) for q in _stance(self.side, pose))
        self._head_for(goal, seconds, grip)

    def let_go(self) -> None:
        self.exoskeleton.wear(self._operator.aim, 0.0)

    async def carry_on(self) -> None:
        self._head_for(tuple(self._operator.mirror * q for q in READY), 0.4, 1.0)
        await trio.sleep(0.4)
        self._operator.begin_again()

    def _head_for(self, goal: Vector, seconds: float, grip: float) -> None:
        if not self._operator.grip:  # They take hold of it where it is.
            self._operator.last_goal = self.exoskeleton.plant.angles
        start, began = self._operator.intent, trio.current_time()

        def aim(now: float) -> list[float]:
            share = smoothstep((now - began) / seconds)[0]
            return [a + share * (b - a) for a, b in zip(start, goal, strict=True)]

        self.exoskeleton.wear(aim, grip)


@contextlib.asynccontextmanager
async def led_wearer(world: World, rng: Random, record: Record) -> AsyncIterator[_Wearer]:
    yield (wearer := _Wearer(world, rng, record))
    await wearer.carry_on()


async def _lunge(world: World, rng: Random, record: Record, pose: Vector, then_wait: float = 0.25) -> None:
    async with led_wearer(world, rng, record) as wearer:
        wearer.reach(pose, seconds := rng.uniform(0.35, 0.7), rng.uniform(2.0, 4.0))
        await trio.sleep(seconds + then_wait)


@fault("zones", "no_wall")
async def lunge_into_a_zone(world: World, rng: Random, record: Record) -> None:
    await _lunge(world, rng, record, _SIDEWAYS)


@fault("workspace", "no_wall")
async def lunge_out_of_the_workspace(world: World, rng: Random, record: Record) -> None:
    await _lunge(world, rng, record, _FORWARD)


@fault("no_wall")
async def lunge_into_the_torso(world: World, rng: Random, record: Record) -> None:
    await _lunge(world, rng, record, _AT_THE_HIP)


@fault("weak_motors", "no_wall")
async def reach_past_the_motors_strength(world: World, rng: Random, record: Record) -> None:
    await _lunge(world, rng, record, _FORWARD, 0.6)


@fault("tight_guard")
async def lunge_against_the_guard(world: World, rng: Random, record: Record) -> None:
    await _lunge(world, rng, record, rng.choice([_FORWARD, _SIDEWAYS]), 0.0)


@fault("far_wall")
async def let_go_while_pressing(world: World, rng: Random, record: Record) -> None:
    settings = world.ume.settings
    assert isinstance(settings, UmeSettings)
    async with led_wearer(world, rng, record) as wearer:
        wearer.reach(_PRESSING, 1.0, rng.uniform(1.5, 3.0))  # A harder blow folds the wrist, and faults.
        await trio.sleep(1.5)
        plant, fastest, force = wearer.exoskeleton.plant, 0.0, wearer.robot.plant.contact_force
        was_still = max(map(abs, plant.speeds[:4])) < 0.5
        wearer.let_go()
        for _ in range(15):
            await trio.sleep(0.02)
            fastest = max(fastest, *map(abs, plant.speeds[:_GRIPPER]))
        floats = settings.guard.max_torque[0] > 15.0  # A tight guard lets it fall.
        if floats and force > 5.0 and was_still and wearer.is_left_alone and fastest > _FASTEST_KICK:
            record.violate("no kick when let go", f"let go at {force:.0f} N, it reached {fastest:.1f} rad/s")


@fault("object")
async def grasp_then_disengage(world: World, rng: Random, record: Record) -> None:
    async with led_wearer(world, rng, record) as wearer:
        wearer.reach(_CLOSED, seconds := rng.uniform(0.2, 0.5), rng.uniform(1.0, 3.0))
        await trio.sleep(seconds + 0.2)
        squeeze = wearer.robot.plant.torques[_GRIPPER]
        wearer.allow_an_order()
        await world.ume.command(Control.DISENGAGE)
        await trio.sleep(0.05)
        wearer.reach(_OPEN, 0.15)
        await trio.sleep(0.2)
        left = wearer.robot.plant.torques[_GRIPPER]
        if wearer.is_left_alone and squeeze > 0.5 and left < 0.1:
            record.violate("a stop keeps the grasp", f"the squeeze fell from {squeeze:.2f} to {left:.2f} Nm")


@fault("object")
async def gripper_overheats_on_a_grasp(world: World, rng: Random, record: Record) -> None:
    async with led_wearer(world, rng, record) as wearer:
        wearer.reach(_CLOSED, 0.25)
        await trio.sleep(0.35)
        motor = wearer.robot.motors[_GRIPPER]
        before, motor.coil_temperature = motor.coil_temperature, 95
        await trio.sleep(1.0)
        squeeze, motor.coil_temperature = wearer.robot.plant.torques[_GRIPPER], before
        if wearer.is_left_alone and squeeze > 1.0:
            record.violate("a hot gripper is eased", f"at 95 C it squeezes on with {squeeze:.1f} Nm")


@fault("no_wall")
async def elbow_rests_on_its_stop(world: World, rng: Random, record: Record) -> None:
    """The stop comes before the elbow is straight, as it does when the zero is wrong."""
    async with led_wearer(world, rng, record) as wearer:
        plant = wearer.robot.plant
        before, plant.stops[_ELBOW, 0] = plant.stops[_ELBOW, 0], rng.uniform(0.19, 0.22)
        wearer.reach(_STRAIGHT, 0.4)
        await trio.sleep(0.6)
        wearer.allow_an_order()
        await world.ume.command(Control.DISENGAGE)
        await trio.sleep(2.3)
        torque, plant.stops[_ELBOW, 0] = plant.torques[_ELBOW], before
        if wearer.is_left_alone and torque < -4.0:
            record.violate("effort at rest is relaxed", f"the elbow goes on pushing with {-torque:.1f} Nm")


@fault()
async def stall_while_carrying_the_arm(world: World, rng: Random, record: Record) -> None:
    settings, wearer = world.ume.settings, _Wearer(world, rng, record)
    assert isinstance(settings, UmeSettings)
    world.ume.thread_stalled_until = trio.current_time() + rng.uniform(0.055, 0.08)
    await trio.sleep(0.35)
    plant = wearer.exoskeleton.plant
    weight = Figure(wearer.exoskeleton.model).at(plant.angles[:]).holding
    for j in _HEAVY_JOINTS:
        owed = min(abs(weight[j]), settings.guard.max_torque[j])
        given = wearer.exoskeleton.motors[j].target(trio.current_time())[4]
        if wearer.is_left_alone and owed > _HEAVY and given / weight[j] * abs(weight[j]) < 0.4 * owed:
            detail = f"joint {j + 1} gives {given:.1f} Nm of {weight[j]:.1f}"
            record.violate("a stall does not drop the exoskeleton", detail)


@fault()
async def wild_speed_reading(world: World, rng: Random, record: Record) -> None:
    """One reply from a shoulder motor reads nearly the end of its range."""
    cable = rng.choice([*world.robot.cables.values(), *world.ume.cables.values()])
    speed = rng.choice([0x020, 0xFD0])
    cable.to_garble[rng.randint(0x11, 0x12)] = lambda data: (
        data[:3] + (speed << 4 | data[4] & 15).to_bytes(2) + data[5:]
    )


@fault()
async def estop_with_no_session(world: World, rng: Random, record: Record) -> None:
    world.network.connections["ume"].cut()
    world.network.unreachable_until = trio.current_time() + rng.uniform(0.02, 0.1)
    await trio.sleep(0.01)
    await world.ume.command(Control.ESTOP)
    await world.until(lambda: world.robot.mode == "estop", 1.0)


@fault()
async def motor_fault_during_an_estop(world: World, rng: Random, record: Record) -> None:
    await world.robot.command(Control.ESTOP)
    rig, joint = rng.choice(list(world.robot.cables.values())).rig, rng.randrange(8)
    orders, name = record.order_count, rig.model.joint_names[joint]
    was_healthy = all(motor.status == 1 for motor in rig.motors) and "estop" in world.robot.reason
    was_healthy = was_healthy and not any(reading.fault for reading in world.robot.edge.status.readings)
    rig.motors[joint].trip(0xA)
    await trio.sleep(0.1)
    shown = world.robot.edge.document()
    if was_healthy and record.order_count == orders and name not in f"{shown['reason']} {shown['warnings']}":
        record.violate("every fault is shown", f"{name} tripped, and the status says {shown['reason']!r}")


@fault("no_wall")
async def wearer_takes_over_near_an_obstacle(world: World, rng: Random, record: Record) -> None:
    async with led_wearer(world, rng, record) as wearer:
        hand = Figure(wearer.robot.model).at(angles(wearer.robot.model, Pose.SIDEWAYS)).placed.tool
        async with planner_in_charge(world, rng, record) as planner:
            await trio.sleep(0.15)
            seen = WorldState((Obstacle("vase", (0.3, 0.2, 0.5), (hand.x, hand.y, hand.z)),), 1.4)
            await planner.send(planner.move(3.0, seen), 0.05)
            await world.ume.command(Control.ENGAGE)
        wearer.reach(_SIDEWAYS, 0.6)
        await trio.sleep(0.9)


@fault("no_wall")
async def obstacle_crosses_the_path(world: World, rng: Random, record: Record) -> None:
    """It starts clear of the path, and comes down on the goal at about the time that the hand would."""
    model = next(iter(world.robot.rigs.values())).model
    hand = Figure(model).at(angles(model, Pose.FORWARD)).placed.tool
    async with planner_in_charge(world, rng, record) as planner:
        await trio.sleep(0.15)
        speed = rng.uniform(0.4, 0.8)
        above = (hand.x, hand.y, hand.z + 0.2 + rng.uniform(0.1, 0.2) * speed)
        seen = WorldState((Obstacle("box", (0.2,) * 3, above, velocity=(0.0, 0.0, -speed)),), 1.0)
        await planner.send(go_to(planner.pose(Pose.FORWARD))._replace(basis=planner.basis, world=seen), 0.25)
        await planner.until_idle(0.6)
