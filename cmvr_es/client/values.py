"""The client's own plain values, and the checks that turn a caller's lists and arrays into the protocol's."""

from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, TypeVar

from cmvr_es.base.errors import InputError
from cmvr_es.base.joints import Vector
from cmvr_es.base.messages import RobotMode
from cmvr_es.base.proposals import (
    Action,
    Constraints,
    ControlFrame,
    Finding,
    Health,
    Point,
    Quality,
    Shape,
    Strategy,
    Verdict,
    WorldState,
)

Numbers = Iterable[float]
Row = Point | tuple[float, Numbers] | tuple[float, Numbers, Numbers]
"""Seconds, positions, and perhaps velocities."""
Member = TypeVar("Member", bound=StrEnum)


class Tls(NamedTuple):
    """PEM files. A folder from `cmvr-es certs` may be given instead."""

    authority: str | Path
    certificate: str | Path
    key: str | Path


class RobotState(NamedTuple):
    time: float
    """When the robot sent it, on the robot's clock. A chunk sent `since` this state counts from then."""
    age: float
    """Seconds by which the measurements are older than `time`."""
    mode: RobotMode
    q: Vector
    dq: Vector
    reference: Vector
    """The positions that the motors are told."""
    torque: Vector
    effort: Vector
    """External torque. Empty unless it is valid."""
    session: str
    sequence: int


class Outcome(NamedTuple):
    """What became of a motion."""

    verdict: Verdict
    findings: tuple[Finding, ...]
    """Each time that the gate slowed, refused or ended it."""
    completed: bool

    @classmethod
    def of(cls, findings: Iterable[Finding]) -> "Outcome":
        notable = tuple(finding for finding in findings if finding.verdict is not Verdict.PASS)
        failed = [finding.verdict for finding in notable if not finding.accepted]
        return cls(failed[0] if failed else Verdict.LIMITED if notable else Verdict.PASS, notable, not failed)


def vector(values: Numbers, names: Sequence[str], what: str, optional: bool = False) -> Vector:
    try:
        numbers = tuple(map(float, values))
    except (TypeError, ValueError):
        raise InputError(f"{what} is not a list of numbers. Give {', '.join(names)}.") from None
    if len(numbers) != len(names) and (numbers or not optional):
        raise InputError(f"{what} has {len(numbers)} values. Give {len(names)}: {', '.join(names)}.")
    return numbers


def points_from(rows: Iterable[Row], joints: Sequence[str]) -> Iterator[Point]:
    first = None
    for number, row in enumerate(rows, start=1):
        try:
            time, q, dq, ddq = Point(*row)
            time = float(time)
        except (TypeError, ValueError):
            raise InputError(f"point {number} is not (time, q) or (time, q, dq).") from None
        point = Point(
            time,
            vector(q, joints, f"q of point {number}"),
            vector(dq, joints, f"dq of point {number}", optional=True),
            vector(ddq, joints, f"ddq of point {number}", optional=True),
        )
        first = first or point
        if (len(point.dq), len(point.ddq)) != (len(first.dq), len(first.ddq)):
            raise InputError(
                f"point {number} differs from the first. Give dq, and ddq, at every point or none."
            )
        yield point
    if first is None:
        raise InputError("there are no points. Give at least one (time, q).")


def encodable(frame: ControlFrame) -> ControlFrame:
    """A caller may spell a choice as text, or number its obstacles. What the values mean is for the gate."""
    if not isinstance(frame.constraints, Constraints):
        raise InputError("constraints is not a Constraints. Give one, such as Constraints(max_speed=0.5).")
    if (world := frame.world) is not None:
        if not isinstance(world, WorldState):
            raise InputError("world is not a WorldState. Give WorldState(obstacles, lifetime).")
        obstacles = tuple(o._replace(id=str(o.id), shape=_member(Shape, o.shape)) for o in world.obstacles)
        world = world._replace(obstacles=obstacles, health=_member(Health, world.health))
    return frame._replace(
        quality=_member(Quality, frame.quality),
        action=_member(Action, frame.action),
        strategy=_member(Strategy, frame.strategy),
        world=world,
    )


def _member(kind: type[Member], value: str) -> Member:
    try:
        return kind(value)
    except ValueError:
        raise InputError(f"{kind.__name__.lower()} is {value!r}. Use one of {', '.join(kind)}.") from None
