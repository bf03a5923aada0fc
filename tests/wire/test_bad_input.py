"""Over real gRPC, bad input ends only its own session, with a reason, while the lease holder goes on."""

import logging
import math
from contextlib import AsyncExitStack, asynccontextmanager

import h2.events
import pytest
import trio
import trio.testing
from betterproto2 import encode_varint

from cmvr_es.base.errors import CmvrError, LinkError
from cmvr_es.base.messages import ClientKind, Command, Engage, Heartbeat, Open, State
from cmvr_es.base.settings.fields import Address
from cmvr_es.wire import grpc_server
from cmvr_es.wire.grpc_client import GrpcArmTeleopClient
from cmvr_es.wire.grpc_server import MAX_CONNECTIONS, MAX_STREAMS, GrpcServer
from cmvr_es.wire.stream import MAX_MESSAGE_BYTES
from tests.wire.raw_client import all_received, framed, raw_client
from tests.wire.rigs import lease_holder, next_state, served_robot, until

STILL = (0.0,) * 8
OPEN_WITH_THOUSANDS_OF_ARMS = b"\x22" + encode_varint(64000) + b"\x22\x00" * 32000
OPEN_OF_KIND_99 = b"\x22\x04\x08\x01\x10\x63"

IN_A_SESSION = [
    (lambda c: c.frame(Command(0.1, (math.nan, *STILL[1:]), STILL)), "NaN or infinity"),
    (lambda c: c.frame(Command(0.1, STILL, (*STILL[1:], math.inf))), "NaN or infinity"),
    (lambda c: c.frame(Command(0.1, (math.inf, -math.inf, *STILL[2:]), STILL)), "NaN or infinity"),
    (lambda c: c.frame(Command(0.1, STILL[1:], STILL)), "7 positions, 8 velocities; not 8"),
    (lambda c: c.frame(Command(0.1, STILL, STILL * 2)), "8 positions, 16 velocities; not 8"),
    (lambda c: c.frame(Command(0.1, (), ())), "0 positions"),
    (lambda c: c.frame(Heartbeat(), sequence=1), "must strictly increase"),
    (lambda c: c.frame(Heartbeat(), echo=2**64 - 1), "is impossible"),
    (lambda c: c.frame(Heartbeat(), session="deadbeef"), "another session's id"),
    (lambda c: c.frame(Engage(0)), "it must increase"),
    (lambda c: c.frame(Open(1, ClientKind.OBSERVER, 0.0)), "Open was sent twice"),
    (lambda c: framed(b"\xff" * 40), "could not be decoded"),
    (lambda c: framed(c.frame(Command(0.1, STILL, STILL))[5:-8]), "cut short"),
    (lambda c: framed(OPEN_WITH_THOUSANDS_OF_ARMS), "more than 256 values"),
    (lambda c: (MAX_MESSAGE_BYTES + 1).to_bytes(5), "65537 bytes; the limit is 65536"),
    (lambda c: b"\x00\xff\xff\xff\xff", "the limit is 65536"),
    (lambda c: b"\x01\x00\x00\x00\x00", "compressed"),
]
AS_THE_OPENING = [
    (lambda c: framed(OPEN_OF_KIND_99), "client kind: not given, or unknown"),
    (lambda c: c.frame(Open(2, ClientKind.OBSERVER, 0.0)), "the client speaks 2, the robot 1"),
    (lambda c: c.frame(Open(1, ClientKind.OBSERVER, math.nan)), "state rate: nan"),
    (lambda c: c.frame(Open(1, ClientKind.OBSERVER, math.inf)), "state rate: inf"),
    (lambda c: c.frame(Open(1, ClientKind.TELEOPERATOR, 0.0)), "arms: the client has []"),
    (lambda c: c.frame(Engage(1)), "the first frame must be Open"),
    (lambda c: framed(b""), "the first frame must be Open"),
    (lambda c: framed(b"\x0a\x02\xff\xfe"), "could not be decoded"),
    (lambda c: framed(OPEN_WITH_THOUSANDS_OF_ARMS), "more than 256 values"),
    (lambda c: (MAX_MESSAGE_BYTES + 1).to_bytes(5), "the limit is 65536"),
]


@asynccontextmanager
async def robot_in_use():
    async with served_robot() as robot, lease_holder(robot):
        yield robot
        await until(lambda: len(robot.edge.service.sessions) == 1)


@pytest.fixture(autouse=True)
def no_error_is_logged(caplog):
    yield
    assert [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR] == []


async def test_a_bad_message_ends_its_own_session_with_the_reason():
    async with robot_in_use() as robot:
        for message, reason in IN_A_SESSION:
            async with raw_client(robot, ClientKind.TELEOPERATOR) as client:
                await client.write(message(client))
                assert reason in await client.farewell()


async def test_a_bad_opening_is_refused_with_the_reason():
    async with robot_in_use() as robot:
        for message, reason in AS_THE_OPENING:
            async with raw_client(robot) as client:
                await client.start_streams()
                await client.write(message(client))
                assert reason in await client.farewell()


