"""The exoskeleton's haptic step."""

import math
from collections.abc import Sequence
from typing import Annotated

from cmvr_es.algorithms.controllers.ume_legacy import JOINTS
from cmvr_es.base.compiled import compiled, entry
from cmvr_es.base.errors import InputError
from cmvr_es.base.faults import Code, Fault
from cmvr_es.base.joints import Switch
from cmvr_es.base.messages import RobotMode, UmeMode
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.records import MAX_ARMS, NO_TEXT, Array, Name, Record
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.control.modes import Cause, Control, Drive, Interlock, Latch
from cmvr_es.control.tick import Order, Tick
from cmvr_es.control.ume.attitude import Attitude
from cmvr_es.control.ume.haptics import effort_problem
from cmvr_es.control.ume.leader import Leader, Phase
from cmvr_es.control.ume.records import UmeTick

_LONGEST_STEP = 4
"""In periods. After a longer gap, ramps and rate limits go on from where they were, and do not leap."""
_EVERY_ARM = -1
_AFTERMATH = 0.1
"""Seconds after a stall in which a fault is its doing, such as a motor's TIMEOUT. A later one is news."""


class _Engagement(Record):
    active: bool
    session: str
    number: int
    accepted: bool
    aligned: bool
    oscillation: Fault


class UmeController(Record):
    """Fill the inputs of `io`, call `step`, and read its outputs."""

    io: UmeTick
    place: Name
    period: float
    command_period: float
    watchdog: float
    stale_after: float
    stepped_at: float
    stalled_at: float
    command_due: float
    exiting: bool
    interlock: Interlock
    why: Fault
    """Room to describe a stop."""
    attitude: Attitude
    engagement: _Engagement
    leaders: Annotated[Array[Leader], MAX_ARMS]

    def __init__(
        self, settings: UmeSettings, models: Sequence[ArmModel], followers: Sequence[ArmModel]
    ) -> None:
        self.io.tick, self.place, self.interlock = Tick(len(models)), "exoskeleton", Interlock()
        self.period, self.command_period = 1.0 / settings.loop.rate_hz, 1.0 / settings.link.command_rate_hz
        self.watchdog, self.stale_after = (
            settings.link.watchdog_ms / 1000.0,
            settings.feedback.stale_after_ms / 1000.0,
        )
        self.stepped_at, self.attitude, first = -math.inf, Attitude(settings), 0
        for arm, (model, follower) in enumerate(zip(models, followers, strict=True)):
            self.leaders[arm] = Leader(model, follower, settings, first)
            first += len(follower.joints)
        kinds = {leader.coupling.follows_pose for leader in self.leaders[: len(models)]}
        if len(kinds) > 1 or (settings.pedal and settings.pedal.hold_to_clutch and True not in kinds):
            raise InputError(
                'retargeting.mode: an arm that copies joints can share no clutch. Set it to "pose", or use two '
                "followers of one kind and no pedal.hold_to_clutch."
            )

    @entry
    def step(self) -> None:
        tick, engagement, why = self.io.tick, self.engagement, self.why
        elapsed = tick.time - self.stepped_at if math.isfinite(self.stepped_at) else self.period
        dt, self.stepped_at = min(elapsed, _LONGEST_STEP * self.period), tick.time
        if self.attitude.has_imu:
            self._turn_gravity(dt)
        for arm in range(tick.arm_count):
            self._sense(arm)
        if tick.exiting and not self.exiting:
            self.exiting = why.set(Code.UME_EXITING)
            self._stop(Cause.TORQUE_OFF, why)
        if engagement.active and self._has_let_go(why):
            self._stop(Cause.RELEASED, why)
        for index in range(tick.order_count):
            tick.refusals[index].clear()
            self._obey(tick.orders[index], tick.refusals[index])

        if engagement.active and self._has_lost_the_robot(why):
            self._stop(Cause.RELEASED, why)
        self._feel_gate(dt)
        self._feed_back(dt)
        for arm in range(tick.arm_count):
            self.leaders[arm].servo(tick.time, tick.readings[arm], dt, tick.arms[arm])
        if engagement.active and tick.time >= self.command_due:
            self._aim()
        self._report()

    @compiled
    def _turn_gravity(self, dt: float) -> None:
        tick, attitude = self.io.tick, self.attitude
        attitude.step(tick.time, self.io.imu, self._arms_in(Phase.OFF) < tick.arm_count, dt)
        for arm in range(tick.arm_count):
            self.leaders[arm].algorithm.body.set_gravity(attitude.gravity)
        if attitude.problem.code and self.engagement.active:
            self._stop(Cause.RELEASED, attitude.problem)

    @compiled
    def _sense(self, arm: int) -> None:
        leader, reading = self.leaders[arm], self.io.tick.readings[arm]
        leader.sense(reading)
        stalled = reading.fault.code == Code.LOCAL_WATCHDOG and reading.all_driven()
        if stalled and not leader.stalled:
            self.stalled_at = self.io.tick.time
            self._stop(Cause.STALLED, reading.fault, arm)
        leader.stalled = stalled
        fault = reading.fault if reading.fault.code and not stalled else leader.check.denial
        if fault.code and not leader.faulted:
            only_stalled = self.interlock.reason.code == Code.LOCAL_WATCHDOG
            if only_stalled and self.io.tick.time - self.stalled_at > _AFTERMATH:
                self.interlock.reason = fault
            self._stop(Cause.FAULT, fault, arm)
        leader.faulted = fault.code != Code.NONE
        self.interlock.notice(self.io.tick.time, arm, leader.faulted or stalled, reading.driven_count())

    @compiled
    def _arms_in(self, phase: Phase) -> int:
        count = 0
        for arm in range(self.io.tick.arm_count):
            count += 1 if self.leaders[arm].phase == phase else 0
        return count

    @compiled
    def _has_switch_pending(self) -> bool:
        pending = False
        for arm in range(self.io.tick.arm_count):
            pending = pending or self.leaders[arm].switch != Switch.NONE
        return pending

    @compiled
    def _has_let_go(self, why: Fault) -> bool:
        """The hold-to-run pedal counts as let go unless it has lately been seen held."""
        tick = self.io.tick
        return tick.time >= tick.deadman.until and why.set(Code.TEXT, text=tick.deadman.reason)

    @compiled
    def _has_lost_the_robot(self, why: Fault) -> bool:
        view, engagement = self.io.robot, self.engagement
        if view.session != engagement.session or not view.state.count:
            return why.set(Code.LINK_LOST, text=view.problem)
        if view.has_released and view.released_engagement == engagement.number:
            return why.set(Code.TEXT, text=view.released_because)
        if self._is_silent(why):
            return True
        if view.state.engagement != engagement.number:
            return engagement.accepted and why.set(Code.ROBOT_NOT_FOLLOWING)
        engagement.accepted, engagement.aligned = (
            True,
            engagement.aligned or view.state.mode == RobotMode.FOLLOWING,
        )
        return False

    @compiled
    def _is_silent(self, why: Fault) -> bool:
        """Checked here as well as in the link's own watchdog, which cannot run while Trio is stalled."""
        view = self.io.robot
        if self.io.tick.time - view.received_at >= self.watchdog:
            return why.set(Code.NO_STATE, bound=self.watchdog)
        if self.engagement.active and view.state.age >= self.watchdog:
            return why.set(Code.ROBOT_NOT_MEASURING, value=view.state.age, bound=self.watchdog)
        return False

    @compiled
    def _view_age(self) -> float:
        return self.io.tick.time - self.io.robot.received_at + self.io.robot.held_up

    @compiled
    def _feel_gate(self, dt: float) -> None:
        """It needs no effort, since nothing is being touched; only a fresh state."""
        state, engagement, target = self.io.robot.state, self.engagement, self.io.outputs.intent.target
        feels = (
            engagement.active and engagement.aligned and not engagement.oscillation.code and target.count > 0
        )
        for arm in range(self.io.tick.arm_count):
            if feels and state.held_back and self._view_age() + state.age <= self.stale_after:
                self.leaders[arm].feel_gate(state, target.q, dt)
            else:
                self.leaders[arm].spring.fade(dt)

    @compiled
    def _feed_back(self, dt: float) -> None:
        tick, view, engagement, problem = (
            self.io.tick,
            self.io.robot,
            self.engagement,
            self.io.outputs.feedback_problem,
        )
        feels = engagement.active and engagement.aligned
        if feels and engagement.oscillation.code:
            problem.copy_within(engagement.oscillation, 0)
        else:
            problem.set(
                effort_problem(view.state, self._view_age(), self.stale_after) if feels else Code.NONE
            )
        for arm in range(tick.arm_count):
            leader = self.leaders[arm]
            if not feels or problem.code:
                leader.haptics.fade(dt)
                continue
            leader.feel(view.state, tick.readings[arm], view.round_trip, dt)
            joint = leader.oscillating_joint(tick.time, tick.readings[arm])
            if joint >= 0:
                engagement.oscillation.set(Code.OSCILLATION, leader.check.joints[joint].name)
                self.interlock.reason = engagement.oscillation

    @compiled
    def _aim(self) -> None:
        """Retargets only in the ticks whose result is sent."""
        tick, intent = self.io.tick, self.io.outputs.intent
        dt = min(tick.time - intent.sampled_at, _LONGEST_STEP * self.command_period)
        for arm in range(tick.arm_count):
            self.leaders[arm].aim(tick.readings[arm], dt, intent.target)
        intent.session, intent.engagement = self.engagement.session, self.engagement.number
        intent.number, intent.sampled_at = intent.number + 1, tick.time
        intent.reason.clear()
        self.command_due = max(self.command_due, tick.time - self.period) + self.command_period

    @compiled
    def _stop(self, cause: Cause, reason: Fault, only: int = _EVERY_ARM) -> None:
        reaction, intent = self.interlock.stop(cause, reason), self.io.outputs.intent
        self.engagement.active = False
        intent.session, intent.engagement, intent.sampled_at, intent.target.count = NO_TEXT, 0, 0.0, 0
        intent.number, intent.reason = intent.number + 1, reason
        if cause == Cause.ESTOP:
            intent.estops, intent.is_estopped = intent.estops + 1, True
        for arm in range(self.io.tick.arm_count):
            leader = self.leaders[arm]
            if reaction.latch == Latch.ESTOP:
                leader.haptics.cut()
                leader.spring.cut()
            if cause != Cause.RELEASED:
                affected = only == _EVERY_ARM or only == arm
                leader.react(self.io.tick.time, reaction.exoskeleton if affected else Drive.STAY)

    @compiled
    def _obey(self, order: Order, refusal: Fault) -> None:
        control, why = order.control, self.why
        if control == Control.ESTOP:
            if not why.say(order.reason):
                why.about(self.place, Code.TEXT if order.session else Code.ESTOP_GIVEN)
            self._stop(Cause.PEER_ESTOP if order.session else Cause.ESTOP, why)
        elif control == Control.DISENGAGE and self.engagement.active:
            if not why.say(order.reason):
                why.about(self.place, Code.DISENGAGE_GIVEN)
            self._stop(Cause.RELEASED, why)
        elif control == Control.TORQUE_OFF:
            why.about(self.place, Code.TORQUE_OFF_GIVEN)
            self._stop(Cause.TORQUE_OFF, why)
        elif control == Control.TORQUE_ON and not self._refuses_power(refusal):
            for arm in range(self.io.tick.arm_count):
                self.leaders[arm].torque_on()
        elif control == Control.ENGAGE and not self.engagement.active and not self._refuses_engaging(refusal):
            self._engage()
        elif control == Control.CLEAR and self.interlock.latch:
            self._clear(refusal)
        elif control == Control.CLUTCH or control == Control.UNCLUTCH:
            self._clutch(control == Control.CLUTCH, refusal)

    @compiled
    def _clutch(self, is_clutched: bool, refusal: Fault) -> None:
        if not self.leaders[0].coupling.follows_pose:
            refusal.set(Code.NO_CLUTCH)
        elif is_clutched and not self.engagement.active:
            refusal.set(Code.NOT_ENGAGED)
        else:
            for arm in range(self.io.tick.arm_count):
                self.leaders[arm].coupling.is_clutched = is_clutched

    @compiled
    def _refuses_engaging(self, why: Fault) -> bool:
        view = self.io.robot
        if self._refuses_power(why):
            return True
        if self._arms_in(Phase.COMPENSATING) < self.io.tick.arm_count:
            return why.set(Code.MOTORS_DISABLED)
        if not view.session or not view.state.count:
            return why.set(Code.NO_SESSION, text=view.problem)
        return self._is_silent(why) or self._has_let_go(why)

    @compiled
    def _engage(self) -> None:
        tick, engagement = self.io.tick, self.engagement
        for arm in range(tick.arm_count):
            self.leaders[arm].seed(tick.readings[arm], self.io.robot.state)
        engagement.active, engagement.session, engagement.number = (
            True,
            self.io.robot.session,
            engagement.number + 1,
        )
        engagement.accepted = engagement.aligned = False
        engagement.oscillation.clear()
        self.command_due = tick.time - self.period / 2.0

    @compiled
    def _clear(self, refusal: Fault) -> None:
        if self.interlock.refuses_clear(self.io.tick.time, refusal):
            return
        if self._arms_in(Phase.LOWERING) or self._has_switch_pending():
            refusal.set(Code.RAMPING_DOWN)
            return
        self.interlock.clear()
        intent = self.io.outputs.intent
        intent.number, intent.is_estopped = intent.number + 1, False
        for arm in range(self.io.tick.arm_count):
            leader = self.leaders[arm]
            leader.faulted, leader.stalled, leader.switch = False, False, Switch.CLEAR
            if leader.phase == Phase.DAMPING:  # Clearing must not bring compensation back.
                leader.react(self.io.tick.time, Drive.LOWER)

    @compiled
    def _refuses_power(self, why: Fault) -> bool:
        if self.interlock.refuses(why):
            return True
        if self.attitude.problem.code:
            why.copy_within(self.attitude.problem, 0)
            return True
        if self.exiting or self._arms_in(Phase.LOWERING):
            return why.set(Code.RAMPING_DOWN)
        return (self.io.tick.is_busy() or self._has_switch_pending()) and why.set(Code.MOTORS_BUSY)

    @compiled
    def _report(self) -> None:
        tick, outputs, engagement, latch = (
            self.io.tick,
            self.io.outputs,
            self.engagement,
            self.interlock.latch,
        )
        lowering = self._arms_in(Phase.LOWERING) > 0
        if latch:
            outputs.mode = UmeMode.FAULT if latch == Latch.FAULT else UmeMode.ESTOP
        elif engagement.active:
            outputs.mode = UmeMode.ENGAGED if engagement.aligned else UmeMode.ALIGNING
        else:
            outputs.mode = (
                UmeMode.FLOATING if lowering or self._arms_in(Phase.COMPENSATING) else UmeMode.PASSIVE
            )
        waiting = (engagement.active and not engagement.accepted) or (lowering and not latch)
        tick.reason, tick.settling = self.interlock.reason, waiting or tick.is_switching() or tick.is_busy()
        tick.finished = self.exiting and self._arms_in(Phase.OFF) == tick.arm_count
        outputs.feedback_level = self.leaders[0].haptics.gain()
        outputs.is_clutched = engagement.active and self.leaders[0].coupling.is_clutched
        outputs.warning = self.attitude.problem
        for arm in range(tick.arm_count):
            if engagement.active:
                self.leaders[arm].coupling.falls_short(outputs.warning)
            for joint in range(JOINTS):
                outputs.feedback[arm * JOINTS + joint] = self.leaders[arm].felt(joint)
