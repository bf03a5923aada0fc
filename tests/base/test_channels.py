"""Invariant 6: a queue on the cyclic path is bounded, and keeps only the newest value."""

import os
import threading
from typing import Annotated

import numpy as np
import pytest
import trio
from trio.testing import assert_checkpoints, wait_all_tasks_blocked

from cmvr_es.base.channels import Channel, FromDevice, ToDevice
from cmvr_es.base.native import address_of, size_of
from cmvr_es.base.records import Array, Record


class Sample(Record):
    number: int


class Page(Record):
    """So long that copying it takes most of each thread's time."""

    numbers: Annotated[Array[int], 50_000]


@pytest.fixture
def ends():
    channel = Channel(Sample)
    return lambda number: channel.send(Sample(number)), FromDevice(channel, Sample, wakes=True)


def test_only_the_newest_value_is_kept_and_it_is_fetched_once():
    channel, sample = Channel(Sample), Sample()
    for last in (1, 2, 3, 1000):
        for number in range(last + 1):
            channel.send(Sample(number))
        fetched = [channel.fetch(address_of(sample), size_of(sample)) for _ in range(2)]
        assert (fetched, sample.number) == ([True, False], last)


def test_a_record_that_does_not_fit_is_refused_in_both_directions():
    with pytest.raises(ValueError, match="larger"):
        Channel(Sample).send(Page())
    with pytest.raises(ValueError, match="larger"):
        Channel(Sample).publish(address_of(sample := Sample()), -1)
    with pytest.raises(ValueError, match="size"):
        Channel(Page).fetch(address_of(sample), size_of(sample))


def test_a_value_that_was_given_out_never_changes(ends):
    send, receiver = ends
    given = [receiver.peek()]
    for number in range(1, 6):
        send(number)
        given.append(receiver.peek())
    assert [sample.number for sample in given] == list(range(6))


def test_a_value_that_could_not_be_sent_is_not_remembered():
    sender = ToDevice(1, lambda value: 1 / value)
    with pytest.raises(ZeroDivisionError):
        sender.send(0)
    assert sender.peek() == 1


def test_between_two_threads_no_value_is_torn_or_goes_back():
    channel, done, seen = Channel(Page), threading.Event(), [0]

    def write():
        numbers = np.ctypeslib.as_array((page := Page()).numbers)
        while not done.is_set():
            numbers += 1
            channel.send(page)

    (writer := threading.Thread(target=write, daemon=True)).start()
    numbers = np.ctypeslib.as_array((page := Page()).numbers)
    try:
        while len(seen) < 150 and writer.is_alive():
            if channel.fetch(address_of(page), size_of(page)):
                assert seen[-1] < numbers.min() == numbers.max()
                seen.append(numbers[0])
    finally:
        done.set()
        writer.join()
    assert len(seen) == 150


async def test_a_receiver_gets_the_newest_value_once(ends, autojump_clock):
    send, receiver = ends
    for number in (1, 2, 3):
        send(number)
    with assert_checkpoints():
        assert await receiver.receive() == Sample(3)
    with pytest.raises(trio.TooSlowError), trio.fail_after(1):
        await receiver.receive()
    assert receiver.peek() == Sample(3)


async def test_the_initial_value_is_not_news_but_an_equal_one_is(ends, autojump_clock):
    send, receiver = ends
    with pytest.raises(trio.TooSlowError), trio.fail_after(1):
        await receiver.receive()
    send(0)
    with trio.fail_after(1):
        assert await receiver.receive() == Sample(0)


async def test_a_cancelled_receive_loses_nothing(ends, autojump_clock):
    send, receiver = ends
    send(1)
    with trio.CancelScope() as scope:
        scope.cancel()
        await receiver.receive()
    assert scope.cancelled_caught
    with trio.fail_after(1):
        assert await receiver.receive() == Sample(1)


async def test_a_thread_neither_waits_for_a_stalled_trio_loop_nor_piles_up_wake_ups(ends):
    (send, receiver), received = ends, []

    async def receive():
        received.append(await receiver.receive())

    with trio.fail_after(60):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(receive)
            await wait_all_tasks_blocked()
            thread = threading.Thread(target=lambda: [send(number) for number in range(1, 1001)], daemon=True)
            thread.start()
            thread.join(30)  # Stalls Trio.
            assert not thread.is_alive()
    assert received == [Sample(1000)]
    with pytest.raises(BlockingIOError):
        os.eventfd_read(receiver._channel.wake)


async def test_no_wake_up_from_a_thread_is_lost(ends, nursery):
    (send, receiver), taken = ends, threading.Semaphore(0)

    def send_each_once_the_last_is_taken():
        for number in range(200):
            send(number)
            assert taken.acquire(timeout=30)

    nursery.start_soon(trio.to_thread.run_sync, send_each_once_the_last_is_taken)
    with trio.fail_after(60):
        for number in range(200):
            assert await receiver.receive() == Sample(number)
            taken.release()
