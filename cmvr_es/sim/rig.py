"""One simulated arm: emulated motors on a plant, with a wearer if it is the exoskeleton."""

import math
from typing import Any

from cmvr_es.algorithms.retarget import GRIPPER_CLOSED
from cmvr_es.base.joints import Vector, clamp, zeros
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.settings.robot import RobotSimulationSettings
from cmvr_es.sim import operator
from cmvr_es.sim.hand import Hand
from cmvr_es.sim.motor import ESC_ID, FILTER_HZ, MOTORS, MST_ID, EmulatedMotor
from cmvr_es.sim.operator import Operator
from cmvr_es.sim.plant import OPENARM_FRICTION, UME_FRICTION, Friction, Plant

_SHORTEST_STEP, _LONGEST_STEP = 0.002, 0.0052
"""Seconds. In an 800 Hz loop the physics steps on every second tick, which halves its cost."""
_LONGEST_CATCH_UP = 2.0
"""Seconds. Physics is computed on demand, and after a longer pause the rest of the pause is left out."""


class Rig:
    def __init__(self, model: ArmModel, plant: Plant, timeout_ms: float, wearer: Operator | None) -> None:
        self.model, self.plant, self.wearer = model, plant, wearer
        self.motors = [
            EmulatedMotor(MOTORS[joint.motor], number, timeout_ms)
            for number, joint in enumerate(model.joints, start=1)
        ]
        self.hand = Hand(model, *_gripper_ends(model, is_worn=wearer is not None))
        self._time: float | None = None
        self._step_due = -math.inf
        self._sense(0.0)
        self.reindex()

    def reindex(self) -> None:
        """Call after changing a motor's ESC_ID."""
        self._by_id = {int(motor.registers[ESC_ID]): motor for motor in self.motors}

    @property
    def is_enabled(self) -> bool:
        return any(motor.status == 1 for motor in self.motors)

    def advance(self, now: float) -> None:
        if self._time is None:
            self._time = now
        if now - self._time < _SHORTEST_STEP:
            return
        span = min(now - self._time, _LONGEST_CATCH_UP)
        steps = math.ceil(span / _LONGEST_STEP)
        dt, self._time, self._step_due = span / steps, now, now + _SHORTEST_STEP
        if self.hand.is_holding and self.is_enabled:
            self.hand.release()
        for remaining in range(steps - 1, -1, -1):
            time = now - remaining * dt
            pull = self.wearer.pull(time, dt) if self.wearer else None
            self.plant.step(dt, [motor.target(time) for motor in self.motors], pull)
            self.hand.carry(dt, self.plant.q, self.plant.dq)
            self._sense(dt)

    def deliver(self, now: float, can_id: int, data: bytes | bytearray) -> tuple[int, bytes] | None:
        """Gives one frame to the motors, and returns the reply. They speak only when asked."""
        if now >= self._step_due:
            self.advance(now)
        is_register = can_id == 0x7FF
        if len(data) != 8 or not (motor := self._by_id.get(data[0] if is_register else can_id & 0xFF)):
            return None
        reply = motor.on_register(data) if is_register else motor.on_command(now, data)
        return None if reply is None else (int(motor.registers[MST_ID]), reply)

    def truth(self) -> dict[str, Any]:
        """What no sensor on the arm could tell. Safe from any thread."""
        if self.wearer:
            push = zip(operator.STIFFNESS, self.wearer.intent, self.motors, strict=True)
            return {"push": [stiffness * (goal - motor.shaft) for stiffness, goal, motor in push]}
        return {"contact_force_n": self._contact_force}

    def _sense(self, dt: float) -> None:
        plant, share = self.plant, 1.0 - math.exp(-math.tau * FILTER_HZ * dt)
        self._contact_force = plant.contact_force
        for motor, q, dq, torque in zip(
            self.motors, plant.q.tolist(), plant.dq.tolist(), plant.motor_torque.tolist(), strict=True
        ):
            motor.sense(q, dq, torque, share)


def _gripper_ends(model: ArmModel, is_worn: bool) -> tuple[float, float]:
    """Its angle when closed, and when open."""
    if is_worn:
        return GRIPPER_CLOSED[model.side], 0.0
    return (0.0, 0.0) if model.gripper is None else (model.upper[model.gripper], model.lower[model.gripper])


def exoskeleton_rig(model: ArmModel, scenario: str, gravity: Vector, timeout_ms: float) -> Rig:
    wearer = Operator(model.side, scenario)
    plant = Plant(model, UME_FRICTION, wearer.intent, gravity)
    plant.attach_grip(operator.STIFFNESS, operator.DAMPING)
    return Rig(model, plant, timeout_ms, wearer)


def follower_rig(model: ArmModel, scene: RobotSimulationSettings, timeout_ms: float) -> Rig:
    """It starts hanging at rest, with its gripper half open."""
    count = len(model.joints)
    pose = [clamp(0.0, *joint.range) for joint in model.joints]
    if model.gripper is not None:
        pose[model.gripper] = sum(model.joints[model.gripper].range) / 2.0
        if scene.grasped_at is not None:
            pose[model.gripper] = min(pose[model.gripper], scene.grasped_at)
    friction = OPENARM_FRICTION if count == 8 else Friction(zeros(count), (0.1,) * count)
    plant = Plant(model, friction, tuple(pose), wall_x=scene.wall_x, payload=scene.payload)
    if model.gripper is not None and scene.grasped_at is not None:
        plant.stops[model.gripper, 1] = scene.grasped_at
    return Rig(model, plant, timeout_ms, None)
