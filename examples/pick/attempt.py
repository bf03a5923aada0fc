"""The policy at work, on a live robot or on simulated time alike."""

import trio
from policy import REPLANNING

RAISING = [(-0.75, 0.25, 0.0, 1.75, 0.0, 0.0, 0.0, -1.0), (-0.3, 0.45, -0.2, 1.95, 0.0, 0.0, 0.0, -1.0)]
"""From hanging, past the table's edge."""
PATIENCE = 10.0
"""Seconds."""


async def attempt(robot, policy, ask, seed):
    """Returns whether the cube ended in the bin. `ask` gives robot-edge a control command.

    The simulator says where the cube is. On a real rig, that is your perception's job.
    """
    for pose in RAISING if (await robot.state()).q[3] < 0.6 else ():
        await robot.move_to(pose, seconds=1.5)
    await robot.move_to(policy.start, seconds=1.0)
    await ask("reset", seed=seed)
    deadline = trio.current_time() + PATIENCE
    while trio.current_time() < deadline:
        scene, state = (await ask("status"))["scene"], await robot.state()
        if scene["success"]:
            break
        await robot.send(policy.chunk(state.q, scene["objects"]["cube"]), since=state)
        await trio.sleep(REPLANNING)
    await robot.stop()
    return scene["success"]
