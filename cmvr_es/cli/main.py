"""The three programs' entry points."""

import os
import sys
from importlib import import_module

import typer

from cmvr_es.cli.console import errors_explained

_COMMANDS = {
    "demo": "demo",
    "ctl": "ctl",
    "status": "status",
    "campaign": "campaign",
    "bench": "bench",
    "feel": "feel",
    "validate": "validate",
    "propose": "propose",
    "refusals": "refusals",
    "ros": "ros",
    "report": "report",
    "replay": "replay",
    "export": "export",
    "label": "label",
    "model": "model",
    "init": "init",
    "doctor": "doctor",
    "calibrate": "calibrate",
    "configure": "configure",
    "flash": "flash",
    "certs": "certs",
    "emulate": "emulate",
    "hand": "hand",
    "robot-edge": "edges",
    "ume-edge": "edges",
}
"""Each command, and the module that has a function of its name."""


def _reopen_closed_streams() -> None:
    """Python makes a closed one None. In this order, each gets its own descriptor back, and no bus can."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115, PTH123


def _run(names: list[str], program: str, arguments: list[str], about: str | None = None) -> None:
    _reopen_closed_streams()
    app = typer.Typer(
        help=about,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    try:
        modules = {name: import_module(f"cmvr_es.cli.{_COMMANDS[name]}") for name in names}
    except KeyboardInterrupt:  # Importing takes long enough for someone to change their mind.
        raise SystemExit(130) from None
    for name, module in modules.items():
        app.command(name)(getattr(module, name.replace("-", "_")))
    with errors_explained():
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
    if name in _COMMANDS:  # Importing only this command keeps `cmvr-es ctl estop` quick.
        arguments = _without_ros_arguments(sys.argv[2:]) if name == "ros" else sys.argv[2:]
        _run([name], f"cmvr-es {name}", arguments)
    else:
        _run(list(_COMMANDS), "cmvr-es", sys.argv[1:], "Force-feedback teleoperation. Try `cmvr-es demo`.")


def robot_edge() -> None:
    _run(["robot-edge"], "robot-edge", sys.argv[1:])


def ume_edge() -> None:
    _run(["ume-edge"], "ume-edge", sys.argv[1:])
