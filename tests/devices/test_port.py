"""The system calls that the device thread makes on hardware, here on a pair of Unix sockets."""

import math
import os
import socket
from contextlib import closing, suppress

import pytest

from cmvr_es.base.faults import Code
from cmvr_es.base.joint_records import Reading
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.devices.damiao.driver import Driver
from cmvr_es.devices.frames import ERROR_FLAG, MOST_FRAMES, CanFrame
from cmvr_es.devices.port import CanPort
from cmvr_es.devices.setup import arm_setup
from tests.entries import receive, send

FRAMES = [CanFrame.of(motor, bytes([motor] * 8)) for motor in range(1, 9)]


class Bus:
    """All that a `CanPort` needs of python-can, to open a socket."""

    def __init__(self, near):
        self.fileno, self.shutdown = near.fileno, near.close


class Wire:
    def __init__(self):
        self.driver = Driver(arm_setup(load_robot_settings(None, None), "right", lambda: 0.0), False)
        self.port, self.far, self.plugged = self.driver.chain.port, None, True
        self.owner = CanPort("can0", self._open, lambda: 0.0, self.port)

    def _open(self):
        if not self.plugged:
            raise OSError("unplugged")
        if self.far:
            self.far.close()
        near, self.far = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.far.setblocking(False)
        return Bus(near)

    def send(self, deadline=math.inf):
        batch, self.port.deadline = self.port.outgoing, deadline
        batch.count, batch.frames[:8] = 8, FRAMES
        send(self.port)
        return self.port.sent

    def receive(self, *frames):
        for frame in frames:
            self.far.send(bytes(frame))
        receive(self.port)
        return [frame.copy() for frame in self.port.incoming.frames[: self.port.incoming.count]]

    def arrived(self):
        frames = []
        with suppress(BlockingIOError):
            while True:
                frames.append(CanFrame.from_buffer_copy(self.far.recv(100)))
        return frames

    def close(self):
        self.owner.close()
        self.far.close()


@pytest.fixture
def wire():
    with closing(Wire()) as wire:
        yield wire


def test_a_batch_goes_each_way_whole_and_in_order_and_silence_is_no_failure(wire):
    assert (wire.send(), wire.arrived(), wire.driver.was_all_sent()) == (8, FRAMES, True)
    assert (wire.receive(*FRAMES), wire.receive(), wire.owner.failure) == (FRAMES, [], None)


def test_a_frame_is_laid_out_as_linux_has_it():
    assert bytes(CanFrame.of(0x7FF, b"abcdefgh")) == bytes.fromhex(
        "ff070000 08 05 0000"
    ) + b"abcdefgh" + bytes(56)


def test_a_full_queue_never_blocks_and_is_counted_exactly(wire):
    counts = [wire.send() for _ in range(2000)]
    assert (counts[-1], wire.port.hint, wire.owner.failure) == (0, Code.QUEUE_FULL, None)
    assert not wire.driver.was_all_sent()
    assert len(wire.arrived()) == sum(counts)
    assert wire.send() == 8


def test_a_late_batch_is_not_sent(wire):
    assert (wire.send(deadline=0.0), wire.arrived(), wire.port.was_late) == (0, [], True)
    assert (wire.driver.was_all_sent(), wire.owner.failure) == (False, None)


def test_a_flood_is_taken_a_bounded_batch_at_a_time(wire):
    flood = [CanFrame.of(0x100 + number, bytes(64)) for number in range(MOST_FRAMES + 10)]
    assert (wire.receive(*flood), wire.receive()) == (flood[:MOST_FRAMES], flood[MOST_FRAMES:])


@pytest.mark.parametrize("use", [Wire.send, Wire.receive])
@pytest.mark.parametrize("unread", [False, True])
def test_a_peer_that_has_gone_is_latched_as_unplugged(wire, use, unread):
    if unread:
        wire.send()
    wire.far.close()
    assert not use(wire)
    assert wire.owner.failure.startswith("can0: the adapter is gone")


@pytest.mark.parametrize(
    ("bits", "hint", "failure"),
    [
        (0x20, Code.NO_ACKNOWLEDGEMENT, Code.NONE),
        (0x04, Code.ERROR_FRAMES, Code.NONE),
        (0x40, Code.NONE, Code.BUS_OFF),
    ],
)
def test_an_error_frame_is_a_hint_unless_it_says_bus_off(wire, bits, hint, failure):
    wire.receive(CanFrame.of(ERROR_FLAG | bits, bytes(8)))
    wire.driver.read(0.0, reading := Reading())
    assert (wire.port.hint, reading.fault.code, wire.driver.chain.frames_heard) == (hint, failure, 0)


def test_a_bus_is_opened_anew_under_the_same_number_and_trusted_only_after_a_clear(wire):
    descriptor, reading = wire.port.descriptor, Reading()
    wire.far.close()
    wire.receive()
    wire.driver.read(0.0, reading)
    wire.plugged = False
    wire.owner.reopen()
    assert wire.send() == 0
    wire.plugged = True
    wire.owner.reopen()
    assert (wire.port.descriptor, os.get_inheritable(descriptor)) == (descriptor, False)
    assert wire.receive(*FRAMES) == []
    wire.driver.clear_fault()
    wire.driver.read(0.01, reading)
    assert (wire.receive(), wire.send(), wire.arrived(), wire.owner.failure) == (FRAMES, 8, FRAMES, None)
