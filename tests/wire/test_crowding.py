"""Connections that never become sessions, on loopback, against the robot that each test starts."""

import errno
from contextlib import ExitStack
from pathlib import Path

import pytest
import trio

from cmvr_es.base.messages import ClientKind
from cmvr_es.wire import grpc_client, grpc_server, listener, tls
from tests.wire.rigs import lease_holder, next_state, served_robot
from tests.wire.test_tls import keys_in

CROWD, MOST_PENDING = 120, 16


def open_files():
    return len(list(Path("/proc/self/fd").iterdir()))


@pytest.mark.slow
@pytest.mark.parametrize("with_tls", [False, True])
@pytest.mark.parametrize("speaks", [False, True])
async def test_idle_connections_are_capped_and_keep_no_client_out(tmp_path, monkeypatch, with_tls, speaks):
    monkeypatch.setattr(grpc_server, "HANDSHAKE_TIMEOUT", 60.0)
    monkeypatch.setattr(grpc_server, "_IDLE_CHECK", 60.0)
    monkeypatch.setattr(grpc_server, "MAX_CONNECTIONS", 16)
    monkeypatch.setattr(listener, "MAX_PENDING", MOST_PENDING)
    monkeypatch.setattr(grpc_client, "CONNECT_TIMEOUT", 20.0)
    ours, theirs, _ = map(keys_in, tls.write_keys(tmp_path, days=1)) if with_tls else [None] * 3
    async with served_robot(keys=ours) as robot, lease_holder(robot, theirs):
        with ExitStack() as stack:
            before = open_files()
            for _ in range(CROWD):
                idler = stack.enter_context(trio.socket.socket())
                await idler.connect(tuple(robot.address))
                if speaks:
                    await idler.send(b"\x16" if with_tls else b"P")
            async with robot.session(ClientKind.TELEOPERATOR, theirs) as session:
                assert len((await next_state(session)).q) == 8
                assert open_files() - before - CROWD < 3 * MOST_PENDING


async def test_the_listener_outlives_a_shortage_of_file_descriptors(monkeypatch, caplog):
    with trio.socket.socket() as sample:
        socket_type = type(sample)
    accept, failures = socket_type.accept, []

    async def failing(listening):
        await trio.lowlevel.wait_readable(listening)
        if failures:
            raise OSError(failures.pop(), "Too many open files")
        return await accept(listening)

    monkeypatch.setattr(socket_type, "accept", failing)
    async with served_robot() as robot, lease_holder(robot):
        failures += [errno.EMFILE, errno.ENOBUFS, errno.ECONNABORTED]
        async with robot.session() as session:
            assert len((await next_state(session)).q) == 8
        assert not failures
        assert "Too many open files" in caplog.text
