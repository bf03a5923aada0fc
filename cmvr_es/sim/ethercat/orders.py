"""Faults to order, so that tests and users can rehearse them. docs/reference/ethercat.md lists them.

Each order is a function, whose keywords are the keys of the request. Drives count from 1, as joints do.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from cmvr_es.base.errors import InputError
from cmvr_es.sim.ethercat.arm import EmulatedArm
from cmvr_es.sim.ethercat.drive import FOLLOWING_FAULT
from cmvr_es.sim.ethercat.slave import SAFE_OP, AlStatus, Slave

_TOO_HOT = 0x4310
_MOST_FRAMES = 10**9


def truth(arm: EmulatedArm) -> None:
    """Changes nothing. Every answer has the truth."""


def lose_frames(arm: EmulatedArm, count: int = 1) -> None:
    arm.chain.frames_to_lose = _within("count", count, 0, _MOST_FRAMES)


def wrong_counter(arm: EmulatedArm, count: int = 1) -> None:
    """So many frames of process data come back with a working counter that is one short."""
    arm.chain.frames_to_miscount = _within("count", count, 0, _MOST_FRAMES)


def leave_op(arm: EmulatedArm, drive: int, code: int = AlStatus.SYNCHRONISATION_ERROR) -> None:
    slave = _slave(arm, drive)
    slave.enter(min(slave.state, SAFE_OP), _within("code", code, 1, 0xFFFF))


def emergency(arm: EmulatedArm, drive: int, code: int = _TOO_HOT) -> None:
    _slave(arm, drive).drive.trip(_within("code", code, 1, 0xFFFF))


def warning(arm: EmulatedArm, drive: int, code: int = _TOO_HOT) -> None:
    """An emergency message from a drive that carries on. Only its mailbox tells."""
    _slave(arm, drive).mailbox.send_emergency(_within("code", code, 1, 0xFFFF), 1)


def following_error(arm: EmulatedArm, drive: int) -> None:
    _slave(arm, drive).drive.trip(FOLLOWING_FAULT)


def safe_torque_off(arm: EmulatedArm, drive: int | None = None) -> None:
    for slave in arm.slaves if drive is None else [_slave(arm, drive)]:
        slave.drive.set_torque_off(True)


def pull_cable(arm: EmulatedArm, after: int) -> None:
    arm.chain.pull_cable(_within("after", after, 0, len(arm.slaves) - 1))


def swap(arm: EmulatedArm, drive: int, other: int) -> None:
    count = len(arm.slaves)
    arm.chain.swap(_within("drive", drive, 1, count) - 1, _within("other", other, 1, count) - 1)


def set_encoder(arm: EmulatedArm, drive: int, counts: int = 2**31 - 1000) -> None:
    """The answer's `offset` is the calibration that then fits."""
    _slave(arm, drive).drive.set_encoder(_within("counts", counts, -(2**31), 2**31 - 1))


def mend(arm: EmulatedArm) -> None:
    """Puts the cables right, and releases safe torque off. What has latched is the master's to reset."""
    arm.chain.mend()
    for slave in arm.slaves:
        slave.drive.set_torque_off(False)


_ALL: tuple[Callable[..., None], ...] = (
    *(truth, lose_frames, wrong_counter, leave_op, emergency, warning, following_error),
    *(safe_torque_off, pull_cable, swap, set_encoder, mend),
)
ORDERS = {order.__name__.replace("_", "-"): order for order in _ALL}


def obey(arm: EmulatedArm, command: str, request: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the control socket's answer."""
    if command not in ORDERS:
        return {"ok": False, "error": f"unknown order {command[:40]!r}. Use {', '.join(ORDERS)}."}
    keys = {key: value for key, value in request.items() if key != "command"}
    signature = inspect.signature(ORDERS[command])
    try:
        signature.bind(arm, **keys)
    except TypeError as error:
        known = ", ".join(list(signature.parameters)[1:]) or "no keys"
        return {"ok": False, "error": f"{command}: {error}. It takes {known}."}
    try:
        ORDERS[command](arm, **keys)
    except InputError as error:
        return {"ok": False, "error": f"{command}: {error}"}
    return {"ok": True} | arm.truth()


def _slave(arm: EmulatedArm, drive: int) -> Slave:
    return arm.slaves[_within("drive", drive, 1, len(arm.slaves)) - 1]


def _within(key: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
        raise InputError(f"{key} must be a whole number from {low} to {high}.")
    return value
