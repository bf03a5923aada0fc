"""The emulated drives, judged by the physics behind them."""

import math
import struct

import pytest

from tests.sim.ethercat.master import DRIVES, ERROR, SAFE_OP, Master

DISABLED, READY, SWITCHED_ON, ENABLED, QUICK_STOP, FAULT = 0x40, 0x21, 0x23, 0x27, 0x07, 0x08
COUNTS = 131072 * 100 / math.tau
"""For a radian of joints 1 to 4."""
ONE_RADIAN_A_SECOND = round(COUNTS / 1000)


@pytest.fixture
def master():
    return Master().to_op()


def emergency(master, drive):
    service, code = struct.unpack("<HH6x", master.collect(drive))
    assert service == 0x1000
    return code


def test_enabling_takes_each_step_in_turn(master):
    for drive in DRIVES:
        master.outputs[drive]["target"] = master.inputs[drive]["position"]
    steps = [(15, DISABLED), (7, DISABLED), (6, READY), (7, SWITCHED_ON), (15, ENABLED), (7, SWITCHED_ON)]
    for control, state in [*steps, (0, DISABLED)]:
        master.cycle(2, control=control, mode=8)
        assert master.drive_state(1) == state
        assert master.truth("brake")[0] == (state != ENABLED)


def test_the_brakes_hold_the_arm_up_and_zero_torque_lets_it_fall(master):
    master.cycle(100)
    start = master.truth("q")
    master.cycle(200)
    assert master.truth("q") == pytest.approx(start, abs=1e-4)
    assert master.inputs[2]["torque"] == 0
    master.enable(mode=10).cycle(200)
    assert master.truth("q") != pytest.approx(start, abs=0.05)


def test_the_torque_that_holds_a_position_holds_it_in_torque_mode_too(master):
    master.enable().cycle(200)
    start = master.truth("q")
    for drive in DRIVES:
        master.outputs[drive]["torque"] = master.inputs[drive]["torque"]
    master.cycle(200, mode=10)
    assert abs(master.inputs[4]["torque"]) > 20
    assert master.truth("q") == pytest.approx(start, abs=0.003)


@pytest.mark.parametrize(("drive", "direction"), [(1, 1), (2, -1)])
def test_a_joint_follows_its_target_across_the_encoders_wrap(master, drive, direction):
    master.order("set-encoder", drive=drive, counts=2**31 - 50_000)
    start = master.enable().truth("q")[drive - 1]
    master.move(drive, ONE_RADIAN_A_SECOND, 100)
    master.cycle(100)
    assert master.inputs[drive]["position"] < 0
    assert master.truth("q")[drive - 1] - start == pytest.approx(0.1 * direction, abs=0.003)


def test_a_stale_target_makes_the_joint_jump_and_trips_the_following_error(master):
    master.cycle(control=6, mode=8)
    master.cycle(400, control=15)
    assert master.truth("jump_at_enable")[0] > 0.5
    assert (master.drive_state(1), master.inputs[1]["error"], emergency(master, 1)) == (FAULT, 0x8611, 0x8611)
    assert master.inputs[1]["status"] & 0x2000


@pytest.mark.parametrize(("option", "end"), [(2, DISABLED), (6, QUICK_STOP)])
def test_quick_stop_slows_on_its_ramp(master, option, end):
    assert not master.download(1, 0x605A, 0, "h", option)
    assert not master.download(1, 0x6085, 0, "I", round(10 * COUNTS))
    master.enable().move(1, ONE_RADIAN_A_SECOND, 200)
    start = master.truth("q")[0]
    master.cycle(50, control=2)
    assert (master.drive_state(1), master.truth("dq")[0]) == (QUICK_STOP, pytest.approx(0.5, abs=0.1))
    master.cycle(150)
    assert (master.drive_state(1), master.truth("q")[0] - start) == (end, pytest.approx(0.05, abs=0.005))


def test_a_torque_limit_caps_the_position_loop(master):
    assert not master.download(1, 0x6072, 0, "H", 100)
    master.enable().outputs[1]["target"] += round(0.1 * COUNTS)
    master.cycle(40)
    assert master.inputs[1]["torque"] == 100


def test_the_wall_pushes_back():
    master = (
        Master(**{"simulation.wall_x": 0.55, "simulation.start": [0, 0, 0, 1.2, 0, 0, 0]}).to_op().enable()
    )
    assert master.truth("contact_force_n") == 0
    for _ in range(100):
        if not master.truth("contact_force_n"):
            master.move(2, -ONE_RADIAN_A_SECOND, 5)
    master.move(2, -ONE_RADIAN_A_SECOND, 10)
    master.cycle(100)
    assert master.truth("contact_force_n") > 10


def test_a_fault_is_reset_by_a_rising_edge_and_that_enables_nothing(master):
    master.enable().order("emergency", drive=3, code=0x2310)
    master.cycle(5)
    assert (master.drive_state(3), emergency(master, 3)) == (FAULT, 0x2310)
    master.cycle(2, control=0x8F)
    assert (master.drive_state(3), emergency(master, 3)) == (DISABLED, 0)
    master.order("following-error", drive=3)
    master.cycle(5)
    assert master.drive_state(3) == FAULT
    master.cycle(control=15)
    master.cycle(control=0x8F)
    master.cycle(5, control=15)
    assert master.drive_state(3) == DISABLED


def test_a_warning_shows_only_in_the_mailbox(master):
    master.enable().order("warning", drive=1)
    master.cycle(3)
    assert (master.drive_state(1), master.inputs[1]["error"], emergency(master, 1)) == (ENABLED, 0, 0x4310)


def test_safe_torque_off_cuts_at_once_and_outlasts_a_reset(master):
    assert not any(master.enable().order("safe-torque-off")["enabled"])
    master.cycle(2, control=0x80)
    assert (master.drive_state(1), master.inputs[1]["error"], master.inputs[1]["inputs"]) == (
        FAULT,
        0xFF10,
        8,
    )
    master.order("mend")
    master.cycle(control=0)
    master.cycle(2, control=0x80)
    assert (master.drive_state(1), master.inputs[1]["inputs"]) == (DISABLED, 0)


def test_a_drive_that_leaves_op_stops_and_ignores_its_outputs(master):
    master.enable().order("leave-op", drive=1)
    start = master.truth("q")[0]
    master.move(1, ONE_RADIAN_A_SECOND, 50)
    assert master.state(1) == (SAFE_OP | ERROR, 0x1A)
    assert master.truth("q")[0] == pytest.approx(start, abs=1e-3)
