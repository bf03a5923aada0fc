import math

import mujoco
import numpy as np
import pytest

from cmvr_es.base.errors import InputError
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.options import ModelOptions
from cmvr_es.base.models.rigid_body import RigidBody
from tests.base.models.files import FINGERS, MESH_SIZE, arm, finger, joint, link, mesh, mjcf, urdf

POSE = (0.4, -0.9, 1.1, 0.7, -0.5, 0.3)


def load(path, side="right", **options):
    return load_model(str(path), side, ModelOptions.model_validate(options, context={"folder": path.parent}))


def names(model):
    return [joint.makers_name for joint in model.joints]


def test_a_plain_arm_keeps_its_names_limits_and_masses(tmp_path):
    model = load(urdf(tmp_path))
    assert names(model) == ["a1", "a2", "a3", "a4", "a5", "a6"]
    assert {(j.range, j.max_torque, j.max_velocity, j.link.mass, j.guessed) for j in model.joints} == {
        ((-2, 2.5), 60, 3, 1.5, ())
    }
    assert (model.gripper, model.shoulder, model.tool.position) == (None, None, (0, 0, 1.1))
    assert model.torso == (((-0.01, -0.01, 0), (0.01, 0.01, 0.1)),)


@pytest.mark.parametrize("write", [mjcf, lambda folder: urdf(folder, arm(twist=0.3))], ids=["mjcf", "urdf"])
def test_the_torques_are_mujocos_for_the_original_file(tmp_path, write):
    theirs = mujoco.MjModel.from_xml_path(str(path := write(tmp_path)))
    data, q, dq = mujoco.MjData(theirs), POSE[: theirs.nq], POSE[::-1][: theirs.nq]
    data.qpos[:], data.qvel[:] = q, dq
    mujoco.mj_forward(theirs, data)
    assert np.abs(data.qfrc_bias).max() > 1.0
    assert RigidBody(load(path)).torque(q, dq) == pytest.approx(data.qfrc_bias, abs=1e-4)


@pytest.mark.parametrize("name", ["arm.xml", "arm.mjcf"])
def test_an_mjcf_gives_its_actuators_limits_and_its_site_as_the_tool(tmp_path, name):
    model = load(mjcf(tmp_path, name))
    theirs = mujoco.MjModel.from_xml_string((tmp_path / name).read_text())
    data = mujoco.MjData(theirs)
    data.qpos[:] = POSE[:3]
    mujoco.mj_kinematics(theirs, data)
    assert RigidBody(model).tool_pose(POSE)[0] == pytest.approx(data.site("tcp").xpos, abs=1e-6)
    pan, lift, elbow = model.joints
    assert (pan.max_torque, lift.max_torque, elbow.guessed) == (20, 45, ("max_torque",))
    assert (elbow.friction, elbow.rotor_inertia) == ((0.4, 0.2), 0.1)
    assert pan.range == pytest.approx(np.radians([-120, 120]))
    assert model.torso == (((-0.05, -0.05, 0), (0.05, 0.05, 0.1)),)  # Without the floor.


@pytest.mark.parametrize(
    ("name", "kind"), [("a.stl", "stl"), ("a.STL", "stl_ascii"), ("a.dae", "dae"), ("a.obj", "obj")]
)
def test_a_mesh_is_found_in_its_package_and_scaled(tmp_path, name, kind):
    mesh(tmp_path / "renamed-main" / "meshes" / name, kind)
    shape = f'<mesh filename="package://sample_description/meshes/{name}" scale="2 1 1"/>'
    ((low, high),) = load(urdf(tmp_path / "renamed-main" / "urdf", base=shape)).torso
    assert np.subtract(high, low) == pytest.approx(np.multiply(MESH_SIZE, (2, 1, 1)), abs=0.0021)


def test_a_mesh_elsewhere_needs_its_folder(tmp_path):
    mesh(tmp_path / "store" / "parts" / "far.stl", "stl")
    path = urdf(tmp_path / "robot", base='<mesh filename="package://parts/far.stl"/>')
    with pytest.raises(InputError, match=r"far\.stl.*description\.mesh_folders"):
        load(path)
    assert load(path, mesh_folders=["../store"]).torso


