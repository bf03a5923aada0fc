"""Invariant 6: a queue on the cyclic path is bounded, and keeps only the newest value."""

import threading
import weakref

import pytest
import trio
from trio.testing import assert_checkpoints, wait_all_tasks_blocked

from cmvr_es.base.channels import LatestValue


class Sample:
    pass


def samples_kept(channel):
    alive = weakref.WeakSet()
    for _ in range(1000):
        alive.add(sample := Sample())
        channel.send(sample)
    assert channel.peek() is sample
    return len(alive)


def test_with_nobody_receiving_only_the_newest_value_is_kept():
    assert samples_kept(LatestValue(None)) == 1


def test_breaking_invariant_6_is_noticed(monkeypatch):
    backlog, send = [], LatestValue.send
    monkeypatch.setattr(LatestValue, "send", lambda self, value: (backlog.append(value), send(self, value)))
    assert samples_kept(LatestValue(None)) == 1000


async def test_a_receiver_gets_the_newest_value_once(autojump_clock):
    channel = LatestValue(0)
    for value in (1, 2, 3):
        channel.send(value)
    with assert_checkpoints():
        assert await channel.receive() == 3
    with pytest.raises(trio.TooSlowError), trio.fail_after(1):
        await channel.receive()
    assert channel.peek() == 3


async def test_the_initial_value_is_not_news_but_an_equal_one_is(autojump_clock):
    channel = LatestValue(0)
    with pytest.raises(trio.TooSlowError), trio.fail_after(1):
        await channel.receive()
    channel.send(0)
    with trio.fail_after(1):
        assert await channel.receive() == 0


async def test_a_cancelled_receive_loses_nothing(autojump_clock):
    channel = LatestValue(0)
    channel.send(1)
    with trio.CancelScope() as scope:
        scope.cancel()
        await channel.receive()
    assert scope.cancelled_caught
    with trio.fail_after(1):
        assert await channel.receive() == 1


async def test_a_thread_neither_waits_for_a_stalled_trio_loop_nor_piles_up_wake_ups(nursery):
    channel = LatestValue(0)
    results, received = trio.open_memory_channel(1)

    async def receive():
        await results.send(await channel.receive())

    nursery.start_soon(receive)
    await wait_all_tasks_blocked()
    thread = threading.Thread(target=lambda: [channel.send(value) for value in range(1, 1001)], daemon=True)
    thread.start()
    thread.join(30)  # Stalls Trio.
    assert not thread.is_alive()
    assert trio.lowlevel.current_statistics().run_sync_soon_queue_size == 1
    with trio.fail_after(30):
        assert await received.receive() == 1000


async def test_no_wake_up_from_a_thread_is_lost(nursery):
    channel, taken = LatestValue(None), threading.Semaphore(0)

    def send_each_once_the_last_is_taken():
        for value in range(200):
            channel.send(value)
            assert taken.acquire(timeout=30)

    nursery.start_soon(trio.to_thread.run_sync, send_each_once_the_last_is_taken)
    with trio.fail_after(60):
        for value in range(200):
            assert await channel.receive() == value
            taken.release()
