"""The master's logic, with no network."""

import math
import struct
from itertools import pairwise

import pytest

from cmvr_es.base.errors import InputError
from cmvr_es.base.identity import local_arm
from cmvr_es.base.joints import ServoCommand
from cmvr_es.base.settings.hardware_gate import missing_for_hardware
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.devices.ethercat.beat import Beat
from cmvr_es.devices.ethercat.cia402 import Mode, State, error_in_words, state_of
from cmvr_es.devices.ethercat.commissioning import Identity, mismatch
from cmvr_es.devices.ethercat.drives import Drives, Phase
from cmvr_es.devices.ethercat.process_data import INPUTS, Figures, Inputs, Layout, Scale
from tests.ethercat.emulators import EXAMPLE

FIGURES = Figures(4096, 100, 0.5)
A_RADIAN = round(409600 / math.tau)
DISABLED, READY, SWITCHED_ON, ENABLED, QUICK_STOP, FAULT = 0x240, 0x231, 0x233, 0x1237, 0x217, 0x218


def command(q=1.0, dq=0.0, kp=100.0, kd=10.0, torque=5.0):
    return ServoCommand(*((value,) * 7 for value in (q, dq, kp, kd, torque)))


class Bench:
    """Seven drives at one radian, which answer as they are told."""

    def __init__(self, mode=Mode.POSITION):
        self.drives = Drives(*local_arm(load_robot_settings(EXAMPLE), "right"), [FIGURES] * 7, mode)
        self.now, self.mode = 0.0, mode
        self.answer(DISABLED)

    def answer(self, status, after=0.001, **last):
        """`last` changes the seventh drive's answer. Returns its next outputs."""
        self.now += after
        inputs = Inputs(status, A_RADIAN, mode=self.mode)
        self.trouble = self.drives.take(self.now, [*[inputs] * 6, inputs._replace(**last)])
        return self.drives.outputs(self.now)[-1]

    def enable(self):
        self.drives.enable(self.now, command())
        for status in (READY, SWITCHED_ON, ENABLED):
            self.answer(status)
        assert self.drives.phase is Phase.ON
        return self


def test_states_and_errors_are_read_by_the_profile():
    words = (0, DISABLED, READY, SWITCHED_ON, ENABLED, QUICK_STOP, 0x21F, FAULT, 0x0001)
    assert [state_of(word) for word in words] == list(State)
    assert error_in_words(0x3211).startswith("0x3211 (overvoltage): ")
    assert error_in_words(0x1234).startswith("0x1234 (an error of no standard class): look")


def test_units_follow_the_gear_the_direction_and_the_zero():
    scale = Scale(FIGURES, offset=math.pi, direction=-1, middle=0.0)
    assert (scale.counts(math.pi / 2), scale.thousandths(25.0)) == (102400, -500)
    assert (scale.angle(102400), scale.speed(409600), scale.torque(-500)) == pytest.approx(
        (math.pi / 2, -math.tau, 25.0)
    )
    assert scale.thousandths(1e9) == -32767


def test_an_angle_is_continuous_across_the_wrap():
    scale = Scale(Figures(2**25, 128, 1.0), offset=math.pi, direction=1, middle=0.0)
    assert scale.counts(-0.1) > 0 > scale.counts(0.1)
    assert [scale.angle(scale.counts(q)) for q in (-0.1, 0.1)] == pytest.approx([-0.1, 0.1])


def test_a_fixed_mapping_is_read_in_its_own_order():
    layout = Layout(INPUTS, [0x60640020, 0x60F40020, 0x60410010, 0x00000008])
    assert Inputs(*layout.unpack(struct.pack("<iiHx", -5, 9, 0x27))) == Inputs(0x27, -5)
    assert layout.missing == [0x606C, 0x6077, 0x6061]


def test_drives_climb_in_step_with_the_target_where_the_joint_is():
    bench = Bench()
    bench.drives.follow(command(q=2.0))
    assert bench.answer(DISABLED) == (0, A_RADIAN, 0, 0, 8)
    bench.drives.enable(bench.now, command())
    assert bench.answer(READY, status_word=DISABLED).control_word == 6
    assert bench.answer(READY).control_word == 7
    assert bench.answer(SWITCHED_ON, mode=0).control_word == 7
    assert bench.answer(SWITCHED_ON, position=A_RADIAN + 9) == (15, A_RADIAN + 9, 0, 100, 8)


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ({"status_word": DISABLED}, "stays in Switch On Disabled, and does not reach Ready To Switch On"),
        ({"status_word": DISABLED, "digital_inputs": 8}, "safe torque off: release"),
        ({"mode": 1}, "stays in mode 1, and not 8"),
    ],
)
def test_a_drive_that_will_not_climb_is_named(last, words):
    bench = Bench()
    bench.drives.enable(bench.now, command())
    bench.answer(READY, after=2.1, **last)
    assert (bench.trouble.drive, words in bench.trouble.words) == (6, True)


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ({"status_word": ENABLED | 1 << 13}, "0x8611 (following error)"),
        ({"status_word": FAULT, "error_code": 0x7305}, "0x7305 (sensor)"),
        ({"status_word": SWITCHED_ON}, "has gone to Switched On, with no error code"),
        ({"mode": 3}, "has changed to mode 3"),
        ({"position": 4 * A_RADIAN}, "4.0 rad and far outside the joint's range: check counts_per_turn"),
        ({"position": 2**31 - 1}, "near where it wraps"),
    ],
)
def test_trouble_while_enabled_is_put_into_words(last, words):
    bench = Bench().enable()
    bench.answer(ENABLED, **last)
    assert (bench.trouble.drive, words in bench.trouble.words) == (6, True)


