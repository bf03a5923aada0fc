"""One exoskeleton arm within the haptic step: compensation, feedback, the guard and retargeting."""

from enum import Enum, auto

from cmvr_es.algorithms.controllers.ume_legacy import JOINTS, UmeLegacyAlgorithm
from cmvr_es.base.compiled import compiled
from cmvr_es.base.joint_records import MotorCommand, Reading, Target
from cmvr_es.base.joints import Switch, clamp
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.records import ArmJoints, Floats, Record
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.control.last_check import LastCheck
from cmvr_es.control.lowering import Lowering
from cmvr_es.control.modes import Drive
from cmvr_es.control.tick import ArmOutput
from cmvr_es.control.ume.coupling import GRIPPER, Coupling
from cmvr_es.control.ume.grasp import GraspSpring
from cmvr_es.control.ume.guard import WearerGuard
from cmvr_es.control.ume.haptics import HapticCoordinator
from cmvr_es.control.ume.kickback import Kickback
from cmvr_es.control.ume.oscillation import OscillationDetector
from cmvr_es.control.ume.records import StateRecord

_WRIST = 4
_GRASP_LOADS, _WRIST_LOADS = (0.0, 0.1), (0.25, 0.75)
"""Nm of feedback between which the damping builds up. In free air there is none."""
_SPRING_RAMP = 0.1
"""Seconds."""


class Phase(Enum):
    OFF = auto()
    ENABLING = auto()
    COMPENSATING = auto()
    DAMPING = auto()
    LOWERING = auto()


