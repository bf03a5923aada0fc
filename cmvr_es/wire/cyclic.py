"""One session's codec. Commands and states take a fixed layout; everything else goes through `wire.codec`."""

from functools import lru_cache

from cmvr_es.base.messages import ClientFrame, Command, EffortSource, RobotFrame, RobotMode, State
from cmvr_es.wire import codec
from cmvr_es.wire._generated.cmvr.teleop import v1 as pb
from cmvr_es.wire.layout import Layout
from cmvr_es.wire.values import microseconds, wire_enum

_SESSION_BYTES = 8
_ENVELOPE = {"session": _SESSION_BYTES, "sequence": 1, "echo": 1}
_MODE_CODES = {mode: int(wire_enum(pb.RobotMode, mode)) for mode in RobotMode}
_SOURCE_CODES = {source: int(wire_enum(pb.EffortSource, source)) for source in EffortSource}
_MODES = {code: mode for mode, code in _MODE_CODES.items()}
_SOURCES = {code: source for source, code in _SOURCE_CODES.items()}


@lru_cache(maxsize=8)
def _command_layout(joints: int) -> Layout:
    command = {"valid_for_us": 1, "position": joints, "velocity": joints}
    return Layout(pb.ClientFrame, {**_ENVELOPE, "command": command})


@lru_cache(maxsize=8)
def _state_layout(joints: int, efforts: int) -> Layout:
    names = ("robot_time_us", "age_us", "mode", "engagement", "effort_source", "effort_valid", "held_back")
    scalars: dict[str, int] = dict.fromkeys(names, 1)
    vectors = {
        "position": joints,
        "velocity": joints,
        "reference": joints,
        "torque": efforts,
        "effort": efforts,
    }
    return Layout(pb.RobotFrame, {**_ENVELOPE, "state": {**scalars, **vectors}})


def _fits(session: str) -> bool:
    return len(session) == _SESSION_BYTES and session.isascii()


class RobotCodec:
    """The robot's end. It learns the layout of a client's commands from the last one that did not fit."""

    def __init__(self) -> None:
        self._joints = 0

    def encode(self, frame: RobotFrame) -> bytes:
        session, sequence, echo, state = frame
        if type(state) is not State or not _fits(session):
            return codec.encode_robot_frame(frame)
        return _state_layout(len(state.q), len(state.effort)).pack(
            *(session.encode(), sequence, echo),
            *(max(0, round(state.time * 1e6)), microseconds(state.age), _MODE_CODES[state.mode]),
            *(state.engagement, _SOURCE_CODES[state.effort_source], state.effort_valid, state.held_back),
            *(state.q + state.dq + state.reference + state.torque + state.effort),
        )

    def decode(self, data: bytes) -> ClientFrame:
        if values := _command_layout(self._joints).unpack(data):
            split = 4 + self._joints
            command = Command(values[3] / 1e6, values[4:split], values[split:])
            return ClientFrame(values[0].decode(), values[1], values[2], command)
        frame = codec.decode_client_frame(data)
        if isinstance(frame.body, Command):
            self._joints = len(frame.body.q)
        return frame


class ClientCodec:
    """The client's end, likewise."""

    def __init__(self) -> None:
        self._joints = self._efforts = 0

    def encode(self, frame: ClientFrame) -> bytes:
        session, sequence, echo, command = frame
        if type(command) is not Command or not _fits(session) or len(command.q) != len(command.dq):
            return codec.encode_client_frame(frame)
        valid_for = microseconds(command.valid_for)
        return _command_layout(len(command.q)).pack(
            session.encode(), sequence, echo, valid_for, *command.q, *command.dq
        )

    def decode(self, data: bytes) -> RobotFrame:
        n, efforts = self._joints, self._efforts
        if values := _state_layout(n, efforts).unpack(data):
            session, sequence, echo, time_us, age_us, mode, engagement, source, valid, held = values[:10]
            v = values[10:]
            state = State(
                *(time_us / 1e6, age_us / 1e6, _MODES.get(mode, RobotMode.FAULT), engagement),
                *(v[:n], v[n : 2 * n], v[2 * n : 3 * n], v[3 * n : 3 * n + efforts], v[3 * n + efforts :]),
                *(_SOURCES.get(source, EffortSource.NONE), valid, held),
            )
            return RobotFrame(session.decode(), sequence, echo, state)
        frame = codec.decode_robot_frame(data)
        if isinstance(frame.body, State):
            self._joints, self._efforts = len(frame.body.q), len(frame.body.effort)
        return frame
