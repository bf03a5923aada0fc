"""One follower arm within the servo tick: gravity feed-forward, bounded contact and tracking checks."""

from cmvr_es.algorithms.drag import Drag
from cmvr_es.algorithms.effort import external_effort
from cmvr_es.algorithms.payload import as_loaded
from cmvr_es.base.joints import ArmOutput, ArmReading, ServoCommand, Switch, Vector, zeros
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import RigidBody
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.control.contact import ContactBound, TrackingMonitor
from cmvr_es.control.limiter import Limiter
from cmvr_es.control.lowering import Lowering


class Follower:
    def __init__(self, model: ArmModel, robot: RobotSettings, first: int, measures_torque: bool) -> None:
        """`first` is the index of this arm's first joint among all the robot's."""
        count, settings, arm = len(model.joints), robot.servo, robot.arm(model.side)
        self.model = model
        self.joints = slice(first, first + count)
        self.contact = ContactBound(settings, model.gripper)
        self.effort: Vector = zeros(count)
        self.switch: Switch | None = None
        self.energised = False
        """Its motors may be enabled, and are ours to disable."""
        self._enabling = False
        self._settings = settings
        self._gripper = model.gripper
        self._body = RigidBody(as_loaded(model, arm))
        self._drag = Drag(arm, self._body) if arm.friction or arm.rotor_inertia else None
        self._tracking = TrackingMonitor(settings, model.joint_names, measures_torque)
        self._dynamics = zeros(count)
        self._driven = self._none_driven = (False,) * count
        self._command = ServoCommand(*[zeros(count)] * 5)

    def sense(self, now: float, reading: ArmReading, limiter: Limiter) -> str | None:
        """Returns the arm's fault, if it has one."""
        self._dynamics = self._body.torque(reading.q, reading.dq)
        self.effort = external_effort(reading.torque, self._dynamics)
        if self._drag:
            self.effort = self._drag.remove(self.effort, now, reading, self._dynamics)
        self._enabling = self._enabling and reading.busy
        settled = self._driven == reading.driven
        if not (settled and all(reading.driven)):
            self._seat_loose_joints(reading, limiter)
            self.energised = self.energised or any(reading.driven)
        self._driven = reading.driven
        return reading.fault or (self._tracking.fault(now, reading, self._command) if settled else None)

    def _seat_loose_joints(self, reading: ArmReading, limiter: Limiter) -> None:
        """A joint that begins to be driven holds where it is, and an adopted gripper keeps its squeeze."""
        for joint, (before, driven, q) in enumerate(
            zip(self._driven, reading.driven, reading.q, strict=True)
        ):
            if driven and not before and joint == self._gripper:
                q += max(
                    0.0, min(reading.torque[joint] / self._settings.kp[joint], self.contact.leash[joint])
                )
            if not (before and driven):
                limiter.seat(self.joints.start + joint, q)

    def abandon_torque_on(self, reading: ArmReading) -> None:
        """A stop that comes while the arm is being enabled leaves it disabled."""
        if (self._enabling or self.switch is Switch.TORQUE_ON) and not any(reading.driven):
            self.switch = Switch.TORQUE_OFF

    def forgive_tracking_error(self, reading: ArmReading, limiter: Limiter) -> None:
        """After a clear, a joint that was pushed far away holds where it now is."""
        for joint, (goal, q) in enumerate(zip(limiter.q[self.joints], reading.q, strict=True)):
            if abs(goal - q) > self._settings.max_tracking_error:
                limiter.seat(self.joints.start + joint, q)

    def servo(self, reading: ArmReading, limiter: Limiter, engaged: bool, dt: float) -> ArmOutput:
        reference = limiter.q[self.joints]
        kp = self.contact.stiffness(reference, reading.q, engaged, dt)
        return self._output(
            ServoCommand(reference, limiter.dq[self.joints], kp, self._settings.kd, self._dynamics)
        )

    def lower(self, now: float, reading: ArmReading, lowering: Lowering) -> ArmOutput:
        self._driven = self._none_driven  # So that the reference follows the arm down.
        return self._output(lowering.command(now, reading.q, self._dynamics))

    def _output(self, command: ServoCommand) -> ArmOutput:
        switch, self.switch, self._command = self.switch, None, command
        if switch in (Switch.TORQUE_ON, Switch.TORQUE_OFF):
            self.energised = self._enabling = switch is Switch.TORQUE_ON
        return ArmOutput(command, switch)
