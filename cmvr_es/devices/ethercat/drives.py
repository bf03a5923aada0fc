"""Enables, commands, watches and stops a chain's drives, all together. It has no I/O and no clock."""

import math
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from cmvr_es.base.joints import ServoCommand, clamp, zeros
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.settings.calibration import Calibration
from cmvr_es.devices.ethercat.cia402 import (
    DISABLED,
    FAULTED,
    FOLLOWING_ERROR,
    FOLLOWING_ERROR_BIT,
    INTERLOCK_BIT,
    ControlWord,
    Mode,
    State,
    error_in_words,
    state_of,
)
from cmvr_es.devices.ethercat.process_data import WRAP, Figures, Inputs, Outputs, Scale

GETTING_READY, ENABLING, QUICK_STOPPING, STOPPING, RESETTING = 0.5, 2.0, 1.0, 1.5, 0.5
"""Seconds. A quick stop that takes longer is cut short by Disable Voltage."""
_RESET_PULSE, _LONGEST_STEP = 0.02, 0.01
"""Seconds."""
_BLEND = 0.25
"""The share of the way to the newest command that a target goes in each cycle. Commands come at the edge's
rate, and a drive would follow every stair between that and the cycle's."""
_SLIP, _FAR_OUTSIDE = 0.05, 0.5
"""Radians that a braked joint may move, and that a joint may read past its range."""
_LADDER = {
    ControlWord.SHUTDOWN: (State.READY_TO_SWITCH_ON, ControlWord.SWITCH_ON),
    ControlWord.SWITCH_ON: (State.SWITCHED_ON, ControlWord.ENABLE_OPERATION),
    ControlWord.ENABLE_OPERATION: (State.OPERATION_ENABLED, ControlWord.ENABLE_OPERATION),
}
"""The state that every drive must reach under each word, and the next word."""
_SAFE_TORQUE_OFF = "is held in safe torque off: release the emergency stop, and check the drive's STO wiring"
_REHOME = "home the drive so that its count is near zero (0x607C), and correct the calibration"


class Phase(Enum):
    OFF = auto()
    ENABLING = auto()
    ON = auto()
    STOPPING = auto()
    RESETTING = auto()


class Trouble(NamedTuple):
    drive: int
    """Counted from 0."""
    words: str
    """What follows the drive's name: the cause, a colon, and the fix."""
    is_vague: bool = False
    """An emergency message may say more."""


class Drive:
    """What is known of one drive, and where it is sent. Angles are the joint's."""

    def __init__(self, scale: Scale, limits: tuple[float, float], max_torque: float) -> None:
        self.scale, self.limits, self.max_torque = scale, limits, max_torque
        self.inputs, self.state = Inputs(), State.UNDEFINED
        self.is_heard = self.has_wrapped = False
        self.q = self.dq = self.torque = self.target = 0.0
        self.braked_at: float | None = None

    def take(self, inputs: Inputs | None) -> None:
        was_heard, self.is_heard = self.is_heard, inputs is not None
        if inputs is None:
            return
        self.has_wrapped = was_heard and abs(inputs.position - self.inputs.position) > WRAP // 2
        self.inputs, self.state, scale = inputs, state_of(inputs.status_word), self.scale
        self.q, self.dq = scale.angle(inputs.position), scale.speed(inputs.velocity)
        self.torque = scale.torque(inputs.torque)
        if self.state is not State.OPERATION_ENABLED:
            self.target = self.q  # So there is no jump, whenever it is enabled.
        if self.state not in DISABLED:
            self.braked_at = None
        elif self.braked_at is None:
            self.braked_at = self.q


