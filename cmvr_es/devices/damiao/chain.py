"""The cyclic exchange with one bus of motors: one frame to each a tick, and each reply to its motor."""

from typing import Annotated

from cmvr_es.base.compiled import compiled
from cmvr_es.base.faults import Code, Fault
from cmvr_es.base.joint_records import MotorCommand
from cmvr_es.base.records import MAX_ARM_JOINTS, Array, Name, Record
from cmvr_es.devices.arm import ArmSetup
from cmvr_es.devices.damiao.codec import ENABLED, REGISTER_ID, REPLY_ID_OFFSET
from cmvr_es.devices.damiao.motor import Motor
from cmvr_es.devices.frames import BIT_RATE_SWITCH, ERROR_FLAG, CanFrame
from cmvr_es.devices.port import Port

MOST_UNANSWERED = 3
"""Then a motor is sent no more commands. With no one to acknowledge them they would wait in the kernel,
and go out when the motors' power came back."""
_BATCH_DEADLINE = 0.010
"""Seconds from the start of a tick. What is not sent by then is too old to send."""
_DISABLE_DEADLINE = 0.1
_PROBE_INTERVAL = 0.25


class MotorChain(Record):
    port: Port
    count: int
    motors: Annotated[Array[Motor], MAX_ARM_JOINTS]
    names: Name
    reply_timeout: float
    fault: Fault
    problem: Fault
    """Room to describe one, before `latch`."""
    wrong_adapter: Fault
    """Set whenever the bus is opened on another adapter than the calibration's."""
    heard_classic: bool
    """A motor has answered in a classic frame since the checks last began."""
    lost_replies: int
    frames_heard: int
    muted: bool
    """Send nothing, so as to hear whether anything else is talking."""
    asked: Annotated[Array[int], MAX_ARM_JOINTS]
    """Which motor each frame of the batch is for."""

    def __init__(self, setup: ArmSetup, may_be_enabled: bool) -> None:
        self.count, self.names = len(setup.model.joints), " ".join(setup.model.joint_names)
        self.reply_timeout = setup.device.reply_timeout_ms / 1000.0
        for index in range(self.count):
            self.motors[index] = Motor(setup, index, may_be_enabled)

    @compiled
    def latch(self, problem: Fault) -> None:
        if self._gives_way_to(problem.code):
            self.fault = problem

    @compiled
    def _gives_way_to(self, code: Code) -> bool:
        """The first fault stays. But motors run on after a stall, so that must hide no fault of theirs."""
        return not self.fault.code or (self.fault.code == Code.LOCAL_WATCHDOG and code != Code.LOCAL_WATCHDOG)

    @compiled
    def latch_code(self, code: Code, motors: int = 0, value: float = 0.0) -> None:
        """A fault of the whole bus, or of the motors whose bits are set."""
        fault = self.fault
        if self._gives_way_to(code):
            fault.set(code, value=value, text=self.names)
            fault.subject, fault.motors, fault.hint = self.port.name, motors, self.port.hint

    @compiled
    def driven_count(self) -> int:
        total = 0
        for index in range(self.count):
            total += 1 if self.motors[index].driven else 0
        return total

    @compiled
    def collect(self, now: float) -> None:
        """Takes in the replies to the last batch, which the port has received."""
        port = self.port
        for index in range(port.incoming.count):
            self._hear(port.incoming.frames[index])
        if port.failure.code:
            self.latch(port.failure)
            for index in range(self.count):
                self.motors[index].silent, self.motors[index].driven = True, False
        else:
            self._notice_silence(now)

    @compiled
    def _hear(self, frame: CanFrame) -> None:
        if frame.id & ERROR_FLAG:
            self.port.note_error_frame(frame.id)
            return
        self.frames_heard += 1
        number = frame.id - REPLY_ID_OFFSET
        if 1 <= number <= self.count and frame.length == 8 and frame.data[0] & 15 == number:
            self.heard_classic = self.heard_classic or not frame.flags & BIT_RATE_SWITCH
            if self.motors[number - 1].hear(frame, self.problem):
                self.latch(self.problem)
        elif frame.id == REGISTER_ID or 1 <= frame.id <= self.count:
            self.latch_code(Code.OTHER_COMMANDER)

    @compiled
    def _notice_silence(self, now: float) -> None:
        gone = 0
        for index in range(self.count):
            motor = self.motors[index]
            if motor.unanswered and not motor.silent:
                if motor.unanswered < MOST_UNANSWERED:
                    self.lost_replies += 1
                elif now - motor.waiting_since >= self.reply_timeout:
                    motor.fall_silent()
                    gone |= 1 << index
        if gone:
            self.latch_code(Code.NO_REPLY_AT_ALL if gone + 1 == 1 << self.count else Code.NO_REPLY, gone)

    @compiled
    def prepare_commands(self, now: float, command: MotorCommand) -> None:
        """Fills the port's batch: the command for driven motors, and a poll for the rest."""
        batch = self.port.outgoing
        batch.count, self.port.deadline = 0, now + _BATCH_DEADLINE
        for index in range(0 if self.muted or self.port.failure.code else self.count):
            motor = self.motors[index]
            self.asked[batch.count] = index
            if motor.unanswered >= MOST_UNANSWERED:
                if motor.silent and now - motor.asked_at >= _PROBE_INTERVAL:
                    batch.add(motor.refresh)
            elif motor.driven:
                batch.add(motor.disable)  # For its id and length. All eight bytes are then replaced.
                motor.codec.encode(
                    batch.frames[batch.count - 1],
                    command.q[index],
                    command.dq[index],
                    command.kp[index],
                    command.kd[index],
                    command.torque[index],
                )
            elif motor.status == ENABLED and not motor.armed:
                batch.add(motor.disable)
            else:
                batch.add(motor.pending_frame if motor.pending_frame.length else motor.refresh)

    @compiled
    def expect_replies(self, now: float) -> None:
        """A frame that the kernel refused counts as lost.

        One that we were too late to send is our own doing.
        """
        port = self.port
        for place in range(port.sent if port.was_late else port.outgoing.count):
            motor = self.motors[self.asked[place]]
            if not motor.unanswered:
                motor.waiting_since = now
            motor.asked_at, motor.pending_frame.length = now, 0
            motor.unanswered += 1

    @compiled
    def prepare_disable(self, now: float) -> None:
        batch = self.port.outgoing
        batch.count, self.port.deadline = 0, now + _DISABLE_DEADLINE
        for index in range(self.count):
            motor = self.motors[index]
            motor.armed = motor.driven = False
            motor.pending_frame.length = 0
            motor.set_slip(0.0)
            batch.add(motor.disable)
