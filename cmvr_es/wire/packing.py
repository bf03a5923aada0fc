"""The fixed layouts of the messages that are streamed: commands, states, control frames and statuses.

Each `unpack` gives None for bytes of another shape, and otherwise just what `wire.codec` would give.
"""

from collections.abc import Iterator
from enum import StrEnum
from functools import cache, lru_cache
from itertools import islice
from typing import Any, NamedTuple

import betterproto2

from cmvr_es.base import messages as m
from cmvr_es.base import proposals as p
from cmvr_es.wire._generated.cmvr.teleop import v1 as pb
from cmvr_es.wire.layout import Layout, Shape
from cmvr_es.wire.planner import end_to_end, planner_time_us
from cmvr_es.wire.values import Plain, microseconds, text, wire_enum

SESSION_BYTES = 8
_ENVELOPE = {"session": SESSION_BYTES, "sequence": 1, "echo": 1}
_STATE_SCALARS = (
    "robot_time_us",
    "age_us",
    "mode",
    "engagement",
    "effort_source",
    "effort_valid",
    "held_back",
)


@cache
def _code(member: StrEnum, kind: type[betterproto2.Enum]) -> int:
    return int(wire_enum(kind, member))


def _members(plain: type[Plain], kind: type[betterproto2.Enum]) -> dict[int, Plain]:
    return {_code(member, kind): member for member in plain}


_MODES, _SOURCES = _members(m.RobotMode, pb.RobotMode), _members(m.EffortSource, pb.EffortSource)
_VERDICTS, _REASONS = _members(p.Verdict, pb.Verdict), _members(p.Reason, pb.Reason)
_INPUTS, _ERRORS = _members(m.EstopInput, pb.EstopInput), _members(m.ErrorCode, pb.ErrorCode)


def _scalars(*names: str) -> dict[str, int]:
    return dict.fromkeys(names, 1)


def _envelope(frame: m.ClientFrame | m.RobotFrame) -> tuple[bytes, int, int]:
    return frame.session.encode(), frame.sequence, frame.echo


@lru_cache(maxsize=8)
def _command_layout(joints: int) -> Layout:
    command = {"valid_for_us": 1, "position": joints, "velocity": joints}
    return Layout(pb.ClientFrame, {**_ENVELOPE, "command": command})


def pack_command(frame: m.ClientFrame, command: m.Command) -> bytes:
    valid_for = microseconds(command.valid_for)
    return _command_layout(len(command.q)).pack(*_envelope(frame), valid_for, *command.q, *command.dq)


def unpack_command(data: bytes, joints: int) -> m.ClientFrame | None:
    if not (values := _command_layout(joints).unpack(data)):
        return None
    command = m.Command(values[3] / 1e6, values[4 : 4 + joints], values[4 + joints :])
    return m.ClientFrame(values[0].decode(), values[1], values[2], command)


def _state_shape(joints: int, efforts: int) -> Shape:
    vectors = dict.fromkeys(("position", "velocity", "reference"), joints)
    return _scalars(*_STATE_SCALARS) | vectors | {"torque": efforts, "effort": efforts}


@lru_cache(maxsize=8)
def _state_layout(joints: int, efforts: int) -> Layout:
    return Layout(pb.RobotFrame, {**_ENVELOPE, "state": _state_shape(joints, efforts)})


def _state_values(state: m.State) -> tuple[Any, ...]:
    return (
        *(max(0, round(state.time * 1e6)), microseconds(state.age), _code(state.mode, pb.RobotMode)),
        *(state.engagement, _code(state.effort_source, pb.EffortSource), state.effort_valid, state.held_back),
        *(state.q + state.dq + state.reference + state.torque + state.effort),
    )


def _state(values: tuple[Any, ...], n: int, efforts: int) -> m.State:
    (time_us, age_us, mode, engagement, source, valid, held), v = values[:7], values[7:]
    return m.State(
        *(time_us / 1e6, age_us / 1e6, _MODES.get(mode, m.RobotMode.FAULT), engagement),
        *(v[:n], v[n : 2 * n], v[2 * n : 3 * n], v[3 * n : 3 * n + efforts], v[3 * n + efforts :]),
        *(_SOURCES.get(source, m.EffortSource.NONE), valid, held),
    )


def pack_state(frame: m.RobotFrame, state: m.State) -> bytes:
    return _state_layout(len(state.q), len(state.effort)).pack(*_envelope(frame), *_state_values(state))


def unpack_state(data: bytes, joints: int, efforts: int) -> m.RobotFrame | None:
    if not (values := _state_layout(joints, efforts).unpack(data)):
        return None
    return m.RobotFrame(values[0].decode(), values[1], values[2], _state(values[3:], joints, efforts))


@lru_cache(maxsize=8)
def _control_layout(*sizes: tuple[int, ...]) -> Layout:
    lists = ("time", "position", "velocity", "acceleration")
    control: Shape = {
        **_scalars("planner_time_us", "mode", "quality", "basis", "action", "strategy"),
        "constraints": _scalars("max_speed", "max_acceleration", "stopping_distance"),
        "proposals": [{"cost": 1, **dict(zip(lists, size, strict=True))} for size in sizes],
    }
    return Layout(pb.ClientFrame, {**_ENVELOPE, "control": control})