@pytest.mark.parametrize("fingers", [FINGERS, finger("near", 1) + finger("far", -1)], ids=["mimic", "twins"])
def test_two_sliding_fingers_are_one_gripper(tmp_path, fingers):
    model = load(path := urdf(tmp_path, arm(), fingers))
    gripper = model.joints[model.gripper]
    assert (len(model.joints), gripper.makers_name, gripper.range, gripper.opening) == (
        7,
        "near",
        (-1, 0),
        0.08,
    )
    assert model.links[-1].mass == pytest.approx(1.6)
    assert model.tool.position == pytest.approx((0, 0, 1.2), abs=0.011)
    assert load(path, gripper=False).gripper is None


def test_a_continuous_joint_may_turn_once_each_way(tmp_path):
    zeros = '<limit lower="0" upper="0" effort="9" velocity="1"/>'
    for first in load(urdf(tmp_path, arm(kind="continuous", extra=zeros))).joints:
        assert (*first.range, first.max_torque) == pytest.approx((-math.tau, math.tau, 9))


@pytest.mark.parametrize(
    "limit",
    [
        "",
        '<limit lower="0" upper="0" effort="0" velocity="0"/>',
        '<limit lower="-1e16" upper="1e16" effort="inf" velocity="inf"/>',
    ],
    ids=["absent", "zero", "endless"],
)
def test_missing_limits_are_guessed_and_can_hold_the_arm_out(tmp_path, limit):
    model = load(urdf(tmp_path, arm(extra=limit)))
    assert {joint.guessed for joint in model.joints} == {("range", "max_torque")}
    needed = RigidBody(model).torque((0, math.pi / 2, 0, 0, 0, 0), (0,) * 6)
    assert all(joint.max_torque > abs(torque) for joint, torque in zip(model.joints, needed, strict=True))


def test_missing_masses_are_guessed_from_the_shapes(tmp_path):
    second = load(urdf(tmp_path, arm(mass=0))).joints[1]
    assert (second.guessed, second.link.mass) == (("mass",), pytest.approx(0.02 * 0.02 * 0.35 * 1000))


def test_each_side_takes_its_own_arm(tmp_path):
    path = urdf(tmp_path, arm("left_", 0.3), arm("right_", -0.3))
    for side, y in (("right", -0.3), ("left", 0.3)):
        model = load(path, side)
        assert (model.side, names(model)[0], model.tool.position) == (side, f"{side}_a1", (0, y, 1.1))


def test_named_joints_and_a_named_tool_are_obeyed(tmp_path):
    camera = link("camera") + joint("mount", "l6", "camera", "0.1 0 0", "fixed")
    path = urdf(tmp_path, arm(), camera)
    model = load(path, joints=["a2", "a3", "a5", "a6"], tool="l6")
    assert (names(model), model.tool.position) == (["a2", "a3", "a5", "a6"], (0, 0, 1.1))
    assert [link.mass for link in model.links] == [1.5, 3, 1.5, 3]
    assert load(path).tool.position == (0.1, 0, 1.1)


@pytest.mark.parametrize("name", ["arm.urdf", "xarm6"])
def test_a_mount_moves_the_arm_and_turns_gravity(tmp_path, name):
    name = str(urdf(tmp_path)) if name.endswith(".urdf") else name
    on_a_wall = ModelOptions(mount_position=(0.0, 0.2, 1.0), mount_rpy=(0.0, math.pi / 2, 0.0))
    mounted, plain = (
        RigidBody(load_model(name, "right", on_a_wall)),
        RigidBody(load_model(name), (9.81, 0, 0)),
    )
    x, y, z = plain.tool_pose(POSE)[0]
    assert mounted.tool_pose(POSE)[0] == pytest.approx((z, y + 0.2, 1.0 - x), abs=1e-5)
    assert mounted.torque(POSE, POSE) == pytest.approx(plain.torque(POSE, POSE), abs=1e-4)


