import errno
import math
import tomllib

import pytest

from cmvr_es.base.settings.calibration import load_calibration
from cmvr_es.sim.motor import CTRL_MODE, ESC_ID, FIRMWARE, MST_ID, TIMEOUT, TMAX, VMAX
from cmvr_es.tools.doctor.checks import Result
from tests.tools.doctor.clinic import Clinic, having, said


def version(digits):
    return int.from_bytes(digits, "little")


def stand(motor, q):
    motor.sense(q, 0.0, 0.0, 1.0)


def test_a_healthy_rig_passes_and_is_only_read(clinic):
    clinic.values["arms"] = "both"
    checks = clinic.examine()
    assert all(check.ok for check in checks.values())
    assert having(checks, Result.WARNING) == ["right.side", "left.side"]
    assert {data[0] for _, data in clinic.sent} == set(range(1, 9))
    assert all((m.status, m.flash_writes, m.registers[:]) == (0, 0, m.flash[:]) for m in clinic.motors)
    for side in ("right", "left"):
        calibration = load_calibration(clinic.path.with_name(f"{side}.toml"), 8)
        assert calibration.fingerprint() in checks[f"{side}.calibration"].detail


@pytest.mark.parametrize(
    ("register", "value", "name", "result", "words"),
    [
        (MST_ID, 0, "ids", Result.FAILED, "MST_ID 0x0, not 0x13"),
        (MST_ID, 0x14, "ids", Result.FAILED, "MST_ID 0x14, not 0x13"),
        (FIRMWARE, version(b"5114"), "firmware", Result.FAILED, "V14"),
        (FIRMWARE, version(b"5115"), "firmware", Result.WARNING, "V15"),
        (FIRMWARE, 0, "firmware", Result.WARNING, "unreadable"),
        (CTRL_MODE, 2, "control_mode", Result.FAILED, "cmvr-es flash --settings"),
        (TMAX, 10.0, "ranges", Result.FAILED, "12.5/10/10, but a DM4340 has 12.5/10/28"),
        (TIMEOUT, 0, "timeout", Result.FAILED, "cmvr-es flash --settings"),
    ],
)
def test_a_wrong_register(clinic, register, value, name, result, words):
    clinic.motors[2].registers[register] = value
    checks = clinic.examine()
    check = checks[f"right.{name}"]
    assert check.result is result
    assert check.detail.startswith("right_j3: ")
    assert words in said(check)
    assert set(having(checks, Result.FAILED)) <= {check.name}


def test_another_revision_of_a_motor_passes(clinic):
    clinic.motors[2].registers[VMAX] = 8.0
    assert clinic.examine()["right.ranges"].result is Result.PASSED


@pytest.mark.parametrize(
    ("attribute", "value", "name", "result", "words"),
    [
        ("status", 0x9, "status", Result.FAILED, "under-voltage"),
        ("status", 0x3, "status", Result.FAILED, "not in hardware.status_whitelist"),
        ("status", 0x1, "status", Result.WARNING, "enabled"),
        ("mos_temperature", 70, "temperature", Result.PASSED, "70 C"),
        ("mos_temperature", 71, "temperature", Result.FAILED, "right_j5: MOS 71 C"),
        ("coil_temperature", 81, "temperature", Result.FAILED, "coil 81 C"),
        ("zero", 2.5, "pose", Result.FAILED, "cmvr-es calibrate --settings"),
        ("zero", 0.25 + math.tau, "pose", Result.FAILED, "right_j5 reads 6.28 rad, a full turn off"),
    ],
)
def test_a_motor_in_a_bad_state_is_reported_and_left_so(clinic, attribute, value, name, result, words):
    setattr(clinic.motors[4], attribute, value)
    check = clinic.examine()[f"right.{name}"]
    assert check.result is result
    assert words in said(check)
    assert getattr(clinic.motors[4], attribute) == value


@pytest.mark.parametrize(
    ("new_id", "words"), [(99, "no answer from right_j3 (id 3)"), (12, "but id 12 answers")]
)
def test_a_missing_motor_lets_no_other_motor_check_pass(clinic, new_id, words):
    clinic.motors[2].registers[ESC_ID] = new_id
    clinic.motors[5].registers[CTRL_MODE] = 3
    checks = clinic.examine()
    assert words in checks["right.motors"].detail
    assert having(checks, Result.FAILED) == ["right.motors", "right.control_mode"]
    assert {"right.ids", "right.status", "right.pose"} <= set(having(checks, Result.BLOCKED))


def test_two_motors_with_one_id(clinic):
    clinic.cables["right"].to_double[0x12] = 100
    assert clinic.examine()["right.ids"].detail == "right_j2: two motors answer to id 2"


def test_one_lost_reply_is_asked_for_again(clinic):
    clinic.cables["right"].to_lose[0x12] = 1
    assert all(check.ok for check in clinic.examine().values())


def test_a_motor_that_stops_answering(clinic):
    cable = clinic.cables["right"]
    cable.sent_taps.append(lambda _now, _id, data: data[2] == 0xCC and cable.to_lose.update([0x12]))
    assert "right_j2 (id 2) are being lost" in clinic.examine()["right.motors"].detail


