"""The client's end of a session: the opening, then numbered frames out and checked frames in."""

import math

import trio

from cmvr_es.base.errors import LinkError, ProtocolError
from cmvr_es.base.messages import (
    PROTOCOL_VERSION,
    ClientBody,
    ClientFrame,
    Event,
    EventKind,
    Open,
    Opened,
    Refused,
    RobotBody,
    State,
    Status,
)
from cmvr_es.wire.sequence import SequenceTracker
from cmvr_es.wire.stream import ClientStream

OPEN_TIMEOUT = 2.0


class RefusedError(LinkError):
    """The robot would not open a session. Trying again will not help until something is changed."""


class ClientSession:
    def __init__(
        self, stream: ClientStream, sequences: SequenceTracker, session_id: str, opened: Opened
    ) -> None:
        self.id, self.opened, self.sequences = session_id, opened, sequences
        self._stream = stream
        self._joints = sum(len(arm.joints) for arm in opened.arms)

    @classmethod
    async def open(cls, stream: ClientStream, request: Open) -> "ClientSession":
        sequences = SequenceTracker()
        with trio.move_on_after(OPEN_TIMEOUT):
            await stream.send(ClientFrame("", *sequences.stamp(trio.current_time()), request))
            frame = await stream.receive()
            if isinstance(frame.body, Refused):
                raise RefusedError(f"the robot refused the session: {'; '.join(frame.body.reasons)}")
            if not isinstance(frame.body, Opened) or frame.body.version != PROTOCOL_VERSION:
                raise RefusedError(f"the robot does not speak protocol version {PROTOCOL_VERSION}")
            if not (frame.session.isalnum() and len(frame.session) <= 64):
                raise ProtocolError("the robot's session id is not 1 to 64 letters and digits")
            sequences.accept(trio.current_time(), frame.sequence, frame.echo)
            return cls(stream, sequences, frame.session, frame.body)
        raise LinkError(f"the robot did not answer within {OPEN_TIMEOUT:g} s")

    async def send(self, body: ClientBody) -> None:
        await self._stream.send(ClientFrame(self.id, *self.sequences.stamp(trio.current_time()), body))

    async def receive(self) -> tuple[RobotBody | None, float]:
        """The next body, and a bound on its age: that of our oldest frame which it does not echo."""
        frame = await self._stream.receive()
        now, body = trio.current_time(), frame.body
        if frame.session != self.id:
            raise ProtocolError(f"a frame carried another session's id, {frame.session[:20]!r}")
        self.sequences.accept(now, frame.sequence, frame.echo)
        if isinstance(state := body.state if isinstance(body, Status) else body, State):
            if not len(state.q) == len(state.dq) == len(state.reference) == self._joints:
                raise ProtocolError(f"a state did not have {self._joints} joints")
            if not math.isfinite(sum(state.q) + sum(state.dq) + sum(state.reference)):
                raise ProtocolError("a state held NaN or infinity")
        elif isinstance(body, Event) and body.kind is EventKind.CLOSING:
            raise LinkError(f"the robot ended the session: {body.reason}")
        return body, self.sequences.unanswered_for(now)
