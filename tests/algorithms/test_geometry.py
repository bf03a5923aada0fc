"""Which solids are kept apart comes from the model."""

import re
from pathlib import Path

import numpy as np
import pytest

from cmvr_es.algorithms.collision import PathChecker
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.client import InputError, Obstacle, Reason, RejectedError, WorldState
from cmvr_es.client.trajectories.checking import Checker
from cmvr_es.testing import open_rig

ROOT = Path(__file__).parents[2]
GATE = load_robot_settings().gate
ZONE = [{"name": "table", "low": (0.2, -1, 0), "high": (1, 1, 0.3)}]


def without_boxes(folder, count):
    text = (ROOT / "cmvr_es/base/models/openarm_right.toml").read_text()
    (path := folder / "bare.toml").write_text(re.sub(r"link.boxes = .*\n", "", text, count=count))
    return str(path)


@pytest.mark.parametrize("count", [0, 1], ids=["no link has any", "one link has none"])
def test_a_zone_that_cannot_be_checked_is_refused(tmp_path, count):
    settings = load_robot_settings(
        None, {"right.model": without_boxes(tmp_path, count), "gate.keep_out": ZONE}
    )
    with pytest.raises(InputError, match=r"gate.keep_out: link 1 of the right arm has no link.boxes"):
        Checker(settings)


async def test_without_boxes_obstacles_are_refused_and_the_status_warns(tmp_path, autojump_clock):
    async with open_rig({"right.model": without_boxes(tmp_path, 0)}) as rig, rig.planner() as robot:
        await rig.ask("robot", "torque-on")
        await robot.acquire()
        world = WorldState((Obstacle("box", (0.1, 0.1, 0.1), (2.0, 0.0, 0.0)),), 5.0)
        with pytest.raises(RejectedError, match=r"no link\.boxes"):
            await robot.move_to((0.2, 0.2, 0, 0.2, 0, 0, 0, -0.5), world=world)
        assert "collisions are not prevented" in (await rig.ask("robot", "status"))["warnings"][0]


def reasons(model, q):
    return {found.reason for found in PathChecker([load_model(model)], GATE).intrusions(np.array([*q, 0.0]))}


def test_the_six_joint_arm_cannot_fold_into_itself():
    model = str(ROOT / "examples/six-joint-arm/model.toml")
    assert reasons(model, (0, 2.0, 2.2, 0, 1.5, 0)) == {Reason.OWN_ARM}
    assert reasons(model, (0, 0.5, 2.2, 0, -1.5, 0)) == set()


@pytest.mark.parametrize("joint", range(7))
def test_no_joint_of_the_openarm_meets_its_own_neighbours_within_its_range(joint):
    model = load_model("openarm_right")
    checker = PathChecker([model], GATE)
    for angle in np.linspace(model.lower[joint], model.upper[joint], 15):
        found = checker.intrusions(np.eye(9)[joint] * angle)
        assert Reason.OWN_ARM not in {each.reason for each in found}, angle
