"""An arm's and a scene's meshes are drawn where the physics has them."""

import mujoco
import numpy as np
import pytest
import trimesh

from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.options import ModelOptions
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.tools.view.figure import Figure
from cmvr_es.tools.view.meshes import parts_of
from cmvr_es.tools.view.solids import MOST_FACES, surface
from cmvr_es.tools.view.stage import Stage

WEDGE = np.array([(0, 0, 0), (0.04, 0, 0), (0, 0.02, 0), (0, 0, 0.2)])
OPTIONS = ModelOptions(mount_position=(0.1, 0.2, 0.3), mount_rpy=(0.0, 0.0, np.pi / 2))
LINK = """<link name="{name}">
  <inertial><mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
  <visual><geometry><mesh filename="wedge.stl"/></geometry></visual>
  <collision><geometry><box size="0.03 0.03 0.03"/></geometry></collision></link>"""
JOINT = """<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{name}"/>
  <origin xyz="0 0.01 0.2"/><axis xyz="0 1 0"/>
  <limit lower="0" upper="{upper}" effort="20" velocity="2"/></joint>"""


@pytest.fixture
def urdf(tmp_path):
    trimesh.Trimesh(WEDGE, [(0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)]).export(tmp_path / "wedge.stl")
    text = "".join(LINK.format(name=name) for name in ("base", "upper", "fore", "finger"))
    text += JOINT.format(name="upper", kind="revolute", parent="base", upper=2)
    text += JOINT.format(name="fore", kind="revolute", parent="upper", upper=2)
    text += JOINT.format(name="finger", kind="prismatic", parent="fore", upper=0.04)
    (path := tmp_path / "arm.urdf").write_text(f'<robot name="arm">{text}</robot>')
    return path


def corners(solid):
    mujoco.mju_quat2Mat(rotation := np.empty(9), np.array(solid.orientation))
    return solid.mesh.arrays()[0] @ rotation.reshape(3, 3).T + solid.position


def are_the_same_points(ours, theirs):
    return np.linalg.norm(ours[:, None] - theirs, axis=2).min(axis=0).max() < 1e-5


@pytest.mark.slow
def test_the_visual_meshes_follow_the_joints_the_fingers_and_the_mount(urdf):
    stage = Stage(meshes={"right": parts_of(str(urdf), "right", OPTIONS)})
    meshes = Stage.model_validate_json(stage.model_dump_json()).meshes["right"]
    solids = Figure(load_model(str(urdf), "right", OPTIONS), meshes=meshes).solids((0.4, 0.9, -0.25))
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_path(str(urdf)))
    data.qpos[:] = 0.4, 0.9, 0.01
    mujoco.mj_kinematics(model, data)
    for solid, name in zip(solids, ("upper", "fore", "finger"), strict=True):
        x, y, z = (WEDGE @ data.body(name).xmat.reshape(3, 3).T + data.body(name).xpos).T
        assert are_the_same_points(corners(solid), np.column_stack([-y, x, z]) + OPTIONS.mount_position)


def test_a_fine_mesh_is_thinned_and_keeps_its_shape():
    ball = trimesh.creation.icosphere(5, radius=0.1)
    thinned = trimesh.Trimesh(*surface(ball.vertices, ball.faces).mesh.arrays())
    assert len(thinned.faces) <= MOST_FACES < len(ball.faces)
    assert thinned.volume == pytest.approx(ball.volume, rel=0.03)


def test_a_missing_visual_mesh_is_named_and_does_not_stop_the_view(urdf, caplog):
    urdf.with_name("wedge.stl").unlink()
    assert parts_of(str(urdf), "right", OPTIONS) == []
    assert "wedge.stl" in caplog.text


def test_a_scenes_mesh_is_drawn_instead_of_the_shape_that_collides_for_it(urdf):
    (scene := urdf.with_name("scene.xml")).write_text(
        """<mujoco><asset><mesh file="wedge.stl"/></asset><worldbody><body name="wedge" pos="0.5 0 0">
        <freejoint/><geom type="mesh" mesh="wedge" contype="0" conaffinity="0"/><geom size="0.02"/>
        </body></worldbody></mujoco>"""
    )
    stage = Stage.of(load_robot_settings(None, {"simulation.scene": str(scene)}))
    (solid,) = Stage.model_validate_json(stage.model_dump_json()).props.objects["wedge"]
    assert are_the_same_points(corners(solid), WEDGE)
