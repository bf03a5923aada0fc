"""`cmvr-es init`: a matched pair of settings files for a new rig, with its hardware disabled."""

import json
import os
import re
import shlex
import sys
import tomllib
from pathlib import Path
from typing import Annotated, Literal

import typer

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.files import shipped
from cmvr_es.base.joints import SIDES
from cmvr_es.base.settings.common import DEFAULT_ADDRESS, EMULATOR_PREFIX
from cmvr_es.base.settings.fields import Address
from cmvr_es.cli.console import JsonFlag, print_json
from cmvr_es.cli.options import ArmChoice, address_from
from cmvr_es.tools.calibration.udev import rules_file, rules_file_name
from cmvr_es.wire.tls import write_keys

_ADDRESS_KEYS = {"robot": "listen", "ume": "robot"}
"""Each edge, and its key for the robot's address."""
_MODEL_KEYS = {"robot": "model", "ume": "follower_model"}
_WHICH_OPENARM = """Which OpenArm is the robot? With the arm hanging, its sixth joint swings the hand
  1  sideways: OpenArm v1
  2  forward and back: OpenArm 2.0
Type 1 or 2"""
_ANSWERS = {"1": "openarm_v1", "v1": "openarm_v1", "2": "openarm_v2", "2.0": "openarm_v2", "v2": "openarm_v2"}
_REHEARSAL = "rehearsal = true  # The emulated motors get the interlocks of real ones."
_STILL_WEARER = '\n[simulation]\nscenario = "still"  # The emulated wearer moves only for `cmvr-es hand`.\n'
_KEY_DAYS = 3650
_LONGEST_SOCKET_PATH = 107


