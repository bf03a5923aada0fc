"""Heat, and effort that goes on while the arm is at rest."""

import numpy as np
import pytest
import trio

from cmvr_es.edges.robot.slot import CommandSlot
from cmvr_es.testing import open_rig
from tests.swings import Floor, sided

ELBOW, GRIPPER = 3, 7
STRAIGHT, FORWARD = (0.1, 0.3, 0, 0.02, 0, 0, 0, -0.5), (1.2, 0.3, 0, 0.5, 0, 0, 0, -0.5)
SLOW = {"servo.rate_hz": 200}, {"loop.rate_hz": 100, "link.command_rate_hz": 100, "link.state_rate_hz": 100}


def pushed_and_released(side, pose, joint, stop):
    """The joint's hard stop is `stop` radians from where it starts, and its target is well beyond that."""
    floor = Floor({"arms": side}, {side: (q := sided(side, pose))})
    plant = floor.rigs[side].plant
    plant.stops[joint, int(stop > 0)] = q[joint] + stop
    floor.run(0.4, lambda _: floor.teleoperate(q, 0 * q))
    floor.run(0.5, lambda t: floor.teleoperate(q + np.eye(8)[joint] * np.sign(stop) * min(t, 0.1), 0 * q))
    return floor, plant


@pytest.mark.parametrize("side", ["right", "left"])
def test_an_elbow_left_pushing_on_its_stop_is_eased_and_its_zero_is_blamed(side):
    floor, plant = pushed_and_released(side, (*STRAIGHT[:3], 0.06, *STRAIGHT[4:]), ELBOW, -0.01)
    assert plant.motor_torque[ELBOW] < -7.0
    before = plant.q.copy()
    floor.run(2.5, lambda _: CommandSlot())
    assert abs(plant.motor_torque[ELBOW]) < 2.0
    assert plant.q == pytest.approx(before, abs=0.01)
    assert f"{side}_j4" in floor.status.warning
    assert "zero is probably wrong" in floor.status.warning


def test_a_joint_left_pushing_on_something_else_is_eased_too():
    floor, plant = pushed_and_released("right", FORWARD, 2, 0.01)
    before = plant.motor_torque[2]
    floor.run(2.5, lambda _: CommandSlot())
    assert plant.motor_torque[2] < before - 5.0
    assert "see what is in its way" in floor.status.warning


@pytest.mark.parametrize("mass", [0.5, 1.5])
@pytest.mark.parametrize(
    "pose", [FORWARD, (0.0, 0.2, 0, 1.6, 0.5, 0.3, 0.5, -0.5), (0.2, 1.3, 0.5, 0.4, 0, 0, 0, -0.5)]
)
def test_a_load_that_nobody_declared_is_not_let_go_of(pose, mass):
    loaded = {"simulation.payload": {"mass": mass, "com": (0.0, 0.02, 0.03)}}
    floor, never_eased = (Floor(loaded, {"right": pose}) for _ in range(2))
    never_eased.robot.followers[0].easing.count = 0
    for each in (floor, never_eased):
        each.run(3.0, lambda _: CommandSlot())
    assert floor.rigs["right"].plant.q == pytest.approx(never_eased.rigs["right"].plant.q, abs=1e-6)
    assert floor.status.warning == ""


async def test_a_hot_gripper_is_warned_of_then_eased_and_the_advice_works(autojump_clock):
    async with open_rig(SLOW[0] | {"simulation.grasped_at": -0.5}, SLOW[1]) as rig:
        closed = rig.wearer_pose("right", (0.3, 0.3, 0.0, 0.8, 0.0, 0.0, 0.0, 0.0))
        rig.wear("right", lambda _: closed, grip=5.0)
        await rig.engage()
        await trio.sleep(0.6)
        motor = rig._world.robot.cables["right"].rig.motors[GRIPPER]
        assert (await rig.ask("robot", "status"))["warnings"] == []

        motor.coil_temperature = 78
        await trio.sleep(0.05)
        status = await rig.ask("robot", "status")
        assert (status["mode"], "right_gripper is at 78 C" in status["warnings"][0]) == ("following", True)
        assert rig.truth("robot", "right").torque[GRIPPER] > 1.8

        motor.coil_temperature, held = 95, rig.truth("robot", "right").q
        await trio.sleep(1.2)
        status = await rig.ask("robot", "status")
        assert (status["mode"], status["next"]) == ("fault", "torque-off")
        assert 0.3 < rig.truth("robot", "right").torque[GRIPPER] < 0.6
        assert rig.truth("robot", "right").q[:GRIPPER] == pytest.approx(held[:GRIPPER], abs=0.03)

        motor.coil_temperature = 85
        await trio.sleep(0.05)
        assert (await rig.ask("robot", (await rig.ask("robot", "status"))["next"]))["mode"] == "holding"
        assert rig.truth("robot", "right").torque[GRIPPER] < 0.6
