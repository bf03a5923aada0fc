"""One session's codec. What is streamed takes a fixed layout; everything else goes through `wire.codec`."""

from cmvr_es.base.messages import ClientFrame, Command, RobotFrame, State, Status
from cmvr_es.base.proposals import MAX_PROPOSALS, ControlFrame
from cmvr_es.wire import codec, packing


def _fits(session: str) -> bool:
    return len(session) == packing.SESSION_BYTES and session.isascii()


class RobotCodec:
    """The robot's end. It learns the layout of a client's commands from the last one that did not fit."""

    def __init__(self) -> None:
        self._joints = 0

    def encode(self, frame: RobotFrame) -> bytes:
        if _fits(frame.session):
            if type(body := frame.body) is State:
                return packing.pack_state(frame, body)
            if (
                type(body) is Status
                and max(body.answer.chosen or 0, len(body.answer.findings)) <= MAX_PROPOSALS
            ):
                return packing.pack_status(frame, body)
        return codec.encode_robot_frame(frame)

    def decode(self, data: bytes) -> ClientFrame:
        if frame := packing.unpack_command(data, self._joints):
            return frame
        frame = codec.decode_client_frame(data)
        if isinstance(frame.body, Command):
            self._joints = len(frame.body.q)
        return frame


class ClientCodec:
    """The client's end, which likewise learns the layouts of states and statuses."""

    def __init__(self) -> None:
        self._joints = self._efforts = 0
        self._status = packing.StatusShape()

    def encode(self, frame: ClientFrame) -> bytes:
        if _fits(frame.session):
            if type(body := frame.body) is Command and len(body.q) == len(body.dq):
                return packing.pack_command(frame, body)
            if type(body) is ControlFrame and not body.world and len(body.proposals) <= MAX_PROPOSALS:
                return packing.pack_control(frame, body)
        return codec.encode_client_frame(frame)

    def decode(self, data: bytes) -> RobotFrame:
        frame = packing.unpack_state(data, self._joints, self._efforts)
        if frame := frame or packing.unpack_status(data, self._status):
            return frame
        frame = codec.decode_robot_frame(data)
        if isinstance(frame.body, State):
            self._joints, self._efforts = len(frame.body.q), len(frame.body.effort)
        elif isinstance(frame.body, Status):
            self._status = packing.StatusShape.of(frame.body)
        return frame
