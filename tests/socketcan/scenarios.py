"""The production driver against the emulator, through a kernel's own SocketCAN.

This runs as a program, on a network of its own, where it may make and break vcan0. The clock is explicit
and each tick waits for the emulator, so a slow machine changes nothing.
"""

import ctypes
import socket
import subprocess
import sys
import traceback
from functools import partial

import can

from cmvr_es.devices.socketcan import open_socketcan
from cmvr_es.sim.hub import Hub
from cmvr_es.sim.remote import open_virtual_can
from tests.devices.bench import ALL, NONE, RAISED, Bench

INTERFACE = "vcan0"


def ip_link(*words):
    subprocess.run(["ip", "link", *words], check=True, timeout=60)


def plug_in():
    ip_link("add", INTERFACE, "type", "vcan")
    ip_link("set", INTERFACE, "mtu", "72")
    ip_link("set", INTERFACE, "up")


class VcanBench(Bench):
    """It turns the emulator's loop by hand, around each tick."""

    period = 1 / 64

    def attach(self):
        self.interface, self.open_bus = INTERFACE, partial(open_socketcan, INTERFACE)
        self.hub = Hub()
        self.hub.rigs[0] = ctypes.pointer(self.rig.core)
        self.start_emulator()

    def start_emulator(self):
        self.hub.connect(0, open_virtual_can(INTERFACE).detach())

    def tick(self, after=None):
        self._serve()
        reading = super().tick(after)
        self._serve()
        return reading

    def _serve(self):
        while self.hub.wait(2):
            self.hub.serve(self.now)


def expect_fault(bench, words):
    fault = bench.run(0.1).fault
    assert words in (fault or ""), fault


def expect_clear_to_leave_it_holding(bench):
    reading = bench.clear()
    assert (reading.fault, reading.driven, bench.enabled) == (None, ALL, ALL), reading
    assert abs(reading.q[3] - RAISED[3]) < 0.05, reading


def the_arm_opens_passive_then_follows_then_disables(bench):
    reading = bench.open()
    assert (reading.fault, bench.enabled) == (None, NONE), reading
    assert bench.torque_on().driven == ALL, bench.reading
    reading = bench.run(0.5)
    assert max(abs(q - goal) for q, goal in zip(reading.q, RAISED, strict=True)) < 0.05, reading
    assert (reading.fault, reading.lost_replies) == (None, 0), reading
    assert bench.arm.torque_off(bench.now)
    assert (bench.run(0.05).fault, bench.enabled) == (None, NONE), bench.reading


def a_link_that_goes_down_latches_until_it_is_up_and_cleared(bench):
    bench.start()
    ip_link("set", INTERFACE, "down")
    expect_fault(bench, "vcan0: the link is down")
    assert "the link is down" in bench.clear().fault, bench.reading
    ip_link("set", INTERFACE, "up")
    expect_fault(bench, "vcan0: the link is down")
    expect_clear_to_leave_it_holding(bench)


def an_adapter_that_is_unplugged_is_reopened_by_clear(bench):
    bench.start()
    ip_link("delete", INTERFACE)
    expect_fault(bench, "vcan0: the ")  # The kernel takes the link down first, so it may report either.
    assert "the adapter is gone" in bench.clear().fault, bench.reading
    assert not bench.arm.torque_off(bench.now)
    plug_in()
    bench.start_emulator()
    assert bench.clear().fault is None, bench.reading
    assert bench.enabled == NONE, "the torque-off that could not be sent was forgotten"


def a_second_commander_is_noticed(bench):
    bench.start()
    with open_socketcan(INTERFACE) as other:
        other.send(can.Message(0.0, 0x7FF, False, data=b"\x01\x00\x33\x0e\0\0\0\0", is_fd=True))
    expect_fault(bench, "another program is commanding")
    expect_clear_to_leave_it_holding(bench)


def a_bus_off_error_frame_latches(bench):
    bench.start()
    with open_virtual_can(INTERFACE) as controller:
        can_id = (socket.CAN_ERR_FLAG | 0x40).to_bytes(4, sys.byteorder)
        controller.send(can_id + b"\x08" + bytes(11))
    expect_fault(bench, "vcan0: bus-off")
    expect_clear_to_leave_it_holding(bench)


def an_interface_without_can_fd_is_named(bench):
    for change in (["down"], ["mtu", "16"], ["up"]):
        ip_link("set", INTERFACE, *change)
    assert "does not take CAN-FD frames" in bench.open().fault, bench.reading


SCENARIOS = [
    the_arm_opens_passive_then_follows_then_disables,
    a_link_that_goes_down_latches_until_it_is_up_and_cleared,
    an_adapter_that_is_unplugged_is_reopened_by_clear,
    a_second_commander_is_noticed,
    a_bus_off_error_frame_latches,
    an_interface_without_can_fd_is_named,
]


def play(scenario):
    plug_in()
    bench = VcanBench.follower()
    try:
        bench.attach()
        scenario(bench)
        print("PASSED", scenario.__name__)
    except Exception:
        print("FAILED", scenario.__name__, traceback.format_exc())
    finally:
        bench.close()
        bench.hub.drop_all()
        ip_link("delete", INTERFACE)


if __name__ == "__main__":
    for each in SCENARIOS:
        play(each)
