"""`cmvr-es ctl`: one command to a running edge."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import trio
import typer

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.cli.console import JsonFlag, print_json
from cmvr_es.cli.options import ControlOption
from cmvr_es.control.modes import Control
from cmvr_es.edges.control import ask, default_socket, is_live
from cmvr_es.edges.keys import EPISODE_KEYS

COMMANDS = ("status", *Control, "home", *EPISODE_KEYS.values())


class EdgeChoice(StrEnum):
    UME = "ume"
    ROBOT = "robot"


_ONLY_AT = {"home": EdgeChoice.ROBOT, "clutch": EdgeChoice.UME, "unclutch": EdgeChoice.UME}
EdgeOption = Annotated[
    EdgeChoice | None, typer.Option(case_sensitive=False, help="Which edge, if both run on this computer.")
]


def find_sockets(control: Path | None, edge: EdgeChoice | None, allow_both: bool = False) -> list[Path]:
    if control or edge:
        return [control or default_socket(str(edge))]
    live = [path for path in map(default_socket, EdgeChoice) if is_live(path)]
    if not live:
        raise CmvrError("no edge is running here on its default socket. Start one, or give --control.")
    if len(live) > 1 and not allow_both:
        raise InputError("both edges are running here. Add --edge ume or --edge robot.")
    return live


def ctl(
    command: Annotated[str, typer.Argument(metavar="COMMAND", help=" | ".join(COMMANDS))],
    control: ControlOption = None,
    edge: EdgeOption = None,
    task: Annotated[str | None, typer.Option(help="With episode-start: what is being demonstrated.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Send one command to a running edge. Without --edge or --control, estop and episode marks go to both."""
    if (command := command.strip().lower()) not in COMMANDS:
        raise InputError(f"unknown command {command!r}. Use one of {', '.join(COMMANDS)}.")
    if task is not None and command != "episode-start":
        raise InputError("--task goes only with episode-start. Leave it out.")
    answers, arguments = [], {} if task is None else {"task": task}
    edge = edge or _ONLY_AT.get(command)
    for path in find_sockets(control, edge, allow_both=command.startswith((Control.ESTOP, "episode"))):
        try:
            answers.append(trio.run(partial(ask, path, command, **arguments)))
        except CmvrError as error:  # The other edge must still get its estop.
            answers.append({"ok": False, "error": str(error)})
    answer = min(answers, key=lambda each: each["ok"])
    if as_json or (command == "status" and answer["ok"]):
        print_json(answer)
    elif answer["ok"]:
        print(f"ok: {answer['mode']}")
    else:
        typer.echo(f"{command}: {answer['error']}", err=True)
    raise typer.Exit(0 if answer["ok"] else 1)
