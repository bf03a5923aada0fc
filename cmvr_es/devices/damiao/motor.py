"""What the driver knows about one motor, and whether it is healthy."""

import math
from typing import Annotated

from cmvr_es.base.compiled import compiled
from cmvr_es.base.errors import InputError
from cmvr_es.base.faults import Code, Fault
from cmvr_es.base.native import address_of, memcpy
from cmvr_es.base.records import Array, Float32, Floats, Name, Record, UInt32, fill
from cmvr_es.devices.arm import ArmSetup
from cmvr_es.devices.damiao import codec
from cmvr_es.devices.damiao.codec import (
    DISABLED,
    ENABLED,
    MIT_MODE,
    MOTOR_TYPES,
    READ,
    TIMEOUT_COUNTS_PER_MS,
    WRITE,
    Codec,
    Feedback,
    Register,
)
from cmvr_es.devices.frames import CanFrame

CHECKED_REGISTERS = (
    Register.PMAX,
    Register.VMAX,
    Register.TMAX,
    Register.CTRL_MODE,
    Register.TIMEOUT,
    Register.SERIAL,
)
CHECKED_COUNT = len(CHECKED_REGISTERS)
_PMAX, _VMAX, _TMAX, _CTRL_MODE, _TIMEOUT, _SERIAL = range(CHECKED_COUNT)
_UNKNOWN = -1
_RANGE_MARGIN = 0.35
"""Radians beyond its model's range at which a joint's reading is still plausible."""
_JUMP_MARGIN = 0.15
NO_MOTORS = (
    "this is for Damiao motors, and the model names none. For a maker's arm, set its backend, such as "
    '"franka" or "xarm". For your own, list description.motors.'
)
_SPEED_MARGIN, _MOST_DOUBTED = 3.0, 8
"""rad/s; and how many replies in a row may be doubted before it is a fault."""
_SHORTEST_INTERVAL = 0.0005
_SAME_RANGE = 5e-4


class _Status(Record):
    accepted: bool
    meaning: Name


class _Register(Record):
    as_float: Float32
    as_integer: UInt32
    known: bool
    request: CanFrame


