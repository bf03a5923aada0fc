"""Between plain messages and protobuf bytes. Whatever a peer sends comes out well typed, or is refused."""

from collections.abc import Iterable
from typing import TypeVar

import betterproto2

from cmvr_es.base import messages as m
from cmvr_es.base.errors import ProtocolError
from cmvr_es.base.pictures import Camera
from cmvr_es.base.proposals import ControlFrame
from cmvr_es.wire._generated.cmvr.teleop import v1 as pb
from cmvr_es.wire.planner import plain_control, plain_status, wire_control, wire_status
from cmvr_es.wire.screen import screen
from cmvr_es.wire.values import microseconds, plain_enum, plain_state, text, vector, wire_enum, wire_state

Message = TypeVar("Message", bound=betterproto2.Message)


def encode_client_frame(frame: m.ClientFrame) -> bytes:
    out = pb.ClientFrame(session=frame.session, sequence=frame.sequence, echo=frame.echo)
    match frame.body:
        case m.Command(valid_for, q, dq):
            out.command = pb.Command(microseconds(valid_for), list(q), list(dq))
        case m.Heartbeat():
            out.heartbeat = pb.Heartbeat()
        case ControlFrame() as control:
            out.control = wire_control(control)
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
    elif frame.control is not None:
        body = plain_control(frame.control)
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
        case m.Status() as status:
            out.status = wire_status(status)
        case m.Opened(version, rate, watchdog, arms, heartbeat, cameras):
            out.opened = pb.Opened(
                version, rate, microseconds(watchdog), _wire_arms(arms), microseconds(heartbeat)
            )
            out.opened.cameras = [pb.Camera(*camera) for camera in cameras]
        case m.Refused(reasons):
            out.refused = pb.Refused([text(reason) for reason in reasons])
    return bytes(out)


def decode_robot_frame(data: bytes) -> m.RobotFrame:
    frame = parse(pb.RobotFrame, data)
    body: m.RobotBody | None = None
    if frame.state is not None:
        body = plain_state(frame.state)
    elif frame.status is not None:
        body = plain_status(frame.status)
    elif (event := frame.event) is not None:
        if kind := plain_enum(m.EventKind, event.kind):
            body = m.Event(kind, text(event.reason), int(event.engagement))
    elif (opened := frame.opened) is not None:
        rate, watchdog, heartbeat = opened.state_rate_hz, opened.watchdog_us / 1e6, opened.heartbeat_us / 1e6
        cameras = tuple(
            Camera(text(c.name), int(c.width), int(c.height), float(c.rate_hz)) for c in opened.cameras
        )
        body = m.Opened(
            int(opened.protocol_version), float(rate), watchdog, _plain_arms(opened.arms), heartbeat, cameras
        )
    elif frame.refused is not None:
        body = m.Refused(tuple(map(text, frame.refused.reasons[:16])))
    return m.RobotFrame(frame.session, frame.sequence, frame.echo, body)


def encode_refusal(refusal: m.Refusal) -> bytes:
    return bytes(pb.Refusal(refusal.session, wire_control(refusal.frame), wire_status(refusal.status)))


def decode_refusal(data: bytes) -> m.Refusal:
    refusal = parse(pb.Refusal, data)
    frame, status = refusal.frame or pb.ControlFrame(), refusal.status or pb.Status()
    return m.Refusal(text(refusal.session), plain_control(frame), plain_status(status))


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
