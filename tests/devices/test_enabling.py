"""What must be true before a motor is enabled, and the local watchdog afterwards."""

import dataclasses
import math

import pytest

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.models.loading import load_model
from cmvr_es.devices.arm import ServoStyle, check_capabilities
from cmvr_es.sim.motor import CTRL_MODE, PMAX, TIMEOUT, TMAX, VMAX
from tests.devices.bench import ALL, HOLD, LIMP, NONE, RAISED


def test_opening_an_arm_only_asks_questions(unopened):
    unopened.open()
    reading = unopened.run(0.1)
    assert (reading.fault, reading.driven, unopened.enabled) == (None, NONE, NONE)
    assert unopened.kinds_sent() == {"poll", "read"}
    assert reading.q == pytest.approx([motor.shaft for motor in unopened.motors], abs=0.01)


def test_torque_on_reads_the_registers_then_enables_and_only_then_commands(unopened):
    unopened.open()
    unopened.sent.clear()
    assert (unopened.torque_on().driven, unopened.enabled) == (ALL, ALL)
    kinds = [kind for _, kind in unopened.sent if kind != "poll"]
    assert kinds == ["read"] * 48 + ["enable"] * 8 + ["command"] * 8


def test_each_tick_is_one_batch_and_the_arm_follows_it(raised):
    assert raised.tick().q == pytest.approx(RAISED, abs=0.05)
    assert raised.sent == [(motor_id, "command") for motor_id in range(1, 9)]


def test_calibration_is_applied_in_both_directions(benches):
    bench = benches("follower")
    bench.calibration = bench.calibration.model_copy(update={"offset": (0.7,) * 8, "direction": (-1,) * 8})
    for motor in bench.motors:
        motor.zero, motor.direction = 0.7, -1.0
    assert bench.start().reading.q == pytest.approx(RAISED, abs=0.05)
    assert [motor.shaft for motor in bench.motors] == pytest.approx(RAISED, abs=0.05)


@pytest.mark.parametrize(
    ("register", "value", "words"),
    [
        (PMAX, 3.14, "PMAX, VMAX, TMAX (3.14,"),
        (VMAX, 30.0, "but a DM4340 has"),
        (TMAX, 10.0, "but a DM4340 has"),
        (CTRL_MODE, 2, "set CTRL_MODE to 1"),
        (TIMEOUT, 400, "TIMEOUT 20 ms, but hardware.motor_timeout_ms is"),
    ],
)
def test_one_wrong_register_keeps_every_motor_disabled(unopened, register, value, words):
    assert unopened.open().fault is None
    unopened.motors[2].registers[register] = value
    fault = unopened.torque_on().fault
    assert fault.startswith("right_j3")
    assert words in fault
    assert unopened.kinds_sent() == {"poll", "read"}


def test_a_leader_motor_that_has_lost_its_timeout_is_refused(benches):
    bench = benches("leader")
    bench.motors[0].registers[TIMEOUT] = 0
    assert "TIMEOUT 0 ms" in bench.open().fault
    assert (bench.torque_on().driven, bench.enabled) == (NONE, NONE)


@pytest.mark.parametrize("vmax", [8.0, 10.0, 20.0])
def test_a_known_velocity_range_is_taken_from_the_motor(benches, vmax):
    bench = benches("follower")
    bench.motors[2].registers[VMAX] = vmax
    bench.start().command = HOLD._replace(dq=(1.0,) * 8)
    bench.tick()
    assert bench.motors[2].target(bench.now)[1] == pytest.approx(1.0, abs=0.01)


def test_a_motor_that_does_not_confirm_enable_has_the_others_disabled_again(unopened):
    unopened.open()
    deliver, deaf = unopened.rig.deliver, unopened.motors[4]
    unopened.rig.deliver = lambda now, to, data: (
        (0x15, deaf.feedback()) if to == 5 else deliver(now, to, data)
    )
    assert "right_j5 did not confirm Enable" in unopened.torque_on().fault
    assert (unopened.run(0.02).driven, unopened.enabled) == (NONE, NONE)
    assert "command" not in unopened.kinds_sent()


def test_torque_off_at_any_point_of_torque_on_leaves_the_motors_disabled(benches):
    bench = benches("follower")
    bench.open()
    for ticks in range(24):
        bench.arm.torque_on(bench.now)
        bench.run(ticks * bench.period)
        reached = bench.reading.driven
        assert bench.arm.torque_off(bench.now)
        reading = bench.run(0.02)
        assert (reading.fault, reading.busy, reading.driven, bench.enabled) == (None, False, NONE, NONE)
    assert reached == ALL


def test_a_restarted_follower_is_adopted_without_being_dropped(raised):
    reading = raised.open()
    assert (reading.fault, reading.driven) == (None, ALL)
    assert raised.kinds_sent() == {"poll", "read", "command"}
    assert reading.q == pytest.approx(RAISED, abs=0.05)


def test_a_restarted_leader_disables_motors_that_it_finds_enabled(benches):
    bench = benches("leader", motor_timeout_ms=1000.0).start()
    assert (bench.open().driven, bench.enabled) == (NONE, NONE)
    assert "command" not in bench.kinds_sent()


@pytest.mark.parametrize(("age", "is_fresh"), [(0.0624, True), (0.0625, False), (0.0626, False)])
def test_the_leader_needs_a_fresh_torque_command_before_torque_on(benches, age, is_fresh):
    bench = benches("leader")
    bench.open(watchdog_ms=62.5)
    bench.now += age
    reading = bench.torque_on()
    assert bench.enabled == (ALL if is_fresh else NONE)
    assert reading.fault == (None if is_fresh else "torque-on needs a fresh torque command first")


def test_the_leader_refuses_a_position_gain(benches):
    bench = benches("leader").start()
    with pytest.raises(ValueError, match="position gain"):
        bench.arm.servo(bench.now, LIMP._replace(kp=(0.0,) * 7 + (0.1,)))
    assert bench.sent == []


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_no_part_of_a_command_that_is_not_finite_is_sent(raised, value):
    for field in LIMP._fields:
        with pytest.raises(ValueError, match="not finite"):
            raised.arm.servo(raised.now, LIMP._replace(**{field: (0.0,) * 7 + (value,)}))
    assert raised.sent == []


@pytest.mark.parametrize(("gap", "trips"), [(0.0624, False), (0.0625, True), (0.0626, True)])
def test_the_local_watchdog_latches_at_its_bound(unopened, gap, trips):
    unopened.start(watchdog_ms=62.5).tick(after=gap)
    assert ("local watchdog" in (unopened.run(0.05).fault or "")) == trips
    assert unopened.clear().fault is None


def test_the_local_watchdog_ignores_a_passive_arm(unopened):
    unopened.open()
    assert unopened.tick(after=0.2).fault is None


def test_the_capability_gate_admits_only_a_timed_group_of_the_models_joints(unopened):
    unopened.open()
    arm, model = unopened.arm, unopened.rig.model
    check_capabilities(arm, model)
    with pytest.raises(CmvrError, match=r"its model has .*left_j1"):
        check_capabilities(arm, load_model("openarm_left"))
    arm.capabilities = dataclasses.replace(arm.capabilities, servo_style=ServoStyle.JOINT_BY_JOINT)
    with pytest.raises(CmvrError, match="joint by joint"):
        check_capabilities(arm, model)
