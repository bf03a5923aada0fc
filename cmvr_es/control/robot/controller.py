"""The robot's servo step: the safe servo executor, and the only way to its motors."""

import math
from collections.abc import Sequence
from typing import Annotated

from cmvr_es.algorithms.obstacles import Obstacles
from cmvr_es.base.compiled import compiled, entry
from cmvr_es.base.faults import REFUSED, STILL_PRESSED, Code, Fault
from cmvr_es.base.joints import PLAIN_MOTORS, DriveTraits, Switch
from cmvr_es.base.messages import ClientKind, ErrorCode, EstopInput, RobotMode
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.proposals import Verdict
from cmvr_es.base.records import MAX_ARMS, NO_TEXT, Array, Name, Record
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.control.lowering import Lowering
from cmvr_es.control.modes import Cause, Control, Drive, Interlock, Latch
from cmvr_es.control.robot.engagement import Engagement
from cmvr_es.control.robot.follower import Follower
from cmvr_es.control.robot.gate import SafetyGate
from cmvr_es.control.robot.records import Guidance, RobotTick
from cmvr_es.control.robot.teleoperation import Teleoperation
from cmvr_es.control.robot.trajectory import TrajectoryTracker
from cmvr_es.control.tick import Order, Tick


class RobotController(Record):
    """Fill the inputs of `io` and `guidance`, call `step`, and read the outputs of `io`."""

    io: RobotTick
    place: Name
    effort_verified: bool
    holds_on_exit: bool
    has_brakes: bool
    has_estop_input: bool
    link_watchdog: float
    planner_watchdog: float
    stepped_at: float
    interlock: Interlock
    error: ErrorCode
    why: Fault
    """Room to describe a stop or a refusal."""
    lowering: Lowering
    followers: Annotated[Array[Follower], MAX_ARMS]
    engagement: Engagement
    teleoperation: Teleoperation
    tracker: TrajectoryTracker
    inherited: Obstacles
    gate: SafetyGate
    guidance: Guidance

    def __init__(
        self,
        settings: RobotSettings,
        models: Sequence[ArmModel],
        rate_hz: float,
        effort_verified: bool,
        drives: DriveTraits = PLAIN_MOTORS,
    ) -> None:
        servo = settings.servo
        self.io.tick, self.place, self.effort_verified = Tick(len(models)), "robot", effort_verified
        self.holds_on_exit, self.has_brakes = settings.hardware.on_exit == "hold", drives.has_brakes
        self.has_estop_input = settings.gate.estop_input is not None
        self.link_watchdog, self.planner_watchdog = (
            settings.link.watchdog_ms / 1000.0,
            settings.planner.watchdog,
        )
        self.stepped_at, self.interlock = -math.inf, Interlock()
        self.lowering = Lowering(servo.lowering_s, servo.lowering_kd)
        for arm, model in enumerate(models):
            self.followers[arm] = Follower(model, settings, arm * len(model.joints), effort_verified, drives)
        self.engagement, self.teleoperation = Engagement(servo, models), Teleoperation(servo)
        self.tracker = TrajectoryTracker(servo.resume_tolerance)
        self.gate = SafetyGate(settings, models, 1.0 / rate_hz)

    @entry
    def step(self) -> None:
        tick, why = self.io.tick, self.why
        dt, self.stepped_at = tick.time - self.stepped_at, tick.time
        for arm in range(tick.arm_count):
            reading = tick.readings[arm]
            self.gate.sense(tick.time, arm, reading, self.followers[arm].check.passed, dt)
            has_fault = self.followers[arm].sense(tick.time, reading, self.gate, why)
            self.interlock.notice(tick.time, arm, has_fault, reading.driven_count())
            if has_fault and not self.interlock.latch:
                self.error = ErrorCode.DEVICE if reading.fault.code else ErrorCode.TRACKING
                self._stop(Cause.FAULT, why)
        if self._is_pressed() and self.interlock.latch != Latch.ESTOP:
            self._estop(tick.deadman.reason, NO_TEXT)
        for index in range(tick.order_count):
            tick.refusals[index].clear()
            self._obey(tick.orders[index], tick.refusals[index])
        tick.finished = tick.exiting and self._wind_down()
        aimed = self._follow(dt)
        if not aimed:
            self.gate.brake(dt)
        self._ease(aimed, dt)
        self._command_arms(dt)
        self._report()

    @compiled
    def _is_pressed(self) -> bool:
        """The external emergency stop counts as pressed unless it has lately been seen released."""
        return self.io.tick.time >= self.io.tick.deadman.until

    @compiled
    def _follow(self, dt: float) -> bool:
        """Returns whether the reference has taken its step. If not, it must brake."""
        tick, slot, engagement, gate = self.io.tick, self.io.slot, self.engagement, self.gate
        self._change_hands()
        if not engagement.permit.epoch:
            return False
        for arm in range(tick.arm_count):
            reading, first = tick.readings[arm], self.followers[arm].first
            for j in range(reading.count):
                engagement.joints[first + j].q, engagement.joints[first + j].dq = reading.q[j], reading.dq[j]
        if engagement.permit.kind == ClientKind.PLANNER:
            aimed = self.tracker.aim(tick.time, slot, self.guidance, engagement, gate)
            if aimed and gate.track(tick.time, engagement.aim, dt, is_vetted=True):
                self.tracker.interrupt(self.guidance, gate.in_the_way)
        else:
            # What the last planner saw is still there, though nobody is keeping it up to date.
            self.inherited.drop_expired(tick.time)
            gate.clearance.surround(self.inherited, 0.0)
            aimed = self.teleoperation.aim(tick.time, slot.setpoint, engagement, gate)
            if aimed and gate.track(tick.time, engagement.aim, dt):
                self.teleoperation.interrupt(engagement, gate.in_the_way.fault)
        if engagement.over.code:
            self._stop(Cause.RELEASED, engagement.over)
        return aimed

    @compiled
    def _change_hands(self) -> None:
        """Ends an engagement whose permit has left the slot, and begins one for a permit that has come."""
        now, permit, engagement, why = self.io.tick.time, self.io.slot.permit, self.engagement, self.why
        outputs, is_planner = self.io.outputs, permit.kind == ClientKind.PLANNER
        if engagement.permit.epoch and engagement.permit.epoch != permit.epoch:
            why.set(Code.PLANNER_TOOK_OVER if is_planner else Code.TELEOPERATOR_TOOK_OVER)
            self._stop(Cause.RELEASED, why if permit.epoch else self.io.slot.reason)
        if engagement.permit.epoch or permit.epoch <= outputs.ended_epoch:
            return
        if self._refuses_motion(why):
            outputs.ended_epoch = permit.epoch
            outputs.ended_because.copy_within(why, REFUSED)
            return
        engagement.begin(now, permit, self.planner_watchdog if is_planner else self.link_watchdog)
        self.tracker.begin(now)
        if not is_planner:
            self.inherited = self.guidance.obstacles
            self.teleoperation.begin(now)

    @compiled
    def _ease(self, aimed: bool, dt: float) -> None:
        tick, outputs = self.io.tick, self.io.outputs
        outputs.strain.clear()
        for arm in range(tick.arm_count):
            follower, reading = self.followers[arm], tick.readings[arm]
            if aimed or self.lowering.active or not reading.driven_count():
                follower.easing.reset()
            else:
                follower.easing.step(reading, follower.check.passed, follower.body, dt)
            if follower.easing.strain.code:
                outputs.strain = follower.easing.strain

    @compiled
    def _command_arms(self, dt: float) -> None:
        tick, lowering = self.io.tick, self.lowering
        # An arm with brakes is not lowered. It comes to rest, and they hold it.
        is_lowering = lowering.active and not self.has_brakes
        lowered = lowering.active and (is_lowering or self.gate.at_rest())
        for arm in range(tick.arm_count):
            lowered = lowered and lowering.finished(tick.time, tick.readings[arm], self.has_brakes)
        for arm in range(tick.arm_count):
            follower, reading = self.followers[arm], tick.readings[arm]
            if is_lowering:
                follower.lower(tick.time, reading, lowering)
            else:
                follower.servo(reading, self.gate, self.engagement.permit.epoch > 0, dt)
            if lowered:
                follower.switch, lowering.active = Switch.TORQUE_OFF, False
            follower.output(reading, is_lowering, dt, tick.arms[arm])

    @compiled
    def _stop(self, cause: Cause, reason: Fault) -> None:
        tick, outputs, permit = self.io.tick, self.io.outputs, self.engagement.permit
        reaction = self.interlock.stop(cause, reason)
        if permit.epoch:
            outputs.ended_epoch, outputs.ended_because, permit.epoch = permit.epoch, reason, 0
        if reaction.follower == Drive.LOWER:
            self.lowering.begin(tick.time)
        elif reaction.latch == Latch.ESTOP and not tick.exiting:
            self.lowering.active = False  # Sinking is motion too.
        if reaction.latch:
            for arm in range(tick.arm_count):
                self.followers[arm].abandon_torque_on(tick.readings[arm])

    @compiled
    def _estop(self, reason: str, session: str) -> None:
        outputs = self.io.outputs
        outputs.estops, outputs.estop_session = outputs.estops + 1, session
        if not outputs.estop_reason.say(reason):
            outputs.estop_reason.about(self.place, Code.ESTOP_GIVEN)
        self._stop(Cause.PEER_ESTOP if session else Cause.ESTOP, outputs.estop_reason)

    @compiled
    def _obey(self, order: Order, refusal: Fault) -> None:
        tick, outputs, control, why = self.io.tick, self.io.outputs, order.control, self.why
        if control == Control.ESTOP:
            self._estop(order.reason, order.session)
        elif control == Control.DISENGAGE and self.io.slot.permit.epoch > outputs.ended_epoch:
            # Not only the engagement's: a permit that has just come would begin one later in this tick.
            why.about(self.place, Code.DISENGAGE_GIVEN)
            self._stop(Cause.RELEASED, why)
            outputs.ended_epoch, outputs.ended_because = self.io.slot.permit.epoch, why
        elif control == Control.TORQUE_OFF:
            why.about(self.place, Code.TORQUE_OFF_GIVEN)
            self._stop(Cause.TORQUE_OFF, why)
        elif control == Control.TORQUE_ON and not self._refuses_power(refusal):
            for arm in range(tick.arm_count):
                if not tick.readings[arm].all_driven():
                    self.followers[arm].switch = Switch.TORQUE_ON
        elif control == Control.ENGAGE and not self._refuses_motion(refusal):
            refusal.set(Code.ENGAGE_AT_ROBOT)
        elif control == Control.CLUTCH or control == Control.UNCLUTCH:
            refusal.set(Code.NOT_ENGAGED)
        elif control == Control.CLEAR and self._is_pressed():
            why.say(tick.deadman.reason)
            refusal.copy_within(why, STILL_PRESSED)
        elif (
            control == Control.CLEAR
            and self.interlock.latch
            and not self.interlock.refuses_clear(tick.time, refusal)
        ):
            self.interlock.clear()
            for arm in range(tick.arm_count):
                follower = self.followers[arm]
                follower.forgive_tracking_error(tick.readings[arm], self.gate)
                follower.switch = Switch.CLEAR if follower.switch == Switch.NONE else follower.switch

    @compiled
    def _refuses_power(self, why: Fault) -> bool:
        tick = self.io.tick
        if tick.exiting or self.lowering.active:
            return why.set(Code.BEING_LOWERED)
        busy = tick.is_busy()
        for arm in range(tick.arm_count):
            busy = busy or self.followers[arm].switch != Switch.NONE
        return self.interlock.refuses(why) or (busy and why.set(Code.MOTORS_BUSY))

    @compiled
    def _refuses_motion(self, why: Fault) -> bool:
        driven = True
        for arm in range(self.io.tick.arm_count):
            driven = driven and self.io.tick.readings[arm].all_driven()
        return self._refuses_power(why) or (not driven and why.set(Code.MOTORS_DISABLED))

    @compiled
    def _wind_down(self) -> bool:
        """Returns whether the edge may now exit."""
        tick, energised = self.io.tick, False
        self.why.set(Code.ROBOT_EXITING)
        if self.engagement.permit.epoch:
            self._stop(Cause.RELEASED, self.why)
        if self.lowering.active or not self.gate.at_rest() or tick.is_busy():
            return False
        for arm in range(tick.arm_count):
            energised = energised or self.followers[arm].energised
        if self.holds_on_exit or not energised:
            return True
        self._stop(Cause.TORQUE_OFF, self.why)
        return False

    @compiled
    def _mode(self, any_driven: bool) -> RobotMode:
        if self.interlock.latch:
            return RobotMode.FAULT if self.interlock.latch == Latch.FAULT else RobotMode.ESTOP
        if self.engagement.permit.epoch and self.engagement.mode != RobotMode.HOLDING:
            return self.engagement.mode
        if self.lowering.active or not self.gate.at_rest():
            return RobotMode.STOPPING
        return RobotMode.HOLDING if any_driven else RobotMode.PASSIVE

    @compiled
    def _report(self) -> None:
        io, latch = self.io, self.interlock.latch
        tick, outputs, healthy, driven = io.tick, io.outputs, latch != Latch.FAULT, 0
        for arm in range(tick.arm_count):
            follower, reading = self.followers[arm], tick.readings[arm]
            healthy, driven = (
                healthy and reading.all_driven() and not reading.fault.code,
                driven + reading.driven_count(),
            )
            for j in range(follower.count):
                outputs.effort[follower.first + j] = follower.effort[j]
        tick.reason, tick.settling = self.interlock.reason, tick.is_switching() or tick.is_busy()
        outputs.mode, outputs.permit = self._mode(driven > 0), self.engagement.permit
        outputs.reference, outputs.at_rest = self.gate.reference(), self.gate.at_rest()
        outputs.effort_valid = self.effort_verified and healthy
        outputs.gate = self.gate.recent_intervention(tick.time)
        outputs.halted_run, outputs.halted_because = self.tracker.halted_run, self.tracker.halted_because
        if not outputs.permit.epoch:
            outputs.halted_run, outputs.halted_because.verdict = 0, Verdict.PASS
        outputs.error = ErrorCode.ESTOP if latch == Latch.ESTOP else self.error if latch else ErrorCode.NONE
        if self.has_estop_input:
            outputs.estop_input = EstopInput.PRESSED if self._is_pressed() else EstopInput.RELEASED
        is_guided = io.slot.has_planner and self.guidance.epoch == io.slot.permit.epoch
        io.guidance_number = self.guidance.number if is_guided else 0
