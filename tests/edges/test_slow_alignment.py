"""When aligning runs out of time, the wearer is told what held it up."""

import pytest

from tests.worlds import world_with

SHELF = {"name": "shelf", "low": [0.1, -1, -1], "high": [1, 1, 1]}


@pytest.mark.parametrize(
    ("robot", "cause"),
    [
        ({"gate.max_tool_speed": 0.03}, "gate.max_tool_speed slowed the robot"),
        ({"gate.max_torque": [0.5, 0.5, 27, 27, 7, 7, 7, 7]}, "would need"),
        ({"gate.keep_out": [SHELF], "servo.align_speed": 0.5}, "shelf"),
        ({"servo.align_speed": 0.1}, "hold still"),
    ],
)
async def test_only_a_stop_that_the_gate_did_not_cause_advises_holding_still(autojump_clock, robot, cause):
    async with world_with(robot | {"servo.align_timeout_s": 2.0}, {"simulation.scenario": "still"}) as world:
        reason = await world.engage()
    assert cause in reason
    assert ("hold still" in reason) == (cause == "hold still")
