"""Between plain values and their protobuf forms, for the parts that several messages share."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any, TypeVar

import betterproto2

from cmvr_es.base import messages as m
from cmvr_es.base.joints import Vector
from cmvr_es.wire._generated.cmvr.teleop import v1 as pb

MAX_TEXT = 400
_MAX_UINT32 = 2**32 - 1

Plain = TypeVar("Plain", bound=StrEnum)


def wire_state(state: m.State) -> pb.State:
    return pb.State(
        robot_time_us=max(0, round(state.time * 1e6)),
        age_us=microseconds(state.age),
        mode=wire_enum(pb.RobotMode, state.mode),
        engagement=state.engagement,
        position=list(state.q),
        velocity=list(state.dq),
        reference=list(state.reference),
        torque=list(state.torque),
        effort=list(state.effort),
        effort_source=wire_enum(pb.EffortSource, state.effort_source),
        effort_valid=state.effort_valid,
        held_back=state.held_back,
    )


def plain_state(state: pb.State) -> m.State:
    return m.State(
        time=state.robot_time_us / 1e6,
        age=state.age_us / 1e6,
        mode=plain_enum(m.RobotMode, state.mode) or m.RobotMode.FAULT,
        engagement=int(state.engagement),
        q=vector(state.position),
        dq=vector(state.velocity),
        reference=vector(state.reference),
        torque=vector(state.torque),
        effort=vector(state.effort),
        effort_source=plain_enum(m.EffortSource, state.effort_source) or m.EffortSource.NONE,
        effort_valid=state.effort_valid is True,
        held_back=state.held_back,
    )


def text(value: object) -> str:
    """A peer's words go to terminals and logs, so control characters must not survive."""
    words = str(value)[:MAX_TEXT]
    return words if words.isprintable() else "".join(char if char.isprintable() else "?" for char in words)


def vector(values: Iterable[float]) -> Vector:
    return tuple(map(float, values))


def microseconds(seconds: float) -> int:
    return round(min(max(seconds * 1e6, 0.0), _MAX_UINT32))


def wire_enum(kind: type[betterproto2.Enum], value: StrEnum | None) -> Any:
    return kind.__members__.get(value.name if value else "", kind(0))


def plain_enum(kind: type[Plain], value: betterproto2.Enum) -> Plain | None:
    """None for a value that is unspecified, or newer than this version."""
    return kind.__members__.get(value.name)
