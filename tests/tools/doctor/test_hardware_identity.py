"""What the adapter and the motors say of themselves."""

from cmvr_es.sim.motor import CAN_BR, CLASSIC_BR, SERIAL
from cmvr_es.tools.doctor.checks import Result
from tests.adapters import adapters

__all__ = ["adapters"]


def test_classic_replies_are_named_and_counted_in_the_load(clinic):
    clinic.motors[2].store(CAN_BR, CLASSIC_BR)
    checks = clinic.examine()
    assert checks["right.frames"].detail == "right_j3: classic CAN frames, can_br 4 (1 Mbit/s)"
    assert checks["right.frames"].result is checks["right.load"].result is Result.WARNING
    assert "173% at 800 Hz" in checks["right.load"].detail
    assert "will run at 370 Hz" in checks["right.load"].detail


def test_a_rate_register_that_is_not_the_buses_warns(clinic):
    clinic.motors[2].store(CAN_BR, 5)
    assert "can_br 5 (2 Mbit/s), but the bus's data rate is 5" in clinic.examine()["right.frames"].detail


def test_another_motor_than_was_calibrated_fails(clinic):
    clinic.motors[2].store(SERIAL, 8)
    check = clinic.examine()["right.identity"]
    assert (check.ok, check.detail) == (False, "right_j3: not the motor that was calibrated")


def test_no_recorded_hardware_warns_and_another_adapter_fails(clinic, adapters):
    (path := clinic.path.with_name("right.toml")).write_text(
        "format_version = 1\noffset = 0\ndirection = 1\n"
    )
    assert clinic.examine()["right.identity"].result is Result.WARNING
    path.write_text(path.read_text() + 'adapter = { port = "1-1:1.0" }\n')
    adapters(can0=("1-1", None, 0), can1=("1-2", None, 0))
    assert clinic.examine()["right.identity"].result is Result.PASSED
    adapters(can1=("1-1", None, 0), can0=("1-2", None, 0))
    assert clinic.examine()["right.identity"].result is Result.FAILED
