"""One simulated arm: emulated motors on a plant, with a wearer if it is the exoskeleton."""

import ctypes
import math
import struct
from collections.abc import Sequence
from typing import Annotated, Any

from cmvr_es.algorithms.retarget import GRIPPER_CLOSED
from cmvr_es.base.call_graph import Function
from cmvr_es.base.compiled import compiled, entry
from cmvr_es.base.joints import Vector, clamp, zeros
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.sizing import servo_defaults
from cmvr_es.base.records import MAX_ARM_JOINTS, Array, Pointer, Record
from cmvr_es.base.settings.robot import RobotSimulationSettings
from cmvr_es.devices.frames import FD_FLAGS, Batch, CanFrame
from cmvr_es.sim import operator
from cmvr_es.sim.drives import Drives
from cmvr_es.sim.hand import Hand
from cmvr_es.sim.motor import CAN_BR, CLASSIC_BR, ESC_ID, FILTER_HZ, MOTORS, MST_ID, EmulatedMotor
from cmvr_es.sim.operator import Aim, Operator
from cmvr_es.sim.plant import OPENARM_FRICTION, UME_FRICTION, Friction, Plant, SharedWorld
from cmvr_es.sim.scene import Scene, SceneCore
from cmvr_es.sim.scene_model import ROBOT, finger_gap

_SHORTEST_STEP, _LONGEST_STEP = 0.002, 0.0052
"""Seconds. In an 800 Hz loop the physics steps on every second tick, which halves its cost."""
_LONGEST_CATCH_UP = 2.0
"""Seconds. Physics is computed on demand, and after a longer pause the rest of the pause is left out."""
_SWAY_HZ = 0.4
_DRY_FRICTION, _VISCOUS_FRICTION = 0.015, 0.02
"""As shares of a joint's default contact torque, where its model gives none. Assumed."""
_REGISTER_ID = 0x7FF
_FRAME = struct.Struct("<IB3x8s")
"""The start of a `CanFrame`."""


class RigCore(Record):
    """The compiled part of a `Rig`. One thread at a time steps it and gives it frames."""

    motors: Annotated[Array[EmulatedMotor], MAX_ARM_JOINTS]
    count: int
    """Of the motors."""
    is_unpowered: bool
    """The motors are then limp and silent. Any thread may set it."""
    plant: Pointer[Plant]
    hand: Pointer[Hand]
    wearer: Pointer[Operator]
    is_worn: bool
    has_drives: bool
    """In place of `motors`."""
    drives: Drives
    tilt: float
    sway: float
    lean: float
    """Radians forward, of a worn base."""
    has_scene: bool
    scene: Pointer[SceneCore]
    lag: float
    """Seconds by which its time is behind the edge's clock."""
    time: float
    """That the planned steps lead up to. NaN, until it is first told the time."""
    dt: float

    @entry
    def plan(self, now: float) -> int:
        """Returns how many steps of `dt` are due. Take them all."""
        if math.isnan(self.time):
            self.time = now
        if now - self.time < _SHORTEST_STEP:
            return 0
        span = min(now - self.time, _LONGEST_CATCH_UP)
        steps = math.ceil(span / _LONGEST_STEP)
        self.time, self.dt = now, span / steps
        return steps

    @entry
    def step(self, until: float) -> None:
        self.drive(until)
        self.integrate(until)
        self.sense()

    @compiled
    def integrate(self, until: float) -> None:
        if self.has_scene:
            self.scene[0].take_reset()
        self.plant[0].integrate(self.dt)
        if self.has_scene:
            self.scene[0].publish(until + self.lag)

    @compiled
    def advance(self, now: float) -> None:
        for remaining in range(self.plan(now) - 1, -1, -1):
            self.step(now - remaining * self.dt)

    @compiled
    def drive(self, now: float) -> None:
        plant = self.plant[0]
        if self.is_worn:
            self.wearer[0].pull(now, self.dt, plant.pull)
        if self.tilt or self.sway:
            self.lean = self.tilt + self.sway * math.sin(math.tau * _SWAY_HZ * now)
            plant.lean(self.lean)
        if self.has_drives:
            self.drives.drive(now, plant)
        for joint in range(self.count):
            if self.is_unpowered:
                self.motors[joint].trip(0)
            if self.motors[joint].status == 1:
                self.hand[0].release()
            q, dq, kp, kd, torque = self.motors[joint].target(now)
            plant.set_target(joint, q, dq, kp, kd, torque)
        plant.apply()

    @compiled
    def sense(self) -> None:
        plant, share = self.plant[0], 1.0 - math.exp(-2.0 * math.pi * FILTER_HZ * self.dt)
        plant.measure()
        self.hand[0].carry(self.dt, plant)
        for joint in range(self.count):
            self.motors[joint].sense(plant.angles[joint], plant.speeds[joint], plant.torques[joint], share)

    @entry
    def answer(self, now: float, frame: CanFrame, reply: CanFrame) -> bool:
        """Gives one frame to the motors, and returns whether one replied. They speak only when asked."""
        if self.is_unpowered or frame.length != 8 or frame.id > _REGISTER_ID:
            return False
        is_register = frame.id == _REGISTER_ID
        named = frame.data[0] if is_register else frame.id & 0xFF
        for joint in range(self.count - 1, -1, -1):
            motor = self.motors[joint]
            is_fd = motor.registers[CAN_BR] > CLASSIC_BR
            if motor.registers[ESC_ID] == named:
                if not is_register:
                    motor.take_command(now, frame, reply)
                elif not motor.take_register(frame, reply):
                    return False
                reply.id, reply.flags = int(motor.registers[MST_ID]), FD_FLAGS if is_fd else 0
                return True
        return False

    @entry
    def serve(self, now: float, descriptor: int) -> bool:
        return self.drives.serve(now, descriptor, self.plant[0])

    @entry
    def answer_all(self, now: float, frames: Batch, replies: Batch) -> None:
        """Adds to `replies`, which must have the room."""
        for index in range(frames.count):
            if self.answer(now, frames.frames[index], replies.frames[replies.count]):
                replies.count += 1


