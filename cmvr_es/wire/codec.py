"""Between plain messages and protobuf bytes. Whatever a peer sends comes out well typed, or is refused."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any, TypeVar

import betterproto2

from cmvr_es import messages as m
from cmvr_es.errors import ProtocolError
from cmvr_es.joints import Vector
from cmvr_es.wire._generated.cmvr.teleop import v1 as pb
from cmvr_es.wire.screen import screen

MAX_TEXT = 400
_MAX_UINT32 = 2**32 - 1

Plain = TypeVar("Plain", bound=StrEnum)
Message = TypeVar("Message", bound=betterproto2.Message)


def encode_client_frame(frame: m.ClientFrame) -> bytes:
    out = pb.ClientFrame(session=frame.session, sequence=frame.sequence, echo=frame.echo)
    match frame.body:
        case m.Command(valid_for, q, dq):
            out.command = pb.Command(microseconds(valid_for), list(q), list(dq))
        case m.Heartbeat():
            out.heartbeat = pb.Heartbeat()
        case m.Engage(engagement):
            out.engage = pb.Engage(engagement)
        case m.Release(reason):
            out.release = pb.Release(reason)
        case m.Estop(reason):
            out.estop = pb.Estop(reason)
        case m.Open(version, kind, rate, arms):
            out.open = pb.Open(version, wire_enum(pb.ClientKind, kind), rate, _wire_arms(arms))
    return bytes(out)


def decode_client_frame(data: bytes) -> m.ClientFrame:
    frame = parse(pb.ClientFrame, data)
    body: m.ClientBody | None = None
    if (command := frame.command) is not None:
        body = m.Command(command.valid_for_us / 1e6, vector(command.position), vector(command.velocity))
    elif frame.heartbeat is not None:
        body = m.Heartbeat()
    elif frame.engage is not None:
        body = m.Engage(frame.engage.engagement)
    elif frame.release is not None:
        body = m.Release(text(frame.release.reason))
    elif frame.estop is not None:
        body = m.Estop(text(frame.estop.reason))
    elif (request := frame.open) is not None:
        kind, rate = plain_enum(m.ClientKind, request.client_kind), float(request.state_rate_hz)
        body = m.Open(int(request.protocol_version), kind, rate, _plain_arms(request.arms))
    return m.ClientFrame(frame.session, frame.sequence, frame.echo, body)


def encode_robot_frame(frame: m.RobotFrame) -> bytes:
    out = pb.RobotFrame(session=frame.session, sequence=frame.sequence, echo=frame.echo)
    match frame.body:
        case m.State() as state:
            out.state = wire_state(state)
        case m.Event(kind, reason, engagement):
            out.event = pb.Event(wire_enum(pb.EventKind, kind), reason, engagement)
        case m.Opened(version, rate, watchdog, arms):
            out.opened = pb.Opened(version, rate, microseconds(watchdog), _wire_arms(arms))
        case m.Refused(reasons):
            out.refused = pb.Refused([text(reason) for reason in reasons])
    return bytes(out)


def decode_robot_frame(data: bytes) -> m.RobotFrame:
    frame = parse(pb.RobotFrame, data)
    body: m.RobotBody | None = None
    if frame.state is not None:
        body = plain_state(frame.state)
    elif (event := frame.event) is not None:
        if kind := plain_enum(m.EventKind, event.kind):
            body = m.Event(kind, text(event.reason), int(event.engagement))
    elif (opened := frame.opened) is not None:
        rate, watchdog = float(opened.state_rate_hz), opened.watchdog_us / 1e6
        body = m.Opened(int(opened.protocol_version), rate, watchdog, _plain_arms(opened.arms))
    elif frame.refused is not None:
        body = m.Refused(tuple(map(text, frame.refused.reasons[:16])))
    return m.RobotFrame(frame.session, frame.sequence, frame.echo, body)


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
    )


def _wire_arms(arms: Iterable[m.ArmIdentity]) -> list[pb.ArmIdentity]:
    return [pb.ArmIdentity(**{**arm._asdict(), "joints": list(arm.joints)}) for arm in arms]


def _plain_arms(arms: Iterable[pb.ArmIdentity]) -> tuple[m.ArmIdentity, ...]:
    return tuple(
        m.ArmIdentity(
            text(arm.name),
            text(arm.model_hash),
            tuple(map(text, arm.joints)),
            text(arm.units),
            text(arm.calibration_hash),
            text(arm.leader_calibration_hash),
        )
        for arm in arms
    )


def parse(message: type[Message], data: bytes) -> Message:
    screen(message, data)
    try:
        return message.parse(data)
    except Exception as error:  # betterproto2 has no error of its own.
        raise ProtocolError("a message could not be decoded") from error


def text(value: object) -> str:
    """A peer's words go to terminals and logs, so control characters must not survive."""
    return "".join(char if char.isprintable() else "?" for char in str(value)[:MAX_TEXT])


def vector(values: Iterable[float]) -> Vector:
    return tuple(map(float, values))


def microseconds(seconds: float) -> int:
    return round(min(max(seconds * 1e6, 0.0), _MAX_UINT32))


def wire_enum(kind: type[betterproto2.Enum], value: StrEnum | None) -> Any:
    return kind.__members__.get(value.name if value else "", kind(0))


def plain_enum(kind: type[Plain], value: betterproto2.Enum) -> Plain | None:
    """None for a value that is unspecified, or newer than this version."""
    return kind.__members__.get(value.name)
