"""Swings and proposals at things that the real arm must not enter, judged by the physics in its own
geometry."""

import random
from typing import NamedTuple

import mujoco
import numpy as np

from cmvr_es.algorithms.obstacles import ObstacleSet
from cmvr_es.algorithms.shaping import Start
from cmvr_es.algorithms.steps import finish
from cmvr_es.base.compiled import entry
from cmvr_es.base.identity import local_arm
from cmvr_es.base.joint_records import Target
from cmvr_es.base.joints import PLAIN_MOTORS, Switch, smoothstep, zeros
from cmvr_es.base.messages import ClientKind
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.mjcf import box_attributes, chain_xml, document_xml
from cmvr_es.base.proposals import ControlFrame, ControlMode, Obstacle, Point, Proposal, Quality, WorldState
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.control.modes import Control
from cmvr_es.control.robot.controller import RobotController
from cmvr_es.control.robot.records import Permit, Setpoint
from cmvr_es.control.tick import Order
from cmvr_es.control.vetting import Vetter
from cmvr_es.devices.damiao.driver import Driver
from cmvr_es.devices.setup import arm_setup
from cmvr_es.edges.robot.slot import CommandSlot, GuidanceWriter, Plan, PlannerInput
from cmvr_es.edges.robot.status import RobotStatus
from cmvr_es.sim.maker_arm import Tether
from cmvr_es.sim.rig import RigCore
from cmvr_es.sim.rigs import rig_for

PERIOD, _ALIGNING = 1 / 800, 0.5
KINDS = ("zone", "torso", "obstacle", "other_arm")
TEMPLATE = {"max_velocity": 1.5, "max_acceleration": 15.0, "max_jerk": 1500.0}
TEMPLATE |= dict.fromkeys(("contact_torque", "holding_torque"), (12.0, 12.0, 7.0, 7.0, 2.0, 2.0, 2.0, 1.0))
MIRROR = np.array([-1, -1, -1, 1, -1, -1, -1, 1])
PAYLOAD = {"mass": 0.5, "com": (0.0, 0.0, 0.0)}


def sided(side, q):
    return np.array(q) * (MIRROR if side == "left" else 1)


class Judge:
    """The least distance from one arm's links 3 to 7 to the torso, the other arm and a box."""

    def __init__(self, side, box=None):
        models = [load_model(f"openarm_{name}") for name in (side, "left" if side == "right" else "right")]
        fixed = [*models[0].torso, *([box] if box else [])]
        world = "".join(f"<geom {box_attributes(*corners)}/>" for corners in fixed)
        for model in models:
            boxes = {
                n: "".join(f"<geom {box_attributes(*b)}/>" for b in link.boxes)
                for n, link in enumerate(model.links, 1)
            }
            world += chain_xml(model, extras=boxes)
        self._model = mujoco.MjModel.from_xml_string(document_xml(world))
        self._data, body = mujoco.MjData(self._model), self._model.geom_bodyid
        self._links = np.flatnonzero((body >= 3) & (body <= 7))
        torso, other = range(len(models[0].torso)), np.flatnonzero(body > 7)
        self.things = {
            "torso": list(torso),
            "other_arm": list(other),
            "box": list(range(len(torso), len(fixed))),
        }

    def distance(self, q, other_q=None, things=None):
        model, data = self._model, self._data
        data.qpos[:7], data.qpos[7:] = q[:7], 0.0 if other_q is None else other_q[:7]
        mujoco.mj_kinematics(model, data)
        things = things or ["torso", "box", *([] if other_q is None else ["other_arm"])]
        geoms = [geom for thing in things for geom in self.things[thing]]
        return min(mujoco.mj_geomDistance(model, data, a, b, 1.0, None) for a in self._links for b in geoms)

    def hand(self, q):
        self.distance(q)
        return self._data.geom_xpos[self._links[-1]].copy()


class Swing(NamedTuple):
    side: str
    kind: str
    start: np.ndarray
    end: np.ndarray
    seconds: float
    box: tuple | None = None
    other: np.ndarray | None = None
    by_planner: bool = False
    settings: dict | None = None


