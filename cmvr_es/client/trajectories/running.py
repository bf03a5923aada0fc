"""Checks a whole trajectory from the robot's present pose, and only then takes the lease and runs it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from cmvr_es.base.joints import SIDES, Vector
from cmvr_es.base.proposals import Verdict
from cmvr_es.base.settings.common import Arms
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.client import LeaseError, LinkError, RejectedError, connect, observe
from cmvr_es.client.errors import for_the_command_line
from cmvr_es.client.rig_settings import arm_options
from cmvr_es.client.trajectories.checking import Checked, Checker
from cmvr_es.client.trajectories.reading import Trajectory
from cmvr_es.wire.session import RefusedError

_SAME_POSE = 0.01
"""Radians."""


class Target(NamedTuple):
    address: str
    tls: Path | None = None
    """A folder from `cmvr-es certs`."""
    settings: Path | None = None
    """The robot's own. Without them, the check is the simulated robot's."""


class Ran(NamedTuple):
    verdict: Verdict
    reasons: tuple[str, ...]
    completed: bool = False


def run_trajectory(trajectory: Trajectory, target: Target, starting: Callable[[Checked], None]) -> Ran:
    """Blocks until the arm is at rest. `starting` is called with the lease held, before anything moves."""
    try:
        with observe(target.address, tls=target.tls) as robot:
            sides, rest = robot.arms, robot.state().reference
        if lacking := _lacking(trajectory, sides):
            return Ran(Verdict.REJECTED, (lacking,))
        settings = load_robot_settings(target.settings, {"arms": "both" if len(sides) > 1 else sides[0]})
        # A long file takes seconds, which is why no session is open to be starved of heartbeats.
        checked = Checker(settings).check(trajectory, rest)
        if checked.verdict is Verdict.REJECTED:
            note = "joints that the file leaves out were checked where they are now"
            notes = (note,) if len(trajectory.joints) < len(rest) else ()
            return Ran(checked.verdict, checked.reasons + notes)
        return _run(trajectory, checked, rest, target, settings, starting)
    except RefusedError as error:
        reasons = [str(error), "if its model or calibration differs, give the robot's own file as --settings"]
    except RejectedError as error:
        reasons = [f"on the straight way to the first row: {error.finding.detail}"]
    except (LeaseError, LinkError) as error:
        reasons = [for_the_command_line(error)]
    except KeyboardInterrupt:
        reasons = ["stopped by Ctrl-C"]
    return Ran(Verdict.REJECTED, tuple(reasons))


def only_arms(trajectory: Trajectory, arms: Arms) -> Trajectory:
    kept = [index for index, name in enumerate(trajectory.joints) if arms in ("both", _side_of(name))]
    return trajectory._replace(joints=tuple(trajectory.joints[i] for i in kept), q=trajectory.q[:, kept])


def _run(
    trajectory: Trajectory,
    checked: Checked,
    rest: Vector,
    target: Target,
    settings: RobotSettings,
    starting: Callable[[Checked], None],
) -> Ran:
    with connect(target.address, tls=target.tls, **arm_options(settings)) as robot:
        robot.acquire()
        for name, then, now in zip(robot.joints, rest, robot.state().reference, strict=True):
            if name not in trajectory.joints and abs(now - then) > _SAME_POSE:
                return Ran(Verdict.REJECTED, (f"{name} moved while the file was checked. Run this again.",))
        try:
            starting(checked)
            robot.move_to(checked.points[0].q)  # `follow` would too, but not say that this was what failed.
            verdict, findings, completed = robot.follow(checked.points)
        except KeyboardInterrupt:
            return Ran(checked.verdict, (*checked.reasons, "stopped by Ctrl-C: the arm holds where it is"))
    reasons = dict.fromkeys([*checked.reasons, *(finding.detail for finding in findings)])
    return Ran(checked.verdict if verdict is Verdict.PASS else verdict, tuple(reasons), completed)


def _lacking(trajectory: Trajectory, sides: Sequence[str]) -> str | None:
    """Half of a two-armed motion is another motion, so it runs only when asked for."""
    named = set(map(_side_of, trajectory.joints))
    for side in SIDES:
        if side in named and side not in sides:
            half = f", or give this command --arms {sides[0]} to run only that arm" * (len(named) > 1)
            return (
                f"the file moves the {side} arm, and the robot runs only its {sides[0]}. "
                f"Start robot-edge with --arms both{half}."
            )
    return None


def _side_of(joint: str) -> str:
    return joint.partition("_")[0]
