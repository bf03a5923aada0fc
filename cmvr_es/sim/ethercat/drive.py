"""One servo drive of profile CiA 402, with its motor, gearbox, encoder and brake.

Where the profile leaves a choice, this drive does as follows.

- Position is in counts at the motor and wraps at 32 bits. Velocity is in counts a second. Torque is in
  thousandths of 0x6076, which is in mNm at the motor, and 0x6072 limits it. 0x60B2 is added in both modes.
- It obeys its control word only in OP. Enable Operation needs mode 8 or 10, and takes the target as it is.
- The brake is closed whenever the motor is not powered. Bit 0 of 0x60FE:1 shows it.
- Quick stop slows at 0x6085. By 0x605A it then ends in Switch On Disabled (2, the default), or stays (6).
- A fault slows it in the same way, sets 0x603F and sends an emergency message. Fault Reset sends code 0.
- Leaving OP while powered is fault 0x7500. A following error, by 0x6065 and 0x6066, is fault 0x8611.
- Safe torque off sets bit 3 (interlock) of 0x60FD and clears bit 4 of the status word. It cuts a powered
  motor at once, with fault 0xFF10, and keeps any other in Switch On Disabled.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from cmvr_es.sim.ethercat import objects as od

SWITCH_ON_DISABLED, READY, SWITCHED_ON, ENABLED = 0x40, 0x21, 0x23, 0x27
QUICK_STOP, FAULT_REACTION, FAULT = 0x07, 0x0F, 0x08
"""The states, as the status word shows them."""
STATE_NAMES = {
    SWITCH_ON_DISABLED: "switch on disabled",
    READY: "ready to switch on",
    SWITCHED_ON: "switched on",
    ENABLED: "operation enabled",
    QUICK_STOP: "quick stop active",
    FAULT_REACTION: "fault reaction active",
    FAULT: "fault",
}
LOST_CONNECTION, FOLLOWING_FAULT, TORQUE_OFF_FAULT = 0x7500, 0x8611, 0xFF10

_POWERED = (ENABLED, QUICK_STOP, FAULT_REACTION)
_SWITCH_ON, _ENABLE_VOLTAGE, _NO_QUICK_STOP, _ENABLE_OPERATION, _FAULT_RESET = 0x01, 0x02, 0x04, 0x08, 0x80
_HAS_VOLTAGE, _REMOTE, _FOLLOWS_TARGET, _LAGS = 0x0010, 0x0200, 0x1000, 0x2000
_INTERLOCK = 0x08
_STOP_AT_ONCE, _STOP_AND_STAY = 0, 6
_FOLLOWING_WINDOW, _DECELERATION = 0.2, 20.0
"""The factory's settings, in rad and rad/s² at the joint."""
_SPEED_FILTER, _TORQUE_FILTER = 0.008, 0.003
"""Time constants, in seconds: of the speed that it feeds forward, and of the torque that it reports."""

Law = tuple[float, float, float, float, float]
"""What acts on the joint: the position and speed to keep, stiffness, damping, and a torque."""


class Mechanics(NamedTuple):
    """The joint's angle is direction * (the gearbox's output angle - offset)."""

    counts_per_turn: int
    gear_ratio: float
    rated_torque: float
    """Nm at the motor. The next three are at the joint."""
    max_torque: float
    kp: float
    kd: float
    direction: int = 1
    offset: float = 0.0


def wrapped(counts: int) -> int:
    return (counts + 0x8000_0000 & 0xFFFF_FFFF) - 0x8000_0000


