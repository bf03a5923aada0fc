"""Edges as processes, on emulated buses that are not what their settings expect."""

import pytest

from cmvr_es.cli.settings import load_either
from cmvr_es.sim.motor import SERIAL
from cmvr_es.sim.rigs import rig_for
from cmvr_es.tools.calibration.store import save

pytestmark = pytest.mark.slow


def test_arms_that_have_traded_buses_are_not_enabled(lab):
    right, left = (f"unix:{lab.folder}/{side}.bus" for side in ("right", "left"))
    overrides = lab.overrides["robot"]
    overrides |= {"arms": "both", "right.interface": right, "left.interface": left}
    emulator = lab.run("emulate", f"--settings={(path := lab.settings('robot'))}")
    for side in ("right", "left"):
        serials = [int(motor.registers[SERIAL]) for motor in rig_for(load_either(path), side).motors]
        save(lab.folder / f"{side}.toml", "An arm.", [0.0] * 8, [1] * 8, serials)
        overrides[f"{side}.calibration"] = f"{side}.toml"
    overrides |= {"right.interface": left, "left.interface": right}
    emulator.logs("left arm")
    robot = lab.edge("robot").ready()
    robot.ask("clear")
    answer = robot.ask("torque-on")
    assert not answer["ok"]
    assert "swapped" in answer["error"]
    assert not any(any(arm["enabled"]) for arm in robot.status()["arms"].values())


def test_a_classic_bus_holds_its_arm_at_a_lower_rate(lab):
    lab.overrides["robot"]["right.interface"] = f"unix:{lab.folder}/bus"
    lab.run("emulate", f"--settings={lab.settings('robot')}", "--classic").logs("emulating")
    robot = lab.edge("robot").ready()
    robot.do("torque-on")
    assert "the loop runs at 370 Hz" in robot.reaches("holding")["warnings"][0]
