"""The checker's own geometry and statics agree with MuJoCo's, with which they share nothing."""

import random

import pytest

from cmvr_es.base.models.attachments import with_point_mass
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import RigidBody
from cmvr_es.base.settings.robot import Payload
from cmvr_es.sim.campaign.solids import Figure, Solid, gap


@pytest.mark.parametrize("name", ["openarm_right", "openarm_left"])
def test_a_figure_stands_and_weighs_as_the_model_does(name):
    model, load, rng = load_model(name), Payload(mass=0.7, com=(0.01, 0.02, 0.05)), random.Random(0)
    body, figure = RigidBody(with_point_mass(model, load.mass, load.com)), Figure(model, load)
    for _ in range(10):
        q = [rng.uniform(*joint.range) for joint in model.joints]
        tool = figure.at(q).placed.tool
        assert (tool.x, tool.y, tool.z) == pytest.approx(body.tool_pose(q)[0], abs=1e-4)
        assert figure.holding[:8] == pytest.approx(body.torque(q, [0.0] * 8), abs=1e-2)


@pytest.mark.parametrize("apart", [0.01, -0.03])
def test_the_gap_between_boxes_is_signed(apart):
    cube = Solid(((0.0, 0.0, 0.0), (0.1, 0.1, 0.1)))
    assert gap(cube, Solid(((0.1 + apart, 0.0, 0.0), (0.3, 0.1, 0.1)))) == pytest.approx(apart)
