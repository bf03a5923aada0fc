"""The built-in arms against their makers' own models."""

import json

import pytest

from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import RigidBody


@pytest.mark.parametrize(
    "name", ["openarm_v1_right", "openarm_v1_left", "openarm_v2_right", "openarm_v2_left", "xarm6"]
)
def test_gravity_torques(reference_dir, name):
    poses, body = (
        json.loads((reference_dir / "makers.json").read_text())[name]["gravity"],
        RigidBody(load_model(name)),
    )
    assert poses
    for pose in poses:
        count = len(pose["q"])
        assert body.torque(pose["q"], [0.0] * count)[:count] == pytest.approx(pose["torque"], abs=1e-3)
