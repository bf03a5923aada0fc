"""A gRPC client that sends whatever bytes a test gives it, to the robot that the test has started."""

from contextlib import asynccontextmanager, suppress

import h2.connection
import h2.events
import h2.settings
import trio

from cmvr_es.base.messages import ClientFrame, ClientKind, Event, EventKind, Opened, Refused
from cmvr_es.wire import codec
from cmvr_es.wire.grpc_stream import TELEOPERATE

_HEADERS = {
    ":method": "POST",
    ":scheme": "http",
    ":authority": "robot",
    "te": "trailers",
    "content-type": "application/grpc",
}


def framed(message):
    return len(message).to_bytes(5) + message


class RawClient:
    """One connection. It never widens its window. Stream 1 carries its session."""

    def __init__(self, socket, window):
        self.events = []
        self._socket, self._unread = socket, bytearray()
        self._session, self._sequence, self._echo = "", 0, 0
        self._http2 = h2.connection.H2Connection()
        self._http2.initiate_connection()
        self._http2.update_settings({h2.settings.SettingCodes.INITIAL_WINDOW_SIZE: window})
        self._http2.increment_flow_control_window(1 << 24)

    async def start_streams(self, count=1, path=TELEOPERATE):
        headers = [(":path", path), *_HEADERS.items()]
        for _ in range(count):
            self._http2.send_headers(self._http2.get_next_available_stream_id(), headers)
        await self._flush()

    async def open(self, request):
        await self.start_streams()
        await self.write(self.frame(request))
        first = await self.receive()
        assert isinstance(first.body, Opened), first
        self._session = first.session

    def frame(self, body, suffix=b"", **envelope):
        self._sequence += 1
        frame = ClientFrame(self._session, self._sequence, self._echo, body)._replace(**envelope)
        return framed(codec.encode_client_frame(frame) + suffix)

    async def write(self, data):
        while data:
            if size := min(self._http2.local_flow_control_window(1), self._http2.max_outbound_frame_size):
                self._http2.send_data(1, data[:size])
                data = data[size:]
                await self._flush()
            else:
                await self.read()

    async def write_and_end(self, data):
        self._http2.send_data(1, data, end_stream=True)
        await self._flush()

    async def read(self):
        if unsent := self._http2.data_to_send() if not self.events else b"":
            await self._socket.send_all(unsent)  # The robot waits for the client's preface.
        data = await self._socket.receive_some()
        assert data, "the robot closed the connection"
        for event in self._http2.receive_data(data):
            self.events.append(event)
            if isinstance(event, h2.events.DataReceived) and event.stream_id == 1:
                self._unread += event.data

    async def event(self, kind):
        while not (found := [event for event in self.events if isinstance(event, kind)]):
            await self.read()
        return found[0]

    async def outcome(self, stream):
        """The headers that end a stream."""
        while True:
            for event in self.events:
                if getattr(event, "headers", None) and event.stream_id == stream and event.stream_ended:
                    return dict(event.headers)
            await self.read()

    async def receive(self):
        while len(self._unread) < (end := 5 + int.from_bytes(self._unread[1:5])):
            await self.read()
        frame = codec.decode_robot_frame(bytes(self._unread[5:end]))
        del self._unread[:end]
        self._echo = frame.sequence
        return frame

    async def farewell(self):
        """Why the robot refused or ended the session. Returns once the stream has ended too."""
        while True:
            match (await self.receive()).body:
                case Refused([reason, *_]) | Event(EventKind.CLOSING, reason):
                    await self.event(h2.events.StreamEnded)
                    return reason

    async def _flush(self):
        await self._socket.send_all(self._http2.data_to_send())


@asynccontextmanager
async def raw_client(robot, kind: ClientKind | None = None, window=1 << 24):
    """With a `kind`, its session is already open."""
    async with await trio.open_tcp_stream(*robot.address) as socket:
        client = RawClient(socket, window)
        if kind:
            await client.open(robot.request(kind))
        yield client


async def all_received(stream):
    """Everything that arrives until the robot hangs up."""
    received = b""
    with suppress(trio.BrokenResourceError):
        async for data in stream:
            received += data
    return received
