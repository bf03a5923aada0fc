import subprocess

import pytest
import trio

from cmvr_es.integrations.ros.newcomer import NewcomerCheck, Publication
from cmvr_es.integrations.ros.trajectories import RefusedError

SLOW_PLANNER = """
import sys, rclpy
from builtin_interfaces.msg import Duration
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

rclpy.init()
node = rclpy.create_node("slow_planner")
outlet = node.create_publisher(JointTrajectory, "action_proposal", 1)
point = JointTrajectoryPoint(positions=[0.3], time_from_start=Duration(sec=1))
for _ in sys.stdin:
    outlet.publish(JointTrajectory(joint_names=["right_j1"], points=[point]))
    print("published to", outlet.get_subscription_count(), flush=True)
"""


async def test_a_new_planner_whose_first_proposals_were_missed_loses_one_more(autojump_clock):
    check = NewcomerCheck()
    await trio.sleep(2.0)
    assert [check.admits(Publication(n, n / 10)) for n in (4, 5, 6)] == [False, True, True]


async def test_a_slow_planner_is_known_to_be_old_by_its_pace(autojump_clock):
    check = NewcomerCheck()
    await trio.sleep(5.0)
    assert not check.admits(Publication(4, 100.0))
    with pytest.raises(RefusedError, match="already publishing"):
        check.admits(Publication(5, 103.0))


@pytest.mark.slow
def test_a_planner_that_is_older_than_the_bridge_moves_nothing_however_late_it_is_heard(
    lab, robot, start_bridge
):
    def publish():
        planner.popen.stdin.write(b"\n")

    start = robot.status()["arms"]["right"]["q"]
    planner = lab.run(python=["-c", SLOW_PLANNER], stdin=subprocess.PIPE, bufsize=0)
    planner.popen.stdin.write(b"\n" * 3000)  # Half a minute's proposals to the last bridge.
    planner.wait_for(lambda: planner.log.count("published") == 3000)
    bridge = start_bridge("--allow-motion")
    bridge.logs("holding (lease: free)")

    bridge.wait_for(lambda: publish() or "lease: locked" in bridge.log or "lease: held" in bridge.log)
    assert "already publishing" in bridge.log
    assert robot.status()["mode"] == "holding"
    assert robot.status()["arms"]["right"]["q"] == pytest.approx(start, abs=0.02)