def init(
    folder: Annotated[Path, typer.Argument(metavar="[FOLDER]", help="Where to write them.")] = Path("rig"),
    arms: Annotated[ArmChoice, typer.Option(case_sensitive=False, help="The rig's arms.")] = ArmChoice.RIGHT,
    robot: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="The robot's address. Off loopback, TLS keys are made.")
    ] = DEFAULT_ADDRESS,
    emulated: Annotated[
        bool, typer.Option("--emulated", help="Use `cmvr-es emulate` in place of CAN, to rehearse.")
    ] = False,
    follower: Annotated[
        Literal["openarm_v1", "openarm_v2"] | None,
        typer.Option(case_sensitive=False, help="Which OpenArm the robot is. On a terminal, it is asked."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write settings and udev rules for a new rig, with its hardware disabled. Nothing is overwritten."""
    address = _reachable(robot)
    paths = {edge: folder / f"{edge}.toml" for edge in _ADDRESS_KEYS}
    texts = {edge: _settings(edge, arms, address, folder if emulated else None) for edge in paths}
    rules = {edge: folder / rules_file_name(edge) for edge in paths}
    if existing := [path for path in (*paths.values(), *rules.values()) if os.path.lexists(path)]:
        raise CmvrError(f"{existing[0]} exists, and settings are never overwritten. Choose a new folder.")
    if model := follower or (None if as_json else _ask_which_openarm()):
        texts = {edge: _with_model(text, _MODEL_KEYS[edge], model) for edge, text in texts.items()}
    files = {paths[edge]: texts[edge] for edge in paths} | {rules[edge]: _rules(edge, arms) for edge in paths}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        keys = [] if address.is_loopback else write_keys(folder, _KEY_DAYS)
        for path, text in files.items():
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Choose another folder.") from None
    if as_json:
        others = {"keys": list(map(str, keys)), "udev_rules": list(map(str, rules.values()))}
        print_json({edge: str(path) for edge, path in paths.items()} | others)
    else:
        print(_what_next(paths, keys, list(rules.values()), emulated))


def _ask_which_openarm() -> str | None:
    """None if nobody is there to answer. The settings then name no model, as in the first release."""
    while sys.stdin.isatty() and sys.stderr.isatty():
        if model := _ANSWERS.get(typer.prompt(_WHICH_OPENARM, err=True).strip().lower()):
            return model
    return None


def _with_model(text: str, key: str, model: str) -> str:
    return re.sub(r"(?m)^\[(right|left)\]$", rf'\g<0>\n{key} = "{model}"', text)


def _reachable(text: str) -> Address:
    address = address_from("--robot", text)
    if not address or not address.port or address.host in ("0.0.0.0", "::"):
        raise InputError(f"--robot: nothing can connect to {text}. Give the robot's own address and a port.")
    return address


def _template(edge: str) -> str:
    return (shipped("settings") / f"{edge}-hardware.toml").read_text(encoding="utf-8")


def _rules(edge: str, arms: ArmChoice) -> str:
    template, sides = tomllib.loads(_template(edge)), [s for s in SIDES if arms in (s, ArmChoice.BOTH)]
    return rules_file(edge, {side: template[side]["interface"] for side in sides})


def _settings(edge: str, arms: ArmChoice, address: Address, sockets: Path | None) -> str:
    """The shipped template, edited as text so that its comments stay."""
    text = _put(_template(edge), "", "arms", arms)
    text = _put(text, "[link]", _ADDRESS_KEYS[edge], str(address))
    if not address.is_loopback:
        text = text.replace("\n# tls = ", "\ntls = ")
    elif edge == "robot":
        text = re.sub(r"\ncpu = .*", "\ncpu = 0  # The first processor, since ume-edge takes the last.", text)
    if sockets:
        text = text.replace("\n[hardware]\n", f"\n[hardware]\n{_REHEARSAL}\n")
        text += _STILL_WEARER if edge == "ume" else ""
    for side in SIDES:
        if arms not in (side, ArmChoice.BOTH):
            text = re.sub(rf"\[{side}\]\n(.+\n)+\n", "", text)
        elif sockets:
            text = _put(text, f"[{side}]", "interface", _emulator_at(sockets / f"{edge}-{side}.bus"))
    return text


def _put(text: str, table: str, key: str, value: str) -> str:
    """Replaces the first text value of `key` after the line `table`."""
    start = text.index(f"\n{key} = ", text.index(f"{table}\n"))
    line = f"\n{key} = {json.dumps(value, ensure_ascii=False)}"
    return text[:start] + line + text[text.index("\n", start + 1) :]


def _emulator_at(path: Path) -> str:
    if len(bytes(path := path.resolve())) > _LONGEST_SOCKET_PATH:
        raise InputError(f"{path} is too long for a socket. Choose a shorter folder, such as /tmp/rig.")
    if not str(path).isprintable():
        raise InputError(f"{str(path)!r} cannot be written in settings. Choose a folder such as /tmp/rig.")
    return f"{EMULATOR_PREFIX}{path}"


def _what_next(paths: dict[str, Path], keys: list[Path], rules: list[Path], emulated: bool) -> str:
    robot, ume = (shlex.quote(str(path)) for path in paths.values())
    lines = [f"Wrote {robot} and {ume}, with the hardware disabled."]
    if keys:
        lines += [
            "Made TLS keys, as `cmvr-es certs` does. Give each computer only its own:",
            f"  the robot's        {robot} and {keys[0]}/",
            f"  the exoskeleton's  {ume} and {keys[1]}/",
            f"  a planner's        {keys[2]}/",
        ]
    elif not emulated:
        lines.append("Both edges will run on one computer. For two, use a new folder and --robot HOST:PORT.")
    if emulated:
        lines.append("Start the emulated motors, each in its own terminal:")
        lines += [f"  cmvr-es emulate --settings {path} --fresh 1" for path in (robot, ume)]
    else:
        lines.append(
            "These udev rules keep the CAN adapters from trading names. Each says how to install it:"
        )
        lines += [f"  {path}" for path in rules]
    lines.append("Then follow docs/tutorials/bring-up.md. It begins with a check that enables no motor:")
    lines += [f"  cmvr-es doctor --settings {path}" for path in (robot, ume)]
    return "\n".join(lines)