class Drive:
    def __init__(
        self, mechanics: Mechanics, values: dict[int, int], tell: Callable[[int, int], None]
    ) -> None:
        """`values` are its object dictionary's. `tell` sends an emergency's code and error register."""
        self.mechanics, self._values, self._tell = mechanics, values, tell
        self.state = SWITCH_ON_DISABLED
        self.is_torque_off = False
        self.offset = mechanics.offset
        self.jump_at_enable = 0.0
        """Radians between the target and the joint, when operation was last enabled in position mode."""
        self._counts = mechanics.direction * mechanics.counts_per_turn * mechanics.gear_ratio / math.tau
        """For a radian of the joint."""
        self._unit = mechanics.direction * mechanics.rated_torque * mechanics.gear_ratio / 1000.0
        """Nm at the joint, for a thousandth of the rated torque."""
        self._q = self._dq = self._torque = self._goal = self._speed = self._lagged_for = 0.0
        self._braked_at: float | None = None
        self._control_word = 0
        gear = Fraction(mechanics.gear_ratio).limit_denominator(10_000)
        values[od.MOTOR_TURNS], values[od.SHAFT_TURNS] = gear.as_integer_ratio()
        values[od.COUNTS_PER_TURN] = mechanics.counts_per_turn
        values[od.RATED_TORQUE] = round(1000.0 * mechanics.rated_torque)
        values[od.MAX_TORQUE] = min(math.ceil(mechanics.max_torque / abs(self._unit)), 0x7FFF)
        values[od.FOLLOWING_WINDOW] = min(round(_FOLLOWING_WINDOW * abs(self._counts)), 0x7FFF_FFFF)
        values[od.QUICK_STOP_DECELERATION] = min(round(_DECELERATION * abs(self._counts)), 0xFFFF_FFFF)

    @property
    def is_powered(self) -> bool:
        return self.state in _POWERED

    @property
    def torque_limit(self) -> float:
        """Nm at the joint: of the motor, or else of the brake."""
        most = self.mechanics.max_torque
        return min(most, self._values[od.MAX_TORQUE] * abs(self._unit)) if self.state in _POWERED else most

    def obey(self) -> None:
        """Takes the control word and the mode that have just come."""
        values, state = self._values, self.state
        word, before = values[od.CONTROL_WORD], self._control_word
        self._control_word = word
        if values[od.MODE] in (od.CYCLIC_POSITION, od.CYCLIC_TORQUE):
            values[od.MODE_DISPLAY] = values[od.MODE]
        if state == FAULT and word & ~before & _FAULT_RESET and not self.is_torque_off:
            self.state = SWITCH_ON_DISABLED
            self.report(0)
        elif state not in (FAULT, FAULT_REACTION) and not word & _FAULT_RESET:
            self.state = self._next_state(word)
        if self.state == ENABLED != state:
            self._goal, self._speed, self._lagged_for = self._target(), 0.0, 0.0
            if values[od.MODE_DISPLAY] == od.CYCLIC_POSITION:
                self.jump_at_enable = abs(self._goal - self._q)

    def _next_state(self, word: int) -> int:
        state = self.state
        if not word & _ENABLE_VOLTAGE or self.is_torque_off:
            return SWITCH_ON_DISABLED
        if state == QUICK_STOP:
            stays = self._values[od.QUICK_STOP_OPTION] == _STOP_AND_STAY
            return ENABLED if stays and word & 0x0F == 0x0F else state
        if not word & _NO_QUICK_STOP:
            slows = state == ENABLED and self._values[od.QUICK_STOP_OPTION] != _STOP_AT_ONCE
            return QUICK_STOP if slows else SWITCH_ON_DISABLED
        if not word & _SWITCH_ON:
            return READY
        if state == SWITCH_ON_DISABLED:
            return state
        return ENABLED if word & _ENABLE_OPERATION and self._values[od.MODE_DISPLAY] else SWITCHED_ON

    def trip(self, code: int) -> None:
        self.state = FAULT_REACTION if self.is_powered else FAULT
        self.report(code)

    def report(self, code: int) -> None:
        self._values[od.ERROR_CODE], self._values[od.ERROR_REGISTER] = code, int(code != 0)
        self._tell(code, int(code != 0))

    def lose_connection(self) -> None:
        if self.state in (ENABLED, QUICK_STOP):
            self.trip(LOST_CONNECTION)
        elif self.state in (READY, SWITCHED_ON):
            self.state = SWITCH_ON_DISABLED

    def set_torque_off(self, is_active: bool) -> None:
        self.is_torque_off = is_active
        if is_active and self.is_powered:
            self.state = FAULT
            self.report(TORQUE_OFF_FAULT)
        elif is_active and self.state != FAULT:
            self.state = SWITCH_ON_DISABLED

    def set_encoder(self, counts: int) -> None:
        """Moves the encoder's zero so that it reads this now."""
        self.offset = (counts - self._counts * self._q) / abs(self._counts)
        self._values[od.POSITION] = counts

    def control(self, dt: float) -> Law:
        """For the next `dt` seconds."""
        values, mechanics = self._values, self.mechanics
        if self.state not in _POWERED:
            if self._braked_at is None:
                self._braked_at = self._q
            return self._braked_at, 0.0, mechanics.kp, mechanics.kd, 0.0
        self._braked_at = None
        if self.state != ENABLED:
            self._slow_down(dt)
            return self._goal, self._speed, mechanics.kp, mechanics.kd, 0.0
        if values[od.MODE_DISPLAY] == od.CYCLIC_TORQUE:
            self._goal, self._speed = self._q, self._dq  # Where a stop would start from.
            return 0.0, 0.0, 0.0, 0.0, (values[od.TARGET_TORQUE] + values[od.TORQUE_OFFSET]) * self._unit
        goal = self._target()
        self._speed += (goal - self._goal - self._speed * dt) / _SPEED_FILTER
        self._goal = goal
        lags = abs(values[od.FOLLOWING_ERROR]) > values[od.FOLLOWING_WINDOW]
        self._lagged_for = self._lagged_for + dt if lags else 0.0
        if 1000.0 * self._lagged_for > values[od.FOLLOWING_TIMEOUT]:
            self._goal, self._speed = self._q, self._dq
            self.trip(FOLLOWING_FAULT)
        return self._goal, self._speed, mechanics.kp, mechanics.kd, values[od.TORQUE_OFFSET] * self._unit

    def _target(self) -> float:
        """The joint's angle. Across the encoder's wrap, the short way is meant."""
        values = self._values
        error = values[od.FOLLOWING_ERROR] = wrapped(values[od.TARGET_POSITION] - values[od.POSITION])
        return self._q + error / self._counts

    def _slow_down(self, dt: float) -> None:
        change = dt * (self._values[od.QUICK_STOP_DECELERATION] or math.inf) / abs(self._counts)
        self._speed = math.copysign(max(abs(self._speed) - change, 0.0), self._speed)
        self._goal += self._speed * dt
        if self._speed:
            return
        if self.state == FAULT_REACTION:
            self.state = FAULT
        elif self._values[od.QUICK_STOP_OPTION] != _STOP_AND_STAY:
            self.state = SWITCH_ON_DISABLED

    def sense(self, dt: float, q: float, dq: float, torque: float) -> None:
        """Takes the joint's state after `dt` seconds, with the torque of the law that `control` gave."""
        values, state, counts = self._values, self.state, self._counts
        is_powered = state in _POWERED
        self._q, self._dq = q, dq
        self._torque = (
            self._torque + (torque - self._torque) * dt / (dt + _TORQUE_FILTER) if is_powered else 0.0
        )
        values[od.POSITION] = wrapped(round(q * counts + self.offset * abs(counts)))
        values[od.VELOCITY] = wrapped(round(dq * counts))
        values[od.TORQUE] = (round(self._torque / self._unit) + 0x8000 & 0xFFFF) - 0x8000
        values[od.DIGITAL_INPUTS] = _INTERLOCK if self.is_torque_off else 0
        values[od.DIGITAL_OUTPUTS] = 0 if is_powered else 1
        values[od.STATUS_WORD] = (
            state
            | _REMOTE
            | (0 if self.is_torque_off else _HAS_VOLTAGE)
            | (_FOLLOWS_TARGET if state == ENABLED else 0)
            | (_LAGS if values[od.ERROR_CODE] == FOLLOWING_FAULT else 0)
        )
