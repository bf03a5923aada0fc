"""Plain objects with the fields of ROS's messages, and a bridge on the simulated rig.

tests/ros uses real ones.
"""

from contextlib import asynccontextmanager
from types import SimpleNamespace as Fields

import trio

from cmvr_es.base.models.loading import load_model
from cmvr_es.integrations.ros.bridge import Bridge, Options
from cmvr_es.integrations.ros.trajectories import JointNames
from cmvr_es.testing import open_rig

NOW = 1000.0
"""The ROS time at which every message arrives."""


def duration(seconds):
    return Fields(sec=int(seconds), nanosec=round(seconds % 1 * 1e9))


def trajectory(*rows, joints=("right_j4",), stamp=0.0):
    """A row is a time, and then a position for each joint."""
    points = [
        Fields(time_from_start=duration(t), positions=q, velocities=(), accelerations=()) for t, *q in rows
    ]
    return Fields(header=Fields(stamp=duration(stamp)), joint_names=joints, points=points)


def goal(*rows, path=0.0, end=0.0, grace=0.0, **fields):
    return Fields(
        trajectory=trajectory(*rows, **fields),
        path_tolerance=[Fields(name="right_j4", position=path, velocity=0.0)],
        goal_tolerance=[Fields(name="right_j4", position=end, velocity=0.0)],
        goal_time_tolerance=duration(grace),
    )


def marker(
    at=(2.0, 0.0, 0.0), size=(0.1, 0.1, 0.1), turn=(1.0, 0.0, 0.0, 0.0), frame="base_link", life=0, **rest
):
    def named(keys, values):
        return Fields(**dict(zip(keys, values, strict=True)))

    return Fields(
        header=Fields(frame_id=frame),
        pose=Fields(position=named("xyz", at), orientation=named("wxyz", turn)),
        scale=named("xyz", size),
        lifetime=duration(life),
        **{"ns": "cup", "id": 1, "type": 1, "action": 0} | rest,
    )


class Bench:
    def __init__(self, rig, nursery, options):
        self.rig, self.nursery, self.report, self.age = rig, nursery, None, None
        self.bridge = Bridge(JointNames([load_model("openarm_right", "right")]), options, self)

    def show_state(self, state, age):
        self.age = age

    def show_report(self, report):
        self.report = report

    @property
    def elbow(self):
        return self.rig.truth("robot", "right").q[3]

    async def holder(self):
        return (await self.rig.ask("robot", "status"))["lease"]

    async def keep_publishing(self):
        while True:
            self.bridge.propose(trajectory((0.5, self.elbow + 0.1)), NOW)
            await trio.sleep(0.05)

    async def stays_still(self):
        await trio.sleep(0.5)
        before = self.elbow
        await trio.sleep(0.7)
        return abs(self.elbow - before) < 0.005


@asynccontextmanager
async def bridged(robot=None, allow_motion=True, listen=2.0):
    async with open_rig(robot) as rig, trio.open_nursery() as nursery:
        await rig.ask("robot", "torque-on")
        bench = Bench(rig, nursery, Options(allow_motion))
        nursery.start_soon(bench.bridge.run, rig.planner)
        await trio.sleep(listen)
        yield bench
        nursery.cancel_scope.cancel()