def random_swing(seed, seconds=None):
    """From a clear pose to one that is well inside something."""
    rng, kind = random.Random(seed), KINDS[seed % len(KINDS)]
    side, by_planner = rng.choice(("right", "left")), rng.random() < 0.3
    free = Judge(side)
    settings = {f"servo.{key}": value for key, value in TEMPLATE.items()} if rng.random() < 0.25 else {}
    settings |= {"simulation.payload": PAYLOAD} if rng.random() < 0.5 else {}

    def pose(inward=0.0):
        low, high = (
            (-0.3, 0.1 - inward, -0.6 - 4 * inward, 0.1, -0.8, -0.5, -0.8),
            (1.5, 1.0, 0.6, 1.8, 0.8, 0.5, 0.8),
        )
        return sided(side, [*(rng.uniform(a, b) for a, b in zip(low, high, strict=True)), -0.5])

    other = (
        sided("left" if side == "right" else "right", (0.6, 0.1, -0.5, 1.2, 0, 0, 0, -0.5))
        if kind == "other_arm"
        else None
    )
    while True:
        start, end, box = pose(), pose(0.0 if kind in ("zone", "obstacle") else 0.2), None
        if kind in ("zone", "obstacle"):
            centre, half = free.hand(end), np.array([rng.uniform(0.02, 0.2) for _ in range(3)])
            box = (tuple((centre - half).tolist()), tuple((centre + half).tolist()))
        elif free.distance(end, other, [kind]) > -0.01:
            continue
        if Judge(side, box).distance(start, other) > 0.05:
            return Swing(
                side, kind, start, end, seconds or rng.uniform(0.2, 1.0), box, other, by_planner, settings
            )


class Result(NamedTuple):
    least: float
    """Metres, over the whole swing."""
    last: float


@entry
def run_arm(driver: Driver, arm: RigCore, robot: RobotController, index: int, commanding: bool) -> None:
    """Half of one arm's period, with its frames handed over in place of a socket."""
    tick, port = robot.io.tick, driver.chain.port
    if not commanding:
        driver.read(tick.time, tick.readings[index])
        return
    driver.prepare_commands(tick.time, tick.arms[index].command)
    port.incoming.count, port.sent = 0, port.outgoing.count
    for frame in range(port.outgoing.count):
        if arm.answer(tick.time, port.outgoing.frames[frame], port.incoming.frames[port.incoming.count]):
            port.incoming.count += 1
    driver.note_commands_sent(tick.time)
    arm.advance(tick.time)
    if tick.arms[index].switch == Switch.TORQUE_ON:
        driver.torque_on(tick.time)


class Floor:
    """The production step and driver on the physics, with no link.

    It is some twenty times quicker than a rig.
    """

    def __init__(self, overrides, poses):
        self.settings = settings = load_robot_settings(None, overrides)
        self.models = [local_arm(settings, side).model for side in settings.sides]
        self.now = 0.0
        self.rigs = {side: rig_for(settings, side) for side in settings.sides}
        setups = {side: arm_setup(settings, side, lambda: self.now) for side in settings.sides}
        self._drivers = [Driver(setup, False) for setup in setups.values() if setup.model.names_motors]
        self._remotes = [Tether(rig).open(setups[side]) for side, rig in self.rigs.items() if not rig.motors]
        traits = self._remotes[0].capabilities.traits if self._remotes else PLAIN_MOTORS
        self.robot = RobotController(settings, self.models, 1 / PERIOD, True, traits)
        self._tick, self._writer = self.robot.io.tick, GuidanceWriter(self.robot.guidance)
        self._hold(poses, 0.1)
        self._tick.order_count, self._tick.orders[0] = 1, Order(Control.TORQUE_ON)
        self._hold(poses, 0.1)
        assert self.status.mode == "holding", self.status.reason

    @property
    def status(self):
        return RobotStatus(self.robot.io)

    def _hold(self, poses, seconds):
        for _ in range(round(seconds / PERIOD)):
            for side, rig in self.rigs.items():
                rig.plant.q[:], rig.plant.dq[:] = poses[side], 0.0
            self.step()

    def offer(self, slot):
        self._writer.write(slot)
        self.robot.io.slot = slot.record()

    def step(self):
        self._tick.time = self.now = self.now + PERIOD
        for commanding in (False, True):
            for index, (driver, rig) in enumerate(zip(self._drivers, self.rigs.values(), strict=False)):
                run_arm(driver, rig.core, self.robot, index, commanding)
            for index, arm in enumerate(self._remotes):
                if commanding:
                    arm.driver.order(self._tick.arms[index].switch)
                    arm.servo(self.now, self._tick.arms[index].command.plain())
                else:
                    arm.driver.read(self.now, self._tick.readings[index])
            if not commanding:
                self.robot.step()
                self._tick.order_count = 0

    def run(self, seconds, slot, watch=lambda: None):
        """`slot` takes the time since this began. It is asked at 400 Hz, and `watch` is called at 100."""
        began = self.now
        for tick in range(round(seconds / PERIOD)):
            if tick % 2 == 0:
                self.offer(slot(self.now - began))
            self.step()
            if tick % 8 == 0:
                watch()

    def teleoperate(self, q, dq):
        permit = Permit(2, "wearer", ClientKind.TELEOPERATOR, 1)
        return CommandSlot(permit, Setpoint(0, self.now, self.now + 0.03, Target.of(q, dq)))

    def plan(self, plan, world):
        return CommandSlot(Permit(1, "planner", ClientKind.PLANNER, 1), PlannerInput(self.now, plan, world))


