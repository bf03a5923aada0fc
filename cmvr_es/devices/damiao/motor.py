"""What the driver knows about one motor, and whether it is healthy."""

import math

from cmvr_es.base.errors import InputError
from cmvr_es.devices.arm import ArmSetup
from cmvr_es.devices.damiao import codec
from cmvr_es.devices.damiao.codec import ENABLED, MOTOR_TYPES, Codec, Register
from cmvr_es.devices.port import Frame

CHECKED_REGISTERS = (Register.PMAX, Register.VMAX, Register.TMAX, Register.CTRL_MODE, Register.TIMEOUT)
_RANGE_MARGIN = 0.35
"""Radians beyond its model's range at which a joint's reading is still plausible."""
_JUMP_MARGIN = 0.15


class Motor:
    """`q`, `dq` and `torque` are in joint coordinates."""

    def __init__(self, setup: ArmSetup, index: int, may_be_enabled: bool) -> None:
        joint, hardware = setup.model.joints[index], setup.hardware
        if joint.motor not in MOTOR_TYPES:
            raise InputError(f"{joint.name}: unknown motor {joint.motor!r}. Use {', '.join(MOTOR_TYPES)}.")
        self.name = setup.model.joint_names[index]
        self.id = index + 1
        self.refresh: Frame = (codec.REGISTER_ID, codec.refresh_request(self.id))
        self._joint = joint
        self._offset = setup.calibration.offset[index]
        self._direction = float(setup.calibration.direction[index])
        self._accepted = frozenset(hardware.status_whitelist) - codec.FAULTS.keys()
        # A threshold that was never given accepts no temperature.
        self._max_mos = hardware.max_mos_temperature or -1
        self._max_coil = hardware.max_coil_temperature or -1
        self._timeout_ms = hardware.motor_timeout_ms
        self._register_headers = codec.register_reply_headers(self.id)

        self.q = self.dq = self.torque = self.temperature = 0.0
        self.status: int | None = None
        self.registers: dict[int, float] = {}
        self.measured_at = self.asked_at = self.waiting_since = -math.inf
        self.unanswered = 0
        self.silent = False
        self.armed = may_be_enabled
        """It has a right to be enabled. Any other motor that is found enabled is disabled."""
        self.driven = False
        self._adoptable, self._lapsed = may_be_enabled, False
        self.pending_frame: Frame | None = None
        """A frame that takes this motor's place in the next batch."""
        self.slip = 0.0
        """By how much its reading has jumped. Taken out, so that a glitch cannot make the joint leap."""
        self._recode(MOTOR_TYPES[joint.motor].ranges)

    @property
    def has_bad_status(self) -> bool:
        return self.status is not None and self.status not in self._accepted

    def fall_silent(self) -> None:
        self._lapsed |= self._adoptable and self.driven
        self.silent, self.driven = True, False

    def forget_slip(self) -> None:
        self.slip = 0.0
        self._recode(self.codec.ranges)

    def _recode(self, ranges: codec.Ranges) -> None:
        self.codec = Codec(ranges, self._direction, self._offset + self._direction * self.slip)
        self._wrapped = 1.5 * ranges.torque

    def hear(self, data: bytearray) -> str | None:
        """Takes in one reply, and returns what is wrong with the motor, if anything."""
        self.unanswered, self.silent = 0, False
        # No flag marks a register reply. Feedback could spell its header only near -12.47 rad. Replies to
        # other programs count too: as feedback they would read "disabled", and we would drop the joint.
        if data[1] == 0 and bytes(data[:3]) in self._register_headers:
            self.registers[data[3]] = codec.register_value(data)
            return None
        status, q, self.dq, torque, mos, coil = self.codec.feedback(data)
        problem = None
        leapt = abs(q - self.q) > _JUMP_MARGIN or abs(torque - self.torque) > self._wrapped
        if leapt and self.driven and status == ENABLED:
            q, problem = self._judge_leap(q, torque)
        self.q, self.torque, self.measured_at = q, torque, self.asked_at
        self.temperature = mos if mos > coil else coil
        if status != self.status or status not in self._accepted:
            problem = self._take_status(status) or problem
        if self._lapsed:
            # It may have held the arm up all along. Left undriven, it could be disabled but not lowered.
            self._lapsed = False
            self.driven = self.armed and status == ENABLED and not self.pose_problem()
        if mos > self._max_mos or coil > self._max_coil:
            return problem or f"{self.name} is too hot (MOS {mos} C, coil {coil} C): let it cool"
        return problem

    def _judge_leap(self, q: float, torque: float) -> tuple[float, str | None]:
        """Returns the position to believe, and the problem."""
        jump, (_, fastest, strongest) = q - self.q, self.codec.ranges
        if abs(jump) > max(_JUMP_MARGIN, fastest * (self.asked_at - self.measured_at)):
            self.slip += jump
            self._recode(self.codec.ranges)
            return self.q, f"{self.name} jumped by {jump:.2f} rad: send torque-off, and check its encoder"
        if abs(torque - self.torque) > self._wrapped:
            return q, f"{self.name}'s torque reading wrapped past {strongest:g} Nm: check for a jam"
        return q, None

    def _take_status(self, status: int) -> str | None:
        before, self.status = self.status, status
        if status not in self._accepted:
            self.driven = False
            meaning = codec.FAULTS.get(status, "not in hardware.status_whitelist: see the firmware's notes")
            return f"{self.name} reports status {status:X}, {meaning}"
        if status == codec.DISABLED and before != codec.DISABLED:
            was_driven, self.driven, self.armed = self.driven, False, False
            if was_driven:
                return f"{self.name} is no longer enabled: check for a loss of motor power"
        return None

    def adopt_registers(self) -> str | None:
        """Takes the motor's own ranges, or says why it may not be commanded."""
        kind, found = MOTOR_TYPES[self._joint.motor], self.registers
        ranges = codec.Ranges(*(round(found[r], 3) for r in (Register.PMAX, Register.VMAX, Register.TMAX)))
        if ranges not in [kind.ranges._replace(velocity=vmax) for vmax in kind.velocity_ranges]:
            return (
                f"{self.name} has PMAX, VMAX, TMAX {tuple(ranges)}, but a {self._joint.motor} has "
                f"{tuple(kind.ranges)}: check the motor's type and id, or restore its ranges"
            )
        if found[Register.CTRL_MODE] != codec.MIT_MODE:
            return f"{self.name} is in control mode {found[Register.CTRL_MODE]}: set CTRL_MODE to 1 (MIT)"
        timeout_ms = found[Register.TIMEOUT] / codec.TIMEOUT_COUNTS_PER_MS
        if self._timeout_ms is not None and abs(timeout_ms - self._timeout_ms) > 0.05:
            return (
                f"{self.name} has TIMEOUT {timeout_ms:g} ms, but hardware.motor_timeout_ms is "
                f"{self._timeout_ms:g}: store that value in the motor with `cmvr-es flash`"
            )
        self._recode(ranges)
        return None

    def pose_problem(self) -> str | None:
        low, high = self._joint.range[0] - _RANGE_MARGIN, self._joint.range[1] + _RANGE_MARGIN
        if low <= self.q <= high:
            return None
        if any(low <= self.q + turn <= high for turn in (-math.tau, math.tau)):
            return (
                f"{self.name} reads {self.q:.2f} rad, a full turn off: "
                "move it near zero, then cycle the motors' power"
            )
        return f"{self.name} reads {self.q:.2f} rad, outside its range: check the calibration and the bus"
