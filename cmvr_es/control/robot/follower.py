"""One follower arm within the servo step: gravity feed-forward, bounded contact and tracking checks."""

import math
from typing import Annotated

from cmvr_es.algorithms.drag import Drag, with_default_drag
from cmvr_es.algorithms.payload import as_loaded
from cmvr_es.base.compiled import compiled
from cmvr_es.base.faults import Code, Fault
from cmvr_es.base.joint_records import MotorCommand, Reading
from cmvr_es.base.joints import DriveTraits, Switch, clamp
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import Dynamics
from cmvr_es.base.records import MAX_ARM_JOINTS, ArmJoints, Array, Name, Record
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.control.last_check import LastCheck
from cmvr_es.control.lowering import Lowering
from cmvr_es.control.robot.easing import Easing
from cmvr_es.control.robot.engagement import LEASH
from cmvr_es.control.robot.gate import SafetyGate
from cmvr_es.control.robot.pressing import Pressing
from cmvr_es.control.robot.yielding import Yielding
from cmvr_es.control.tick import ArmOutput

_RELAXING_TIME = 0.5
_FASTEST = 6.0
_FRICTION_SHARE, _MOST_HELP = 0.5, 0.05
"""Of the friction that the reference's speed implies, this share is fed forward, up to this share of the
bound."""
_SLOW, _BLOCKED = 0.6, 0.8
"""An arm is leaning on something while its reference is under these rad/s, and a spring over this share."""
_PATIENCE = 0.2
"""Seconds for which a joint must be wrong before it is a fault; an impact is over sooner."""


class _Joint(Record):
    name: Name
    kp: float
    kd: float
    contact_torque: float
    holding_torque: float
    fastest: float
    """rad/s that the model is told, whatever the backend reports."""
    was_driven: bool


