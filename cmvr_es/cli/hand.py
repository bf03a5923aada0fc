"""`cmvr-es hand`: does to an emulated arm what a person would do to a real one."""

from pathlib import Path
from typing import Annotated

import trio
import typer

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.identity import local_model
from cmvr_es.base.settings.common import EMULATOR_PREFIX, EdgeSettings
from cmvr_es.cli.options import ArmsOption
from cmvr_es.cli.settings import load_either
from cmvr_es.edges.control import ask, default_socket, is_live
from cmvr_es.sim.hand import ACTIONS


def hand_socket(interface: str) -> Path:
    if interface.startswith(EMULATOR_PREFIX):
        return Path(f"{interface.removeprefix(EMULATOR_PREFIX)}.hand")
    return default_socket(interface).with_name(f"{interface}.hand")


def check_emulable(settings: EdgeSettings) -> None:
    for side in settings.sides:
        if not local_model(settings, side).names_motors:
            raise InputError(
                f"{side}.model: only Damiao motors are emulated, and the model names none. To simulate this "
                f'arm, run robot-edge with {side}.interface = "sim".'
            )


def hand(
    action: Annotated[
        list[str],
        typer.Argument(metavar="ACTION", help=" | ".join(ACTIONS)),
    ],
    settings: Annotated[Path, typer.Option(metavar="FILE", help="The settings that `emulate` was given.")],
    arms: ArmsOption = None,
) -> None:
    """Move, load or switch off an emulated arm, as a person would a real one.

    Example: `turn j1 forward`. Each action lasts until `release`, but the power stays as it is switched.
    """
    loaded = load_either(settings, {"arms": arms})
    check_emulable(loaded)
    for side in loaded.sides:
        interface = loaded.arm(side).interface
        if not is_live(path := hand_socket(interface)):
            raise CmvrError(f"{side}.interface: nothing is emulating {interface}. Start `cmvr-es emulate`.")
        if not (answer := trio.run(ask, path, " ".join(action)))["ok"]:
            raise (InputError if answer.get("bad_input") else CmvrError)(answer["error"])
        print(f"ok: {side} arm")