class Motor(Record):
    """`q`, `dq` and `torque` are in joint coordinates."""

    name: Name
    id: int
    kind: Name
    lower: float
    upper: float
    offset: float
    velocity_ranges: Annotated[Floats, 3]
    statuses: Annotated[Array[_Status], 16]
    max_mos: int
    max_coil: int
    timeout_ms: float
    """What its TIMEOUT must be, or negative if any will do."""
    serial: int
    """What it said when it was calibrated, or negative if that is not known."""
    refresh: CanFrame
    enable: CanFrame
    disable: CanFrame
    clear_error: CanFrame

    codec: Codec
    reply: Feedback
    q: float
    dq: float
    torque: float
    temperature: float
    status: int
    registers: Annotated[Array[_Register], CHECKED_COUNT]
    measured_at: float
    asked_at: float
    waiting_since: float
    unanswered: int
    doubted: int
    silent: bool
    armed: bool
    """It has a right to be enabled. Any other motor that is found enabled is disabled."""
    driven: bool
    adoptable: bool
    lapsed: bool
    chosen: bool
    """The procedure that is under way is working on it."""
    pending_frame: CanFrame
    """Unless its length is 0, it takes this motor's place in the next batch."""
    slip: float
    """By how much its reading has jumped. Taken out, so that a glitch cannot make the joint leap."""

    def __init__(self, setup: ArmSetup, index: int, may_be_enabled: bool) -> None:
        joint, hardware = setup.model.joints[index], setup.hardware
        if joint.motor is None:
            raise InputError(NO_MOTORS)
        if not (kind := MOTOR_TYPES.get(joint.motor)):
            raise InputError(f"{joint.name}: unknown motor {joint.motor!r}. Use {', '.join(MOTOR_TYPES)}.")
        self.name, self.id = setup.model.joint_names[index], index + 1
        self.kind = f"{joint.motor} has {tuple(kind.ranges)}"
        self.lower, self.upper = joint.range[0] - _RANGE_MARGIN, joint.range[1] + _RANGE_MARGIN
        self.offset = setup.calibration.offset[index]
        self.codec = Codec(kind.ranges, setup.calibration.direction[index], self.offset)
        fill(self.velocity_ranges, (kind.velocity_ranges * 3)[:3])
        unlisted = "not in hardware.status_whitelist: see the firmware's notes"
        for status in range(16):
            accepted = status in hardware.status_whitelist and status not in codec.FAULTS
            self.statuses[status] = _Status(accepted, codec.FAULTS.get(status, unlisted))
        # A threshold that was never given accepts no temperature.
        self.max_mos, self.max_coil = hardware.max_mos_temperature or -1, hardware.max_coil_temperature or -1
        self.timeout_ms = -1.0 if hardware.motor_timeout_ms is None else hardware.motor_timeout_ms
        self.serial = serials[index] if (serials := setup.calibration.motor_serials) else _UNKNOWN
        self.refresh = CanFrame.of(codec.REGISTER_ID, codec.refresh_request(self.id))
        self.enable, self.disable = CanFrame.of(self.id, codec.ENABLE), CanFrame.of(self.id, codec.DISABLE)
        self.clear_error = CanFrame.of(self.id, codec.CLEAR_ERROR)
        for place, register in enumerate(CHECKED_REGISTERS):
            self.registers[place].request = CanFrame.of(
                codec.REGISTER_ID, codec.read_request(self.id, register)
            )
        self.status, self.armed, self.adoptable = _UNKNOWN, may_be_enabled, may_be_enabled
        self.measured_at = self.asked_at = self.waiting_since = -math.inf

    @compiled
    def has_bad_status(self) -> bool:
        return self.status != _UNKNOWN and not self.statuses[self.status].accepted

    @compiled
    def fall_silent(self) -> None:
        self.lapsed = self.lapsed or (self.adoptable and self.driven)
        self.silent, self.driven = True, False

    @compiled
    def set_slip(self, slip: float) -> None:
        self.slip, self.codec.offset = slip, self.offset + self.codec.direction * slip

    @compiled
    def hear(self, frame: CanFrame, problem: Fault) -> bool:
        """Takes in one reply, and returns whether something is wrong with the motor."""
        self.unanswered, self.silent = 0, False
        data, reply = frame.data, self.reply
        # No flag marks a register reply. Feedback could spell its header only near -12.47 rad. Replies to
        # other programs count too: as feedback they would read "disabled", and we would drop the joint.
        if data[0] == self.id and data[1] == 0 and (data[2] == READ or data[2] == WRITE):
            self._take_register(frame)
            return False
        self.codec.decode(frame, reply)
        problem.clear()
        if self.driven and reply.status == ENABLED:
            self._judge_leap(problem)
            self._judge_speed(problem)
        self.q, self.dq, self.torque, self.measured_at = reply.q, reply.dq, reply.torque, self.asked_at
        self.temperature = max(reply.mos, reply.coil)
        self._take_status(reply.status, problem)
        if self.lapsed:
            # It may have held the arm up all along. Left undriven, it could be disabled but not lowered.
            self.lapsed = False
            self.driven = self.armed and reply.status == ENABLED and self.lower <= self.q <= self.upper
        if not problem.code and (reply.mos > self.max_mos or reply.coil > self.max_coil):
            problem.set(Code.TOO_HOT, self.name, reply.mos)
            problem.second = reply.coil
        return problem.code != Code.NONE

    @compiled
    def _take_register(self, frame: CanFrame) -> None:
        for place in range(CHECKED_COUNT):
            register = self.registers[place]
            if register.request.data[3] == frame.data[3]:
                memcpy(address_of(register), address_of(frame.data) + 4, 4)
                memcpy(address_of(register) + 4, address_of(frame.data) + 4, 4)
                register.known = True

    @compiled
    def _judge_leap(self, problem: Fault) -> None:
        """Leaves in `reply` the position to believe."""
        reply, scales = self.reply, self.codec
        jump = reply.q - self.q
        if abs(jump) > max(_JUMP_MARGIN, scales.velocity_range * (self.asked_at - self.measured_at)):
            self.set_slip(self.slip + jump)
            reply.q = self.q
            problem.set(Code.JUMPED, self.name, jump)
        elif abs(reply.torque - self.torque) > 1.5 * scales.torque_range:
            problem.set(Code.TORQUE_WRAPPED, self.name, reply.torque, scales.torque_range)

    @compiled
    def _judge_speed(self, problem: Fault) -> None:
        """A speed is believed only if it is near the last one, or the encoder bears it out.

        Otherwise the last one stands, since the model's torque grows with its square.
        """
        reply, elapsed = self.reply, max(self.asked_at - self.measured_at, _SHORTEST_INTERVAL)
        moved = 2.0 * (reply.q - self.q) / elapsed  # From rest, it ends at twice its mean.
        if (
            min(self.dq, min(moved, 0.0)) - _SPEED_MARGIN
            <= reply.dq
            <= max(self.dq, max(moved, 0.0)) + _SPEED_MARGIN
        ):
            self.doubted = 0
            return
        self.doubted += 1
        if self.doubted >= _MOST_DOUBTED and not problem.code:
            problem.set(Code.IMPLAUSIBLE_SPEED, self.name, reply.dq)
        reply.dq = self.dq

    @compiled
    def _take_status(self, status: int, problem: Fault) -> None:
        before, self.status = self.status, status
        if not self.statuses[status].accepted:
            self.driven = False
            problem.set(Code.BAD_STATUS, self.name, status, text=self.statuses[status].meaning)
        elif status == DISABLED and before != DISABLED:
            if self.driven:
                problem.set(Code.NO_LONGER_ENABLED, self.name)
            self.driven = self.armed = False

    @compiled
    def unread_register(self) -> int:
        """The first, or `CHECKED_COUNT` if it has answered for all."""
        place = 0
        while place < CHECKED_COUNT and self.registers[place].known:
            place += 1
        return place

    @compiled
    def refuses_registers(self, problem: Fault) -> bool:
        """Says why it may not be commanded, or else takes the motor's own ranges."""
        found, scales = self.registers, self.codec
        pmax, vmax, tmax = found[_PMAX].as_float, found[_VMAX].as_float, found[_TMAX].as_float
        known = 0.0
        for index in range(3):
            known = self.velocity_ranges[index] if _is_same(vmax, self.velocity_ranges[index]) else known
        if not (
            known > 0.0 and _is_same(pmax, scales.position_range) and _is_same(tmax, scales.torque_range)
        ):
            problem.set(Code.WRONG_RANGES, self.name, pmax, tmax, self.kind)
            problem.second = vmax
            return True
        if self.serial >= 0 and found[_SERIAL].as_integer != self.serial:
            return problem.set(Code.WRONG_MOTOR, self.name, found[_SERIAL].as_integer, self.serial)
        if found[_CTRL_MODE].as_integer != MIT_MODE:
            return problem.set(Code.WRONG_CONTROL_MODE, self.name, found[_CTRL_MODE].as_integer)
        timeout_ms = found[_TIMEOUT].as_integer / TIMEOUT_COUNTS_PER_MS
        if self.timeout_ms >= 0.0 and abs(timeout_ms - self.timeout_ms) > 0.05:
            return problem.set(Code.WRONG_TIMEOUT, self.name, timeout_ms, self.timeout_ms)
        scales.velocity_range = known
        return False

    @compiled
    def is_out_of_place(self, problem: Fault) -> bool:
        q, low, high = self.q, self.lower, self.upper
        if low <= q <= high:
            return False
        turned = low <= q - 2.0 * math.pi <= high or low <= q + 2.0 * math.pi <= high
        return problem.set(Code.A_TURN_OFF if turned else Code.IMPLAUSIBLE_POSE, self.name, q)


@compiled
def _is_same(found: float, expected: float) -> bool:
    return abs(found - expected) < _SAME_RANGE
