"""The exoskeleton's haptic step."""

from collections.abc import Sequence
from dataclasses import dataclass

from cmvr_es.base.joints import ArmReading, Switch, joined
from cmvr_es.base.messages import RobotMode, UmeMode
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.control.haptics import effort_problem
from cmvr_es.control.modes import MOTORS_DISABLED, Cause, Control, Drive, Interlock, Latch
from cmvr_es.edges.samples import Inputs, Order, Outputs
from cmvr_es.edges.ume.leader import Leader, Phase
from cmvr_es.edges.ume.samples import Intent, RobotView, UmeStatus

_LONGEST_STEP = 4
"""In periods. After a longer gap, ramps and rate limits go on from where they were, and do not leap."""


@dataclass
class _Engagement:
    session: str
    number: int
    accepted: bool = False
    aligned: bool = False
    oscillation: str | None = None


class UmeTick:
    def __init__(
        self, settings: UmeSettings, models: Sequence[ArmModel], followers: Sequence[ArmModel]
    ) -> None:
        self._leaders = [
            Leader(model, follower, settings, index * settings.joint_count)
            for index, (model, follower) in enumerate(zip(models, followers, strict=True))
        ]
        self._period = 1.0 / settings.loop.rate_hz
        self._command_period = 1.0 / settings.link.command_rate_hz
        self._watchdog = settings.link.watchdog_ms / 1000.0
        self._stale_after = settings.feedback.stale_after_ms / 1000.0
        self._interlock = Interlock()
        self._engagement: _Engagement | None = None
        self._engagements = 0
        self._intent = Intent()
        self._command_due = 0.0
        self._faulted = [False] * len(self._leaders)
        self._readings: tuple[ArmReading, ...] = ()
        self._stepped_at: float | None = None
        self._exiting = False
        self._let_go: str | None = None
        """Why the hold-to-run pedal does not count as held."""

    def step(self, now: float, inputs: Inputs[RobotView]) -> Outputs[UmeStatus]:
        elapsed = self._period if self._stepped_at is None else now - self._stepped_at
        dt, self._stepped_at = min(elapsed, _LONGEST_STEP * self._period), now
        self._readings, view = inputs.readings, inputs.link
        arms = list(zip(self._leaders, inputs.readings, strict=True))
        for index, (leader, reading) in enumerate(arms):
            leader.sense(reading)
            if reading.fault and not self._faulted[index]:
                self._stop(now, Cause.FAULT, reading.fault, only=leader)
            self._faulted[index] = reading.fault is not None
        if inputs.exiting and not self._exiting:
            self._exiting = True
            self._stop(now, Cause.TORQUE_OFF, "ume-edge is exiting")
        self._let_go = inputs.deadman.reason if now >= inputs.deadman.until else None
        if self._let_go and self._engagement:
            self._stop(now, Cause.RELEASED, self._let_go)
        refusals = tuple([self._obey(now, order, view) for order in inputs.orders])

        if self._engagement and (problem := self._follow_robot(now, self._engagement, view)):
            self._stop(now, Cause.RELEASED, problem)
        self._feel_gate(now, view, dt)
        feedback_problem = self._feed_back(now, view, dt)
        outputs = tuple([leader.servo(now, reading, dt) for leader, reading in arms])
        if self._engagement and now >= self._command_due:
            self._aim(now, self._engagement)

        finished = self._exiting and all(leader.phase is Phase.OFF for leader in self._leaders)
        switching = any([output.switch for output in outputs])
        return Outputs(outputs, self._status(switching, feedback_problem), refusals, finished)

    def _follow_robot(self, now: float, engagement: _Engagement, view: RobotView) -> str | None:
        """Returns why the engagement is over, if it is."""
        if view.session != engagement.session or view.state is None:
            return f"link lost: {view.problem}"
        if view.released and view.released.engagement == engagement.number:
            return view.released.reason
        if problem := self._silence(now, view):
            return problem
        if view.state.engagement == engagement.number:
            engagement.accepted = True
            engagement.aligned = engagement.aligned or view.state.mode is RobotMode.FOLLOWING
        elif engagement.accepted:
            return "the robot is no longer following"
        return None

    def _silence(self, now: float, view: RobotView) -> str | None:
        """Checked here as well as in the link's own watchdog, which cannot run while Trio is stalled."""
        if now - view.received_at >= self._watchdog:
            return f"link watchdog: no state for {self._watchdog * 1000:g} ms"
        if self._engagement and view.state and view.state.age >= self._watchdog:
            return f"the robot has not measured its joints for {view.state.age * 1000:.0f} ms"
        return None

    def _feel_gate(self, now: float, view: RobotView, dt: float) -> None:
        """It needs no effort, since nothing is being touched; only a fresh state."""
        state, engagement = view.state, self._engagement
        feels = engagement and engagement.aligned and not engagement.oscillation and self._intent.q
        fresh = state and now - view.received_at + view.held_up + state.age <= self._stale_after
        for leader in self._leaders:
            if state and state.held_back and feels and fresh:
                leader.feel_gate(state, self._intent.q, dt)
            elif leader.spring.level:
                leader.spring.fade(dt)

    def _feed_back(self, now: float, view: RobotView, dt: float) -> str | None:
        """Returns why an engaged wearer is feeling nothing, if they are not."""
        state, engagement, problem = view.state, self._engagement, None
        if state and engagement and engagement.aligned:
            age = now - view.received_at + view.held_up
            problem = engagement.oscillation or effort_problem(state, age, self._stale_after)
            if problem is None:
                for leader, reading in zip(self._leaders, self._readings, strict=True):
                    leader.feel(state, view.round_trip, dt)
                    if joint := leader.oscillating_joint(now, reading):
                        engagement.oscillation = self._interlock.reason = (
                            f"oscillation at {joint}: feedback is off until the next engage. "
                            "Lower feedback.gain, or the link's delay"
                        )
                return None
        for leader in self._leaders:
            leader.haptics.fade(dt)
        return problem

    def _aim(self, now: float, engagement: _Engagement) -> None:
        """Retargets only in the ticks whose result is sent."""
        dt = min(now - self._intent.sampled_at, _LONGEST_STEP * self._command_period)
        targets = [leader.target(r, dt) for leader, r in zip(self._leaders, self._readings, strict=True)]
        q, dq = joined([target.q for target in targets]), joined([target.dq for target in targets])
        self._intent = Intent(engagement.session, engagement.number, "", self._intent.estops, now, q, dq)
        self._command_due = max(self._command_due, now - self._period) + self._command_period

    def _stop(self, now: float, cause: Cause, reason: str, only: Leader | None = None) -> None:
        reaction = self._interlock.stop(cause, reason)
        self._engagement = None
        self._intent = Intent(reason=reason, estops=self._intent.estops + (cause is Cause.ESTOP))
        for leader in self._leaders:
            if reaction.latch is Latch.ESTOP:
                leader.haptics.cut()
                leader.spring.cut()
            if cause is not Cause.RELEASED:
                leader.react(now, reaction.exoskeleton if only in (None, leader) else Drive.STAY)

    def _obey(self, now: float, order: Order, view: RobotView) -> str | None:
        match order.control:
            case Control.ESTOP if order.session:
                self._stop(now, Cause.PEER_ESTOP, order.reason)
            case Control.ESTOP:
                self._stop(now, Cause.ESTOP, order.reason or "estop given at the exoskeleton")
            case Control.DISENGAGE if self._engagement:
                self._stop(now, Cause.RELEASED, order.reason or "disengage given at the exoskeleton")
            case Control.TORQUE_OFF:
                self._stop(now, Cause.TORQUE_OFF, "torque-off given at the exoskeleton")
            case Control.TORQUE_ON:
                if refusal := self._refuse_power():
                    return refusal
                for leader in self._leaders:
                    leader.torque_on()
            case Control.ENGAGE if not self._engagement:
                return self._engage(now, view)
            case Control.CLEAR if self._interlock.latch:
                return self._clear(now)
        return None

    def _engage(self, now: float, view: RobotView) -> str | None:
        if refusal := self._refuse_power():
            return refusal
        if any(leader.phase is not Phase.COMPENSATING for leader in self._leaders):
            return MOTORS_DISABLED
        if view.session is None or view.state is None:
            return f"no session with the robot: {view.problem}"
        if problem := self._silence(now, view) or self._let_go:
            return problem
        for leader, reading in zip(self._leaders, self._readings, strict=True):
            leader.seed(reading, view.state)
        self._engagements += 1
        self._engagement = _Engagement(view.session, self._engagements)
        self._command_due = now - self._period / 2.0
        return None

    def _clear(self, now: float) -> str | None:
        if any(leader.phase is Phase.LOWERING or leader.switch for leader in self._leaders):
            return "the arm is still ramping down: try again in a second"
        self._interlock.clear()
        self._faulted = [False] * len(self._leaders)
        for leader in self._leaders:
            leader.switch = Switch.CLEAR
            if leader.phase is Phase.DAMPING:  # Clearing must not bring compensation back.
                leader.react(now, Drive.LOWER)
        return None

    def _refuse_power(self) -> str | None:
        if refusal := self._interlock.refusal():
            return refusal
        if self._exiting or any(leader.phase is Phase.LOWERING for leader in self._leaders):
            return "the arm is still ramping down: try again in a second"
        if any(r.busy for r in self._readings) or any(leader.switch for leader in self._leaders):
            return "the motors are being checked: try again"
        return None

    def _status(self, switching: bool, feedback_problem: str | None) -> UmeStatus:
        leaders, engagement = self._leaders, self._engagement
        phases = [leader.phase for leader in leaders]
        if latch := self._interlock.latch:
            mode = UmeMode(latch)
        elif engagement:
            mode = UmeMode.ENGAGED if engagement.aligned else UmeMode.ALIGNING
        else:
            powered = Phase.COMPENSATING in phases or Phase.LOWERING in phases
            mode = UmeMode.FLOATING if powered else UmeMode.PASSIVE
        waiting = bool(engagement and not engagement.accepted) or (Phase.LOWERING in phases and not latch)
        return UmeStatus(
            mode,
            self._interlock.reason,
            switching or waiting or any([reading.busy for reading in self._readings]),
            self._readings,
            self._intent,
            tuple([leader.felt for leader in leaders]),
            leaders[0].haptics.level * leaders[0].haptics.delay_scale,
            feedback_problem,
        )