def perform(swing):
    side, other_side = swing.side, "left" if swing.side == "right" else "right"
    overrides = {"arms": side if swing.other is None else "both"} | (swing.settings or {})
    world, judge, distances = ObstacleSet(), Judge(side, swing.box), []
    if swing.kind == "zone":
        overrides["gate.keep_out"] = [{"name": "zone", "low": swing.box[0], "high": swing.box[1]}]
    elif swing.kind == "obstacle":
        low, high = map(np.array, swing.box)
        obstacle = Obstacle("box", tuple(high - low), tuple((low + high) / 2.0))
        world = world.updated(WorldState((obstacle,), lifetime=60.0), 0.0, 0.0, stale=False)
    floor = Floor(overrides, {side: swing.start, other_side: swing.other})
    start, travel = _whole(swing, swing.start), _whole(swing, swing.end) - _whole(swing, swing.start)

    def watch():
        other = None if swing.other is None else floor.rigs[other_side].plant.q
        distances.append(judge.distance(floor.rigs[side].plant.q, other))

    def wear(elapsed):
        done, slope = smoothstep((elapsed - _ALIGNING) / swing.seconds)
        return floor.teleoperate(start + done * travel, slope / swing.seconds * travel)

    floor.run(0.3, lambda _: floor.plan(None, world))
    if swing.by_planner:
        plan = nearest_plan(floor, travel, swing.seconds, world)
        floor.run(plan.spline.end - floor.now + 0.5, lambda _: floor.plan(plan, world), watch)
    else:
        floor.run(_ALIGNING + swing.seconds + 1.2, wear, watch)
    assert floor.status.permit, floor.status.reason
    return Result(min(distances), distances[-1])


def _whole(swing, q):
    parts = [q] if swing.other is None else [q, swing.other][:: 1 if swing.side == "right" else -1]
    return np.concatenate(parts)


def nearest_plan(floor, travel, seconds, world):
    """As far along the way as the gate will accept."""
    vetter, here = Vetter(floor.settings, floor.models), floor.status.reference
    start, accepted, refused, spline = Start(floor.now, here, zeros(len(here)), floor.now), 0.0, 1.0, None
    for _ in range(7):
        share = (accepted + refused) / 2.0
        proposal = Proposal((Point(seconds, tuple((here + share * travel).tolist())),))
        frame = ControlFrame(ControlMode.POSITION, Quality.HIGH, (proposal,))
        found = finish(vetter.vet(frame, start, world, start.dq)).outcome.spline
        accepted, refused, spline = (share, refused, found) if found else (accepted, share, spline)
    return Plan(1, spline, 0.0, 0.0)
