"""`cmvr-es calibrate`: zero and direction of each joint, found with the motors off."""

import math
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer
from rich.console import Console, Group
from rich.live import Live

from cmvr_es.base.errors import InputError
from cmvr_es.base.files import shipped
from cmvr_es.base.identity import local_model
from cmvr_es.base.joints import Side
from cmvr_es.base.settings.calibration import Adapter, Calibration, load_calibration
from cmvr_es.base.settings.common import SIMULATED
from cmvr_es.base.settings.fields import parse_address
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.cli.configure import WriteFlag, Written, command_for, offer
from cmvr_es.cli.console import JsonFlag, print_json
from cmvr_es.cli.fit import FitFlag, fit_robot
from cmvr_es.cli.options import ArmsOption, RobotOption, TlsOption
from cmvr_es.cli.passive import Keyboard, check_damiao, on_failure_add, passive_arms
from cmvr_es.cli.settings import load_either
from cmvr_es.client.rig_settings import address_in
from cmvr_es.devices.adapter import find_adapter, udev_rule
from cmvr_es.tools.calibration.editing import Changes
from cmvr_es.tools.calibration.gripper import gripper_of
from cmvr_es.tools.calibration.guide import Findings, Guide
from cmvr_es.tools.calibration.instructions import PICTURES, picture_of
from cmvr_es.tools.calibration.readout import Readout
from cmvr_es.tools.calibration.store import check_writable, save
from cmvr_es.tools.calibration.udev import pinned_name, rules_file_name

_MACHINES = {"ume": "exoskeleton", "robot": "robot"}
_SHOW_INTERVAL = 0.05


class _Hardware(NamedTuple):
    """What an arm was calibrated with."""

    motor_serials: tuple[int, ...]
    adapter: Adapter | None


