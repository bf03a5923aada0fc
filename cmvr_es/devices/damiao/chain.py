"""The cyclic exchange with one bus of motors: one frame to each a tick, and each reply to its motor."""

from cmvr_es.base.joints import ServoCommand
from cmvr_es.devices.damiao import codec
from cmvr_es.devices.damiao.motor import Motor
from cmvr_es.devices.port import CanPort, Frame

MOST_UNANSWERED = 3
"""Then a motor is sent no more commands. With no one to acknowledge them they would wait in the kernel,
and go out when the motors' power came back."""
_BATCH_DEADLINE = 0.010
"""Seconds from the start of a tick. What is not sent by then is too old to send."""
_DISABLE_DEADLINE = 0.1
_PROBE_INTERVAL = 0.25


class MotorChain:
    def __init__(self, port: CanPort, motors: list[Motor], reply_timeout: float) -> None:
        self.port, self.motors = port, motors
        self.fault: str | None = None
        self.lost_replies = 0
        self.frames_heard = 0
        self.muted = False
        """Send nothing, so as to hear whether anything else is talking."""
        self._reply_timeout = reply_timeout
        self._by_reply_id = {codec.REPLY_ID_OFFSET + motor.id: motor for motor in motors}
        self._command_ids = {codec.REGISTER_ID, *(motor.id for motor in motors)}

    def latch(self, problem: str | None) -> None:
        self.fault = self.fault or problem

    def collect(self, now: float) -> None:
        """Takes in the replies to the last batch."""
        frames = self.port.receive()
        self.frames_heard += len(frames)
        for frame in frames:
            motor, data = self._by_reply_id.get(frame.arbitration_id), frame.data
            if frame.is_extended_id:
                continue
            if motor and len(data) == 8 and data[0] & 15 == motor.id:
                if problem := motor.hear(data):
                    self.latch(problem)
            elif frame.arbitration_id in self._command_ids:
                self.latch(f"{self.port.name}: another program is commanding these motors: stop it")
        if self.port.failure:
            self.latch(self.port.failure)
            for motor in self.motors:
                motor.silent, motor.driven = True, False
        elif waiting := [motor for motor in self.motors if motor.unanswered and not motor.silent]:
            self._miss(now, waiting)

    def _miss(self, now: float, waiting: list[Motor]) -> None:
        self.lost_replies += sum(motor.unanswered < MOST_UNANSWERED for motor in waiting)
        gone = [
            motor
            for motor in waiting
            if motor.unanswered >= MOST_UNANSWERED and now - motor.waiting_since >= self._reply_timeout
        ]
        for motor in gone:
            motor.fall_silent()
        if gone:
            who = "any motor" if len(gone) == len(self.motors) else ", ".join(motor.name for motor in gone)
            hint = f" ({self.port.hint})" if self.port.hint else ""
            self.latch(f"{self.port.name}: no reply from {who}{hint}: check motor power and the CAN cable")

    def exchange(self, now: float, command: ServoCommand) -> bool:
        """Sends one batch: the command to driven motors, and a poll to the rest. False if it was late."""
        if self.muted or self.port.failure:
            return True
        frames: list[Frame] = []
        asked: list[Motor] = []
        for motor, q, dq, kp, kd, torque in zip(self.motors, *command, strict=True):
            if motor.unanswered >= MOST_UNANSWERED:
                if not motor.silent or now - motor.asked_at < _PROBE_INTERVAL:
                    continue
                frames.append(motor.refresh)
            elif motor.driven:
                frames.append((motor.id, motor.codec.command(q, dq, kp, kd, torque)))
            elif motor.status == codec.ENABLED and not motor.armed:
                frames.append((motor.id, codec.DISABLE))
            else:
                frames.append(motor.pending_frame or motor.refresh)
            asked.append(motor)
        sent = self.port.send(frames, now + _BATCH_DEADLINE)
        # A frame that the kernel refused counts as lost. One that we were too late to send is our own doing.
        for motor in asked[:sent] if self.port.was_late else asked:
            if not motor.unanswered:
                motor.waiting_since = now
            motor.asked_at, motor.pending_frame = now, None
            motor.unanswered += 1
        return not self.port.was_late

    def disable_all(self, now: float) -> bool:
        for motor in self.motors:
            motor.armed = motor.driven = False
            motor.pending_frame = None
            motor.forget_slip()
        frames = [(motor.id, codec.DISABLE) for motor in self.motors]
        return self.port.send(frames, now + _DISABLE_DEADLINE) == len(frames) and not self.port.failure
