"""Motors that answer in classic CAN frames."""

import socket
import time
from contextlib import ExitStack

import pytest

from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.cli import backends
from cmvr_es.devices.frames import FD_FLAGS, CanFrame
from cmvr_es.devices.port import Port
from cmvr_es.edges.robot.service import RobotEdge
from cmvr_es.edges.ume.service import UmeEdge
from cmvr_es.sim.motor import CAN_BR, CLASSIC_BR
from cmvr_es.sim.rigs import rig_for
from tests.devices.bench import ALL, NONE


@pytest.mark.slow
@pytest.mark.parametrize(("load", "edge"), [(load_robot_settings, RobotEdge), (load_ume_settings, UmeEdge)])
@pytest.mark.parametrize(("can_br", "rate_hz"), [(CLASSIC_BR, 370), (9, 800)])
def test_an_edge_runs_at_the_rate_that_its_bus_can_carry(monkeypatch, load, edge, can_br, rate_hz):
    def with_one_motor_set(settings, side):
        (rig := rig_for(settings, side)).motors[5].store(CAN_BR, can_br)
        return rig

    monkeypatch.setattr(backends, "rig_for", with_one_motor_set)
    with ExitStack() as stack:
        arms = backends.Backends(settings := load(None), time.monotonic, stack).open_arms()
        assert edge(settings, arms, None).loop.schedule.rate_hz == rate_hz


def test_classic_motors_are_enabled_only_at_a_rate_that_was_chosen_for_them(unopened):
    for motor in unopened.motors:
        motor.store(CAN_BR, CLASSIC_BR)
    unopened.open()
    unopened.clear()
    assert "classic CAN frames" in unopened.torque_on().fault
    assert unopened.enabled == NONE
    unopened.arm.read(unopened.now)
    unopened.arm.fit_to_bus()
    unopened.clear()
    assert (unopened.torque_on().fault, unopened.enabled) == (None, ALL)


@pytest.mark.parametrize(("is_classic", "size", "flags"), [(True, 16, 0), (False, 72, FD_FLAGS)])
def test_a_frame_crosses_the_socket_in_the_size_of_its_kind(is_classic, size, flags):
    near, far = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with near, far:
        port = Port(descriptor=near.fileno(), is_classic=is_classic, deadline=float("inf"))
        port.outgoing.add(CanFrame.of(1, b"12345678"))
        port.send()
        assert far.send(far.recv(100)) == size
        port.receive()
        assert (port.incoming.frames[0].payload, port.incoming.frames[0].flags) == (b"12345678", flags)
