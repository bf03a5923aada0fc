"""Faults of the cable, the adapter and the kernel."""

import errno
import math
import os

import can
import pytest

from cmvr_es.base.errors import CmvrError
from cmvr_es.devices.damiao.chain import MOST_UNANSWERED
from cmvr_es.devices.socketcan import exclusive_use
from cmvr_es.sim import motor as emulated
from cmvr_es.sim.cable import CONTROLLER_TROUBLE, TX_QUEUE_LENGTH
from tests.devices.bench import ALL, NONE, RAISED

NO_ACK = 0x20
J3_FAULTED = bytes.fromhex("A3 FF FF 7F F7 FF 1E 1C")


def assert_still_holding(bench):
    reading = bench.run(0.06)
    assert (reading.fault, reading.driven, bench.enabled) == (None, ALL, ALL)
    assert reading.q == pytest.approx(RAISED, abs=0.05)
    assert not bench.kinds_sent() & {"enable", "disable", "clear"}


@pytest.mark.parametrize("count", [1, MOST_UNANSWERED - 1])
def test_a_lost_reply_is_counted_and_survived(raised, count):
    raised.cable.to_lose[0x13] = count
    assert_still_holding(raised)
    assert raised.reading.lost_replies == count


def test_a_reading_is_as_old_as_its_oldest_joint(raised):
    last_answered = raised.now
    raised.cable.to_lose[0x13] = 2
    assert [raised.tick().time for _ in range(3)] == [last_answered] * 3
    assert raised.tick().time == raised.now - raised.period


def test_a_run_of_lost_replies_latches_and_ends_that_motors_commands(raised):
    raised.cable.to_lose[0x13] = 1000
    reading = raised.run(0.1)
    assert "can0: no reply from right_j3:" in reading.fault
    assert reading.driven == tuple(joint != 2 for joint in range(8))
    assert raised.got("command").count(3) == MOST_UNANSWERED
    assert "right_j3 still does not reply" in raised.clear().fault

    raised.cable.to_lose.clear()
    assert raised.run(0.3).fault
    raised.clear()
    assert_still_holding(raised)


@pytest.mark.parametrize(("kind", "driven"), [("follower", True), ("leader", False)])
def test_only_a_follower_drives_a_motor_that_answers_again_and_the_fault_stays(benches, kind, driven):
    bench = benches(kind).start()
    bench.cable.to_lose[0x13] = 1000
    assert not bench.run(0.1).driven[2]
    bench.cable.to_lose.clear()
    reading = bench.run(0.3)
    assert reading.driven[2] == driven
    assert "no reply from right_j3" in reading.fault


@pytest.mark.parametrize(("delay", "latches"), [(0.0625, False), (0.0626, True)])
def test_late_replies_are_survived_up_to_the_reply_timeout(benches, delay, latches):
    bench = benches("follower").start(reply_timeout_ms=62.5)
    bench.tick()
    bench.cable.held_until = bench.now + delay
    assert ("no reply from any motor" in (bench.run(0.1).fault or "")) == latches


def test_a_duplicate_reply_is_harmless_and_hides_no_later_loss(raised):
    raised.cable.to_double[0x13] = 5
    assert_still_holding(raised)
    raised.cable.to_lose[0x13] = 1
    assert raised.run(0.02).lost_replies == 1


@pytest.mark.parametrize(
    ("can_id", "is_extended", "data"),
    [
        pytest.param(0x123, False, J3_FAULTED, id="an unknown id"),
        pytest.param(0x14, False, J3_FAULTED, id="another motor's id"),
        pytest.param(0x13, True, J3_FAULTED, id="an extended id"),
        pytest.param(0x13, False, J3_FAULTED[:4], id="too short"),
        pytest.param(0x13, False, b"", id="empty"),
        pytest.param(0x13, False, J3_FAULTED * 2, id="too long"),
    ],
)
def test_a_foreign_frame_is_not_taken_for_a_reply(raised, can_id, is_extended, data):
    raised.cable.inbox.append(can.Message(0.0, can_id, is_extended, data=data))
    assert raised.tick().q == pytest.approx(RAISED, abs=0.05)
    assert_still_holding(raised)


def test_a_flood_cannot_hold_up_a_tick(raised):
    for _ in range(200):
        raised.cable.inject(0x123)
    raised.tick()
    assert len(raised.cable.inbox) > 100
    assert_still_holding(raised)


@pytest.mark.parametrize(
    ("error_class", "hint"), [(CONTROLLER_TROUBLE, "reports bus errors"), (NO_ACK, "nothing acknowledges")]
)
def test_an_error_frame_is_survived_and_explains_a_later_silence(raised, error_class, hint):
    raised.cable.inject(error_class, is_error=True)  # As a data frame, id 4 would be a command to J4.
    assert_still_holding(raised)
    raised.cable.held_until = math.inf
    assert hint in raised.run(0.06).fault


@pytest.mark.parametrize("taken", [0, 3])
def test_one_batch_cut_short_by_enobufs_is_counted_and_survived(raised, taken):
    raised.arm.read(raised.now)
    raised.cable.refuse_after = taken
    raised.arm.servo(raised.now, raised.command)
    assert len(raised.sent) == taken
    assert_still_holding(raised)
    assert raised.reading.lost_replies == 8 - taken