def test_the_hash_depends_on_the_arm_and_not_on_where_its_file_is(tmp_path):
    here, there, heavier = urdf(tmp_path / "a"), urdf(tmp_path / "b"), urdf(tmp_path / "c", arm(mass=1.6))
    assert load(here).fingerprint() == load(there).fingerprint() != load(heavier).fingerprint()


ON_A_RAIL = (
    link("cart") + joint("rail", "base", "cart", "0 0 0", "prismatic") + arm().replace('"base"', '"cart"')
)
HAND = arm() + finger("f1", 1) + finger("f2", -1) + finger("f3", 1)


@pytest.mark.parametrize(
    ("body", "complaint", "fix"),
    [
        (
            arm("a_", 0.3) + arm("b_", -0.3),
            r'several limbs.*description.joints = \["a_a1", ',
            {"joints": [f"a_a{number}" for number in range(1, 7)]},
        ),
        (
            arm("a_", 0.3, 3) + arm("b_", -0.3, 2),
            r'several chains.*description.joints = \["a_a1", "a_a2", "a_a3"\]',
            {"joints": ["a_a1", "a_a2", "a_a3"]},
        ),
        (
            ON_A_RAIL,
            r"'rail' is not a revolute joint.*description.joints = \[\"a1\", ",
            {"joints": [f"a{number}" for number in range(1, 7)]},
        ),
        (HAND, r'several joints of its own.*description.gripper = "f1"', {"gripper": "f1"}),
    ],
    ids=["limbs", "chains", "rail", "hand"],
)
def test_an_ambiguous_file_says_what_to_write_and_that_works(tmp_path, body, complaint, fix):
    with pytest.raises(InputError, match=complaint):
        load(path := urdf(tmp_path, body))
    assert set(fix.get("joints") or ["f1"]) <= set(names(load(path, **fix)))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"joints": ["a1", "elbow"]}, "description.joints: there is no such joint as 'elbow'. Use 'a1'"),
        ({"joints": ["a2", "a1"]}, "from the base outward"),
        ({"tool": "l3"}, "description.tool: 'l3' is not fixed to the last link. Use 'l6'"),
        ({"gripper": "jaw"}, "description.gripper: there is no such joint as 'jaw'. Use 'near', 'far'"),
        ({"motors": ["DM4310"]}, "description.motors: give 7"),
        ({"added_gripper": {"length": 0.1, "width": 0.1, "opening": 0.1, "mass": 1.0}}, "has no gripper"),
    ],
)
def test_a_wrong_option_is_explained(tmp_path, options, complaint):
    with pytest.raises(InputError, match=complaint):
        load(urdf(tmp_path, arm(), FINGERS), **options)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "not valid XML"),
        ("<sdf/>", "begins with <sdf>"),
        ('<robot xmlns:xacro="http://ros.org/wiki/xacro"><xacro:arm/></robot>', "Expand it first"),
        (f"<robot>{link('base')}</robot>", "0 revolute joints"),
        (f"<robot>{arm()}</robot>", "MuJoCo cannot load it"),
        (f"<robot>{link('base')}{arm().replace('1.5', '1,5')}</robot>", "MuJoCo cannot load it"),
        (f"<robot>{link('base')}{arm().replace('2.5', '-3')}</robot>", "lower limit of 'a1' is above"),
        (f"<robot>{link('base')}{arm()}{joint('x', 'l6', 'l1', '0 0 0')}</robot>", "MuJoCo cannot load it"),
    ],
    ids=["empty", "sdf", "xacro", "no joints", "no base", "decimal comma", "reversed range", "loop"],
)
def test_a_broken_file_is_explained_and_leaves_no_log(tmp_path, monkeypatch, capfd, text, complaint):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "arm.urdf").write_text(text)
    with pytest.raises(InputError, match=complaint):
        load(path)
    assert (capfd.readouterr().out, list(tmp_path.iterdir())) == ("", [path])
