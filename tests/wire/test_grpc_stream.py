"""Messages out of a stream of bytes."""

from unittest.mock import patch

import pytest
import trio

from cmvr_es.base.errors import LinkError
from cmvr_es.wire.grpc_stream import _Inbox
from tests.wire.raw_client import framed


async def test_messages_come_whole_however_the_bytes_arrive_and_half_of_one_never_comes():
    inbox, messages = _Inbox(lambda size: None), [b"first", b"", b"third"]

    async def trickle():
        for byte in b"".join(map(framed, messages)) + framed(b"fourth")[:-1]:
            inbox.add(bytes([byte]), 1)
            await trio.lowlevel.checkpoint()
        inbox.eof()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(trickle)
        assert [await inbox.message() for _ in messages] == messages
        with pytest.raises(LinkError, match="closed"):
            await inbox.message()


async def test_a_backlog_is_read_at_once_until_it_has_cost_too_much_time():
    inbox = _Inbox(lambda size: None)
    inbox.add(framed(b"") * 4, 0)
    with patch("time.thread_time") as clock, patch("trio.lowlevel.checkpoint") as give_a_turn:
        for now, turns in [(0.0, 0), (0.0029, 0), (0.0031, 1), (0.006, 1)]:
            clock.return_value = now
            await inbox.message()
            assert give_a_turn.await_count == turns