def test_batches_that_are_always_cut_short_latch(raised):
    for _ in range(16):
        raised.cable.refuse_after = 6
        raised.tick()
    assert "no reply from right_j7, right_gripper (the transmit queue is full)" in raised.reading.fault


def test_a_batch_stops_at_its_deadline_and_does_not_feed_the_watchdog(raised):
    def take_four_milliseconds(*_):
        raised.now += 0.004

    raised.cable.sent_taps.append(take_four_milliseconds)
    assert raised.tick().fault is None
    assert raised.got("command") == [1, 2, 3]
    assert "local watchdog" in raised.run(0.02).fault


def test_a_disable_that_was_partly_sent_is_reported_and_repeated(raised):
    raised.cable.refuse_after = 3
    assert not raised.arm.torque_off(raised.now)
    assert sum(raised.enabled) == 5
    raised.run(0.02)
    assert raised.enabled == NONE


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (errno.ENETDOWN, "can0: the link is down: bring it up with `ip link set can0 up`"),
        (errno.ENODEV, "can0: the adapter is gone"),
        (errno.EIO, "can0: Input/output error"),
    ],
)
def test_a_failed_interface_latches_until_it_is_back_and_cleared(raised, code, words):
    raised.cable.error = code
    reading = raised.tick()
    assert words in reading.fault
    assert reading.driven == NONE
    assert raised.clear().fault.startswith("can0: ")

    raised.cable.error = None
    assert raised.run(0.1).fault
    assert raised.sent == []
    raised.clear()
    assert_still_holding(raised)


def test_bus_off_latches_and_a_disable_is_not_claimed_as_sent(raised):
    raised.cable.go_bus_off()
    assert "can0: bus-off" in raised.run(0.02).fault
    assert raised.sent == []
    assert not raised.arm.torque_off(raised.now)
    assert raised.clear().fault

    raised.cable.bus_off = False
    assert (raised.clear().fault, raised.enabled) == (None, NONE)


@pytest.mark.parametrize("can_id", [1, 8, 0x7FF])
def test_another_commander_latches_for_as_long_as_it_talks(raised, can_id):
    raised.cable.inject(can_id)
    assert "another program is commanding" in raised.tick().fault
    raised.cable.sent_taps.append(lambda *_: raised.cable.inject(can_id))
    assert "another program is commanding" in (raised.clear().fault or "")

    raised.cable.sent_taps.pop()
    raised.clear()
    assert_still_holding(raised)


@pytest.mark.parametrize("operation", [0x33, 0x55])
def test_the_reply_to_another_programs_register_request_does_not_drop_the_arm(raised, operation):
    request = bytes([2, 0, operation, emulated.FIRMWARE, 0, 0, 0, 0])
    raised.cable.inject(0x7FF, request)
    raised.cable.deliver(0x7FF, request)
    assert raised.tick().q == pytest.approx(RAISED, abs=0.05)
    assert "another program is commanding" in raised.run(0.02).fault
    raised.clear()
    assert_still_holding(raised)


def test_a_bus_that_is_not_quiet_is_never_enabled(unopened):
    unopened.open()
    unopened.arm.torque_on(unopened.now)
    while unopened.tick().busy:
        unopened.cable.inject(0x123)
    assert "can0 is not quiet" in unopened.reading.fault
    assert "enable" not in unopened.kinds_sent()


def test_an_interface_has_one_user_at_a_time():
    name = f"test{os.getpid()}"
    with (
        exclusive_use(name),
        exclusive_use(f"{name}b"),
        pytest.raises(CmvrError, match=f"{name} is in use by another cmvr-es program"),
        exclusive_use(name),
    ):
        pass
    with exclusive_use(name):
        pass


def test_commands_left_in_the_queue_by_a_power_cut_move_nothing(unopened):
    bench = unopened.start()
    bench.cable.cut_power()
    assert "no reply from any motor" in bench.run(0.1).fault
    assert len(bench.cable.queue) == TX_QUEUE_LENGTH

    bench.sent.clear()
    bench.cable.restore_power()
    assert {motor.target(bench.now) for motor in bench.motors} == {emulated.LIMP}
    assert bench.run(0.3).fault
    assert bench.torque_on().driven == NONE
    assert (bench.clear().fault, bench.enabled) == (None, NONE)
    assert bench.kinds_sent() == {"poll", "read"}
    assert bench.torque_on().driven == ALL


def test_an_enable_left_in_the_queue_applies_no_torque_and_is_undone(unopened):
    bench = unopened
    bench.open()

    def cut_at_the_first_enable(*_):
        if bench.sent[-1] == (1, "enable"):
            bench.cable.cut_power()

    bench.cable.sent_taps.append(cut_at_the_first_enable)
    assert bench.torque_on().fault
    bench.cable.restore_power()
    assert bench.enabled == ALL
    assert {motor.target(bench.now) for motor in bench.motors} == {emulated.LIMP}
    assert (bench.run(0.02).driven, bench.enabled) == (NONE, NONE)
    assert "command" not in bench.kinds_sent()


def test_a_power_cut_too_short_to_lose_a_reply_still_latches(raised):
    raised.cable.cut_power()
    raised.cable.restore_power()
    reading = raised.run(0.02)
    assert "no longer enabled: check for a loss of motor power" in reading.fault
    assert (reading.driven, raised.enabled) == (NONE, NONE)
