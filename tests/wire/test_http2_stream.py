"""Frames that bypass h2, as an h2 peer sees them. It raises at any breach of flow control or frame size."""

from contextlib import asynccontextmanager
from types import SimpleNamespace
from unittest.mock import Mock, patch

import pytest
import trio
import trio.testing
from grpclib.config import Configuration
from grpclib.protocol import H2Protocol
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import DataReceived
from h2.exceptions import H2Error
from h2.settings import SettingCodes

from cmvr_es.wire.internals import Http2Stream, asyncio_loop, result_of

CONNECTION_WINDOW, FRAME = 65535, 16384
HEADERS = [(":method", "POST"), (":scheme", "http"), (":authority", "robot"), (":path", "/")]


class Link:
    """grpclib's end of one stream, joined in memory to a peer."""

    async def open(self, window):
        self.frames, self.peer = [], H2Connection()
        self.peer.initiate_connection()
        self.peer.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: window})
        self.ours = H2Protocol(Mock(), Configuration().__for_test__(), H2Configuration(client_side=False))
        self.ours.connection_made(Mock(write=self._written, is_closing=lambda: False))
        self.flush()
        self.peer.send_headers(1, HEADERS)
        self.flush()
        self.grpclib = self.ours.processor.streams[1]
        await self.grpclib.send_headers([(":status", "200")])
        self.send = Http2Stream(SimpleNamespace(_stream=self.grpclib)).send

    def flush(self):
        self.ours.data_received(self.peer.data_to_send())

    def _written(self, data):
        self.frames += [event.data for event in self.peer.receive_data(data) if type(event) is DataReceived]


@asynccontextmanager
async def open_link(window=1 << 20):
    async with asyncio_loop() as loop:
        link = Link()
        await result_of(loop.create_task(link.open(window)))
        yield link


async def test_a_message_that_fits_needs_no_help_from_h2():
    async with open_link() as link:
        with patch.object(H2Connection, "send_data", side_effect=AssertionError):
            await link.send(b"x" * FRAME)
        await link.send(b"y" * FRAME + b"z")
        assert link.frames == [b"x" * FRAME, b"y" * FRAME, b"z"]


@pytest.mark.parametrize(("window", "room", "stream"), [(2500, 2500, 1), (1 << 20, CONNECTION_WINDOW, None)])
async def test_sending_waits_at_the_end_of_either_window(window, room, stream):
    messages = [bytes([number]) * 1000 for number in range(70)]

    async def send_all():
        for message in messages:
            await link.send(message)

    async with open_link(window) as link, trio.open_nursery() as nursery:
        nursery.start_soon(send_all)
        await trio.testing.wait_all_tasks_blocked()
        assert len(b"".join(link.frames)) == room
        link.peer.increment_flow_control_window(1 << 20, stream)
        link.peer.increment_flow_control_window(1 << 20)
        link.flush()
    assert b"".join(link.frames) == b"".join(messages)


async def test_sending_waits_while_the_socket_is_full():
    async with open_link() as link, trio.open_nursery() as nursery:
        link.ours.pause_writing()
        nursery.start_soon(link.send, b"late")
        await trio.testing.wait_all_tasks_blocked()
        assert link.frames == []
        link.ours.resume_writing()
    assert link.frames == [b"late"]


async def test_nothing_follows_the_trailers():
    async with open_link() as link:
        await link.grpclib.send_headers([("grpc-status", "0")], end_stream=True)
        with pytest.raises(H2Error):
            await link.send(b"late")
        assert link.frames == []
