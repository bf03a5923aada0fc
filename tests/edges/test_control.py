import json
import os
import socket
import stat
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
import trio

from cmvr_es.base.errors import CmvrError
from cmvr_es.edges import control
from cmvr_es.edges.control import MAX_CLIENTS, MAX_REQUEST_BYTES, ask, bound_socket, is_live, serve_control
from cmvr_es.edges.keys import commands_in
from tests.processes import PATIENCE, short_folder

STATUS = b'{"command": "status"}'


@pytest.fixture
def path():
    with short_folder() as folder:
        yield folder / "control"


@asynccontextmanager
async def echo_server(path):
    async def echo(command, request):
        return {"ok": True, "heard": command}

    with bound_socket(path) as listener, trio.fail_after(PATIENCE):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(serve_control, listener, echo)
            yield
            nursery.cancel_scope.cancel()


async def answers_to(path, *pieces):
    async with await trio.open_unix_socket(path) as stream:
        for piece in pieces:
            await stream.send_all(piece)
            await trio.sleep(0.005)
        await stream.send_eof()
        return [json.loads(line) for line in b"".join([chunk async for chunk in stream]).splitlines()]


def test_the_socket_is_its_owners_alone_whatever_the_umask_and_is_removed_afterwards(path):
    umask = os.umask(0)
    try:
        with bound_socket(path):
            assert stat.S_IMODE(path.stat().st_mode) == 0o600
    finally:
        os.umask(umask)
    assert not path.exists()


def test_a_dead_programs_socket_is_taken_over_but_not_that_of_one_still_starting(path):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))
    with bound_socket(path):
        with pytest.raises(CmvrError, match="another program is running"), bound_socket(path):
            pass
        assert is_live(path)


@pytest.mark.parametrize("name", ["control", "no/such/folder", "long" * 30])
def test_a_path_that_cannot_be_a_socket_is_refused_and_no_file_is_harmed(path, name):
    path.write_text("notes")
    with pytest.raises(CmvrError, match="Choose another path"), bound_socket(path.parent / name):
        pass
    assert path.read_text() == "notes"


def test_the_default_socket_is_in_a_private_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    folder = control.default_socket("ume").parent
    assert (folder.parent, stat.S_IMODE(folder.stat().st_mode)) == (tmp_path, 0o700)


async def test_requests_may_be_split_joined_padded_or_unterminated(path):
    async with echo_server(path):
        answers = await answers_to(path, b'{"comm', b'and": " EStop"}\r\n\n' + STATUS + b"\n" + STATUS)
    assert [answer["heard"] for answer in answers] == ["estop", "status", "status"]


async def test_each_bad_line_gets_an_error_and_the_connection_goes_on(path):
    lines = [b"estop", b"[]", b"null", b"{}", b'{"command": 1}', b"\xff\xfe\x00", b"[" * 4000]
    async with echo_server(path):
        *refusals, last = await answers_to(path, b"\n".join([*lines, STATUS]))
    assert [(r["ok"], "one JSON object a line" in r["error"]) for r in refusals] == [(False, True)] * 7
    assert last["ok"]


async def test_a_request_may_fill_the_limit_and_a_longer_one_is_refused_before_it_ends(path):
    async with echo_server(path):
        assert (await answers_to(path, STATUS.ljust(MAX_REQUEST_BYTES) + b"\n"))[0]["ok"]
        async with await trio.open_unix_socket(path) as stream:
            await stream.send_all(STATUS.ljust(MAX_REQUEST_BYTES + 1))
            assert b"at most 4096 bytes" in await stream.receive_some()
            assert await stream.receive_some() == b""


async def test_idle_and_vanished_clients_cannot_shut_out_an_estop(path):
    async with echo_server(path), AsyncExitStack() as idle:
        for _ in range(MAX_CLIENTS):
            stream = await idle.enter_async_context(await trio.open_unix_socket(path))
            await stream.send_all(STATUS + b"\n")
            assert await stream.receive_some()
        async with await trio.open_unix_socket(path) as impatient:
            await impatient.send_all(STATUS + b"\n")
        assert await ask(path, "estop") == {"ok": True, "heard": "estop"}


async def test_asking_says_when_nobody_is_there_or_nobody_answers(path, autojump_clock):
    with pytest.raises(CmvrError, match="no edge answers"):
        await ask(path, "status")
    with bound_socket(path), pytest.raises(CmvrError, match="did not answer within 5 s"):
        await ask(path, "status")


@pytest.mark.parametrize(
    ("typed", "commands"),
    [(b"E", ["engage"]), (b"\xff", []), (b"\x1b[C", []), (b"te", []), (b"the cat", ["estop"])],
)
def test_an_arrow_key_or_a_paste_can_only_ever_stop(typed, commands):
    assert commands_in(typed) == commands


def test_a_runtime_folder_that_is_gone_is_refused_with_the_fix(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path / "gone"))
    with pytest.raises(CmvrError, match="Name a socket with --control"):
        control.default_socket("robot")
