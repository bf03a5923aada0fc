"""Both ends of a driver's socket, stepped by hand on one clock; and the process, with an arm that needs no
SDK."""

import os
import signal
import time
from contextlib import closing
from pathlib import Path

import pytest

from cmvr_es.backend import ArmReading, Capabilities, CmvrError, ServoCommand, ServoStyle
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.devices.driver_process import BlockingArm, DriverProcess, Host
from cmvr_es.devices.remote import RemoteArm, socket_pair
from cmvr_es.devices.setup import arm_setup
from tests.processes import eventually

ZEROS = (0.0,) * 8
MOVING = ServoCommand((0.1,) * 8, (1.0,) * 8, ZEROS, ZEROS, ZEROS)


class Arm(BlockingArm):
    def __init__(self, setup):
        self.capabilities = Capabilities(setup.model.joint_names, ServoStyle.TIMED_GROUP, 200.0)
        self.is_on, self.command = False, None

    def read(self, now):
        return ArmReading(now, ZEROS, ZEROS, ZEROS, ZEROS, (self.is_on,) * 8)

    def servo(self, now, command):
        self.command = command

    def torque_on(self, now):
        self.is_on = True

    def torque_off(self, now):
        self.is_on = False
        return True

    def clear_fault(self, now):
        pass

    def close(self):
        pass


def unreachable(setup):
    raise CmvrError("nobody is there: plug it in")


def setup_on(clock):
    settings = load_robot_settings(Path(__file__).with_name("franka.toml"), {"device.reply_timeout_ms": 500})
    return arm_setup(settings, "right", clock)


class Ends:
    def __init__(self):
        self.now, (near, self.far) = 1.0, socket_pair()
        self.far.setblocking(False)
        setup = setup_on(lambda: self.now)
        self.arm = Arm(setup)
        self.edge, self.host = RemoteArm(setup, self.arm.capabilities, near), Host(self.arm, setup, self.far)

    def tick(self, command=MOVING, delay=0.001):
        self.edge.servo(self.now, command)
        self.now += delay
        self.host.step()


@pytest.fixture
def ends():
    ends = Ends()
    with ends.far, closing(ends.edge):
        ends.edge.torque_on(ends.now)
        yield ends


def test_an_arm_is_enabled_where_it_is_and_then_follows(ends):
    ends.tick()
    assert (ends.arm.is_on, ends.arm.command.q) == (True, ZEROS)
    ends.tick()
    assert ends.arm.command == MOVING


def test_a_stale_request_moves_and_enables_nothing(ends):
    ends.tick(delay=0.06)
    assert (ends.arm.is_on, ends.arm.command) == (False, None)


def test_a_stale_torque_on_lapses_though_a_fresh_request_repeats_it(ends):
    ends.tick(delay=0.3)
    ends.tick()
    assert not ends.arm.is_on
    assert not ends.edge.read(ends.now).busy


def test_a_stale_stop_is_obeyed(ends):
    ends.tick()
    ends.edge.torque_off(ends.now)
    ends.now += 9.0
    ends.host.step()
    assert not ends.arm.is_on


def test_it_holds_with_no_speed_when_requests_pause(ends):
    ends.tick()
    ends.tick()
    ends.tick(MOVING._replace(q=(0.5,) * 8), delay=0.06)
    assert ends.arm.command == MOVING._replace(dq=ZEROS)


def test_it_stops_the_arm_when_the_edge_is_gone(ends):
    ends.tick()
    ends.edge.close()
    ends.host.run()
    assert not ends.arm.is_on


@pytest.mark.slow
def test_the_reason_for_not_opening_reaches_the_edge():
    with pytest.raises(CmvrError, match="nobody is there: plug it in"):
        DriverProcess(unreachable, setup_on(time.monotonic))


@pytest.mark.slow
def test_the_process_outlives_the_terminals_signals_and_its_death_is_a_fault():
    with closing(DriverProcess(Arm, setup_on(time.monotonic))) as arm:

        def tick():
            arm.servo(now := time.monotonic(), MOVING)
            return arm.read(now)

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            os.kill(arm.child.pid, number)
        arm.torque_on(time.monotonic())
        eventually(lambda: all(tick().driven))
        os.kill(arm.child.pid, signal.SIGKILL)
        eventually(lambda: not any(tick().driven))
        assert "restart the edge" in tick().fault
