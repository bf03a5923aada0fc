"""The robot's servo step: the safe servo executor, and the only way to its motors."""

import math
from collections.abc import Sequence

from cmvr_es.base.joints import ArmReading, Switch, joined
from cmvr_es.base.messages import ClientKind, ErrorCode, EstopInput, RobotMode
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.control.gate import SafetyGate
from cmvr_es.control.lowering import Lowering
from cmvr_es.control.modes import MOTORS_DISABLED, Cause, Control, Drive, Interlock, Latch
from cmvr_es.edges.robot.engagement import Engagement, EngagementEndedError
from cmvr_es.edges.robot.execution import TrajectoryTracker
from cmvr_es.edges.robot.follower import Follower
from cmvr_es.edges.robot.lease import Permit
from cmvr_es.edges.robot.samples import Authority, Ended, Estopped, Halted, RobotStatus
from cmvr_es.edges.robot.teleoperation import Teleoperation
from cmvr_es.edges.samples import Inputs, Order, Outputs

_NEVER_HALTED = Halted()


class RobotTick:
    def __init__(
        self, settings: RobotSettings, models: Sequence[ArmModel], rate_hz: float, effort_verified: bool
    ) -> None:
        self._settings, self._period, self._effort_verified = settings, 1.0 / rate_hz, effort_verified
        self._followers = [
            Follower(model, settings, index * len(model.joints), effort_verified)
            for index, model in enumerate(models)
        ]
        self._gate = SafetyGate(settings, models, self._period)
        self._limiter = self._gate.limiter
        self._fault = ErrorCode.NONE
        self._pressed: str | None = None
        """Why the external emergency stop counts as pressed."""
        self._interlock = Interlock()
        self._engagement: Engagement | None = None
        self._ended, self._estopped = Ended(), Estopped()
        self._lowering: Lowering | None = None
        self._readings: tuple[ArmReading, ...] = ()
        self._exiting = False
        self._stepped_at = -math.inf

    def step(self, now: float, inputs: Inputs[Authority]) -> Outputs[RobotStatus]:
        dt, self._stepped_at = now - self._stepped_at, now
        self._readings, self._exiting, permit = inputs.readings, inputs.exiting, inputs.link.permit
        arms, limiter = list(zip(self._followers, inputs.readings, strict=True)), self._limiter
        for follower, reading in arms:
            if (fault := follower.sense(now, reading, limiter)) and not self._interlock.latch:
                self._fault = ErrorCode.DEVICE if reading.fault else ErrorCode.TRACKING
                self._stop(now, Cause.FAULT, fault)
        self._pressed = inputs.deadman.reason if now >= inputs.deadman.until else None
        if self._pressed and self._interlock.latch is not Latch.ESTOP:
            self._obey(now, Order(Control.ESTOP, self._pressed), permit)
        refusals = tuple([self._obey(now, order, permit) for order in inputs.orders])
        finished = inputs.exiting and self._wind_down(now)

        if not self._follow(now, inputs.link, dt):
            limiter.brake(dt)

        if lowering := self._lowering:
            if all(lowering.finished(now, reading) for reading in inputs.readings):
                self._lowering = None
                for follower in self._followers:
                    follower.switch = Switch.TORQUE_OFF
            outputs = [follower.lower(now, reading, lowering) for follower, reading in arms]
        else:
            engaged = self._engagement is not None
            outputs = [follower.servo(reading, limiter, engaged, dt) for follower, reading in arms]
        switching = any([output.switch for output in outputs])
        return Outputs(tuple(outputs), self._status(switching), refusals, finished)

    def _follow(self, now: float, authority: Authority, dt: float) -> bool:
        """Returns whether the reference has taken its step. If not, it must brake."""
        permit = authority.permit
        if self._engagement and self._engagement.permit != permit:
            self._stop(now, Cause.RELEASED, f"a {permit.kind} took over" if permit else authority.reason)
        if permit and permit.epoch > self._ended.epoch and not self._engagement:
            if refusal := self._refuse_motion():
                self._ended = Ended(permit.epoch, f"the robot refused: {refusal}")
            else:
                kind = TrajectoryTracker if permit.kind is ClientKind.PLANNER else Teleoperation
                self._engagement = kind(now, permit, self._settings, self._followers, self._gate)
        if not (engagement := self._engagement):
            return False
        q, dq = joined([r.q for r in self._readings]), joined([r.dq for r in self._readings])
        aim = None
        try:
            if (aim := engagement.aim(now, authority.setpoint, q, dq)) and (
                hit := self._gate.track(now, *aim, dt)
            ):
                engagement.interrupt(hit.finding)
        except EngagementEndedError as ended:
            self._stop(now, Cause.RELEASED, str(ended))
        return aim is not None

    def _stop(self, now: float, cause: Cause, reason: str) -> None:
        reaction = self._interlock.stop(cause, reason)
        if self._engagement:
            self._ended, self._engagement = Ended(self._engagement.permit.epoch, reason), None
        if reaction.follower is Drive.LOWER:
            servo = self._settings.servo
            self._lowering = self._lowering or Lowering(now, servo.lowering_s, servo.lowering_kd)
        elif reaction.latch is Latch.ESTOP and not self._exiting:
            self._lowering = None  # Sinking is motion too.
        if reaction.latch:
            for follower, reading in zip(self._followers, self._readings, strict=True):
                follower.abandon_torque_on(reading)

    def _obey(self, now: float, order: Order, permit: Permit | None) -> str | None:
        match order.control:
            case Control.ESTOP:
                reason = order.reason or "estop given at the robot"
                self._estopped = Estopped(self._estopped.number + 1, reason, order.session)
                self._stop(now, Cause.PEER_ESTOP if order.session else Cause.ESTOP, reason)
            case Control.DISENGAGE if permit and permit.epoch > self._ended.epoch:
                # Not only the engagement's: a permit that has just come would begin one later in this tick.
                self._stop(now, Cause.RELEASED, reason := "disengage given at the robot")
                self._ended = Ended(permit.epoch, reason)
            case Control.TORQUE_OFF:
                self._stop(now, Cause.TORQUE_OFF, "torque-off given at the robot")
            case Control.TORQUE_ON:
                return self._torque_on()
            case Control.ENGAGE:
                return self._refuse_motion() or "only the client can engage: send engage at the exoskeleton"
            case Control.CLEAR if self._pressed:
                return f"{self._pressed}: mend that first"
            case Control.CLEAR if self._interlock.latch:
                self._interlock.clear()
                for follower, reading in zip(self._followers, self._readings, strict=True):
                    follower.forgive_tracking_error(reading, self._limiter)
                    follower.switch = follower.switch or Switch.CLEAR
        return None

    def _torque_on(self) -> str | None:
        if refusal := self._refuse_power():
            return refusal
        for follower, reading in zip(self._followers, self._readings, strict=True):
            if not all(reading.driven):
                follower.switch = Switch.TORQUE_ON
        return None

    def _refuse_power(self) -> str | None:
        if self._exiting or self._lowering:
            return "the arm is being lowered: wait until it is passive"
        if any(r.busy for r in self._readings) or any(follower.switch for follower in self._followers):
            return self._interlock.refusal() or "the motors are being checked: try again"
        return self._interlock.refusal()

    def _refuse_motion(self) -> str | None:
        driven = all(all(reading.driven) for reading in self._readings)
        return self._refuse_power() or (None if driven else MOTORS_DISABLED)

    def _wind_down(self, now: float) -> bool:
        """Returns whether the edge may now exit."""
        if self._engagement:
            self._stop(now, Cause.RELEASED, "robot-edge is exiting")
        if self._lowering or not self._limiter.at_rest or any(reading.busy for reading in self._readings):
            return False
        if self._settings.hardware.on_exit == "hold" or not any(f.energised for f in self._followers):
            return True
        self._stop(now, Cause.TORQUE_OFF, "robot-edge is exiting")
        return False

    def _mode(self) -> RobotMode:
        if latch := self._interlock.latch:
            return RobotMode(latch)
        if self._engagement and self._engagement.mode:
            return self._engagement.mode
        if self._lowering or not self._limiter.at_rest:
            return RobotMode.STOPPING
        return RobotMode.HOLDING if any(any(r.driven) for r in self._readings) else RobotMode.PASSIVE

    def _status(self, switching: bool) -> RobotStatus:
        readings = self._readings
        healthy = self._interlock.latch is not Latch.FAULT and all(
            [all(r.driven) and not r.fault for r in readings]
        )
        return RobotStatus(
            self._mode(),
            self._interlock.reason,
            switching or any([reading.busy for reading in readings]),
            readings,
            self._engagement.permit if self._engagement else None,
            self._ended,
            self._estopped,
            self._limiter.q,
            joined([follower.effort for follower in self._followers]),
            self._effort_verified and healthy,
            self._limiter.at_rest,
            self._gate.finding(self._stepped_at),
            self._engagement.halted if self._engagement else _NEVER_HALTED,
            {None: ErrorCode.NONE, Latch.FAULT: self._fault, Latch.ESTOP: ErrorCode.ESTOP}[
                self._interlock.latch
            ],
            self._estop_input(),
        )

    def _estop_input(self) -> EstopInput:
        if self._settings.gate.estop_input is None:
            return EstopInput.ABSENT
        return EstopInput.PRESSED if self._pressed else EstopInput.RELEASED