@entry
def advance_together(one: RigCore, other: RigCore, now: float) -> None:
    """For two arms in one world."""
    other.plan(now)
    for remaining in range(one.plan(now) - 1, -1, -1):
        until = now - remaining * one.dt
        one.drive(until)
        other.drive(until)
        one.integrate(until)
        one.sense()
        other.sense()


RIG_ENTRIES: tuple[Function, ...] = (
    advance_together,
    RigCore.plan,
    RigCore.step,
    RigCore.answer,
    RigCore.answer_all,
    RigCore.serve,
)
"""What `Rig.advance` and `Rig.deliver` need compiled."""


class Rig:
    """`advance` and `deliver` are for a clock that Python keeps. Live, a `Simulator` does their work."""

    def __init__(self, model: ArmModel, plant: Plant, timeout_ms: float, wearer: Operator | None) -> None:
        self.model, self.plant, self.wearer = model, plant, wearer
        self.hand = Hand(model, *_gripper_ends(model, is_worn=wearer is not None))
        self.core = core = RigCore(
            count=len(model.joints) * model.names_motors, is_worn=wearer is not None, time=math.nan
        )
        for name, part in (("plant", plant), ("hand", self.hand), ("wearer", wearer)):
            if part is not None:
                setattr(core, name, ctypes.pointer(part))
        for index, joint in enumerate(model.joints):
            if joint.motor:
                core.motors[index] = EmulatedMotor(MOTORS[joint.motor], index + 1, timeout_ms)
        self.motors = core.motors[: core.count]
        self._frame, self._reply = CanFrame(), CanFrame()
        self._step_due = -math.inf
        self.scene: Scene | None = None
        self.neighbour: Rig | None = None
        """The other arm in its scene."""
        core.sense()

    @property
    def is_enabled(self) -> bool:
        return any(motor.status == 1 for motor in self.motors)

    def wear(self, aim: Aim, grip: float = 1.0) -> None:
        """The wearer leaves their script. `grip` scales how firmly they hold the arm."""
        assert self.wearer is not None
        self.wearer.aim = aim
        self._grip(grip)

    def glide(self, q: Sequence[float], seconds: float, grip: float) -> None:
        """As `wear`, but to one pose, and safe while another thread steps the physics."""
        assert self.wearer is not None
        self.wearer.glide_to(q, seconds)
        self._grip(grip)

    def _grip(self, grip: float) -> None:
        assert self.wearer is not None
        self.wearer.grip = grip
        self.plant.attach_grip(
            tuple(grip * k for k in operator.STIFFNESS), tuple(grip * d for d in operator.DAMPING)
        )

    def advance(self, now: float) -> None:
        core, wearer = self.core, self.wearer
        if self.neighbour:
            advance_together(core, self.neighbour.core, now)
        for remaining in range(core.plan(now) - 1, -1, -1):
            until = now - remaining * core.dt
            if wearer:
                wearer.look()
                if wearer.is_led:
                    wearer.lead(until)
            core.step(until)
        self._step_due = core.time + _SHORTEST_STEP

    def deliver(self, now: float, can_id: int, data: bytes | bytearray) -> tuple[int, bytes] | None:
        """Gives one frame to the motors, and returns the reply."""
        if now >= self._step_due:
            self.advance(now)
        _FRAME.pack_into(self._frame, 0, can_id, len(data), data)
        if not self.core.answer(now, self._frame, self._reply):
            return None
        reply_id, length, payload = _FRAME.unpack_from(self._reply)
        return reply_id, payload[:length]

    def deliver_all(self, now: float, frames: Batch, replies: Batch) -> None:
        if now >= self._step_due:
            self.advance(now)
        self.core.answer_all(now, frames, replies)

    @property
    def replied_in_fd(self) -> bool:
        """Of the last reply that `deliver` gave."""
        return bool(self._reply.flags)

    def truth(self) -> dict[str, Any]:
        """What no sensor on the arm could tell. Safe from any thread."""
        if wearer := self.wearer:
            push = zip(operator.STIFFNESS, wearer.intent, self.motors, strict=True)
            return {"push": [wearer.grip * k * (goal - motor.shaft) for k, goal, motor in push]}
        return {"contact_force_n": self.plant.contact_force}


