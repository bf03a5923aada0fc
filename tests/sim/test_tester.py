"""What `cmvr-es hand` does to an emulated arm. The bring-up test has the rest, on live edges."""

import pytest

from cmvr_es.base.compiled import prepare
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.sim import tester
from cmvr_es.sim.motor import TIMEOUT
from cmvr_es.sim.rig import RIG_ENTRIES
from cmvr_es.sim.rigs import fresh_rig

ENABLE = b"\xff" * 7 + b"\xfc"


async def test_without_power_the_motors_are_silent_and_keep_only_their_flash(autojump_clock):
    prepare(*RIG_ENTRIES)
    rig = fresh_rig(load_robot_settings(), "right", 1)
    person, (saved, unsaved, *_) = tester.Tester(rig), rig.motors
    saved.store(TIMEOUT, 20000)
    unsaved.registers[TIMEOUT] = 20000
    assert rig.deliver(0.0, 1, ENABLE)
    assert rig.is_enabled

    await person.take_order("power-off", {})
    assert (rig.deliver(0.1, 1, ENABLE), rig.is_enabled) == (None, False)
    await person.take_order("power-on", {})
    assert (saved.registers[TIMEOUT], unsaved.registers[TIMEOUT], rig.is_enabled) == (20000, 0, False)
    assert rig.deliver(0.2, 1, ENABLE)


@pytest.mark.parametrize(
    ("load", "order", "complaint"),
    [
        (load_robot_settings, "hang nan", "not a mass"),
        (load_robot_settings, "hang 99", "at most 6 kg"),
        (load_robot_settings, "push j4 forward 99", "at most 10 Nm"),
        (load_robot_settings, "push j4", "say one of"),
        (load_ume_settings, "sponge", "is for the robot"),
    ],
)
async def test_bad_orders_are_explained(load, order, complaint):
    answer = await tester.Tester(fresh_rig(load(), "right", 1)).take_order(order, {})
    assert (answer["bad_input"], complaint in answer["error"]) == (True, True)
