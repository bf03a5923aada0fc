"""The three programs' entry points."""

import os
import sys
from importlib import import_module

import typer

from cmvr_es.cli.commands import COMMANDS, GroupedByTask
from cmvr_es.cli.console import INTERRUPTED, errors_explained

_ABOUT = "Force-feedback teleoperation. Try `cmvr-es demo`, and add --help to any command for its options."
_CANCELLED_WITH_1 = (
    "bench",
    "calibrate",
    "ctl",
    "demo",
    "doctor",
    "emulate",
    "propose",
    "refusals",
    "robot-edge",
    "status",
    "ume-edge",
)
"""These were released with that exit status for a Ctrl-C that cancels their tasks, so they keep it."""


def _reopen_closed_streams() -> None:
    """Python makes a closed one None. In this order, each gets its own descriptor back, and no bus can."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115, PTH123


def _run(names: list[str], program: str, arguments: list[str], about: str | None = None) -> None:
    _reopen_closed_streams()
    app = typer.Typer(
        help=about,
        cls=GroupedByTask,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    try:
        modules = {name: import_module(f"cmvr_es.cli.{COMMANDS[name].module}") for name in names}
    except KeyboardInterrupt:  # Importing takes long enough for someone to change their mind.
        raise SystemExit(INTERRUPTED) from None
    for name, module in modules.items():
        app.command(name)(getattr(module, name.replace("-", "_")))
    with errors_explained(interrupted=1 if names[0] in _CANCELLED_WITH_1 else INTERRUPTED):
        app(arguments, prog_name=program)


def _without_ros_arguments(arguments: list[str]) -> list[str]:
    """From --ros-args to the next `--` is for rclpy, which reads the command line itself."""
    ours, is_ros = [], False
    for argument in arguments:
        is_ros |= argument == "--ros-args"
        if not is_ros:
            ours.append(argument)
        is_ros &= argument != "--"
    return ours


def cmvr_es() -> None:
    name = sys.argv[1] if len(sys.argv) > 1 else ""
    if name in COMMANDS:  # Importing only this command keeps `cmvr-es ctl estop` quick.
        arguments = _without_ros_arguments(sys.argv[2:]) if name == "ros" else sys.argv[2:]
        _run([name], f"cmvr-es {name}", arguments)
    else:
        _run(list(COMMANDS), "cmvr-es", sys.argv[1:], _ABOUT)


def robot_edge() -> None:
    _run(["robot-edge"], "robot-edge", sys.argv[1:])


def ume_edge() -> None:
    _run(["ume-edge"], "ume-edge", sys.argv[1:])
