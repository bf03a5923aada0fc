"""A simulated wearer who puts the cube in the bin. They watch the robot, and move only their own arm."""

import math
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import numpy as np
import trio

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.joints import Vector
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import Array
from cmvr_es.base.proposals import Pose
from cmvr_es.client.kinematics import Kinematics
from cmvr_es.sim.posing import wearer_pose

Ask = Callable[..., Awaitable[dict[str, Any]]]
"""Takes an edge's name, a control command and its keys, and gives the control socket's answer."""

TASK = "put the cube in the bin"
_HANGING = 0.6
"""Radians of the robot's elbow, under which its hand is below the table."""
_GRIP, _TILT = 3.0, 0.75
"""How firmly they hold their arm; and radians of the fingers from straight down."""
_ABOVE, _CARRIED, _RELEASED = 0.09, 0.11, 0.045
"""Metres over the cube, and twice over the bin's middle."""
_SQUEEZE = 0.1
"""Radians past the robot's closed gripper."""
_RAISING = ((0.0, 0.25, 0.0, 0.2), (-0.75, 0.25, 0.0, 1.75), (-0.3, 0.45, -0.2, 1.95))
"""A right arm's shoulder and elbow, on the way up past the table's edge."""


def can_pick(follower: ArmModel) -> ArmModel:
    if not (follower.shoulder and follower.gripper):
        raise InputError("the simulated wearer can pick only with an arm like their own, such as openarm_v1.")
    return follower


class Picker:
    def __init__(self, ask: Ask, follower: ArmModel) -> None:
        self._ask, self._follower, self._side = ask, can_pick(follower), follower.side
        self._leader, self._kinematics = load_model(f"ume_{follower.side}"), Kinematics(follower)
        self._open = follower.lower[-1]
        mirror = 1.0 if follower.side == "right" else -1.0
        self._raising = [
            (mirror * a, mirror * b, mirror * c, d, 0.0, 0.0, 0.0, self._open) for a, b, c, d in _RAISING
        ]

    async def engage(self) -> None:
        """Both edges must have torque. It ends where each episode begins."""
        arm = (await self._must("robot", "status"))["arms"][self._side]
        is_hanging = arm["q"][3] < _HANGING
        # They first take the robot's pose, so that it need not cross the table to reach theirs.
        await self._move(self._raising[0] if is_hanging else tuple(arm["q"]), 0.8)
        await self._must("ume", "engage")
        while (status := await self._must("ume", "status"))["mode"] != "engaged":
            if status["mode"] != "aligning":
                raise CmvrError(f"the wearer could not engage: {status['reason']}")
            await trio.sleep(0.05)
        for pose in self._raising[1:] if is_hanging else ():
            await self._move(pose, 0.8)
        await self.withdraw()

    async def episode(self, seed: int, task: str, recorded_at: Sequence[str]) -> bool:
        """Lays the scene out, and does it once. The edges that are named mark it in their recordings."""
        await self._must("robot", "reset", seed=seed)
        for edge in recorded_at:
            await self._must(edge, "episode-start", task=task)
        success = await self.pick_and_place()
        for edge in recorded_at:
            await self._must(edge, "episode-stop", success=success)
        await self.withdraw()
        return success

    async def withdraw(self) -> None:
        """To where each episode begins."""
        goal = np.array((await self._scene())["goal"])
        await self._reach(goal * (1.0, 0.7, 1.0) + (-0.03, 0.0, 0.16), self._open, 0.7)

    async def pick_and_place(self) -> bool:
        """Returns whether the scene says that it is done."""
        scene = await self._scene()
        (x, y, z, w, _, _, sine), goal = next(iter(scene["objects"].values())), np.array(scene["goal"])
        cube, yaw = np.array([x, y, z]), math.remainder(2.0 * math.atan2(sine, w), math.pi / 2.0)
        back = _ABOVE * np.array([-0.4, 0.0, 1.0])
        await self._reach(cube + back, self._open, 0.9, yaw)
        await self._reach(cube, self._open, 0.7, yaw)
        await self._reach(cube, _SQUEEZE, 0.6, yaw)
        await self._reach(cube + back, _SQUEEZE, 0.5, yaw)
        await self._reach(np.add(goal, (0.0, 0.0, _CARRIED)), _SQUEEZE, 0.8)
        await self._reach(np.add(goal, (0.0, 0.0, _RELEASED)), _SQUEEZE, 0.4)
        await self._reach(np.add(goal, (0.0, 0.0, _RELEASED)), self._open, 0.4)
        await self._reach(np.add(goal, (-0.02, 0.0, _CARRIED)), self._open, 0.5)
        return bool((await self._scene())["success"])

    async def _scene(self) -> dict[str, Any]:
        if not (scene := (await self._ask("robot", "status")).get("scene")) or not scene["goal"]:
            raise InputError('there is nothing to pick. Set simulation.scene = "pick" at the robot.')
        return dict(scene)

    async def _reach(self, position: Array, gripper: float, seconds: float, yaw: float = 0.0) -> None:
        c, s, cy, sy = math.cos(_TILT / 2), -math.sin(_TILT / 2), math.cos(yaw / 2), math.sin(yaw / 2)
        goal = Pose(tuple(position.tolist()), (cy * c, -sy * s, cy * s, sy * c))
        await self._move((*self._kinematics.solve(goal, self._raising[-1])[:-1], gripper), seconds)

    async def _move(self, q: Vector, seconds: float) -> None:
        pose = wearer_pose(self._leader, self._follower, q)
        await self._must("ume", "wear", arm=self._side, q=pose, seconds=seconds, grip=_GRIP)
        await trio.sleep(seconds)

    async def _must(self, edge: str, command: str, **keys: Any) -> dict[str, Any]:
        if not (answer := await self._ask(edge, command, **keys))["ok"]:
            raise CmvrError(f"{edge}-edge refused {command}: {answer['error']}")
        return answer