def test_a_brake_that_slips_is_noticed():
    bench = Bench()
    bench.answer(DISABLED, position=round(1.04 * A_RADIAN))
    assert bench.trouble is None
    bench.answer(DISABLED, position=round(1.06 * A_RADIAN))
    assert "check the joint's brake" in bench.trouble.words


def test_torque_mode_is_a_spring_and_damper_within_the_joints_limit():
    bench = Bench(Mode.TORQUE).enable()
    outputs = bench.answer(ENABLED, position=round(0.95 * A_RADIAN), velocity=round(0.2 * A_RADIAN))
    assert (outputs.target_torque, outputs.torque_offset) == ((5 + 5 - 2) / 0.05, 0)
    assert bench.answer(ENABLED, position=0).target_torque == 20 / 0.05


def test_commands_at_800_hz_become_even_steps_at_1000():
    bench, targets = Bench().enable(), []
    for cycle in range(100):
        bench.drives.follow(command(q=1.0 + math.floor(cycle * 0.8) / 800, dq=1.0))
        targets.append(bench.answer(ENABLED).target_position / A_RADIAN)
    assert [b - a for a, b in pairwise(targets[20:])] == pytest.approx([0.001] * 79, abs=0.00025)


def test_a_stop_that_is_not_acknowledged_cuts_the_voltage_and_then_says_so():
    bench = Bench().enable()
    bench.drives.stop(bench.now)
    assert bench.answer(DISABLED, status_word=QUICK_STOP).control_word == 2
    assert bench.answer(DISABLED, after=1.1, status_word=QUICK_STOP).control_word == 0
    bench.answer(DISABLED, after=0.5, status_word=QUICK_STOP)
    assert not bench.drives.are_disabled
    assert "cut the motors' power" in bench.trouble.words


def test_a_reset_is_pulses_of_its_own_bit_and_no_other():
    bench = Bench()
    bench.drives.reset(bench.now)
    assert {bench.answer(FAULT).control_word for _ in range(600)} == {0, 0x80}
    assert bench.drives.phase is Phase.OFF
    assert bench.trouble


def test_the_beat_locks_on_to_a_clock_that_drifts_and_skips_what_it_misses():
    beat, due = Beat(0), 0
    for _ in range(1000):
        due = beat.advance(due)
        beat.steer(passed := round(due * 1.0002) + 700_000)
    assert passed % 1_000_000 == pytest.approx(250_000, abs=5000)
    assert beat.advance(due + 5_500_000) - due == pytest.approx(5_000_000, abs=5000)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda found: found[:5], "only 5 of 7 drives answer: check the cable after drive 5"),
        (lambda found: found * 2, "14 devices, for 7 joints"),
        (lambda found: found[::-1], "wrong order, with right_j7's as drive 1"),
        (
            lambda found: [*found[:6], found[6]._replace(vendor_id=2)],
            "(right_j7) has 0x00000002 for vendor_id",
        ),
        (lambda found: [found[0]._replace(serial=5), *found[1:]], "has 5 for serials, not 1001"),
    ],
)
def test_a_chain_must_be_the_one_in_the_settings(change, words):
    table, joints = load_robot_settings(EXAMPLE).right.ethercat, [f"right_j{j}" for j in range(1, 8)]
    found = [Identity("", 0xC0FFEE, 0x402, 0, serial) for serial in table.serials]
    assert mismatch(found, table, joints) is None
    assert words in mismatch(change(found), table, joints)


def test_the_example_lacks_only_the_enable_flag_and_cannot_do_without_a_watchdog():
    def missing(overrides):
        return [
            line.partition(":")[0] for line in missing_for_hardware(load_robot_settings(EXAMPLE, overrides))
        ]

    assert missing({}) == ["hardware.enabled"]
    assert missing({"hardware.enabled": True, "hardware.motor_timeout_ms": 0}) == [
        "hardware.motor_timeout_ms"
    ]
    with pytest.raises(InputError, match="needs a model and an ethercat table"):
        load_robot_settings(None, {"right.backend": "ethercat"})