def pack_control(frame: m.ClientFrame, control: p.ControlFrame) -> bytes:
    """It must carry no world state."""
    sizes, values = [], []
    for points, cost in control.proposals:
        times = [point.time for point in points]
        q = end_to_end([point.q for point in points])
        dq, ddq = end_to_end([point.dq for point in points]), end_to_end([point.ddq for point in points])
        sizes.append((len(times), len(q), len(dq), len(ddq)))
        values += [cost, *times, *q, *dq, *ddq]
    return _control_layout(*sizes).pack(
        *(*_envelope(frame), planner_time_us(control), _code(control.mode, pb.ControlMode)),
        *(_code(control.quality, pb.Quality), control.basis, _code(control.action, pb.Action)),
        *(_code(control.strategy, pb.Strategy), *control.constraints, *values),
    )


class StatusShape(NamedTuple):
    """The lengths of a status's lists, and of its texts in bytes."""

    joints: int = 0
    efforts: int = 0
    has_chosen: bool = False
    findings: tuple[tuple[int, int], ...] = ((0, 0),)
    """Of the detail and the joint's name. The gate's own comes first."""
    poses: tuple[tuple[int, int], ...] = ((0, 0),)
    """Of the position and the orientation. The base comes first."""
    reason: int = 0

    @staticmethod
    def of(status: m.Status) -> "StatusShape":
        _, gate, chosen, findings = status.answer
        return StatusShape(
            *(len(status.state.q), len(status.state.effort), chosen is not None),
            tuple((len(text(f.detail).encode()), len(f.joint.encode())) for f in (gate, *findings)),
            tuple((len(pose.position), len(pose.orientation)) for pose in (status.base, *status.tools)),
            len(status.reason.encode()),
        )


@lru_cache(maxsize=32)
def _status_layout(shape: StatusShape) -> Layout:
    findings: list[Shape] = [
        _scalars("verdict", "reason", "value", "bound") | {"detail": detail, "joint": joint}
        for detail, joint in shape.findings
    ]
    poses: list[Shape] = [{"position": position, "orientation": turn} for position, turn in shape.poses]
    chosen = {"chosen": 1} if shape.has_chosen else {}
    status: Shape = {
        "answer": {"sequence": 1, **chosen, "gate": findings[0], "findings": findings[1:]},
        "base": poses[0],
        "tools": poses[1:],
        **_scalars("running", "remaining", "estop_input", "zone_violation", "least_distance"),
        **_scalars("controller_load", "error"),
        "reason": shape.reason,
        "state": _state_shape(shape.joints, shape.efforts),
    }
    return Layout(pb.RobotFrame, {**_ENVELOPE, "status": status})


def pack_status(frame: m.RobotFrame, status: m.Status) -> bytes:
    sequence, gate, chosen, findings = status.answer
    values: list[Any] = [sequence] if chosen is None else [sequence, chosen]
    for verdict, reason, detail, joint, value, bound in (gate, *findings):
        values += [_code(verdict, pb.Verdict), _code(reason, pb.Reason), value, bound]
        values += [text(detail).encode(), joint.encode()]
    for position, orientation in (status.base, *status.tools):
        values += [*position, *orientation]
    return _status_layout(StatusShape.of(status)).pack(
        *(*_envelope(frame), *values, status.running, status.remaining),
        *(_code(status.estop_input, pb.EstopInput), status.zone_violation, status.least_distance),
        *(status.load, _code(status.error, pb.ErrorCode), status.reason.encode()),
        *_state_values(status.state),
    )


def unpack_status(data: bytes, shape: StatusShape) -> m.RobotFrame | None:
    if not (unpacked := _status_layout(shape).unpack(data)):
        return None
    values = iter(unpacked)
    session, sequence, echo, answered = islice(values, 4)
    chosen = next(values) if shape.has_chosen else None
    gate, *findings = (_finding(values) for _ in shape.findings)
    base, *tools = (p.Pose(tuple(islice(values, n)), tuple(islice(values, turn))) for n, turn in shape.poses)
    running, remaining, estop_input, zone_violation, distance, load, error, reason = islice(values, 8)
    status = m.Status(
        p.Answer(answered, gate, chosen, tuple(findings)),
        _state(tuple(values), shape.joints, shape.efforts),
        *(running, remaining, base, tuple(tools), _INPUTS.get(estop_input, m.EstopInput.PRESSED)),
        *(zone_violation, distance, load, _ERRORS.get(error, m.ErrorCode.DEVICE), text(reason.decode())),
    )
    return m.RobotFrame(session.decode(), sequence, echo, status)


def _finding(values: Iterator[Any]) -> p.Finding:
    verdict, reason, value, bound, detail, joint = islice(values, 6)
    known = _VERDICTS.get(verdict, p.Verdict.REJECTED), _REASONS.get(reason, p.Reason.UNSPECIFIED)
    return p.Finding(*known, text(detail.decode()), text(joint.decode()), value, bound)
