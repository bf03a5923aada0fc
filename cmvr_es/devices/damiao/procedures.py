"""Start-up, torque-on and clear, as one state machine that never blocks: it goes as far as it can each tick.

clear:  FORGIVE > HEAR_IDLE > CLEAR_ERRORS > HEAR_ALL > INSPECT ...
all:    INSPECT > (DRAIN > LISTEN >) READ_REGISTERS > HEAR_POSE
enable: ... HEAR_POSE > CONFIRM_ENABLE
"""

import math
from enum import Enum, auto

from cmvr_es.base.compiled import compiled
from cmvr_es.base.faults import Code
from cmvr_es.base.records import Record
from cmvr_es.devices.damiao.chain import MotorChain
from cmvr_es.devices.damiao.codec import ENABLED
from cmvr_es.devices.damiao.motor import CHECKED_COUNT

_QUIET_TIME, _QUIET_SPELLS = 0.02, 3
_CONFIRM_TIME = 0.1
_TIMEOUT = 1.0
_LARGEST_SLIP = 0.05
"""Radians."""


class Goal(Enum):
    STARTUP = auto()
    """Check the motors that are not driven, and take over those that are rightly enabled already."""
    ENABLE = auto()
    CLEAR = auto()


class Stage(Enum):
    DONE = auto()
    FORGIVE = auto()
    HEAR_IDLE = auto()
    CLEAR_ERRORS = auto()
    HEAR_ALL = auto()
    INSPECT = auto()
    DRAIN = auto()
    LISTEN = auto()
    READ_REGISTERS = auto()
    HEAR_POSE = auto()
    CONFIRM_ENABLE = auto()


class Procedure(Record):
    goal: Goal
    stage: Stage
    began: float
    stage_began: float
    spells: int
    heard: int

    @compiled
    def is_running(self) -> bool:
        return self.stage != Stage.DONE

    @compiled
    def begin(self, chain: MotorChain, goal: Goal) -> None:
        self.end(chain)
        self.goal, self.began = goal, math.inf
        self.stage = Stage.FORGIVE if goal == Goal.CLEAR else Stage.INSPECT

    @compiled
    def end(self, chain: MotorChain) -> None:
        """However far it had come. A motor that is left enabled but not driven is then disabled."""
        for index in range(chain.count):
            motor = chain.motors[index]
            if motor.chosen and self.stage == Stage.CONFIRM_ENABLE:
                motor.armed, motor.pending_frame.length = motor.driven, 0
        self.stage, chain.muted = Stage.DONE, False

    @compiled
    def advance(self, chain: MotorChain, now: float) -> None:
        self.began = min(self.began, now)
        if now - self.began > _TIMEOUT:
            chain.latch_code(Code.CHECKS_UNFINISHED)
            self.end(chain)
        while self.is_running():
            stage = self._next_stage(chain, now)
            if stage == self.stage:
                return
            if stage == Stage.DONE:
                self.end(chain)
            self.stage, self.stage_began = stage, now

    @compiled
    def _next_stage(self, chain: MotorChain, now: float) -> Stage:
        stage = self.stage
        if stage == Stage.FORGIVE:
            return _forgive(chain)
        if stage == Stage.INSPECT:
            self.spells = 0
            return _inspect(chain)
        if stage == Stage.DRAIN or stage == Stage.LISTEN:
            return self._listen(chain, now)
        if stage == Stage.READ_REGISTERS:
            return _read_registers(chain)
        if stage == Stage.CLEAR_ERRORS:
            return _await_clearing(chain, now >= self.stage_began + _CONFIRM_TIME)
        if stage == Stage.CONFIRM_ENABLE:
            return _await_enabling(chain, now >= self.stage_began + _CONFIRM_TIME)
        for index in range(chain.count):
            motor = chain.motors[index]
            if motor.chosen and motor.measured_at < self.stage_began and not motor.silent:
                return stage
        if stage == Stage.HEAR_IDLE:
            return _clear_errors(chain)
        return Stage.INSPECT if stage == Stage.HEAR_ALL else _conclude(chain, self.goal == Goal.ENABLE)

    @compiled
    def _listen(self, chain: MotorChain, now: float) -> Stage:
        over = now >= self.stage_began + _QUIET_TIME
        if self.stage == Stage.DRAIN:
            for index in range(chain.count):
                if chain.motors[index].unanswered and not over:
                    return Stage.DRAIN
        elif not over:
            return Stage.LISTEN
        elif chain.frames_heard == self.heard:
            chain.muted = False
            return Stage.READ_REGISTERS
        elif self.spells == _QUIET_SPELLS:  # The first may still bring late answers to our own polls.
            chain.latch_code(Code.BUS_NOT_QUIET)
            return Stage.DONE
        self.spells, self.heard, self.stage_began = self.spells + 1, chain.frames_heard, now
        return Stage.LISTEN


