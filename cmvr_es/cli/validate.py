"""`cmvr-es validate`: what the Safety Gate would make of a CSV trajectory."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from cmvr_es.base.identity import local_model
from cmvr_es.base.proposals import Verdict
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.cli.console import JsonFlag, print_json
from cmvr_es.client.trajectories.checking import Checker, warnings_about
from cmvr_es.client.trajectories.reading import Choices, read_trajectory

FileArgument = Annotated[
    Path, typer.Argument(metavar="FILE.csv", help="Columns: time in seconds, and joints in radians.")
]
LimitsOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The robot's settings, for its limits, zones and calibration."),
]
TimeUnitOption = Annotated[
    Literal["s", "ms", "us", "ns"] | None,
    typer.Option(case_sensitive=False, help="Of the file's times, if their heading gives none."),
]
AngleUnitOption = Annotated[
    Literal["rad", "deg"] | None,
    typer.Option(case_sensitive=False, help="Of the file's joints, if their headings give none."),
]
EpisodeOption = Annotated[int | None, typer.Option(metavar="N", help="Which episode of an exported table.")]


def validate(
    file: FileArgument,
    settings: LimitsOption = None,
    time_unit: TimeUnitOption = None,
    angle_unit: AngleUnitOption = None,
    episode: EpisodeOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Check a trajectory offline, for both arms, starting at its first row."""
    checker = Checker(with_every_arm(settings))
    trajectory = read_trajectory(file, checker.joints, Choices(time_unit, angle_unit, episode))
    (verdict, reasons, _, spline), warnings = checker.check(trajectory), warnings_about(trajectory)
    rows, duration = len(trajectory.lines), round(spline.end, 3) if spline else None
    if as_json:
        found = {"verdict": verdict, "reasons": reasons, "warnings": warnings}
        print_json(found | {"rows": rows, "duration_s": duration})
    else:
        print_findings(f"{verdict}: it takes {duration:g} s" if spline else verdict, reasons, warnings)
    raise typer.Exit(1 if verdict is Verdict.REJECTED else 0)


def with_every_arm(path: Path | None) -> RobotSettings:
    """Both arms, unless the settings describe only one, or the idle one is left over from another robot."""
    settings = load_robot_settings(path)
    if not (settings.right and settings.left and local_model(settings, settings.sides[0]).names_motors):
        return settings
    is_v2 = {str(arm.model).startswith("openarm_v2") for arm in (settings.right, settings.left)}
    return load_robot_settings(path, {"arms": "both"}) if len(is_v2) == 1 else settings


def print_findings(heading: str, reasons: Sequence[str], warnings: Sequence[str] = ()) -> None:
    print(heading, *reasons, *(f"warning: {warning}" for warning in warnings), sep="\n  ")
