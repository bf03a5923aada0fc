import pytest

from cmvr_es.base.errors import InputError
from cmvr_es.base.identity import identities
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.openarms import openarm_like
from cmvr_es.base.models.options import AddedGripper, ModelOptions
from cmvr_es.base.models.rigid_body import RigidBody
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings

RELEASED_HASHES = {
    "openarm_right": "a98b74adf4dee6c0",
    "openarm_left": "07a8e9e79aaa8af3",
    "ume_right": "5f428b854f815449",
    "ume_left": "98f398a2a486c2b6",
}
RAISED = (1.34, 1.58, 0.05, 0.57, -1.4, -0.18, -0.29)


def test_the_released_models_keep_their_hashes():
    assert {name: load_model(name).fingerprint() for name in RELEASED_HASHES} == RELEASED_HASHES


@pytest.mark.parametrize(
    ("name", "q", "torque"),
    [  # From enactic/openarm_mujoco at 396c88d, and xArm-Developer/xarm_ros2 at 3654ba7.
        ("openarm_v1", RAISED, (0.1142, 2.4044, 0.2193, 3.5231, -0.1455, -0.4533, 0.0858)),
        ("openarm_v2", RAISED, (0.4127, 2.4994, 0.524, 3.5459, 0.1106, 0.088, -0.383)),
        ("xarm6", (1.22, 1.23, -0.87, -0.86, -1.49, -0.47), (0, -14.3826, 0.0953, -0.0507, -0.5215, -0.0006)),
    ],
)
def test_gravity_torques_are_the_makers(name, q, torque):
    assert RigidBody(load_model(name)).torque(q, [0] * len(q))[: len(q)] == pytest.approx(torque, abs=1e-3)


@pytest.mark.parametrize("side", ["right", "left"])
def test_only_an_openarm_is_taken_for_one(side):
    found = [openarm_like(load_model(name, side)) for name in ("openarm", "openarm_v2", "ume", "fr3")]
    assert found == ["openarm_v1", "openarm_v2", None, None]


def test_an_added_gripper_adds_its_mass_and_moves_the_tool():
    gripper = AddedGripper(length=0.17, width=0.1, opening=0.085, mass=0.8)
    bare, armed = load_model("xarm6"), load_model("xarm6", "right", ModelOptions(added_gripper=gripper))
    assert (armed.gripper, armed.links[-1].mass) == (6, pytest.approx(bare.links[-1].mass + 0.8))
    assert armed.tool.position[2] == pytest.approx(bare.tool.position[2] - 0.17, abs=1e-5)


def test_both_edges_agree_on_a_mounted_arm_and_the_defaults_fit_it():
    mount = {"right.description.mount_position": [0.1, 0.0, 0.5]}
    robot = load_robot_settings(None, {"right.model": "xarm6", "servo.max_velocity": 1.0} | mount)
    assert (robot.joint_count, robot.servo.max_velocity, robot.gate.max_torque[0]) == (6, (1.0,) * 6, 50)
    assert identities(robot) == identities(load_ume_settings(None, {"right.follower_model": "xarm6"} | mount))
    assert identities(robot) != identities(load_ume_settings(None, {"right.follower_model": "xarm6"}))


@pytest.mark.parametrize(
    ("overrides", "complaint"),
    [
        ({"right.model": "panda"}, "no built-in model 'panda'. Use one of fr3"),
        ({"right.model": "fr3", "right.description.tool": "x"}, "description.tool: is for a URDF"),
        ({"right.model": "fr3", "servo.max_velocity": 4.0}, "servo.max_velocity: 4 is above the model's"),
        ({"right.model": "openarm_v2", "servo.kp": 600.0}, "less than or equal to 500"),
        ({"arms": "both", "right.model": "fr3", "left.model": "fr3"}, "both arms stand in the same place"),
        ({"arms": "both", "right.model": "fr3"}, "only one arm has Damiao motors"),
    ],
)
def test_settings_that_do_not_fit_the_model_are_refused(overrides, complaint):
    with pytest.raises(InputError, match=complaint):
        identities(load_robot_settings(None, overrides))
