import numpy as np

from cmvr_es.algorithms.collision import PathChecker
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.proposals import Reason, Verdict
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.client.trajectories.checking import Checker
from cmvr_es.client.trajectories.reading import read_trajectory

SETTINGS = load_robot_settings(None, {"arms": "both"})
REASONS = {"arm_in_column": Reason.TORSO, "arm_in_arm": Reason.OTHER_ARM}
VERDICTS = {
    "pass": {Verdict.PASS},
    "rejected": {Verdict.REJECTED},
    "too": {Verdict.LIMITED, Verdict.REJECTED},
}


def test_every_pose_is_clear_or_collides_as_the_meshes_do(cases):
    clearance = PathChecker([load_model("openarm_right"), load_model("openarm_left")], SETTINGS.gate)
    for case in cases("collision"):
        gripper = time = 0.0
        pose = np.array([*case["given"]["right"], gripper, *case["given"]["left"], gripper, time])
        found = {finding.reason for finding in clearance.intrusions(pose)}
        assert not found if case["expect"] == "clear" else REASONS[case["expect"]] in found, case


def test_every_trajectory_gets_the_verdict_in_its_name(reference_dir):
    checker, paths = Checker(SETTINGS), sorted((reference_dir / "trajectories").glob("*.csv"))
    assert paths
    for path in paths:
        checked = checker.check(read_trajectory(path, checker.joints))
        assert checked.verdict in VERDICTS[path.name.split("-")[0]], (path.name, checked.reasons)
        assert (checked.spline is None) == (checked.verdict is Verdict.REJECTED)
