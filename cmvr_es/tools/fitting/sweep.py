"""Plans the sweep, and runs it as a planner while recording what the motors report."""

from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import trio

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.identity import local_arm
from cmvr_es.base.joints import Side, Vector
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import Array
from cmvr_es.base.proposals import Reason, Verdict
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.client import LeaseError, LinkError, RejectedError, Robot, RobotState
from cmvr_es.client.errors import for_the_command_line
from cmvr_es.client.opening import STATE_RATE_HZ
from cmvr_es.client.trajectories.checking import Checker
from cmvr_es.client.trajectories.reading import Trajectory
from cmvr_es.control.arrival import SAG_WITHIN, TOOL_WITHIN

# Of a right arm, held out from the torso. Every joint turns on every leg, since a joint at rest sticks and
# says nothing of its load. The hand tilts every way, which shows the payload's centre.
_POSES = np.array(
    [
        (0.0, 0.3, 0.4, 0.4, -1.0, -0.45, -0.5, -0.9),
        (0.7, 1.0, -0.4, 1.3, -0.1, 0.45, 0.4, -0.15),
        (1.4, 0.3, 0.4, 0.5, 0.8, -0.45, -0.5, -0.9),
        (0.6, 1.1, 1.1, 1.4, -0.1, 0.45, 0.4, -0.15),
    ]
)
_JOINT_ORDERS = ([0, 1, 2, 3, 4, 5, 6], [0, 1, 2, 3, 4, 6, 5])
"""OpenArm v1's, and 2.0's."""
_LEG_SECONDS = (4.0, 1.6)
"""There and back at each pace. The two speeds tell viscous friction from Coulomb."""
TOP_SPEED = 1.5 * float(np.abs(np.diff(_POSES, axis=0)).max()) / min(_LEG_SECONDS)
"""Rad/s. A move from rest to rest peaks at 1.5 times its mean speed."""
_APPROACH_SPEED = 0.35

_LONGEST_WAIT = 2.5 / STATE_RATE_HZ
"""Seconds between readings."""
_SAG = 2.0
"""By this multiple of the usual tolerance the arm may miss a pose, since its load is not known yet."""


class Move(NamedTuple):
    q: Vector
    """All the robot's joints."""
    seconds: float


class Sweep(NamedTuple):
    model: ArmModel
    joints: slice
    """This arm's, among the robot's."""
    approach: Move
    legs: tuple[Move, ...]
    back: Move

    @property
    def seconds(self) -> float:
        return sum(move.seconds for move in (self.approach, *self.legs, self.back))


class Recording(NamedTuple):
    """One arm's measurements, one row an instant."""

    time: Array
    q: Array
    dq: Array
    torque: Array

    @property
    def unheard(self) -> float:
        """Seconds spent in gaps between readings that are too long to be chance."""
        gaps = np.diff(self.time)
        return round(float(gaps[gaps > _LONGEST_WAIT].sum()), 3)


def plan_sweep(settings: RobotSettings, side: Side, rest: Vector) -> Sweep:
    """From `rest` and back to it, while any other arm stays still. Raises if the gate would refuse a leg."""
    model, first = local_arm(settings, side).model, settings.sides.index(side) * settings.joint_count
    joints = slice(first, first + settings.joint_count)
    rows = np.tile(rest, (len(_POSES), 1))
    rows[:, joints] = _poses_for(model)
    checker = Checker(settings)
    for leg in pairwise(rows):
        times = np.array([0.0, min(_LEG_SECONDS)])
        checked = checker.check(Trajectory(checker.joints, (0, 0), times, np.array(leg)))
        if checked.verdict is Verdict.REJECTED:
            raise CmvrError(
                f"the Safety Gate would refuse the {side} arm's sweep: "
                f"{checked.reasons[0].removeprefix('line 0: ')}. "
                "Fit the arm where it has room to reach forward and sideways."
            )
    poses = [tuple(row) for row in rows.tolist()]
    legs = tuple(Move(q, seconds) for seconds in _LEG_SECONDS for q in poses[1:] + poses[-2::-1])
    approach = max(1.0, float(np.abs(rows[0] - rest).max()) / _APPROACH_SPEED)
    return Sweep(model, joints, Move(poses[0], approach), legs, Move(rest, approach))


async def run_sweep(robot: Robot, sweep: Sweep) -> Recording:
    """`robot` holds the lease. If the sweep ends early, the arm holds where it is."""
    states: list[RobotState] = []

    async def record(state: RobotState) -> None:
        with suppress(LinkError):  # The move that is running reports it.
            while True:
                states.append(state := await robot.state(after=state))

    await _move(robot, sweep.approach)
    start = await robot.state()
    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(record, start)
            for leg in sweep.legs:
                await _move(robot, leg)
            nursery.cancel_scope.cancel()
    except* CmvrError as group:
        raise group.exceptions[0] from None
    await _move(robot, sweep.back)
    measured = np.array([(state.q, state.dq, state.torque) for state in states])[:, :, sweep.joints]
    return Recording(np.array([state.time - state.age for state in states]), *measured.swapaxes(0, 1))


async def _move(robot: Robot, move: Move) -> None:
    try:
        await robot.move_to(move.q, seconds=move.seconds)
    except RejectedError as error:
        _, reason, _, _, distance, tolerance = error.finding
        if (
            reason is Reason.BLOCKED
            and tolerance in (TOOL_WITHIN, SAG_WITHIN)
            and distance <= _SAG * tolerance
        ):
            return
        raise CmvrError(
            f"the Safety Gate stopped the sweep: {error.finding.detail}. The arm holds where it is. "
            "Clear its way, and run this again. If it carries over 1 kg, first give a rough payload."
        ) from None
    except (LeaseError, LinkError) as error:
        cause = for_the_command_line(error)
        raise CmvrError(f"the sweep ended early: {cause}. Check robot-edge, and run this again.") from None


def _poses_for(model: ArmModel) -> Array:
    """Each joint copies a right OpenArm v1's that has the same axle, in a mirror if this is a left arm."""
    known = load_model("openarm_right")
    if (len(model.joints), len(model.links)) == (len(known.joints), len(known.links)):
        mirror = (1.0, 1.0, 1.0) if model.side == "right" else (-1.0, 1.0, -1.0)
        stroke = min(1.0, abs(model.lower[-1] / known.lower[-1]))
        for order in _JOINT_ORDERS:
            pairs = zip(model.links, (known.links[joint] for joint in order), strict=True)
            signs = np.array([np.multiply(mirror, ours.axis) @ theirs.axis for ours, theirs in pairs])
            if np.abs(signs).min() > 0.9:
                return np.column_stack([_POSES[:, order] * np.sign(signs), _POSES[:, -1] * stroke])
    raise CmvrError(
        f"the sweep is for an arm whose joints are laid out as OpenArm's, and the {model.side} model's are "
        "not. Measure its friction and payload another way, and write them in the settings."
    )
