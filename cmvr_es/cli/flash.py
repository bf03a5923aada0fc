"""`cmvr-es flash`: stores TIMEOUT and the control mode in the motors, once someone has confirmed it."""

from pathlib import Path
from typing import Annotated

import typer

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.cli.options import ArmsOption
from cmvr_es.cli.passive import Keyboard, check_damiao, on_failure_add, passive_arms
from cmvr_es.cli.settings import load_either
from cmvr_es.devices.damiao.codec import MIT_MODE, TIMEOUT_COUNTS_PER_MS, Register
from cmvr_es.devices.damiao.flash import Change, plan, store

_CONFIRMATION = "flash"
_UNTOUCHED = "Nothing was written."


def flash(
    settings: Annotated[Path, typer.Option(metavar="FILE", help="The edge's own settings file.")],
    arms: ArmsOption = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False,
) -> None:
    """Store hardware.motor_timeout_ms and MIT control mode in the flash of disabled motors."""
    loaded = load_either(settings, {"arms": arms})
    check_damiao(loaded)
    if (timeout_ms := loaded.hardware.motor_timeout_ms) is None:
        raise InputError(f"{settings}: hardware.motor_timeout_ms: missing. Set the TIMEOUT to store.")
    if loaded.edge == "ume" and not timeout_ms:
        raise InputError(
            f"{settings}: hardware.motor_timeout_ms: with 0, a dead host leaves torque on the wearer. "
            "Set a time, such as 100."
        )
    with passive_arms(loaded) as opened:
        with on_failure_add(_UNTOUCHED):
            changes = [(motors, change) for motors in opened.values() for change in plan(motors, timeout_ms)]
            for motors, change in changes:
                print(f"{motors.names[change.motor]:<14} {_describe(change)}", flush=True)
            if not (needed := [(motors, change) for motors, change in changes if change.is_needed]):
                print(f"Every motor already matches. {_UNTOUCHED}")
                return
            prompt = f'Type "{_CONFIRMATION}" to write {len(needed)} of {len(changes)} motors: '
            if not yes and Keyboard().answer(prompt).strip('"').lower() != _CONFIRMATION:
                raise CmvrError("not confirmed.")
        with on_failure_add("Cycle the motors' power, then run this again to finish."):
            for motors, change in needed:
                store(motors, change)
                print(f"{motors.names[change.motor]:<14} stored and read back", flush=True)
    print("To prove that it lasts, cycle the motors' power and run this again.")


def _describe(change: Change) -> str:
    parts = []
    for register, new in change.new.items():
        old = change.old[register]
        after = "" if old == new else f" -> {_spell(register, new)}"
        parts.append(f"{register.name} {_spell(register, old)}{after}")
    return ", ".join(parts) + ("" if change.is_needed else ": matches")


def _spell(register: Register, value: int) -> str:
    if register is Register.TIMEOUT:
        return f"{value / TIMEOUT_COUNTS_PER_MS:g} ms" if value else "off"
    return "MIT" if value == MIT_MODE else str(value)
