"""Runs the policy on a live robot-edge, through its Safety Gate, until a person takes over.

    python examples/pick/run.py POLICY.npz SOCKET

SOCKET is robot-edge's control socket. Each attempt is marked as an episode, if the edge is recording.
"""

import itertools
import json
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio
from attempt import attempt
from policy import Policy

from cmvr_es.client import CmvrError, LeaseLostError, open_robot

SETTINGS = Path(__file__).with_name("robot.toml")


async def ask(socket, command, **keys):
    async with await trio.open_unix_socket(socket) as stream:
        await stream.send_all(json.dumps({"command": command, **keys}).encode() + b"\n")
        line = b""
        while not line.endswith(b"\n") and (more := await stream.receive_some()):
            line += more
    return json.loads(line)


async def main(path, socket):
    policy = Policy(path)
    async with open_robot(settings=SETTINGS) as robot:
        await robot.acquire()
        for seed in itertools.count(1000):
            await ask(socket, "episode-start", task="put the cube in the bin")
            try:
                success = await attempt(robot, policy, partial(ask, socket), seed)
            except LeaseLostError:
                print("The policy has lost the robot, whose panel says why. End the episode there.")
                break
            await ask(socket, "episode-stop", success=success)
            print(f"Seed {seed}: {'in the bin' if success else 'failed'}.", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        with suppress(KeyboardInterrupt):
            trio.run(main, *sys.argv[1:])
    except (CmvrError, OSError) as error:
        sys.exit(str(error))
