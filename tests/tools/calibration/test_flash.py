import pytest

from cmvr_es.base.errors import CmvrError
from cmvr_es.devices.damiao.flash import plan, store
from cmvr_es.sim.motor import CTRL_MODE, TIMEOUT
from tests.tools.calibration.workshop import Workshop


def test_the_values_outlast_a_power_cycle_and_the_zeros_are_untouched():
    shop = Workshop()
    shop.rig.motors[2].registers[CTRL_MODE] = 2
    zeros = [motor.zero for motor in shop.rig.motors]
    for change in plan(motors := shop.open(), 100.0):
        assert change.is_needed
        store(motors, change)
    shop.cable.cut_power()
    shop.cable.restore_power()
    stored = {(m.registers[TIMEOUT], m.registers[CTRL_MODE], m.flash_writes) for m in shop.rig.motors}
    assert stored == {(2000, 1, 1)}
    assert [motor.zero for motor in shop.rig.motors] == pytest.approx(zeros)
    assert not any(change.is_needed for change in plan(motors, 100.0))
    assert {can_id for can_id, _ in shop.sent} == {0x7FF}


def test_an_arm_that_was_enabled_after_the_plan_is_not_written():
    shop = Workshop()
    first, *_ = plan(motors := shop.open(), 100.0)
    shop.rig.motors[5].trip(1)
    with pytest.raises(CmvrError, match="right_j6 is enabled"):
        store(motors, first)
    assert not any(data[2] in (0x55, 0xAA) for _, data in shop.sent)


@pytest.mark.parametrize(
    ("ignored", "message"), [(0x55, "reads back TIMEOUT 0, not 2000"), (0xAA, "no reply")]
)
def test_a_failed_write_never_passes_for_a_stored_one(ignored, message):
    shop = Workshop()
    motor = shop.rig.motors[0]
    obey = shop.rig.deliver

    def deliver(now, can_id, data):
        if (can_id, data[0], data[2]) != (0x7FF, 1, ignored):
            return obey(now, can_id, data)
        return (0x11, data) if ignored == 0x55 else None

    shop.rig.deliver = deliver
    first, *_ = plan(motors := shop.open(), 100.0)
    with pytest.raises(CmvrError, match=message):
        store(motors, first)
    assert motor.flash_writes == 0
    assert plan(motors, 100.0)[0].is_needed


def test_ctrl_c_between_writing_and_saving_puts_the_old_values_back():
    def interrupt_the_save(_now, _can_id, data):
        if data[2] == 0xAA:
            raise KeyboardInterrupt

    shop = Workshop()
    first, *_ = plan(motors := shop.open(), 100.0)
    shop.cable.sent_taps.append(interrupt_the_save)
    with pytest.raises(KeyboardInterrupt):
        store(motors, first)
    assert (shop.rig.motors[0].registers[TIMEOUT], shop.rig.motors[0].flash_writes) == (0, 0)
