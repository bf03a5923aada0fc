"""`cmvr-es propose`: runs a CSV trajectory on a robot, through its Safety Gate."""

import sys
from typing import Annotated

import typer

from cmvr_es.base.errors import InputError
from cmvr_es.base.proposals import Verdict
from cmvr_es.base.settings.common import DEFAULT_ADDRESS
from cmvr_es.cli.console import JsonFlag, print_json
from cmvr_es.cli.options import ArmChoice, RobotOption, TlsOption, address_from
from cmvr_es.cli.validate import (
    AngleUnitOption,
    EpisodeOption,
    FileArgument,
    LimitsOption,
    TimeUnitOption,
    print_findings,
    with_every_arm,
)
from cmvr_es.client.trajectories.checking import Checked, Checker, warnings_about
from cmvr_es.client.trajectories.reading import Choices, read_trajectory
from cmvr_es.client.trajectories.running import Ran, Target, only_arms, run_trajectory


def propose(
    file: FileArgument,
    robot: RobotOption = None,
    arms: Annotated[
        ArmChoice, typer.Option(case_sensitive=False, help="Whose columns of the file to run.")
    ] = ArmChoice.BOTH,
    settings: LimitsOption = None,
    tls: TlsOption = None,
    time_unit: TimeUnitOption = None,
    angle_unit: AngleUnitOption = None,
    episode: EpisodeOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Take the lease, move slowly to a trajectory's first row, and run it. Needs torque-on first."""
    address_from("--robot", robot)
    checker = Checker(with_every_arm(settings))
    choices = Choices(time_unit, angle_unit, episode)
    trajectory = only_arms(read_trajectory(file, checker.joints, choices), arms.value)
    if not trajectory.joints:
        raise InputError(f"--arms: {file} has no column for the {arms} arm. Leave --arms out.")
    for warning in (warnings := warnings_about(trajectory)):
        print(f"warning: {warning}", file=sys.stderr)
    if flaws := checker.flaws(trajectory):
        ran = Ran(Verdict.REJECTED, flaws)
    else:
        ran = run_trajectory(trajectory, Target(robot or DEFAULT_ADDRESS, tls, settings), _announce)
    if as_json:
        print_json(ran._asdict() | {"warnings": warnings})
    else:
        print_findings(f"{ran.verdict}: {'completed' if ran.completed else 'not completed'}", ran.reasons)
    raise typer.Exit(0 if ran.completed else 1)


def _announce(checked: Checked) -> None:
    seconds = checked.points[-1].time
    print(f"moving to the first row, then running for {seconds:.1f} s. Ctrl-C stops it.", file=sys.stderr)
