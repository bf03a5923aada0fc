"""The only code that writes a motor's flash, which lasts about 10,000 writes."""

import struct
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from cmvr_es.base.errors import CmvrError
from cmvr_es.devices.damiao import codec
from cmvr_es.devices.damiao.codec import Register
from cmvr_es.devices.damiao.passive import PassiveMotors

Values = Mapping[Register, int]
_SAVE = 0xAA


class Change(NamedTuple):
    """What one motor has, and what it should have."""

    motor: int
    old: Values
    new: Values

    @property
    def is_needed(self) -> bool:
        return self.old != self.new


def plan(motors: PassiveMotors, timeout_ms: float) -> list[Change]:
    wanted = {
        Register.TIMEOUT: round(timeout_ms * codec.TIMEOUT_COUNTS_PER_MS),
        Register.CTRL_MODE: codec.MIT_MODE,
    }
    return [Change(index, _read(motors, index, wanted), wanted) for index in range(len(motors.names))]


def store(motors: PassiveMotors, change: Change) -> None:
    index = change.motor
    motors.angles()  # Refuses an arm that has been enabled since the plan was made.
    try:
        _write(motors, index, change.new)
        _verify(motors, change)
        _send(motors, index, struct.pack("<HBB4x", index + 1, _SAVE, 1), tries=1)
    except BaseException:
        # Flash cannot be read. A value that was written but not saved would pass for stored next time.
        with suppress(CmvrError):
            _write(motors, index, change.old)
        raise
    _verify(motors, change)


def _read(motors: PassiveMotors, index: int, registers: Values) -> Values:
    return {register: int(motors.read(index, register)) for register in registers}


def _write(motors: PassiveMotors, index: int, values: Values) -> None:
    for register, value in values.items():
        _send(motors, index, struct.pack("<HBBI", index + 1, codec.WRITE, register, value), tries=2)


def _send(motors: PassiveMotors, index: int, request: bytes, tries: int) -> None:
    motors.ask(index, request, lambda reply: reply[:4] == request[:4], tries)


def _verify(motors: PassiveMotors, change: Change) -> None:
    for register, found in _read(motors, change.motor, change.new).items():
        if found != change.new[register]:
            raise CmvrError(
                f"{motors.names[change.motor]} reads back {register.name} {found}, not "
                f"{change.new[register]}. Check that its firmware is V15 or newer."
            )
