"""Why something stopped or was refused. Compiled code gives a code and figures; the words are made here."""

import math
import os
from enum import IntEnum
from typing import Self

from cmvr_es.base.compiled import compiled
from cmvr_es.base.proposals import PASSED, Finding, Reason, Verdict
from cmvr_es.base.records import NO_TEXT, Record


class Code(IntEnum):
    """Numbered in order, for this process only: files and peers get the words."""

    wording: str

    def __new__(cls, wording: str) -> Self:
        code = int.__new__(cls, len(cls.__members__))
        code._value_, code.wording = len(cls.__members__), wording
        return code

    NONE = ""
    TEXT = "{text}"
    """Worded already: by Trio, a peer or a backend."""

    # The bus, which is the subject.
    BUS_DOWN = "{subject}: the link is down: bring it up with `ip link set {subject} up`"
    BUS_UNPLUGGED = "{subject}: the adapter is gone: plug it in and bring the link up"
    BUS_NOT_FD = "{subject}: it does not take CAN-FD frames: configure it with `fd on`"
    BUS_OFF = "{subject}: bus-off: check the wiring, termination and bit rates, then restart the link"
    BUS_ERROR = "{subject}: {error}"
    BUS_NOT_QUIET = "{subject} is not quiet: stop whatever else is sending on it"
    OTHER_COMMANDER = "{subject}: another program is commanding these motors: stop it"
    NO_REPLY = "{subject}: no reply from {motors}{hint}: check motor power and the CAN cable"
    NO_REPLY_AT_ALL = "{subject}: no reply from any motor{hint}: check motor power and the CAN cable"
    CHECKS_UNFINISHED = "{subject}: the motors' checks did not finish: try again"
    WRONG_ADAPTER = (
        "{text}: correct the arm's interface and restart the edge, or calibrate again if the adapter is new"
    )
    CLASSIC_FRAMES = (
        "{subject}: the motors answer in classic CAN frames, which they did not when the edge started: "
        "restart it with the motors powered, and it will run at a rate that the bus can carry"
    )
    NO_ACKNOWLEDGEMENT = "nothing acknowledges our frames"
    ERROR_FRAMES = "the controller reports bus errors"
    QUEUE_FULL = "the transmit queue is full"

    # The motors.
    LOCAL_WATCHDOG = "the local watchdog saw no whole batch for {value_ms:.0f} ms: check this computer's load"
    NO_FRESH_COMMAND = "torque-on needs a fresh torque command first"
    ENABLE_UNCONFIRMED = "{motors} did not confirm Enable: check the bus, and try again"
    STILL_SILENT = "{joint} still does not reply: check power and cable"
    STILL_JUMPED = "{joint} has jumped: send torque-off, and check its encoder, before clear"
    TOO_HOT = (
        "{joint} is too hot (MOS {value:.0f} C, coil {second:.0f} C): let it cool. "
        "Send torque-off, or take its load off, and then clear"
    )
    IMPLAUSIBLE_SPEED = "{joint} reports {value:.1f} rad/s, which its encoder does not show: check the motor"
    JUMPED = "{joint} jumped by {value:.2f} rad: send torque-off, and check its encoder"
    TORQUE_WRAPPED = "{joint}'s torque reading wrapped past {bound:g} Nm: check for a jam"
    BAD_STATUS = "{joint} reports status {whole:X}, {text}"
    NO_LONGER_ENABLED = "{joint} is no longer enabled: check for a loss of motor power"
    WRONG_RANGES = (
        "{joint} has PMAX, VMAX, TMAX {ranges}, but a {text}: "
        "check the motor's type and id, or restore its ranges"
    )
    WRONG_MOTOR = (
        "{joint} is not the motor that was calibrated (serial {whole}, not {bound:.0f}): "
        "check whether the arms' adapters or cables are swapped, or calibrate again if the motor is new"
    )
    WRONG_CONTROL_MODE = "{joint} is in control mode {whole}: set CTRL_MODE to 1 (MIT)"
    WRONG_TIMEOUT = (
        "{joint} has TIMEOUT {value:g} ms, but hardware.motor_timeout_ms is {bound:g}: "
        "store that value in the motor with `cmvr-es flash`"
    )
    A_TURN_OFF = (
        "{joint} reads {value:.2f} rad, a full turn off: move it near zero, then cycle the motors' power"
    )
    IMPLAUSIBLE_POSE = "{joint} reads {value:.2f} rad, outside its range: check the calibration and the bus"

    # A maker's arm.
    ARM_SILENT = "{subject}: the arm has stopped answering: check its cable and controller, then send clear"
    ARM_TRIPPED = "the arm's own controller has stopped it: see what it hit, then send clear"
    DRIVER_ENDED = "{subject}: the arm's driver process has ended: read its error, and restart the edge"

    # The last check.
    DENIED_POSITION = "the last check denied {joint} a position of {value:g} rad: please report this"
    DENIED_SPEED = "the last check denied {joint} a speed of {value:g} rad/s: please report this"
    DENIED_GAINS = "the last check denied {joint} kp {value:g} with kd {second:g}: please report this"
    DENIED_TORQUE = "the last check denied {joint} a torque of {value:g} Nm: please report this"

    # Orders.
    MOTORS_DISABLED = "motors are disabled: send torque-on first"
    MOTORS_BUSY = "the motors are being checked: try again"
    BEING_LOWERED = "the arm is being lowered: wait until it is passive"
    RAMPING_DOWN = "the arm is still ramping down: try again in a second"
    ENGAGE_AT_ROBOT = "only the client can engage: send engage at the exoskeleton"
    NO_SESSION = "no session with the robot: {text}"
    NEWER_FAULT = "a new fault came at the same moment: read the status, and then send clear again"
    ORDER_EXPIRED = "the device thread had stalled, so it was dropped"
    ESTOP_GIVEN = "estop given at the {subject}"
    DISENGAGE_GIVEN = "disengage given at the {subject}"
    TORQUE_OFF_GIVEN = "torque-off given at the {subject}"
    ROBOT_EXITING = "robot-edge is exiting"
    UME_EXITING = "ume-edge is exiting"

    # The link.
    LINK_FAILED = "{text}"
    """As `TEXT`, from a session that has ended."""
    LINK_LOST = "link lost: {text}"
    NO_COMMAND = "link watchdog: no command for {bound_ms:g} ms"
    NO_HEARTBEAT = "link watchdog: no heartbeat for {bound_ms:g} ms"
    NO_STATE = "link watchdog: no state for {bound_ms:g} ms"
    TELEOPERATOR_TOOK_OVER = "a teleoperator took over"
    PLANNER_TOOK_OVER = "a planner took over"
    ROBOT_NOT_MEASURING = "the robot has not measured its joints for {value_ms:.0f} ms"
    ROBOT_NOT_FOLLOWING = "the robot is no longer following"

    # Following.
    OFF_REFERENCE = "{joint} is {value:.2f} rad from its reference: check for an overload"
    WRONG_TORQUE = (
        "{joint} gives {value:.1f} Nm when asked for {bound:.1f} Nm: send torque-off, and check the motor"
    )
    PUSHING_AT_REST = "{joint} was pushing with {size:.1f} Nm at rest, and is eased: see what is in its way"
    PUSHING_ON_STOP = (
        "{joint} was pushing on its stop with {size:.1f} Nm, and is eased: "
        "its zero is probably wrong, so run `cmvr-es calibrate`"
    )
    MOVED_WHILE_PAUSED = "commands paused, and {joint} moved {value:.2f} rad"
    ALIGNING_TOO_LONG = "aligning took over {bound:g} s: hold still, nearer to the robot's pose"
    ALIGNING_SLOWED = (
        "aligning took over {bound:g} s, as gate.max_tool_speed slowed the robot: "
        "start nearer to the robot's pose, or raise servo.align_timeout_s"
    )
    TOUCHED_WHILE_ALIGNING = (
        "{joint} touched something while aligning: clear the way, or match the robot's pose"
    )
    TOO_NEAR = "{subject} would come within {bound_mm:.0f} mm of {text}"
    TOO_HEAVY = "{joint} would need {size:.1f} Nm, and its limit is {bound:g}"
    BEHIND = "{joint} is {value:.2f} rad behind: it may be pressing on something"
    WORLD_EXPIRED = "the world state has expired: send a new one"

    # Retargeting.
    AT_LIMIT = "the robot cannot follow you: {joint} is at the end of its range"
    OUT_OF_REACH = "the robot cannot follow you: that is out of its reach. Come back, or use the clutch"
    NO_CLUTCH = "this robot copies your joints, so it has no clutch: use disengage"
    NOT_ENGAGED = "the clutch works only at an exoskeleton that is engaged"

    # The exoskeleton's IMU.
    IMU_STALE = "the IMU has sent no reading for {bound_ms:g} ms: check its cable"
    IMU_CORRUPT = "the IMU sent a corrupt frame: check its cable, and keep that away from the motors'"
    IMU_JUMPED = "the IMU's reading jumped: stand as before, or send torque-off, and check how it is fixed"

    # Feedback.
    EFFORT_UNVERIFIED = "the robot has no verified source of effort"
    EFFORT_INVALID = "the robot marks its effort invalid"
    EFFORT_STALE = "the robot's effort is stale"
    EFFORT_IMPLAUSIBLE = "the robot's effort is not plausible"
    OSCILLATION = (
        "oscillation at {joint}: feedback is off until the next engage. "
        "Lower feedback.gain, or the link's delay"
    )