def _gripper_ends(model: ArmModel, is_worn: bool) -> tuple[float, float]:
    """Its angle when closed, and when open."""
    if is_worn:
        return GRIPPER_CLOSED[model.side], 0.0
    return (0.0, 0.0) if model.gripper is None else (model.upper[model.gripper], model.lower[model.gripper])


def exoskeleton_rig(
    model: ArmModel, scenario: str, gravity: Vector, timeout_ms: float, waits: bool = False
) -> Rig:
    wearer = Operator(model.side, scenario, waits)
    plant = Plant(model, UME_FRICTION, wearer.intent, gravity)
    plant.attach_grip(operator.STIFFNESS, operator.DAMPING)
    return Rig(model, plant, timeout_ms, wearer)


def follower_rig(
    model: ArmModel,
    scene: RobotSimulationSettings,
    timeout_ms: float,
    start: Vector | None = None,
    world: Scene | None = None,
) -> Rig:
    pose = list(scene.start or start or hanging_pose(model))
    if model.gripper is not None and scene.grasped_at is not None:
        pose[model.gripper] = min(pose[model.gripper], scene.grasped_at)
    shared = SharedWorld(world.model, world.data, ROBOT) if world else None
    plant = Plant(
        model, _friction(model), tuple(pose), wall_x=scene.wall_x, payload=scene.payload, shared=shared
    )
    if model.gripper is not None and scene.grasped_at is not None:
        plant.stops[model.gripper, 1] = scene.grasped_at
    rig = Rig(model, plant, timeout_ms, None)
    if world:
        for finger in () if model.gripper is None else ("inner", "outer"):
            world.data.joint(f"{ROBOT}{model.side}_{finger}_finger").qpos = finger_gap(model, pose[-1])
        rig.scene, rig.core.has_scene, rig.core.scene = world, True, ctypes.pointer(world.core)  # type: ignore[assignment]
        world.core.publish(0.0)
    if not model.names_motors:
        is_stiff = (
            model.position_controlled if scene.position_controlled is None else scene.position_controlled
        )
        rig.core.has_drives, rig.core.drives = True, Drives(model, plant, is_stiff)
    return rig


def hanging_pose(model: ArmModel) -> Vector:
    """With its gripper half open."""
    return tuple(
        sum(joint.range) / 2.0 if j == model.gripper else clamp(0.0, *joint.range)
        for j, joint in enumerate(model.joints)
    )


def _friction(model: ArmModel) -> Friction:
    count = len(model.joints)
    if model.names_motors:
        return OPENARM_FRICTION if count == 8 else Friction(zeros(count), (0.1,) * count)
    torques = servo_defaults(model)["servo.contact_torque"]
    each = [
        joint.friction or (_DRY_FRICTION * torque, _VISCOUS_FRICTION * torque)
        for joint, torque in zip(model.joints, torques, strict=True)
    ]
    return Friction(*zip(*each, strict=True))