def calibrate(
    settings: Annotated[Path, typer.Option(metavar="FILE", help="The edge's own settings file.")],
    arms: ArmsOption = None,
    show: Annotated[bool, typer.Option("--show", help="Only show the joint angles, until Ctrl-C.")] = False,
    seconds: Annotated[float | None, typer.Option(metavar="N", help="With --show: stop after this.")] = None,
    fit: FitFlag = False,
    robot: RobotOption = None,
    tls: TlsOption = None,
    write: WriteFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Find each joint's zero and direction while you move the arm by hand. It enables no motor.

    Only --fit moves an arm, through a running robot-edge. --robot and --tls go with it.
    """
    if (fit and show) or (not fit and (robot or tls)):
        raise InputError("--fit: give it without --show. Give --robot and --tls only with it.")
    if show and write is not None:
        raise InputError("--show writes nothing. Leave --write and --no-write out.")
    if seconds is not None and not (show and 0.0 <= seconds < math.inf):
        raise InputError("--seconds: give it with --show, as a number that is 0 or more.")
    loaded = load_either(settings, {"arms": arms})
    if fit:
        fit_robot(loaded, settings, robot, tls, write, as_json)
        return
    if show:
        is_watched = sys.stdout.isatty() and not as_json
        _show(loaded, (math.inf if is_watched else 0.0) if seconds is None else seconds, as_json)
        return
    check_damiao(loaded)
    paths = _destinations(loaded, settings.parent)
    _check_reachable(loaded)
    results = {}
    for side, (found, hardware) in _guide(loaded).items():
        results[side] = _store(loaded, side, paths[side], found, hardware)
        if not as_json:
            _report(loaded, side, results[side])
    written = _offer(loaded, settings, results, write, as_json)
    if as_json:
        print_json({"ok": True, "arms": results, "settings_written": written})


def _offer(
    settings: RobotSettings | UmeSettings,
    source: Path,
    results: dict[Side, dict[str, Any]],
    write: bool | None,
    as_json: bool,
) -> Written:
    """To name each new calibration in these settings, and its hash in the other edge's."""
    files = {
        f"{side}.calibration": Path(result["file"]).name
        for side, result in results.items()
        if settings.arm(side).calibration is None
    }
    hashes = {f"{side}.peer_calibration_hash": result["calibration_hash"] for side, result in results.items()}
    other = "robot" if settings.edge == "ume" else "ume"
    peer = source.with_name(source.name.replace(settings.edge, other))
    changes: dict[Path, Changes] = {source: files} if files else {}
    if is_beside := _is_peer(peer, settings):
        changes[peer] = hashes
    if not as_json:
        for key, name in files.items():
            print(f'In {source}, under [{key.partition(".")[0]}], add:\n  calibration = "{name}"')
        for side, result in results.items():
            print(f"In {other}-edge's settings, under [{side}], set:")
            print(f'  peer_calibration_hash = "{result["calibration_hash"]}"')
    written = offer(changes, write, as_json)
    # Off loopback, the file beside this one is only the copy that `init` left behind.
    if not as_json and not (is_beside and parse_address(address_in(settings)).is_loopback):
        command = command_for(Path(f"{other}.toml") if peer == source else peer, hashes)
        print(f"On the {_MACHINES[other]}'s computer, run this, with its own settings file:\n  {command}")
    return written


def _is_peer(path: Path, settings: RobotSettings | UmeSettings) -> bool:
    """Whether the file has the other edge's settings for the same arms."""
    try:
        return path.is_file() and load_either(path, {"arms": settings.arms}).edge != settings.edge
    except InputError:
        return False


def _destinations(settings: RobotSettings | UmeSettings, folder: Path) -> dict[Side, Path]:
    paths = {
        side: settings.arm(side).calibration or folder / f"{settings.edge}-{side}-calibration.toml"
        for side in settings.sides
    }
    arms = (settings.right, settings.left)
    named = [os.path.realpath(arm.calibration) for arm in arms if arm and arm.calibration]
    if len(set(named)) < len(named):
        raise InputError("left.calibration: the same as right.calibration. Give each arm its own file.")
    for path in paths.values():
        check_writable(path)
    return paths


def _check_reachable(settings: RobotSettings | UmeSettings) -> None:
    for side in settings.sides:
        if settings.arm(side).interface == SIMULATED:
            raise InputError(
                f"{side}.interface: nobody can move an arm that is simulated inside this program. "
                "To rehearse, start from `cmvr-es init --emulated`."
            )


def _guide(settings: RobotSettings | UmeSettings) -> dict[Side, tuple[Findings, _Hardware]]:
    keyboard, findings, machine = Keyboard(), {}, _MACHINES[settings.edge]
    with on_failure_add("Nothing was changed."), passive_arms(settings) as arms:
        for side, motors in arms.items():
            keyboard.tell(
                f"\nCalibrating the {machine}'s {side} arm. The motors stay off, so support its weight. "
                f"Forward is the way that the {machine} faces, and outward is to its {side}. "
                "Ctrl-C stops, and changes nothing.\n"
            )
            model = local_model(settings, side)
            if picture := picture_of(model):
                keyboard.tell(f"A picture of the zero pose: {shipped(PICTURES) / picture}")
            hardware = _Hardware(motors.serials(), find_adapter(settings.arm(side).interface))
            guide = Guide(model, gripper_of(settings, model), motors.angles, time.sleep, keyboard)
            findings[side] = guide.run(), hardware
    return findings


def _store(
    settings: RobotSettings | UmeSettings, side: Side, path: Path, found: Findings, hardware: _Hardware
) -> dict[str, Any]:
    title = f"The {_MACHINES[settings.edge]}'s {side} arm, calibrated on {time.strftime('%Y-%m-%d %H:%M')}."
    travel = found.gripper_travel and round(math.degrees(found.gripper_travel), 1)
    title += f" Its gripper opened {travel} degrees." if travel else ""
    kept = save(path, title, found.offset, found.direction, *hardware)
    return {
        "file": str(path),
        "previous_file": kept and str(kept),
        "calibration_hash": load_calibration(path, settings.joint_count).fingerprint(),
        "gripper_travel_degrees": travel,
        "warnings": found.warnings,
    }


def _report(settings: RobotSettings | UmeSettings, side: Side, result: dict[str, Any]) -> None:
    print(f"\nWrote {result['file']}, with hash {result['calibration_hash']}.")
    if result["previous_file"]:
        print(f"The previous one is now {result['previous_file']}.")
    for warning in result["warnings"]:
        print(f"Warning: {warning}")
    interface, name = settings.arm(side).interface, pinned_name(settings.edge, side)
    if interface != name and (rule := udev_rule(interface, name)):
        print(
            f"To pin the adapter's name, put in /etc/udev/rules.d/{rules_file_name(settings.edge)}:\n  {rule}"
        )


def _calibration_so_far(path: Path | None, joint_count: int) -> Calibration | None:
    """None only if the file is yet to be written."""
    if path is None:
        return None
    try:
        path.stat()
    except FileNotFoundError:
        return None
    except OSError:
        pass  # Loading it names the cause.
    return load_calibration(path, joint_count)


def _show(settings: RobotSettings | UmeSettings, seconds: float, as_json: bool) -> None:
    with passive_arms(settings) as arms:
        readouts = {}
        for side, motors in arms.items():
            calibration = _calibration_so_far(settings.arm(side).calibration, settings.joint_count)
            readouts[side] = Readout(local_model(settings, side), calibration, motors.angles())

        deadline = time.monotonic() + seconds
        with Live(console=Console(quiet=as_json), auto_refresh=False) as live, suppress(KeyboardInterrupt):
            while True:
                live.update(Group(*(readout.table() for readout in readouts.values())), refresh=True)
                if time.monotonic() >= deadline:
                    break
                time.sleep(_SHOW_INTERVAL)
                for side, motors in arms.items():
                    readouts[side].take(motors.angles())
    if as_json:
        print_json({"ok": True, "arms": {side: readout.document() for side, readout in readouts.items()}})
