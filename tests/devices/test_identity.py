"""An arm is enabled only on the adapter, and with the motors, that it was calibrated with."""

import errno
from functools import partial

import pytest

from cmvr_es.base.settings.calibration import load_calibration
from cmvr_es.devices.adapter import adapter_mismatch, find_adapter, udev_rule
from cmvr_es.sim.motor import SERIAL
from cmvr_es.testing import open_rig
from cmvr_es.tools.calibration.store import save
from tests.adapters import adapters
from tests.devices.bench import ALL, NONE

__all__ = ["adapters"]

A, B = ("1-1", "AAA", 0), ("1-2", "BBB", 0)


@pytest.mark.parametrize(
    ("first", "second"),
    [(A, B), (("1-1", None, 0), ("1-2", None, 0)), (A, ("1-2", "AAA", 0)), (A, ("1-1", "AAA", 1))],
    ids=["serials", "no serials", "one serial for all", "two channels"],
)
def test_adapters_that_trade_names_are_told_apart(adapters, first, second):
    adapters(can0=first, can1=second)
    calibrated, rule = find_adapter("can0"), udev_rule("can0", "arm")
    assert adapter_mismatch("can0", calibrated) == ""
    adapters(can0=second, can1=first)
    assert "which is now can1" in adapter_mismatch("can0", calibrated)
    assert udev_rule("can0", "arm") != rule == udev_rule("can1", "arm")


def test_an_adapter_with_its_own_serial_may_move_to_another_port(adapters):
    adapters(can0=A, can1=B)
    calibrated = find_adapter("can0")
    adapters(can0=("2-4", "AAA", 0), can1=B)
    assert adapter_mismatch("can0", calibrated) == ""
    assert "no known adapter" in adapter_mismatch("vcan0", calibrated)


@pytest.mark.parametrize("while_running", [False, True])
def test_no_motor_is_enabled_through_the_wrong_adapter(adapters, unopened, while_running):
    adapters(can0=A, can1=B)
    check = partial(adapter_mismatch, "can0", find_adapter("can0"))
    unopened.backend = partial(unopened.backend, adapter_mismatch=check)
    if while_running:
        assert unopened.open().fault is None
        unopened.cable.error = errno.ENODEV
        unopened.tick()
        unopened.cable.error = None
    adapters(can0=B, can1=A)
    if not while_running:
        unopened.open()
    unopened.clear()
    assert "calibrated on the adapter with serial AAA" in unopened.torque_on().fault
    assert (unopened.enabled, unopened.got("enable")) == (NONE, [])


@pytest.mark.parametrize("stranger", [None, 0, 7])
def test_only_the_calibrated_motors_are_enabled(unopened, stranger):
    serials = tuple(2**32 - 1 - index for index in range(8))
    unopened.calibration = unopened.calibration.model_copy(update={"motor_serials": serials})
    for index, motor in enumerate(unopened.motors):
        motor.store(SERIAL, 5 if index == stranger else serials[index])
    unopened.open()
    unopened.clear()
    fault = unopened.torque_on().fault
    assert unopened.enabled == (ALL if stranger is None else NONE)
    assert stranger is None or f"calibrated (serial 5, not {serials[stranger]})" in fault


def test_the_hardware_is_stored_and_leaves_the_hash_alone(adapters, tmp_path):
    adapters(can0=A)
    save(path := tmp_path / "arm.toml", "An arm.", [0.0] * 8, [1] * 8, range(8), find_adapter("can0"))
    stored = load_calibration(path, 8)
    assert (stored.adapter, stored.motor_serials) == (find_adapter("can0"), tuple(range(8)))
    assert stored.fingerprint() == load_calibration(None, 8).fingerprint() == "ea2ab761dd112b10"


@pytest.mark.slow
@pytest.mark.parametrize("serials", [(), range(8)])
async def test_a_calibration_that_names_no_hardware_only_warns(autojump_clock, tmp_path, serials):
    save(path := tmp_path / "arm.toml", "An arm.", [0.0] * 8, [1] * 8, serials)
    async with open_rig(robot={"right.calibration": str(path)}) as rig:
        assert (await rig.ask("robot", "torque-on"))["ok"]
        warnings = (await rig.ask("robot", "status"))["warnings"]
        assert any("names no adapter" in warning for warning in warnings) == (not serials)
