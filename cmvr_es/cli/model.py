"""`cmvr-es model`: what was understood of a robot arm's model, and that model as a URDF or a model file."""

import os
from pathlib import Path
from typing import Annotated

import typer

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.identity import follower_model, local_model
from cmvr_es.base.joints import SIDES
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.exporting import as_toml, as_urdf
from cmvr_es.base.models.loading import built_in_followers, load_model
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import RetargetingSettings, UmeSettings
from cmvr_es.cli.console import JsonFlag, print_json
from cmvr_es.cli.options import ArmChoice
from cmvr_es.cli.settings import load_either
from cmvr_es.tools.model_summary import Summary, as_text, summarize


def model(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME|FILE]", help="A built-in, a URDF, an MJCF or a model file.")
    ] = None,
    settings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take the robot's model from either edge's settings.")
    ] = None,
    arms: Annotated[ArmChoice | None, typer.Option(case_sensitive=False, help="Which arms to show.")] = None,
    urdf: Annotated[Path | None, typer.Option(metavar="OUT", help="Write it as a new URDF.")] = None,
    toml: Annotated[Path | None, typer.Option(metavar="OUT", help="Write it as a new model file.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what is understood of a robot arm, and how it would be teleoperated. Nothing is overwritten."""
    if (name is None) == (settings is None):
        known = ", ".join(built_in_followers())
        raise InputError(
            f"give one model: a URDF, an MJCF, a model file, one of {known}, or --settings FILE."
        )
    loaded = load_either(settings, {"arms": arms}) if settings else None
    models = _in_settings(loaded) if loaded else _named(str(name), arms or ArmChoice.RIGHT)
    if toml and len(models) > 1:
        raise InputError("--toml: a model file holds one arm. Add --arms right or --arms left.")
    if toml and toml == urdf:
        raise InputError("--toml: the same file as --urdf. Give each its own.")
    summaries = {arm.side: _summary(arm, loaded) for arm in models}
    files = ({urdf: as_urdf(models)} if urdf else {}) | ({toml: as_toml(models[0])} if toml else {})
    _write_new(files)
    if as_json:
        print_json({"ok": True, "arms": summaries, "written": list(map(str, files))})
    else:
        texts = [as_text(f"The {side} arm of {name or settings}", found) for side, found in summaries.items()]
        print(*texts, *(f"Wrote {path}." for path in files), sep="\n\n")


def _named(name: str, arms: ArmChoice) -> list[ArmModel]:
    name = name if Path(name).suffix else name.strip().lower()
    models = (load_model(name, side) for side in SIDES if arms in (side, ArmChoice.BOTH))
    return list(dict.fromkeys(models))  # One that is made for a side is the same whichever is asked for.


def _in_settings(settings: RobotSettings | UmeSettings) -> list[ArmModel]:
    if isinstance(settings, UmeSettings):
        return [follower_model(settings, side) for side in settings.sides]
    return [local_model(settings, side) for side in settings.sides]


def _summary(arm: ArmModel, settings: RobotSettings | UmeSettings | None) -> Summary:
    if isinstance(settings, UmeSettings):
        return summarize(arm, local_model(settings, arm.side), settings.retargeting)
    return summarize(arm, load_model("ume", arm.side), RetargetingSettings())


def _write_new(files: dict[Path, str]) -> None:
    if existing := [path for path in files if os.path.lexists(path)]:
        raise CmvrError(f"{existing[0]} exists, and is never overwritten. Remove it, or choose a new name.")
    for path, text in files.items():
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Choose another place.") from None
