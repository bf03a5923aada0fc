"""The emulated motor, against frames and behaviour taken from Damiao's manuals and firmware."""

import math
import struct

import pytest

from cmvr_es.sim.motor import CTRL_MODE, FIRMWARE, LIMP, MOTORS, TIMEOUT, TMAX, EmulatedMotor

CLEAR, ENABLE, DISABLE, SET_ZERO = (b"\xff" * 7 + bytes([code]) for code in (0xFB, 0xFC, 0xFD, 0xFE))
COMMAND = bytes.fromhex("8A 3C 77 70 C4 0A 39 32")
TARGET = pytest.approx((1.0, -2.0, 24.0, 0.2, 1.5), rel=0.01)
POLL, READ, WRITE, SAVE = 0xCC, 0x33, 0x55, 0xAA


def dm4310(*frames, timeout_ms=0.0):
    motor = EmulatedMotor(MOTORS["DM4310"], 1, timeout_ms)
    for frame in frames:
        motor.on_command(0.0, frame)
    return motor


def ask(motor, operation, register, value=0):
    return motor.on_register(struct.pack("<HBBI", 1, operation, register, value))


def test_it_decodes_and_answers_the_known_frames():
    motor = dm4310(ENABLE)
    motor.sense(1.0, -2.0, 1.5, filter_share=1.0)
    motor.mos_temperature, motor.coil_temperature = 30, 28
    assert motor.on_command(0.0, COMMAND) == bytes.fromhex("11 8A 3C 77 79 32 1E 1C")
    assert motor.target(0.0) == TARGET


def test_eight_zero_bytes_command_full_reverse_torque():
    assert dm4310(ENABLE, bytes(8)).target(0.0)[4] == -10.0


@pytest.mark.parametrize(
    ("frames", "status", "target"),
    [
        pytest.param([COMMAND, ENABLE], 1, LIMP, id="a disabled motor discards commands"),
        pytest.param([ENABLE, COMMAND, ENABLE], 1, TARGET, id="a second enable keeps the target"),
        pytest.param([ENABLE, COMMAND, DISABLE, ENABLE], 1, LIMP, id="disable zeroes the target"),
        pytest.param([ENABLE, COMMAND, CLEAR], 0, LIMP, id="clear disables a healthy motor"),
    ],
)
def test_special_frames_change_status_and_target(frames, status, target):
    motor = dm4310(*frames)
    assert (ask(motor, POLL, 0)[0] >> 4, motor.target(0.0)) == (status, target)


def test_only_clear_lifts_a_fault():
    motor = dm4310(ENABLE)
    motor.trip(0xA)
    replies = [motor.on_command(0.0, frame) for frame in (ENABLE, DISABLE, CLEAR, ENABLE)]
    assert [reply[0] >> 4 for reply in replies] == [0xA, 0xA, 0, 1]


def test_the_wrong_control_mode_discards_commands():
    motor = dm4310(ENABLE, COMMAND)
    ask(motor, WRITE, CTRL_MODE, 2)
    motor.on_command(0.0, COMMAND)
    assert motor.target(0.0) == LIMP


def test_timeout_is_fed_by_commands_but_not_by_polls():
    motor = dm4310(ENABLE, timeout_ms=100.0)
    assert ask(motor, READ, TIMEOUT)[4:] == struct.pack("<I", 2000)
    motor.on_command(0.09, COMMAND)
    assert motor.target(0.189) == TARGET
    ask(motor, POLL, 0)
    assert (motor.target(0.191), motor.status) == (LIMP, 0xD)


def test_without_a_timeout_the_last_command_stays_applied():
    assert dm4310(ENABLE, COMMAND).target(3600.0) == TARGET


def test_registers_reply_with_the_requests_header():
    motor = dm4310()
    assert ask(motor, READ, TMAX) == b"\x01\x00\x33\x17" + struct.pack("<f", 10.0)
    assert ask(motor, READ, 200) == b"\x01\x00\x33\xc8" + bytes(4)
    assert ask(motor, WRITE, FIRMWARE, 1) == b"\x01\x00\x55\x0e5017"


@pytest.mark.parametrize("value", [0.0, -1.0, math.nan, math.inf])
def test_a_refused_write_returns_the_old_value(value):
    reply = dm4310().on_register(struct.pack("<HBBf", 1, WRITE, TMAX, value))
    assert reply[4:] == struct.pack("<f", 10.0)


@pytest.mark.parametrize(("frames", "reply", "kept"), [([], b"\x01\x00\xaa\x01", 2000), ([ENABLE], None, 0)])
def test_a_write_outlives_the_power_only_if_saved_while_disabled(frames, reply, kept):
    motor = dm4310(*frames)
    ask(motor, WRITE, TIMEOUT, 2000)
    assert ask(motor, SAVE, 1) == reply
    motor.power_up()
    assert motor.registers[TIMEOUT] == kept


def test_power_up_folds_the_position_and_set_zero_writes_flash():
    motor = dm4310()
    motor.sense(3.3, 0.0, 0.0, filter_share=1.0)
    motor.power_up()
    assert struct.unpack("<4xf", ask(motor, READ, 80)) == pytest.approx((3.3 - math.tau,))
    assert (motor.on_command(0.0, SET_ZERO)[1:3], motor.flash_writes) == (b"\x7f\xff", 1)


def test_a_torque_past_its_range_wraps_and_spills_into_the_velocity():
    motor = dm4310()
    motor.sense(0.0, 0.01, 11.0, filter_share=1.0)  # Codes 0x800 and 0x10CB.
    assert motor.feedback()[3:6] == bytes.fromhex("80 10 CB")
