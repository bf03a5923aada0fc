import numpy as np
import pytest

from cmvr_es.base.models.exporting import as_toml, as_urdf
from cmvr_es.base.models.loading import built_in_followers, load_model
from cmvr_es.base.models.rigid_body import RigidBody
from tests.base.models.files import FINGERS, arm, urdf

Q, DQ = (0.4, 0.9, 1.1, 0.7, -0.5, 0.3, -0.6), (1.0, -0.5, 0.3, 0.8, -1.2, 0.6, 0.9)


@pytest.fixture(params=[*built_in_followers(), "openarm_left", "imported"])
def model(request, tmp_path):
    is_imported = request.param == "imported"
    return load_model(
        str(urdf(tmp_path, arm(twist=0.3, extra=""), FINGERS)) if is_imported else request.param
    )


def test_a_urdf_keeps_the_kinematics_the_dynamics_and_the_ranges(model, tmp_path):
    (path := tmp_path / "out.urdf").write_text(as_urdf([model]))
    again = load_model(str(path), model.side)
    ours, theirs = RigidBody(model), RigidBody(again)
    (position, turn), (position_again, turn_again) = ours.tool_pose(Q), theirs.tool_pose(Q)
    assert position_again == pytest.approx(position, abs=1e-6)
    assert abs(np.dot(turn, turn_again)) == pytest.approx(1.0, abs=1e-6)
    assert theirs.torque(Q, DQ, DQ) == pytest.approx(ours.torque(Q, DQ, DQ), abs=1e-4)
    links = len(model.links)
    assert again.upper[:links] == pytest.approx(model.upper[:links], abs=1e-6)
    assert (again.gripper, bool(again.shoulder)) == (model.gripper, bool(model.shoulder))


def test_a_model_file_keeps_everything(model, tmp_path):
    (path := tmp_path / "out.toml").write_text(as_toml(model))
    assert load_model(str(path)).fingerprint() == model.fingerprint()
