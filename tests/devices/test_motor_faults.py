"""Faults that a motor reports, or that its readings give away."""

import math

import pytest

from cmvr_es.sim.motor import LIMP
from tests.devices.bench import ALL, HOLD, NONE, RAISED

ALL_BUT_J6 = tuple(joint != 5 for joint in range(8))
MEANINGS = {
    **dict.fromkeys([2, 3, 4, 5, 6, 7, 0xF], "not in hardware.status_whitelist"),
    0x8: "over-voltage",
    0x9: "under-voltage",
    0xA: "over-current",
    0xB: "MOS over-temperature",
    0xC: "coil over-temperature",
    0xD: "communication lost",
    0xE: "overload",
}


@pytest.mark.parametrize(("status", "meaning"), MEANINGS.items())
def test_each_bad_status_latches_and_clear_spares_the_healthy_motors(raised, status, meaning):
    raised.motors[5].trip(status)
    reading = raised.run(0.02)
    assert f"right_j6 reports status {status:X}, {meaning}" in reading.fault
    assert reading.driven == ALL_BUT_J6

    reading = raised.clear()
    assert (reading.fault, reading.driven, raised.enabled) == (None, ALL_BUT_J6, ALL_BUT_J6)
    assert (raised.got("clear"), raised.got("enable"), raised.got("disable")) == ([6], [], [])
    assert reading.q[:4] == pytest.approx(RAISED[:4], abs=0.05)
    assert (raised.torque_on().driven, raised.got("enable")) == (ALL, [6])


def test_a_fault_that_persists_survives_clear(raised):
    raised.cable.sent_taps.append(lambda *_: raised.motors[5].trip(0x9))
    raised.run(0.02)
    assert "under-voltage" in raised.clear().fault


def test_the_first_fault_is_the_one_reported(raised):
    raised.motors[5].trip(0xA)
    raised.run(0.02)
    raised.cable.cut_power()
    assert "over-current" in raised.run(0.1).fault


def test_a_known_fault_cannot_be_whitelisted(benches):
    bench = benches("follower", status_whitelist=(0, 1, 0xA))
    bench.motors[0].trip(0xA)
    assert "over-current" in bench.open().fault


@pytest.mark.parametrize(
    "undecided", [{"status_whitelist": ()}, {"max_mos_temperature": None}, {"max_coil_temperature": None}]
)
def test_a_whitelist_or_threshold_that_was_never_given_accepts_nothing(benches, undecided):
    bench = benches("follower", **undecided)
    assert bench.open().fault
    assert bench.clear().fault
    bench.torque_on()
    assert "enable" not in bench.kinds_sent()


@pytest.mark.parametrize(("sensor", "threshold"), [("mos_temperature", 70), ("coil_temperature", 80)])
def test_a_motor_is_too_hot_one_degree_past_its_threshold_and_until_it_cools(raised, sensor, threshold):
    setattr(raised.motors[1], sensor, threshold)
    reading = raised.run(0.02)
    assert (reading.fault, reading.temperature[1]) == (None, threshold)

    setattr(raised.motors[1], sensor, threshold + 1)
    assert "right_j2 is too hot" in raised.run(0.02).fault
    assert "right_j2 is too hot" in (raised.clear().fault or "")

    setattr(raised.motors[1], sensor, 40)
    assert raised.run(0.02).fault
    assert (raised.clear().fault, raised.enabled) == (None, ALL)


@pytest.mark.parametrize("jump", [0.5, -0.5, math.tau])
def test_a_position_jump_latches_and_the_joint_does_not_chase_it(raised, jump):
    raised.motors[3].zero += jump
    reading = raised.run(0.3)
    assert f"right_j4 jumped by {jump:.1f}"[:-1] in reading.fault
    assert raised.motors[3].shaft == pytest.approx(RAISED[3], abs=0.05)
    assert "send torque-off" in raised.clear().fault

    raised.arm.torque_off(raised.now)
    raised.motors[3].zero -= jump
    assert raised.clear().fault is None


def test_a_step_that_the_motor_could_have_made_is_no_jump(raised):
    raised.motors[3].zero += 0.1
    assert raised.run(0.05).fault is None


def test_a_joint_that_powers_up_a_full_turn_off_is_never_enabled(benches):
    bench = benches("follower")
    bench.rig.plant.q[0] = bench.motors[0].shaft = math.radians(190)
    bench.motors[0].power_up()
    assert "a full turn off" in bench.open().fault
    assert "a full turn off" in bench.clear().fault
    assert (bench.torque_on().driven, bench.enabled) == (NONE, NONE)


def test_a_joint_far_outside_its_range_blames_the_calibration(benches):
    bench = benches("follower")
    bench.motors[5].zero = 2.0
    assert "outside its range: check the calibration" in bench.open().fault


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("torque", "wraps"), [(27.0, False), (32.0, True)])
def test_a_torque_reading_that_wraps_latches(raised, sign, torque, wraps):
    """A DM4340 can apply 33 Nm, but reports only 28."""
    raised.rig.plant.stops[2] = (-0.01, 0.01)
    dq, kp, kd, push = map(list, HOLD[1:])
    # A command's own torque is clamped to 28 Nm, so the rest comes from damping against the jam.
    dq[2], kp[2], kd[2], push[2] = sign * (torque - 24.0), 0.0, 1.0, sign * 24.0
    raised.command = HOLD._replace(dq=dq, kp=kp, kd=kd, torque=push)
    assert ("right_j3's torque reading wrapped past 28 Nm" in (raised.run(0.15).fault or "")) == wraps


def test_the_leaders_motors_let_go_by_themselves_when_the_host_stops(benches):
    bench = benches("leader").start()
    bench.rig.advance(bench.now + 0.095)
    assert bench.enabled == ALL
    bench.rig.advance(bench.now + 0.105)
    assert {(motor.status, motor.target(bench.now)) for motor in bench.motors} == {(0xD, LIMP)}

    bench.now += 0.105
    assert "its TIMEOUT expired" in bench.open().fault
    assert (bench.clear().fault, bench.enabled) == (None, NONE)


def test_a_follower_without_a_timeout_keeps_holding_when_the_host_stops(raised):
    raised.close()
    raised.rig.advance(raised.now + 1.0)
    assert raised.enabled == ALL
    assert [motor.shaft for motor in raised.motors] == pytest.approx(RAISED, abs=0.05)