class Follower(Record):
    count: int
    first: int
    """The index of this arm's first joint among all the robot's."""
    gripper: int
    joints: Annotated[Array[_Joint], MAX_ARM_JOINTS]
    max_error: float
    measures_torque: bool
    """And should give what it is asked for."""
    unsensed: int
    """A maker's gripper, which decides its own force and reports none; or -1."""
    yields: bool
    yielding: Yielding
    pressing: Pressing
    bounds: ArmJoints
    push: ArmJoints
    body: Dynamics
    drag: Drag
    easing: Easing
    speed: ArmJoints
    support: ArmJoints
    effort: ArmJoints
    firmness: float
    """0 bounds the force at the holding torque, and 1 at the contact torque."""
    wrong_since: float
    switch: Switch
    energised: bool
    """Its motors may be enabled, and are ours to disable."""
    enabling: bool
    wanted: MotorCommand
    check: LastCheck

    def __init__(
        self, model: ArmModel, robot: RobotSettings, first: int, effort_verified: bool, drives: DriveTraits
    ) -> None:
        servo, arm = robot.servo, robot.arm(model.side)
        self.count = self.wanted.count = len(model.joints)
        self.first, self.gripper = first, -1 if model.gripper is None else model.gripper
        for j, name in enumerate(model.joint_names):
            # A stop must not drop what the gripper holds.
            holding = servo.contact_torque[j] if j == self.gripper else servo.holding_torque[j]
            fastest = max(_FASTEST, 1.5 * servo.max_velocity[j])
            self.joints[j] = _Joint(name, servo.kp[j], servo.kd[j], servo.contact_torque[j], holding, fastest)
        self.max_error, self.measures_torque, self.wrong_since = (
            servo.max_tracking_error,
            effort_verified and not drives.position_controlled,
            math.inf,
        )
        self.body, self.drag = Dynamics(as_loaded(model, arm)), Drag(with_default_drag(arm, model))
        self.yields = drives.position_controlled and drives.senses_torque
        self.unsensed = self.gripper if drives.has_brakes else -1
        self.yielding, self.pressing = Yielding(model, servo), Pressing(model, servo)
        self.check, self.easing = LastCheck.for_follower(model, robot), Easing(model, robot)

    @compiled
    def sense(self, now: float, reading: Reading, gate: SafetyGate, fault: Fault) -> bool:
        """Returns whether the arm has a fault."""
        for j in range(self.count):
            speed, fastest = reading.dq[j], self.joints[j].fastest
            # What is not finite is passed on, for the last check to deny.
            self.speed[j] = clamp(speed, -fastest, fastest) if math.isfinite(speed) else speed
        self.body.steady_torque(reading.q, self.speed)
        self.support = self.body.torque
        for j in range(self.count):
            self.effort[j] = reading.torque[j] - self.support[j]
        if self.yields:
            self.drag.smooth(self.effort, now, self.count)
        self.drag.remove(self.effort, now, reading, self.body, self.support)
        self.enabling = self.enabling and reading.busy
        settled = self._seat_loose_joints(reading, gate)
        cause = reading.fault if reading.fault.code else self.check.denial
        if cause.code:
            fault.copy_within(cause, 0)
            return True
        if not settled:
            return False
        self.wrong_since = min(self.wrong_since, now) if self._is_off_track(reading, fault) else math.inf
        return now - self.wrong_since >= _PATIENCE

    @compiled
    def _seat_loose_joints(self, reading: Reading, gate: SafetyGate) -> bool:
        """A joint that begins to be driven holds where it is, and an adopted gripper keeps its squeeze.

        Returns whether the same joints are driven as before.
        """
        settled, loose = True, False
        for j in range(self.count):
            joint, driven, q = self.joints[j], reading.driven[j], reading.q[j]
            if driven and not joint.was_driven and j == self.gripper:
                q += clamp(reading.torque[j], 0.0, LEASH * joint.contact_torque) / joint.kp
            if not (joint.was_driven and driven):
                gate.seat(self.first + j, q)
                loose = True
            settled, joint.was_driven = settled and joint.was_driven == driven, driven
        self.energised = self.energised or (loose and reading.driven_count() > 0)
        return settled

    @compiled
    def _is_off_track(self, reading: Reading, fault: Fault) -> bool:
        """Contact is no fault: a blocked joint still gives the torque that it is asked for."""
        obeyed = self.check.passed
        for j in range(self.count):
            if reading.driven[j] and obeyed.kp[j] > 0.0:
                joint, error = self.joints[j], obeyed.q[j] - reading.q[j]
                if abs(error) > self.max_error:
                    return fault.set(Code.OFF_REFERENCE, joint.name, abs(error), self.max_error)
                asked = (
                    obeyed.kp[j] * error + obeyed.kd[j] * (obeyed.dq[j] - reading.dq[j]) + obeyed.torque[j]
                )
                is_measured = self.measures_torque and j != self.unsensed
                if is_measured and abs(asked - reading.torque[j]) > 0.5 * joint.contact_torque:
                    return fault.set(Code.WRONG_TORQUE, joint.name, reading.torque[j], asked)
        return False

    @compiled
    def abandon_torque_on(self, reading: Reading) -> None:
        """A stop that comes while the arm is being enabled leaves it disabled."""
        if (self.enabling or self.switch == Switch.TORQUE_ON) and not reading.driven_count():
            self.switch = Switch.TORQUE_OFF

    @compiled
    def forgive_tracking_error(self, reading: Reading, gate: SafetyGate) -> None:
        """After a clear, a joint that was pushed far away holds where it now is."""
        for j in range(self.count):
            if not abs(gate.reference()[self.first + j] - reading.q[j]) <= self.max_error:
                gate.seat(self.first + j, reading.q[j])

    @compiled
    def servo(self, reading: Reading, gate: SafetyGate, engaged: bool, dt: float) -> None:
        """Softens kp where the force is at its bound. Moving the reference instead would break its limits."""
        self.firmness = clamp(self.firmness + (dt if engaged else -dt) / _RELAXING_TIME, 0.0, 1.0)
        is_slow, is_blocked = True, False
        for j in range(self.count):
            joint, goal = self.joints[j], gate.reference()[self.first + j]
            bound = joint.holding_torque + self.firmness * (joint.contact_torque - joint.holding_torque)
            self.bounds[j] = bound = min(bound, self.easing.joints[j].bound)
            speed = gate.reference_speed()[self.first + j]
            friction = clamp(
                _FRICTION_SHARE * self.drag.friction(j, speed), -_MOST_HELP * bound, _MOST_HELP * bound
            )
            self.wanted.set_joint(j, goal, speed, joint.kp, joint.kd, self.support[j] + friction)
            if j != self.gripper:
                is_slow = is_slow and abs(speed) < _SLOW
                is_blocked = is_blocked or joint.kp * abs(goal - reading.q[j]) > _BLOCKED * bound
        inertial = gate.accelerating_torque(self.first, reading, is_slow and is_blocked, dt)
        for j in range(self.count):
            self.wanted.torque[j] += inertial[j]
        self._bound_contact(reading, is_slow, dt)

    @compiled
    def _bound_contact(self, reading: Reading, is_slow: bool, dt: float) -> None:
        wanted, push = self.wanted, self.push
        for j in range(self.count):
            if j != self.gripper and self.yields:
                self.bounds[j] *= self.pressing.strength
        if self.yields and reading.all_driven():
            self.yielding.step(self.effort, self.bounds, reading.q, wanted, dt)
        else:
            self.yielding.reset()
        for j in range(self.count):
            error = wanted.q[j] - reading.q[j]
            if wanted.kp[j] * abs(error) > self.bounds[j]:
                wanted.kp[j] = self.bounds[j] / abs(error)
            if j != self.gripper:
                wanted.kp[j] *= self.pressing.strength
            push[j] = self.effort[j] if self.yields else wanted.kp[j] * error
        self.pressing.step(self.body, push, is_slow, dt)

    @compiled
    def lower(self, now: float, reading: Reading, lowering: Lowering) -> None:
        for j in range(self.count):
            self.joints[j].was_driven = False  # So that the reference follows the arm down.
        lowering.command(now, reading, self.support, self.wanted)

    @compiled
    def output(self, reading: Reading, is_lowering: bool, dt: float, output: ArmOutput) -> None:
        output.command = self.check.screen(self.wanted, reading, is_lowering, dt)
        output.switch, self.switch = self.switch, Switch.NONE
        if output.switch == Switch.TORQUE_ON or output.switch == Switch.TORQUE_OFF:
            self.energised = self.enabling = output.switch == Switch.TORQUE_ON