class Leader(Record):
    ramp: float
    compensation_gain: float
    phase: Phase
    switch: Switch
    faulted: bool
    stalled: bool
    level: float
    damping: float
    """Like `level`, from 0 to 1."""
    algorithm: UmeLegacyAlgorithm
    coupling: Coupling
    grasp: GraspSpring
    haptics: HapticCoordinator
    spring: HapticCoordinator
    """Toward the robot's reference, while its Safety Gate holds that back."""
    kickback: Kickback
    oscillation: OscillationDetector
    guard: WearerGuard
    lowering: Lowering
    torque: ArmJoints
    """Scratch."""
    wanted: MotorCommand
    check: LastCheck

    def __init__(self, model: ArmModel, follower: ArmModel, settings: UmeSettings, first: int) -> None:
        loop, feedback = settings.loop, settings.feedback
        self.ramp, self.compensation_gain = loop.ramp_s, loop.compensation_gain
        self.algorithm = UmeLegacyAlgorithm(model, loop.gravity, feedback.gain, feedback.max_torque)
        self.coupling = Coupling(model, follower, settings, first)
        spring = feedback.model_copy(
            update={"max_torque": feedback.gate_max_torque, "ramp_in_s": _SPRING_RAMP}
        )
        self.haptics, self.spring = HapticCoordinator(feedback), HapticCoordinator(spring)
        self.oscillation, self.guard = (
            OscillationDetector(feedback.max_torque),
            WearerGuard(settings.guard, model.side),
        )
        self.kickback = Kickback(model, feedback.max_torque)
        self.lowering = Lowering(2.0 * loop.ramp_s, loop.damping)
        self.wanted.count, self.check = JOINTS, LastCheck.for_exoskeleton(model, settings)

    @compiled
    def sense(self, reading: Reading) -> None:
        self.algorithm.compensate(reading.q, reading.dq)
        if self.phase == Phase.ENABLING and not reading.busy:
            self.phase = Phase.COMPENSATING if reading.all_driven() else Phase.OFF

    @compiled
    def torque_on(self) -> None:
        if self.phase == Phase.OFF:
            self.phase, self.switch = Phase.ENABLING, Switch.TORQUE_ON

    @compiled
    def react(self, now: float, drive: Drive) -> None:
        if self.phase == Phase.ENABLING or (drive == Drive.LOWER and self.phase == Phase.OFF):
            self._disable()
        elif drive == Drive.LOWER:
            self.phase = Phase.LOWERING
            self.lowering.begin(now)
        elif drive == Drive.DAMP and self.phase == Phase.COMPENSATING:
            self.phase = Phase.DAMPING

    @compiled
    def seed(self, reading: Reading, state: StateRecord) -> None:
        self.coupling.seed(self.algorithm.body, reading, state.q)

    @compiled
    def aim(self, reading: Reading, dt: float, target: Target) -> None:
        self.coupling.aim(self.algorithm.body, reading, dt, target)

    @compiled
    def feel(self, state: StateRecord, reading: Reading, round_trip: float, dt: float) -> None:
        coupling, limit = self.coupling, self.haptics.limits[GRIPPER]
        coupling.feedback(self.algorithm, state, dt, self.torque)
        if coupling.gripper_at >= 0:
            stretch = coupling.gripper.leader_angle(state.q[coupling.gripper_at]) - reading.q[GRIPPER]
            self.torque[GRIPPER] = self.grasp.torque(self.torque[GRIPPER], stretch, limit, round_trip, dt)
        self.haptics.feel(self.torque, round_trip, dt)

    @compiled
    def feel_gate(self, state: StateRecord, target: Floats, dt: float) -> None:
        self.coupling.gate_spring(self.algorithm, state, target, self.spring.limits, self.torque)
        self.spring.feel(self.torque, 0.0, dt)

    @compiled
    def felt(self, joint: int) -> float:
        return (1.0 - self.kickback.faded[joint]) * (self.haptics.torque[joint] + self.spring.torque[joint])

    @compiled
    def oscillating_joint(self, now: float, reading: Reading) -> int:
        for joint in range(JOINTS):
            self.torque[joint] = self.felt(joint)
        return self.oscillation.oscillating_joint(now, reading.q, reading.dq, self.torque)

    @compiled
    def servo(self, now: float, reading: Reading, dt: float, output: ArmOutput) -> None:
        step, gain, algorithm = dt / self.ramp, self.compensation_gain, self.algorithm
        if self.phase == Phase.COMPENSATING:
            self.level = min(1.0, self.level + step)
        elif self.phase == Phase.DAMPING or self.phase == Phase.LOWERING:
            self.level, self.damping = max(0.0, self.level - step), min(1.0, self.damping + step)
            if self.lowering.active and self.lowering.finished(now, reading):
                self._disable()
        for j in range(JOINTS):
            self.torque[j] = self.haptics.torque[j] + self.spring.torque[j]
        self.kickback.step(reading, algorithm.body, self.torque, self.check.passed.kd, dt)
        for j in range(JOINTS):
            guard, support = self.guard.joints[j], gain * algorithm.body.torque[j]
            last = 0.0 if self.phase == Phase.OFF else self.check.passed.torque[j]
            stiction = self.kickback.stiction_share() * algorithm.stiction[j]
            push = gain * (algorithm.friction[j] + stiction) + self.felt(j)
            torque = guard.step(reading.q[j], reading.dq[j], support, push, self.level, last, dt)
            damping = max(self.damping, self._steadying(j))
            self.wanted.set_joint(j, 0.0, 0.0, 0.0, damping * self.lowering.damping[j], torque)
        output.command = self.check.screen(self.wanted, reading, True, dt)
        output.switch, self.switch = self.switch, Switch.NONE

    @compiled
    def _steadying(self, joint: int) -> float:
        """The share of the motor's own damping, which acts without this loop's lag.

        A loaded wrist has it ready, since the guard's rate limit is slow to take the load off one that is let
        go. Shoulder and elbow get none: their friction stops them, and it would drag on a wearer who backs
        away.
        """
        light, firm = _GRASP_LOADS if joint == GRIPPER else _WRIST_LOADS
        loaded = clamp((abs(self.haptics.torque[joint]) - light) / (firm - light), 0.0, 1.0)
        return max(loaded, self.kickback.faded[joint]) if joint >= _WRIST else 0.0

    @compiled
    def _disable(self) -> None:
        self.phase, self.switch, self.lowering.active = Phase.OFF, Switch.TORQUE_OFF, False
        self.level = self.damping = 0.0
