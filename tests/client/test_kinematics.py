"""Tool poses to joints."""

import math

import numpy as np
import pytest

from cmvr_es.base.models.loading import load_model
from cmvr_es.client import InputError, Pose, UnreachableError
from cmvr_es.client.kinematics import Kinematics
from tests.client.rigs import driving
from tests.planners import RAISED, moved

RIGHT = Kinematics(load_model("openarm_right"))


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("oriented", [True, False])
def test_reachable_poses_are_solved_within_the_limits_from_a_hanging_arm(side, oriented):
    model = load_model(f"openarm_{side}")
    arm, lower, upper = Kinematics(model), np.array(model.lower), np.array(model.upper)
    for shares in np.random.default_rng(1).uniform(0.1, 0.9, (20, 8)):
        goal = arm.tool_pose(lower + shares * (upper - lower))
        q = arm.solve(goal if oriented else Pose(goal.position, ()), (0.0,) * 7 + (-0.3,))
        found = arm.tool_pose(q)
        assert math.dist(found.position, goal.position) <= 1e-4
        assert not oriented or abs(np.dot(found.orientation, goal.orientation)) >= math.cos(1e-3 / 2)
        assert ((lower <= q) & (q <= upper))[:7].all()
        assert q[7] == -0.3


def test_a_nearby_pose_gives_nearby_joints_whatever_the_sign_of_its_quaternion():
    position, orientation = RIGHT.tool_pose(moved(j1=0.35, j5=0.05))
    q = RIGHT.solve(Pose(position, tuple(-x for x in orientation)), RAISED)
    assert q == pytest.approx(RAISED, abs=0.06)


@pytest.mark.parametrize(
    ("pose", "error", "words"),
    [
        (Pose((2.0, 0.0, 0.5), ()), UnreachableError, r"out of the right arm's reach.* 1\.\d+ m away"),
        (Pose((300.0, -200.0, 400.0), ()), UnreachableError, "in metres"),
        (Pose(RIGHT.tool_pose((0.0,) * 8).position, (0.5,) * 4), UnreachableError, "orientation free"),
        (Pose((0.3, math.nan, 0.4), ()), InputError, "NaN"),
        (Pose((0.3, -0.2, 0.4), (0.0,) * 4), InputError, "unit quaternion"),
    ],
)
def test_a_pose_that_cannot_be_had_is_refused(pose, error, words):
    with pytest.raises(error, match=words):
        RIGHT.solve(pose, RAISED)


async def test_the_robot_reports_its_tool_where_it_was_sent_and_the_other_arm_stays(autojump_clock):
    async with driving({"arms": "both"}, arms="both") as (_, robot):
        with pytest.raises(InputError, match="arm='right' or arm='left'"):
            await robot.solve((0.3, 0.25, 0.4))
        before = await robot.state()
        await robot.move_to(await robot.solve((0.3, 0.25, 0.4), arm="left"))
        status = await robot.status()
        assert status.tools[1].position == pytest.approx((0.3, 0.25, 0.4), abs=0.01)
        assert (await robot.tool_pose(arm="left")).position == pytest.approx((0.3, 0.25, 0.4), abs=0.01)
        assert status.state.reference[:8] == pytest.approx(before.reference[:8], abs=1e-3)