@compiled
def _forgive(chain: MotorChain) -> Stage:
    if chain.port.failure.code:  # Its owner has opened it anew.
        chain.port.failure.clear()
        chain.port.hint = Code.NONE
    for index in range(chain.count):
        motor = chain.motors[index]
        motor.chosen = not motor.driven
        if motor.chosen:
            motor.silent, motor.unanswered = False, 0
    return Stage.HEAR_IDLE


@compiled
def _clear_errors(chain: MotorChain) -> Stage:
    """Clear Error also disables, so a healthy motor must never get it: it may be holding up the arm."""
    for index in range(chain.count):
        motor = chain.motors[index]
        motor.chosen = motor.chosen and motor.has_bad_status() and not motor.silent
        if motor.chosen:
            motor.armed, motor.pending_frame = False, motor.clear_error
    return Stage.CLEAR_ERRORS


@compiled
def _await_clearing(chain: MotorChain, over: bool) -> Stage:
    for index in range(chain.count):
        if chain.motors[index].chosen and chain.motors[index].has_bad_status() and not over:
            return Stage.CLEAR_ERRORS
    chain.fault = chain.port.failure
    for index in range(chain.count):
        motor = chain.motors[index]
        if motor.silent or abs(motor.slip) > _LARGEST_SLIP:
            chain.problem.set(Code.STILL_SILENT if motor.silent else Code.STILL_JUMPED, motor.name)
            chain.latch(chain.problem)
        motor.chosen = (
            True  # Driven ones too, so that a cause that remains latches again before clear is done.
        )
    return Stage.HEAR_ALL


@compiled
def _inspect(chain: MotorChain) -> Stage:
    for index in range(chain.count):
        motor = chain.motors[index]
        motor.chosen = not motor.driven
        for place in range(CHECKED_COUNT):
            motor.registers[place].known = False
    chain.heard_classic, chain.muted = False, chain.driven_count() == 0
    return Stage.DRAIN if chain.muted else Stage.READ_REGISTERS


@compiled
def _read_registers(chain: MotorChain) -> Stage:
    """The kernel's queue is first in, first out, so these replies prove that it holds no old frame."""
    stage = Stage.HEAR_POSE
    for index in range(chain.count):
        motor = chain.motors[index]
        place = motor.unread_register()
        if motor.chosen and not motor.silent and place < CHECKED_COUNT:
            motor.pending_frame, stage = motor.registers[place].request, Stage.READ_REGISTERS
    return stage


@compiled
def _conclude(chain: MotorChain, enabling: bool) -> Stage:
    """Goes on with the motors that are fit to be driven. What is wrong with the others is latched."""
    if chain.wrong_adapter.code:
        chain.latch(chain.wrong_adapter)
        return Stage.DONE
    if chain.heard_classic and not chain.port.is_classic:  # The loop's rate was chosen for CAN-FD.
        chain.latch_code(Code.CLASSIC_FRAMES)
        return Stage.DONE
    for index in range(chain.count):
        motor = chain.motors[index]
        motor.chosen = motor.chosen and not motor.silent and motor.unread_register() == CHECKED_COUNT
        if motor.chosen and (motor.refuses_registers(chain.problem) or motor.is_out_of_place(chain.problem)):
            chain.latch(chain.problem)
            motor.chosen = False
    for index in range(chain.count):
        motor = chain.motors[index]
        if motor.chosen and not enabling:
            motor.driven = motor.armed and motor.status == ENABLED
        elif motor.chosen and not chain.fault.code:
            motor.armed, motor.pending_frame = True, motor.enable
    return Stage.CONFIRM_ENABLE if enabling and not chain.fault.code else Stage.DONE


@compiled
def _await_enabling(chain: MotorChain, over: bool) -> Stage:
    """No command follows Enable until every motor has confirmed it.

    So if power fails now, the frames left in the kernel's queue can at worst enable a motor with zero gains.
    """
    late = 0
    for index in range(chain.count):
        if chain.motors[index].chosen and chain.motors[index].status != ENABLED:
            late |= 1 << index
    if late:
        if not over and not chain.fault.code:
            return Stage.CONFIRM_ENABLE
        chain.latch_code(Code.ENABLE_UNCONFIRMED, late)
    for index in range(chain.count):
        if chain.motors[index].chosen:
            chain.motors[index].driven = not chain.fault.code
    return Stage.DONE