async def test_unknown_bodies_of_the_largest_size_are_read_and_ignored():
    async with robot_in_use() as robot, raw_client(robot, ClientKind.OBSERVER) as client:
        for _ in range(5):  # More than one flow-control window.
            padding = MAX_MESSAGE_BYTES - (len(client.frame(None)) - 5) - 4
            await client.write(client.frame(None, b"\x7a" + encode_varint(padding) + bytes(padding)))
        while (frame := await client.receive()).echo < 11:
            assert isinstance(frame.body, State)


@pytest.mark.parametrize("kind", [ClientKind.OBSERVER, ClientKind.TELEOPERATOR])
async def test_a_flood_ends_the_session(kind):
    async with robot_in_use() as robot, raw_client(robot, kind) as client:
        await client.write(b"".join(client.frame(Heartbeat()) for _ in range(1000)))
        assert "over 200 messages a second" in await client.farewell()


@pytest.mark.slow
async def test_streams_that_say_nothing_are_limited_in_number_and_in_time():
    async with robot_in_use() as robot, raw_client(robot) as client:
        await client.start_streams(MAX_STREAMS)  # With the lease holder's, one too many.
        refusal = await client.event(h2.events.StreamEnded)
        assert refusal.stream_id == 2 * MAX_STREAMS - 1
        answers = [dict(e.headers) for e in client.events if isinstance(e, h2.events.ResponseReceived)]
        assert [a[b"grpc-message"] for a in answers if b"grpc-message" in a] == [b"the limit is 64 streams"]
        with pytest.raises(LinkError, match="refused the stream: the limit is 64 streams"):
            async with robot.session():
                pass
        assert await client.farewell() == "no Open came within 2 s"


@pytest.mark.slow
async def test_a_client_that_never_reads_loses_its_session(caplog):
    caplog.set_level(logging.INFO)
    async with robot_in_use() as robot, raw_client(robot, ClientKind.OBSERVER, window=1000):
        await until(lambda: "ended: the observer has stopped reading" in caplog.text)


async def test_a_connection_without_a_stream_is_dropped(monkeypatch):
    async with robot_in_use() as robot:
        monkeypatch.setattr(grpc_server, "_IDLE_CHECK", 0.1)
        async with raw_client(robot) as client:
            assert (await client.event(h2.events.ConnectionTerminated)).additional_data == b"it has no stream"


@pytest.mark.slow
async def test_at_the_limit_the_oldest_unused_connection_makes_room(caplog, monkeypatch):
    monkeypatch.setattr(grpc_server, "_IDLE_CHECK", 60.0)
    async with robot_in_use() as robot, AsyncExitStack() as stack:
        unused = []
        for _ in range(MAX_CONNECTIONS - 1):
            unused.append(await stack.enter_async_context(raw_client(robot)))
            await unused[-1].read()
        assert "dropped" not in caplog.text
        async with robot.session() as session:
            assert len((await next_state(session)).q) == 8
        goodbye = await unused[0].event(h2.events.ConnectionTerminated)
        assert goodbye.additional_data == b"the limit is 64 connections"
        assert "dropped a connection: the limit is 64 connections" in caplog.text


async def test_one_connection_too_many_is_dropped_if_all_are_in_use(monkeypatch):
    monkeypatch.setattr(grpc_server, "MAX_CONNECTIONS", 2)
    async with robot_in_use() as robot, raw_client(robot, ClientKind.OBSERVER):
        with pytest.raises(LinkError, match="too many connections"):
            async with robot.session():
                pass


async def test_observers_are_limited_without_keeping_a_controller_out():
    async with robot_in_use() as robot, AsyncExitStack() as stack:
        for _ in range(4):
            await stack.enter_async_context(raw_client(robot, ClientKind.OBSERVER))
        with pytest.raises(LinkError, match="already has 4 sessions of this kind"):
            async with robot.session():
                pass
        async with robot.session(ClientKind.TELEOPERATOR) as session:
            assert session.opened.watchdog == 1.0


async def test_a_peer_that_does_not_speak_http2_is_hung_up_on():
    async with robot_in_use() as robot, await trio.open_tcp_stream(*robot.address) as socket:
        await socket.send_all(b"GET / HTTP/1.1\r\nHost: robot\r\n\r\n")
        assert robot.arms[0].model_hash.encode() not in await all_received(socket)


async def test_a_port_in_use_is_explained():
    async with served_robot() as robot:
        with pytest.RaisesGroup(
            pytest.RaisesExc(CmvrError, match="already in use.*--listen"),
            flatten_subgroups=True,
            allow_unwrapped=True,
        ):
            await GrpcServer(robot.address).serve(robot.edge.service)


async def test_a_port_with_no_robot_is_explained():
    with trio.socket.socket() as reserved:
        await reserved.bind(("127.0.0.1", 0))
        with pytest.raises(LinkError, match=r"nothing is listening.*start robot-edge"):
            async with GrpcArmTeleopClient(Address(*reserved.getsockname())).connect():
                pass
