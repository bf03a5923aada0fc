"""Collects demonstrations, exports them, trains the policy and tries it, all on simulated time.

python examples/pick/learn.py FOLDER
"""

import argparse
import subprocess
import sys
from functools import partial
from pathlib import Path

import trio
import trio.testing
from attempt import attempt
from policy import Policy, train

from cmvr_es.testing import open_rig

# A quarter of the usual rates, which is plenty for this task and saves most of the time.
ROBOT = {"simulation.scene": "pick", "servo.rate_hz": 200.0}
UME = {"loop.rate_hz": 200.0, "link.command_rate_hz": 100.0, "link.state_rate_hz": 100.0}
UNSEEN = 1000
"""The first seed that the policy is tried on."""


async def collect(folder, demonstrations):
    async with open_rig(ROBOT, UME, record=folder) as rig:
        return sum([await rig.demonstrate(seed) for seed in range(demonstrations)])


async def try_once(policy, seed):
    async with open_rig(ROBOT, UME) as rig, rig.planner() as robot:
        await rig.ask("robot", "torque-on")
        await robot.acquire()
        return await attempt(robot, policy, partial(rig.ask, "robot"), seed)


def on_simulated_time(function, *arguments):
    return trio.run(function, *arguments, clock=trio.testing.MockClock(autojump_threshold=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "folder", type=Path, help="a new folder, for the recording, the dataset and the policy"
    )
    parser.add_argument("--demonstrations", type=int, default=30)
    parser.add_argument("--trials", type=int, default=50)
    arguments = parser.parse_args()
    if (folder := arguments.folder).exists():
        parser.error(f"{folder} exists. Name a new folder.")

    done = on_simulated_time(collect, folder, arguments.demonstrations)
    print(
        f"The simulated wearer succeeded in {done} of {arguments.demonstrations} demonstrations.", flush=True
    )
    export = ["export", *folder.glob("robot-*.mcap"), "--lerobot", folder / "dataset"]
    subprocess.run([sys.executable, "-m", "cmvr_es", *export], check=True)
    train(folder / "dataset", folder / "policy.npz")
    policy = Policy(folder / "policy.npz")
    successes = sum(on_simulated_time(try_once, policy, UNSEEN + n) for n in range(arguments.trials))
    print(f"The policy succeeded on {successes} of {arguments.trials} unseen seeds.")


if __name__ == "__main__":
    main()
