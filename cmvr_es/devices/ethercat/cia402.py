"""The CiA 402 drive profile: a drive's states, the commands that change them, and its error codes."""

from enum import Enum, IntEnum
from functools import cache

FOLLOWING_ERROR_BIT = 1 << 13
"""Of the status word, in cyclic synchronous position mode."""
INTERLOCK_BIT = 1 << 3
"""Of the digital inputs. Makers differ over it, so it only ever explains why a drive is not enabled."""


class Mode(IntEnum):
    """Both are cyclic synchronous."""

    POSITION = 8
    TORQUE = 10


class ControlWord(IntEnum):
    DISABLE_VOLTAGE = 0x00
    QUICK_STOP = 0x02
    SHUTDOWN = 0x06
    SWITCH_ON = 0x07
    ENABLE_OPERATION = 0x0F
    FAULT_RESET = 0x80
    """It acts on its rising edge. The other bits say Disable Voltage, so it can arm nothing."""


class State(Enum):
    """Each value is a mask for the status word, and the bits that it leaves."""

    NOT_READY_TO_SWITCH_ON = 0x4F, 0x00
    SWITCH_ON_DISABLED = 0x4F, 0x40
    READY_TO_SWITCH_ON = 0x6F, 0x21
    SWITCHED_ON = 0x6F, 0x23
    OPERATION_ENABLED = 0x6F, 0x27
    QUICK_STOP_ACTIVE = 0x6F, 0x07
    FAULT_REACTION_ACTIVE = 0x4F, 0x0F
    FAULT = 0x4F, 0x08
    UNDEFINED = 0x00, 0x00

    def __str__(self) -> str:
        return self.name.replace("_", " ").title()


DISABLED = (State.NOT_READY_TO_SWITCH_ON, State.SWITCH_ON_DISABLED, State.FAULT)
"""From these, no single control word that may still be on its way can bring torque back."""
FAULTED = (State.FAULT_REACTION_ACTIVE, State.FAULT)


@cache
def state_of(status_word: int) -> State:
    return next(state for state in State if status_word & state.value[0] == state.value[1])


FOLLOWING_ERROR = 0x8611
_LOAD, _SUPPLY = "see what blocks the joint, and check the payload", "check the drive's power supply"
_ENCODER, _MANUAL = "check the encoder and its cable", "look the code up in the drive's manual"
_ERRORS = {
    "2": ("overcurrent", "check the load and the motor's wiring"),
    "3": ("supply voltage", _SUPPLY),
    "321": ("overvoltage", "lower servo.max_acceleration, or fit a braking resistor"),
    "322": ("undervoltage", _SUPPLY),
    "4": ("temperature", "let the drive cool"),
    "5": ("the drive's hardware", _MANUAL),
    "6": ("the drive's software or parameters", _MANUAL),
    "711": ("braking resistor", "check the resistor and its wiring"),
    "712": ("motor", _LOAD),
    "73": ("sensor", _ENCODER),
    "75": ("communication", "check the cables"),
    "81": ("communication", "check the cables"),
    "83": ("torque control", _LOAD),
    "84": ("speed control", "lower servo.max_velocity"),
    "85": ("position control", _LOAD),
    "8611": ("following error", f"{_LOAD}, or lower servo.max_acceleration"),
    "87": ("synchronisation", "use a real-time kernel, and allow device.priority"),
    "9": ("external error", "check what is wired to the drive's inputs"),
    "FF": ("the maker's own code", _MANUAL),
}
"""The meaning and the fix, by a code's first hexadecimal digits. Each further digit narrows the class."""


def error_in_words(code: int) -> str:
    digits = f"{code:04X}"
    known = (_ERRORS[digits[:length]] for length in (4, 3, 2, 1) if digits[:length] in _ERRORS)
    meaning, fix = next(known, ("an error of no standard class", _MANUAL))
    return f"0x{digits} ({meaning}): {fix}"
