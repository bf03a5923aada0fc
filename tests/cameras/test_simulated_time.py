import mujoco
import numpy as np
import pytest
import trio
from mcap.reader import make_reader
from mcap_protobuf.decoder import DecoderFactory

from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import RigidBody
from cmvr_es.recording.pictures import read_pictures
from cmvr_es.recording.reader import Recording
from cmvr_es.testing import open_rig

pytestmark = pytest.mark.slow

ROBOT = {"simulation.scene": "pick", "camera": [{"name": "front", "source": "sim:front", "rate_hz": 10}]}


async def test_a_planner_sees_the_cube_move(gl, autojump_clock):
    def cube(picture):
        red, green, _ = picture.rgb.astype(int).transpose(2, 0, 1)
        found = np.argwhere(red > 3 * green + 30)
        assert found.size
        return found.mean(axis=0)

    async with open_rig(robot=ROBOT) as rig, rig.planner() as robot:
        assert robot.cameras == {"front": (320, 240)}
        first = await robot.picture("front")
        assert first.captured_at == pytest.approx(trio.current_time(), abs=0.01)
        await rig.ask("robot", "reset", seed=1)
        second = await robot.picture("front", after=first)
        assert second.captured_at - first.captured_at == pytest.approx(0.1, abs=0.01)
        assert np.linalg.norm(cube(second) - cube(first)) > 3


async def test_a_stock_reader_finds_pictures_joints_and_a_true_tool_frame(gl, autojump_clock, tmp_path):
    async with open_rig(robot=ROBOT | {"simulation.scene": "empty"}, record=tmp_path) as rig:
        await rig.engage()
        await trio.sleep(1.0)
    (path,), last = tmp_path.glob("*.mcap"), {}
    with path.open("rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()])
        for schema, _, _, message in reader.iter_decoded_messages(["/camera/front", "/joints", "/tf"]):
            last[schema.name] = message
    pictures = list(read_pictures(Recording(path), "front"))
    assert np.diff([picture.time for picture in pictures]) == pytest.approx(0.1, abs=0.003)
    assert last["foxglove.CompressedImage"].data == pictures[-1].jpeg

    model, joints = load_model("openarm_right"), last["foxglove.JointStates"].joints
    assert tuple(joint.name for joint in joints) == model.joint_names
    assert max(abs(joint.position) for joint in joints[:7]) > 0.2
    poses = {"base": (np.zeros(3), np.array([1.0, 0, 0, 0]))}
    for frame in last["foxglove.FrameTransforms"].transforms:
        t, r, pose = frame.translation, frame.rotation, (np.empty(3), np.empty(4))
        mujoco.mju_mulPose(*pose, *poses[frame.parent_frame_id], [t.x, t.y, t.z], [r.w, r.x, r.y, r.z])
        poses[frame.child_frame_id] = pose
    position, quaternion = RigidBody(model).tool_pose([joint.position for joint in joints])
    assert poses["right_tool"][0] == pytest.approx(position)
    assert abs(poses["right_tool"][1] @ quaternion) == pytest.approx(1.0)