def test_no_motor_power(clinic):
    clinic.cables["right"].cut_power()
    checks = clinic.examine()
    assert having(checks, Result.FAILED) == ["right.motors"]
    assert "Switch motor power on" in checks["right.motors"].fix
    assert not checks["right.temperature"].ok


@pytest.mark.parametrize(("code", "words"), [(errno.ENODEV, "cannot open"), (errno.ENETDOWN, "link is down")])
def test_a_bus_that_fails(clinic, code, words):
    clinic.cables["right"].error = code
    checks = clinic.examine()
    assert having(checks, Result.FAILED) == ["right.bus"]
    assert words in checks["right.bus"].detail


def test_a_locked_bus_is_sent_nothing(clinic):
    with clinic.lock("right"):
        checks = clinic.examine()
    assert "in use by another cmvr-es program" in checks["right.bus"].detail
    assert "right.motors" in having(checks, Result.BLOCKED)
    assert clinic.sent == []


@pytest.mark.parametrize("after", [0, 8])
def test_another_commander_is_given_the_bus(clinic, monkeypatch, after):
    cable = clinic.cables["right"]
    receive = cable.receive

    def overhear():
        if len(clinic.sent) == after and not cable.inbox:
            cable.inject(0x01, bytes.fromhex("7FFF7FF0000007FF"))
        return receive()

    monkeypatch.setattr(cable, "receive", overhear)
    assert "something else is sending on can0" in clinic.examine()["right.bus"].detail
    assert len(clinic.sent) == after


def test_left_and_right_swapped(clinic):
    clinic.values["arms"] = "both"
    stand(clinic.motors[1], 1.0)
    stand(clinic.cables["left"].rig.motors[1], -1.0)
    checks = clinic.examine()
    assert checks["right.side"].result is checks["left.side"].result is Result.PASSED
    clinic.cables = {"right": clinic.cables["left"], "left": clinic.cables["right"]}
    checks = clinic.examine()
    assert "look swapped" in checks["right.side"].detail
    assert not checks["right.side"].ok
    assert not checks["left.side"].ok


def test_hanging_arms_cannot_be_told_apart(clinic):
    clinic.cables["right"] = clinic.cables["left"]
    check = clinic.examine()["right.side"]
    assert check.result is Result.WARNING
    assert "cannot tell" in check.detail


def test_leader_and_follower_swapped(clinic, tmp_path):
    leader = Clinic(tmp_path, "ume")
    leader.values["link.robot"] = "192.0.2.1:1"  # With no keys, it is never dialled.
    leader.computer["dial"] = None
    leader.cables, clinic.cables = clinic.cables, leader.cables
    for examined, words in ((clinic, "motors of an exoskeleton"), (leader, "motors of an OpenArm")):
        checks = examined.examine()
        assert checks["right.role"].result is Result.FAILED
        assert words in checks["right.role"].detail
        assert checks["right.pose"].result is Result.BLOCKED


@pytest.mark.parametrize("file", [None, "absent.toml"])
def test_motors_are_checked_before_there_is_a_calibration(clinic, file):
    clinic.values["right.calibration"] = file
    checks = clinic.examine()
    assert having(checks, Result.FAILED) == ["right.calibration"]
    assert "cmvr-es calibrate --settings" in checks["right.calibration"].fix
    assert having(checks, Result.BLOCKED) == ["right.identity", "right.pose", "right.side"]


@pytest.mark.parametrize(
    ("key", "name"), [("max_coil_temperature", "temperature"), ("motor_timeout_ms", "timeout")]
)
def test_a_reading_with_nothing_to_compare_does_not_pass(clinic, key, name):
    clinic.values[f"hardware.{key}"] = None
    checks = clinic.examine()
    assert having(checks, Result.FAILED) == [f"hardware.{key}"]
    assert having(checks, Result.BLOCKED) == [f"right.{name}"]


def test_another_backend_has_no_bus_to_probe(clinic):
    clinic.values["right.backend"] = "acme"
    checks = clinic.examine()
    assert checks["right.bus"].result is Result.SKIPPED
    assert "'acme'" in checks["right.bus"].detail
    assert "right.motors" not in checks
    assert clinic.sent == []


def test_the_lines_that_it_offers_satisfy_it(clinic):
    undecided = [key for key in clinic.values if key.startswith("hardware.")]
    clinic.values |= dict.fromkeys(undecided)
    checks = clinic.examine()
    assert sorted(having(checks, Result.FAILED)) == sorted(undecided)
    for key in undecided:
        (name, value), *_ = tomllib.loads(checks[key].fix.splitlines()[-1]).items()
        clinic.values[f"hardware.{name}"] = value
    assert clinic.examine()["hardware"].result is Result.PASSED


def test_a_fix_names_the_arm_and_the_edge_that_need_it(clinic):
    clinic.values["arms"] = "both"
    motor = clinic.cables["left"].rig.motors[0]
    motor.registers[TIMEOUT], motor.status = 0, 0x9
    checks = clinic.examine()
    assert checks["left.timeout"].fix.endswith(f"cmvr-es flash --settings {clinic.path} --arms left")
    assert checks["left.status"].fix.endswith("cmvr-es ctl clear --edge robot")
