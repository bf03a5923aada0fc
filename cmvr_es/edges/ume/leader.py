"""One exoskeleton arm within the haptic tick: compensation, feedback, the guard and retargeting."""

from enum import Enum, auto

from cmvr_es.algorithms.controllers.ume_legacy import GroupErrors, Moments, UmeLegacyAlgorithm
from cmvr_es.algorithms.effort import MomentSolver, group_errors
from cmvr_es.algorithms.retarget import Retargeter, Target
from cmvr_es.base.joints import ArmOutput, ArmReading, ServoCommand, Switch, Vector, zeros
from cmvr_es.base.messages import State
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.control.guard import WearerGuard
from cmvr_es.control.haptics import HapticCoordinator
from cmvr_es.control.lowering import Lowering
from cmvr_es.control.modes import Drive
from cmvr_es.control.oscillation import OscillationDetector

_SPRING_RAMP = 0.1
"""Seconds."""


class Phase(Enum):
    OFF = auto()
    ENABLING = auto()
    COMPENSATING = auto()
    DAMPING = auto()
    LOWERING = auto()


class Leader:
    def __init__(self, model: ArmModel, follower: ArmModel, settings: UmeSettings, first: int) -> None:
        """`first` is the index of this arm's first joint in the session's vectors."""
        loop, feedback, count = settings.loop, settings.feedback, len(model.joints)
        self.phase = Phase.OFF
        self.switch: Switch | None = None
        self.haptics = HapticCoordinator(feedback)
        spring = {"max_torque": feedback.gate_max_torque, "ramp_in_s": _SPRING_RAMP}
        self.spring = HapticCoordinator(feedback.model_copy(update=spring))
        """Toward the robot's reference, while its Safety Gate holds that back."""
        self._loop, self._feedback = loop, feedback
        self._joints = slice(first, first + count)
        self._none = zeros(count)
        self._algorithm = UmeLegacyAlgorithm(model, loop.gravity, feedback.gain, feedback.max_torque)
        closed = settings.arm(model.side).gripper_closed
        self._retargeter = Retargeter(model, follower, loop.max_target_speed, closed)
        self._moments = MomentSolver(follower)
        self._guard = WearerGuard(settings.guard, model.side)
        self._oscillation = OscillationDetector(feedback.max_torque)
        self._names = model.joint_names
        self._support = self._assistance = self._none
        self._level = self._damping = 0.0
        self._lowering: Lowering | None = None
        self._felt: tuple[State, Moments, GroupErrors] | None = None

    def sense(self, reading: ArmReading) -> None:
        compensation = self._algorithm.compensation(reading.q, reading.dq)
        self._support, self._assistance = compensation.dynamics, compensation.assistance
        if self.phase is Phase.ENABLING and not reading.busy:
            self.phase = Phase.COMPENSATING if all(reading.driven) else Phase.OFF

    def torque_on(self) -> None:
        if self.phase is Phase.OFF:
            self.phase, self.switch = Phase.ENABLING, Switch.TORQUE_ON

    def react(self, now: float, drive: Drive) -> None:
        if self.phase is Phase.ENABLING or (drive is Drive.LOWER and self.phase is Phase.OFF):
            self._disable()
        elif drive is Drive.LOWER and self.phase is not Phase.LOWERING:
            self.phase = Phase.LOWERING
            self._lowering = Lowering(now, 2.0 * self._loop.ramp_s, self._loop.damping)
        elif drive is Drive.DAMP and self.phase is Phase.COMPENSATING:
            self.phase = Phase.DAMPING

    def seed(self, reading: ArmReading, state: State) -> None:
        self._retargeter.seed(self._algorithm.body, reading.q, state.q[self._joints])

    def target(self, reading: ArmReading, dt: float) -> Target:
        return self._retargeter.step(self._algorithm.body, reading.q, reading.dq, dt)

    def feel(self, state: State, round_trip: float, dt: float) -> None:
        if self._felt is None or self._felt[0] is not state:  # State comes less often than ticks.
            q = state.q[self._joints]
            moments = self._moments.moments(q, state.effort[self._joints])
            self._felt = (state, moments, group_errors(state.reference[self._joints], q))
        self.haptics.feel(self._algorithm.feedback(*self._felt[1:]), round_trip, dt)

    def feel_gate(self, state: State, target: Vector, dt: float) -> None:
        """`target` is our own newest, so that the link's delay is not inside this loop."""
        feedback, reference = self._feedback, state.reference[self._joints]
        errors = zip(feedback.gate_stiffness, target[self._joints], reference, strict=True)
        moments = self._moments.moments(reference, tuple([k * (goal - x) for k, goal, x in errors]))
        self.spring.feel(self._algorithm.reaction(moments, (1.0,) * 4, feedback.gate_max_torque), 0.0, dt)

    @property
    def felt(self) -> Vector:
        if not self.spring.level:
            return self.haptics.torque
        return tuple([a + b for a, b in zip(self.haptics.torque, self.spring.torque, strict=True)])

    def oscillating_joint(self, now: float, reading: ArmReading) -> str | None:
        joint = self._oscillation.oscillating_joint(now, reading.q, reading.dq, self.felt)
        return None if joint is None else self._names[joint]

    def servo(self, now: float, reading: ArmReading, dt: float) -> ArmOutput:
        step = dt / self._loop.ramp_s
        if self.phase is Phase.COMPENSATING:
            self._level = min(1.0, self._level + step)
        elif self.phase in (Phase.DAMPING, Phase.LOWERING):
            self._level, self._damping = max(0.0, self._level - step), min(1.0, self._damping + step)
            if self._lowering and self._lowering.finished(now, reading):
                self._disable()
        gain, none = self._loop.compensation_gain, self._none
        support = self._support if gain == 1.0 else tuple([gain * torque for torque in self._support])
        active = [gain * help_ + felt for help_, felt in zip(self._assistance, self.felt, strict=True)]
        torque = self._guard.step(reading.q, reading.dq, support, active, self._level, dt)
        kd = tuple([self._damping * kd for kd in self._loop.damping]) if self._damping else none
        switch, self.switch = self.switch, None
        return ArmOutput(ServoCommand(none, none, none, kd, torque), switch)

    def _disable(self) -> None:
        self.phase, self.switch, self._lowering = Phase.OFF, Switch.TORQUE_OFF, None
        self._level = self._damping = 0.0
        self._guard.reset()
