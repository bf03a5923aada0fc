import struct

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cmvr_es.devices.damiao import codec
from cmvr_es.devices.damiao.codec import MOTOR_TYPES, Codec, Register
from cmvr_es.devices.frames import CanFrame
from cmvr_es.sim.motor import MOTORS, EmulatedMotor
from tests.entries import decode, encode

DM4310 = Codec(MOTOR_TYPES["DM4310"].ranges)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
kinds = st.sampled_from(sorted(MOTOR_TYPES))
directions, offsets = st.sampled_from([1.0, -1.0]), st.floats(-3.0, 3.0)
shares = st.floats(-1.0, 1.0)


def encoded(motor_codec, *command):
    encode(motor_codec, frame := CanFrame.of(1, bytes(8)), *command)
    return frame.payload


def decoded(motor_codec, data):
    decode(motor_codec, CanFrame.of(0x11, data), reply := codec.Feedback())
    assert motor_codec.feedback(data) == reply
    return reply.status, reply.q, reply.dq, reply.torque, reply.mos, reply.coil


def enabled_motor(kind, direction=1.0, offset=0.0):
    """The emulator shares no code with the codec, so it is an independent decoder and encoder."""
    motor = EmulatedMotor(MOTORS[kind], 1, 0.0)
    motor.direction, motor.zero, motor.status = direction, offset, 1
    return motor


def assert_within_a_step(found, wanted, steps):
    for value, goal, step in zip(found, wanted, steps, strict=True):
        assert value == pytest.approx(goal, abs=step * 1.001)


def command_steps(kind):
    pmax, vmax, tmax = MOTORS[kind].ranges
    return 2 * pmax / 65535, 2 * vmax / 4095, 500 / 4095, 5 / 4095, 2 * tmax / 4095


@pytest.mark.parametrize(
    ("command", "frame"),
    [((0, 0, 0, 0, 0), "7F FF 7F F0 00 00 07 FF"), ((1, -2, 24, 0.2, 1.5), "8A 3C 77 70 C4 0A 39 32")],
)
def test_commands_match_the_known_frames(command, frame):
    assert encoded(DM4310, *command) == bytes.fromhex(frame)


def test_feedback_matches_the_known_frame():
    status, q, dq, torque, mos, coil = decoded(DM4310, bytes.fromhex("11 8A 3C 77 79 32 1E 1C"))
    assert (status, mos, coil) == (1, 30, 28)
    assert_within_a_step((q, dq, torque), (1, -2, 1.5), (25 / 65535, 60 / 4095, 20 / 4095))


@pytest.mark.parametrize(
    ("kind", "millinewton_metres"), [("DM4310", -2.4), ("DM4340", -6.8), ("DM8009", -13.2)]
)
def test_the_code_for_zero_torque_reads_half_a_step_low(kind, millinewton_metres):
    torque = decoded(Codec(MOTOR_TYPES[kind].ranges), bytes.fromhex("11 7F FF 7F F7 FF 00 00"))[3]
    assert torque * 1000 == pytest.approx(millinewton_metres, abs=0.05)


def test_special_and_register_frames_match_the_manual():
    assert [frame.hex() for frame in (codec.CLEAR_ERROR, codec.ENABLE, codec.DISABLE)] == [
        "ff" * 7 + code for code in ("fb", "fc", "fd")
    ]
    assert codec.refresh_request(3) == bytes.fromhex("03 00 CC 00 00 00 00 00")
    assert codec.read_request(3, Register.VMAX) == bytes.fromhex("03 00 33 16 00 00 00 00")
    assert codec.register_value(b"\x03\x00\x33\x16" + struct.pack("<f", 8.0)) == 8.0
    assert codec.register_value(b"\x03\x00\x33\x09" + struct.pack("<I", 2000)) == 2000


@seeded
@given(kinds, directions, offsets, st.tuples(*[shares] * 5))
def test_a_motor_applies_a_command_to_within_one_step(kind, direction, offset, share):
    motor, (_, vmax, tmax) = enabled_motor(kind, direction, offset), MOTORS[kind].ranges
    command = 9 * share[0], vmax * share[1], 500 * abs(share[2]), 5 * abs(share[3]), tmax * share[4]
    motor.on_command(0.0, encoded(Codec(MOTOR_TYPES[kind].ranges, direction, offset), *command))
    assert_within_a_step(motor.target(0.0), command, command_steps(kind))


@seeded
@given(kinds, st.tuples(*[st.floats(-20, 600) | st.floats(-1e9, 1e9)] * 5))
@example("DM4310", (0.0, 0.0, 0.0, 0.0, 10.01))
@example("DM4310", (0.0, 0.0, -0.01, -0.01, -10.01))
def test_a_command_out_of_range_is_clamped_and_never_wraps(kind, command):
    motor, (pmax, vmax, tmax) = enabled_motor(kind), MOTORS[kind].ranges
    bounds = (-pmax, pmax), (-vmax, vmax), (0, 500), (0, 5), (-tmax, tmax)
    clamped = [min(max(value, low), high) for value, (low, high) in zip(command, bounds, strict=True)]
    motor.on_command(0.0, encoded(Codec(MOTOR_TYPES[kind].ranges), *command))
    *steps, torque_step = command_steps(kind)
    # The top five torque codes are given up where they would spell a special frame.
    assert_within_a_step(motor.target(0.0), clamped, [*steps, 5 * torque_step])


@pytest.mark.parametrize("code", range(0xFFB, 0xFFF))
def test_no_command_spells_a_special_frame(code):
    frame = encoded(DM4310, 12.5, 30.0, 500.0, 5.0, (code + 0.5) * 20 / 4095 - 10)
    assert frame == b"\xff" * 7 + b"\xfa"


@seeded
@given(kinds, directions, offsets, st.tuples(*[shares] * 3), st.integers(0, 15), st.integers(0, 255))
def test_feedback_is_decoded_to_within_one_step(kind, direction, offset, share, status, celsius):
    motor, (_, vmax, tmax) = enabled_motor(kind, direction, offset), MOTORS[kind].ranges
    state = 9 * share[0], vmax * share[1], tmax * share[2]
    motor.sense(*state, filter_share=1.0)
    motor.status, motor.mos_temperature, motor.coil_temperature = status, celsius, 255 - celsius
    heard, *values, mos, coil = decoded(Codec(MOTOR_TYPES[kind].ranges, direction, offset), motor.feedback())
    assert (heard, mos, coil) == (status, celsius, 255 - celsius)
    q_step, dq_step, _, _, torque_step = command_steps(kind)
    assert_within_a_step(values, state, (q_step, dq_step, torque_step))