class Drives:
    """Each cycle sends `outputs`, and gives what came back to `take`."""

    def __init__(
        self, model: ArmModel, calibration: Calibration, figures: Sequence[Figures], mode: Mode
    ) -> None:
        self.each = [
            Drive(Scale(its, offset, sign, sum(joint.range) / 2.0), joint.range, joint.max_torque or math.inf)
            for joint, its, offset, sign in zip(
                model.joints, figures, calibration.offset, calibration.direction, strict=True
            )
        ]
        self.phase, self._mode, self._word = Phase.OFF, mode, ControlWord.DISABLE_VOLTAGE
        self._began = self._sent_at = 0.0
        self._still = zeros(len(self.each))
        self._command = ServoCommand(*[self._still] * 5)

    @property
    def are_disabled(self) -> bool:
        """By every drive's own status word."""
        return all(drive.is_heard and drive.state in DISABLED for drive in self.each)

    @property
    def are_stopping(self) -> bool:
        """Some drive that can be heard has yet to stop."""
        return self.phase is Phase.STOPPING and any(d.is_heard and d.state not in DISABLED for d in self.each)

    def enable(self, now: float, hold: ServoCommand) -> None:
        """`hold`'s gains and torque keep the arm where it is, from the brakes' release to the first
        command."""
        if self.phase is Phase.OFF:
            self._command = hold
            self._enter(now, Phase.ENABLING, ControlWord.SHUTDOWN)

    def follow(self, command: ServoCommand) -> None:
        if self.phase is Phase.ON:
            self._command = command

    def stop(self, now: float) -> None:
        if self.phase in (Phase.ENABLING, Phase.ON):
            self._command = self._command._replace(dq=self._still)
            self._enter(now, Phase.STOPPING, ControlWord.QUICK_STOP)

    def reset(self, now: float) -> None:
        """Only once they have stopped."""
        self._enter(now, Phase.RESETTING, ControlWord.DISABLE_VOLTAGE)

    def outputs(self, now: float) -> list[Outputs]:
        elapsed, self._sent_at = min(now - self._sent_at, _LONGEST_STEP), now
        is_powered = self._word in (ControlWord.ENABLE_OPERATION, ControlWord.QUICK_STOP)
        outputs = []
        for drive, q, dq, kp, kd, torque in zip(self.each, *self._command, strict=True):
            if self.phase is Phase.ON:
                drive.target += dq * elapsed
                drive.target += _BLEND * (q - drive.target)
            if self._mode is Mode.TORQUE:
                torque += kp * (drive.target - drive.q) + kd * (dq - drive.dq)
            limit = drive.max_torque if is_powered else 0.0
            effort = drive.scale.thousandths(clamp(torque, -limit, limit))
            whole, offset = (effort, 0) if self._mode is Mode.TORQUE else (0, effort)
            outputs.append(Outputs(self._word, drive.scale.counts(drive.target), whole, offset, self._mode))
        return outputs

    def take(self, now: float, inputs: Sequence[Inputs | None]) -> Trouble | None:
        """None stands for a drive that cannot be heard. Whoever is told of trouble must call `stop`."""
        for drive, its in zip(self.each, inputs, strict=True):
            drive.take(its)
        if self.phase is Phase.RESETTING:
            self._go_on_resetting(now)
            return None
        trouble = self._first_trouble()
        if self.phase is Phase.STOPPING:
            return self._go_on_stopping(now) or trouble
        if self.phase is Phase.ENABLING and not trouble:
            return self._go_on_enabling(now)
        return trouble

    def _enter(self, now: float, phase: Phase, word: ControlWord) -> None:
        self.phase, self._word, self._began = phase, word, now

    def _go_on_enabling(self, now: float) -> Trouble | None:
        """In step, so that no brake is released unless every drive is ready."""
        state, next_word = _LADDER[self._word]
        patience = GETTING_READY if state is State.READY_TO_SWITCH_ON else ENABLING
        for index, drive in enumerate(self.each):
            if drive.state is not state or drive.inputs.mode != self._mode:
                return self._refusal(index, state) if now - self._began > patience else None
        self._word = next_word
        if state is State.OPERATION_ENABLED:
            self.phase = Phase.ON
            self._command = self._command._replace(q=tuple(drive.target for drive in self.each))
        return None

    def _refusal(self, index: int, wanted: State) -> Trouble:
        drive = self.each[index]
        if drive.inputs.digital_inputs & INTERLOCK_BIT:
            return Trouble(index, _SAFE_TORQUE_OFF)
        if drive.inputs.mode != self._mode:
            cause = f"stays in mode {drive.inputs.mode}, and not {self._mode.value}"
            return Trouble(index, f"{cause}: choose an ethercat.mode that the drive has")
        fix = "check its motor supply and its safe torque off"
        return Trouble(index, f"stays in {drive.state}, and does not reach {wanted}: {fix}", is_vague=True)

    def _go_on_stopping(self, now: float) -> Trouble | None:
        if now - self._began > QUICK_STOPPING:
            self._word = ControlWord.DISABLE_VOLTAGE
        if self.are_disabled or now - self._began > STOPPING:
            self._enter(now, Phase.OFF, ControlWord.DISABLE_VOLTAGE)
            for index, drive in enumerate(self.each):
                if drive.is_heard and drive.state not in DISABLED:
                    return Trouble(index, f"is still in {drive.state} after a stop: cut the motors' power")
        return None

    def _go_on_resetting(self, now: float) -> None:
        is_high = int((now - self._began) / _RESET_PULSE) % 2 == 0
        self._word = ControlWord.FAULT_RESET if is_high else ControlWord.DISABLE_VOLTAGE
        if now - self._began > RESETTING or not any(drive.state in FAULTED for drive in self.each):
            self._enter(now, Phase.OFF, ControlWord.DISABLE_VOLTAGE)
            for drive in self.each:
                drive.braked_at = None

    def _first_trouble(self) -> Trouble | None:
        for index, drive in enumerate(self.each):
            if drive.is_heard and (trouble := self._reported(index, drive) or _measured(index, drive)):
                return trouble
        return None

    def _reported(self, index: int, drive: Drive) -> Trouble | None:
        inputs, is_on = drive.inputs, self.phase is Phase.ON
        has_dropped_out = is_on and drive.state is not State.OPERATION_ENABLED
        if has_dropped_out or drive.state in FAULTED:
            if inputs.digital_inputs & INTERLOCK_BIT:
                return Trouble(index, _SAFE_TORQUE_OFF)
            if inputs.error_code:
                return Trouble(index, f"reports error {error_in_words(inputs.error_code)}")
            fix = "check its motor supply and its safe torque off"
            return Trouble(index, f"has gone to {drive.state}, with no error code: {fix}", is_vague=True)
        if is_on and inputs.mode != self._mode:
            return Trouble(index, f"has changed to mode {inputs.mode}: close any other tool that commands it")
        if is_on and self._mode is Mode.POSITION and inputs.status_word & FOLLOWING_ERROR_BIT:
            return Trouble(index, f"reports {error_in_words(FOLLOWING_ERROR)}")
        return None


def _measured(index: int, drive: Drive) -> Trouble | None:
    (low, high), counts = drive.limits, drive.inputs.position
    if drive.has_wrapped:  # Our angle is still right, but not every drive follows a target across the wrap.
        return Trouble(index, f"has an encoder count that wrapped round, to {counts}: {_REHOME}")
    if not low - _FAR_OUTSIDE <= drive.q <= high + _FAR_OUTSIDE:
        cause = (
            f"has an encoder count of {counts}, which is {drive.q:.1f} rad and far outside the joint's range"
        )
        if abs(counts) > 0.45 * WRAP:
            return Trouble(index, f"{cause}, and near where it wraps round: {_REHOME}")
        return Trouble(index, f"{cause}: check counts_per_turn, gear_ratio and the calibration")
    if drive.braked_at is not None and abs(drive.q - drive.braked_at) > _SLIP:
        cause = f"has moved {abs(drive.q - drive.braked_at):.2f} rad while disabled"
        return Trouble(index, f"{cause}: support the arm, and check the joint's brake")
    return None
