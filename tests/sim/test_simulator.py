"""Simulated arms behind their sockets, served in real time by the compiled thread."""

import ctypes
import os
import select
import socket
import threading
import time
from contextlib import ExitStack, closing

import can
import pytest

from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.devices.frames import CanFrame
from cmvr_es.devices.port import CanPort
from cmvr_es.sim import operator
from cmvr_es.sim.hub import MOST_WIRES
from cmvr_es.sim.rigs import rig_for
from cmvr_es.sim.simulator import Simulator

PATIENCE = 30.0
ENABLE, DISABLE = b"\xff" * 7 + b"\xfc", b"\xff" * 7 + b"\xfd"


def poll(motor):
    return bytes(CanFrame.of(0x7FF, bytes([motor, 0, 0xCC, 0, 0, 0, 0, 0])))


def hear(wire):
    return CanFrame.from_buffer_copy(wire.recv(100))


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


class Live:
    def __init__(self, settings, stack):
        self.simulator, self._stack = stack.enter_context(closing(Simulator(0))), stack
        self.rigs = [rig_for(settings, side) for side in settings.sides]
        for rig in self.rigs:
            self.simulator.add(rig)

    def wire(self, arm=0):
        near, far = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.simulator.plug_in(self.rigs[arm], far)
        near.settimeout(PATIENCE)
        return self._stack.enter_context(near)


@pytest.fixture
def robot():
    with ExitStack() as stack:
        yield Live(load_robot_settings(None, {"arms": "both"}), stack)


@pytest.fixture
def ume():
    with ExitStack() as stack:
        yield Live(load_ume_settings(None), stack)


def test_every_wire_of_an_arm_hears_every_frame_and_the_other_arm_none(robot):
    listener, other_arm, talker = robot.wire(), robot.wire(1), robot.wire()
    talker.send(poll(3))
    assert hear(talker).id == 0x13
    assert [hear(listener).id, hear(listener).id] == [0x7FF, 0x13]
    other_arm.send(poll(5))
    assert hear(other_arm).id == 0x15


def test_it_answers_while_python_holds_the_gil(robot):
    wire, holding_the_gil = robot.wire(), ctypes.PyDLL(None)
    os.set_blocking(wire.fileno(), True)
    holding_the_gil.write(wire.fileno(), poll(1), 72)
    watch = (ctypes.c_int32 * 2)(wire.fileno(), select.POLLIN)
    assert holding_the_gil.poll(watch, 1, int(1000 * PATIENCE)) == 1


def test_what_is_not_a_command_gets_no_reply(robot):
    wire = robot.wire()
    for packet in (poll(2), b"\xff\x07", poll(9), CanFrame.of(1, bytes(7)), CanFrame.of(0x8000_0001, ENABLE)):
        wire.send(packet)
    wire.send(poll(4))
    assert [hear(wire).id, hear(wire).id] == [0x12, 0x14]


def test_the_last_frames_of_a_host_that_left_replies_unread_are_obeyed(robot):
    wire, motor = robot.wire(), robot.rigs[0].motors[0]
    wire.send(CanFrame.of(1, ENABLE))
    assert select.select([wire], [], [], PATIENCE)[0]
    assert motor.status == 1
    wire.send(CanFrame.of(1, DISABLE))
    wire.close()
    until(lambda: motor.status == 0)


def test_a_bus_can_be_reopened_without_end(robot):
    port = CanPort("sim", lambda: robot.simulator.open_bus(robot.rigs[0]), time.monotonic)
    with closing(port):
        for _ in range(2 * MOST_WIRES):
            port.reopen()
            os.write(port.port.descriptor, poll(1))
            until(port.receive)
        assert port.failure is None


def test_one_wire_too_many_is_closed(robot):
    *_, last, extra = [robot.wire() for _ in range(MOST_WIRES + 1)]
    assert extra.recv(100) == b""
    last.send(poll(1))
    assert hear(last).id == 0x11


def test_time_passes_for_motors_that_no_one_talks_to(ume):
    ume.wire().send(CanFrame.of(1, ENABLE))
    until(lambda: ume.rigs[0].motors[0].status == 0xD)
    until(lambda: abs(ume.rigs[0].plant.angles[3] - operator.READY[3]) > 0.1)


def test_closing_ends_the_thread_and_unplugs_its_buses():
    threads, rig = threading.active_count(), rig_for(load_ume_settings(None), "right")
    with closing(Simulator(0)) as simulator:
        simulator.add(rig)
        bus = simulator.open_bus(rig)
    assert threading.active_count() <= threads
    with bus, pytest.raises(can.CanOperationError):
        bus.recv(0.0)