LINK_FAILURES = frozenset(
    {Code.LINK_FAILED, Code.LINK_LOST, Code.NO_COMMAND, Code.NO_HEARTBEAT, Code.NO_STATE}
)

WHILE_ALIGNING, STILL_PRESSED, FAULT_LATCHED, ESTOP_LATCHED, REFUSED = 1, 2, 4, 8, 16
"""What a fault has led to, as bits of `Fault.context`."""
_CONTEXTS = {
    WHILE_ALIGNING: "aligning is blocked, as {}: match the robot's pose",
    STILL_PRESSED: "{}: mend that first",
    FAULT_LATCHED: "fault is latched ({}): send clear first",
    ESTOP_LATCHED: "estop is latched ({}): send clear first",
    REFUSED: "the robot refused: {}",
}
FREE_IT_BY_HAND = "if it is stuck there, support it, send torque-off at the robot and move it clear by hand"
"""An arm that was switched on against something can be so wedged that the gate finds no step out."""


class Fault(Record):
    """Units are SI. Each code's wording says which fields it uses."""

    code: Code
    joint: str
    value: float
    bound: float
    second: float
    subject: str
    text: str
    motors: int
    """A bit for each of the names that `text` lists."""
    hint: Code
    context: int

    @compiled
    def set(
        self, code: Code, joint: str = NO_TEXT, value: float = 0.0, bound: float = 0.0, text: str = NO_TEXT
    ) -> bool:
        """Returns whether there now is a fault, so that a check can end with `return why.set(...)`."""
        self.code, self.joint, self.value, self.bound, self.text = code, joint, value, bound, text
        self.second, self.subject, self.motors, self.hint, self.context = 0.0, NO_TEXT, 0, Code.NONE, 0
        return code != Code.NONE

    @compiled
    def about(self, subject: str, code: Code) -> None:
        self.set(code)
        self.subject = subject

    @compiled
    def say(self, text: str) -> bool:
        return self.set(Code.TEXT if text else Code.NONE, text=text)

    @compiled
    def copy_within(self, cause: Self, context: int) -> None:
        self.set(cause.code, cause.joint, cause.value, cause.bound, cause.text)
        self.second, self.subject, self.motors, self.hint = (
            cause.second,
            cause.subject,
            cause.motors,
            cause.hint,
        )
        self.context = cause.context | context

    @compiled
    def clear(self) -> None:
        self.set(Code.NONE)

    def __str__(self) -> str:
        if not self.code:
            return ""
        value, bound, text = self.value, self.bound, self.text
        figures = {
            "joint": self.joint,
            "subject": self.subject,
            "text": text,
            "value": value,
            "bound": bound,
            "second": self.second,
            "size": abs(value),
            "value_ms": value * 1000.0,
            "bound_ms": bound * 1000.0,
            "bound_mm": bound * 1000.0,
            "hint": f" ({self.hint.wording})" if self.hint else "",
            "motors": ", ".join(name for i, name in enumerate(text.split()) if self.motors >> i & 1),
            "whole": int(value) if math.isfinite(value) else 0,
            "ranges": str(tuple(round(scale, 3) for scale in (value, self.second, bound))),
        }
        if self.code is Code.BUS_ERROR:
            figures["error"] = text or os.strerror(int(value))
        words = self.code.wording.format_map(figures)
        for bit, frame in _CONTEXTS.items():
            words = frame.format(words) if self.context & bit else words
        is_inside = self.code is Code.TOO_NEAR and value < 0.0
        return f"{words}, or {FREE_IT_BY_HAND}" if is_inside and self.context & WHILE_ALIGNING else words


class Objection(Record):
    """A `Finding` of the Safety Gate, in the form that compiled code has it. As zeros, it is a pass."""

    verdict: Verdict
    reason: Reason
    fault: Fault

    @classmethod
    def of(cls, finding: Finding) -> Self:
        objection = cls(finding.verdict, finding.reason)
        objection.fault.set(Code.TEXT, finding.joint, finding.value, finding.bound, finding.detail)
        return objection

    def finding(self) -> Finding:
        if self.verdict is Verdict.PASS:
            return PASSED
        fault = self.fault
        return Finding(self.verdict, self.reason, str(fault), fault.joint, fault.value, fault.bound)
