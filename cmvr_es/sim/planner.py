"""A simulated policy for the demo: it streams late chunks, makes one bad proposal, and is taken over."""

import math
import random
from collections import Counter
from typing import Any

import trio
from trio_util import periodic

from cmvr_es.base.joints import Vector, smoothstep
from cmvr_es.client import LeaseLostError, Point, Robot, RobotState, Verdict

CHUNK_PERIOD = 0.1
LATENESS = (0.05, 0.25)
"""Seconds from the state that a chunk is based on to its sending."""
_POINTS, _STEP = 10, 0.1

# The right arm's angles, in radians.
_CENTRE: Vector = (0.35, 0.45, 0.0, 1.1, 0.0, 0.0, 0.0, -0.5)
_SWING: Vector = (0.25, 0.15, 0.2, 0.35, 0.3, 0.2, 0.3, 0.25)
_INTO_TORSO: Vector = (0.0, -0.15, -1.5, 1.6, 0.0, 0.0, 0.0, -0.5)
_SWING_HZ = 0.25
_MIRROR: Vector = (-1.0, -1.0, -1.0, 1.0, -1.0, -1.0, -1.0, 1.0)


class SimulatedPlanner:
    def __init__(self, seed: int = 0) -> None:
        self.streaming = False
        self.vetoes: list[str] = []
        self.lost_lease: str | None = None
        self._blunder: trio.Event | None = None
        self._verdicts: Counter[Verdict] = Counter()
        self._lateness: list[float] = []
        self._random = random.Random(seed)

    def summary(self) -> dict[str, Any]:
        return {
            "chunks": self._verdicts.total(),
            "passed": self._verdicts[Verdict.PASS],
            "limited": self._verdicts[Verdict.LIMITED],
            "vetoes": self.vetoes,
            "late_ms": [1000.0 * pick(self._lateness) for pick in (min, max)] if self._lateness else None,
            "lost_lease": self.lost_lease,
        }

    async def blunder(self) -> None:
        """Aims the next chunk into the robot's own torso, and waits for the gate's answer."""
        self._blunder = answered = trio.Event()
        await answered.wait()

    async def run(self, robot: Robot, task_status: trio.TaskStatus[float]) -> None:
        """Reports the time at which its chunks begin, and returns when the lease is taken from it."""
        await robot.acquire()
        await robot.move_to(_for_arms(robot, _CENTRE), seconds=1.5)
        self.streaming, origin = True, (await robot.state()).time
        task_status.started(trio.current_time())
        try:
            observed, thought = trio.open_memory_channel[tuple[float, RobotState]](8)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._send_late, robot, origin, thought)
                async for _ in periodic(CHUNK_PERIOD):
                    await observed.send((trio.current_time(), await robot.state()))
        except* LeaseLostError as lost:
            self.lost_lease = str(lost.exceptions[0])

    async def _send_late(
        self, robot: Robot, origin: float, observations: trio.MemoryReceiveChannel[tuple[float, RobotState]]
    ) -> None:
        async for seen_at, state in observations:
            await trio.sleep_until(seen_at + self._random.uniform(*LATENESS))
            times = [_STEP * number for number in range(1, _POINTS + 1)]
            chunk = [_swing(robot, state.time - origin, ahead) for ahead in times]
            if (blunder := self._blunder) is not None:
                self._blunder, chunk = None, [Point(2.0, _for_arms(robot, _INTO_TORSO))]
            late = trio.current_time() - seen_at
            gate = (await robot.send(chunk, since=state)).gate
            self._lateness = [min([late, *self._lateness]), max([late, *self._lateness])]
            self._verdicts[gate.verdict] += 1
            if not gate.accepted:
                self.vetoes.append(f"{gate.reason}: {gate.detail}")
            if blunder is not None:
                blunder.set()


def _swing(robot: Robot, elapsed: float, ahead: float) -> Point:
    time, rate = elapsed + ahead, math.tau * _SWING_HZ
    size, growth = smoothstep(time - 0.5)
    waves = [(math.sin(rate * time + 2.4 * j), rate * math.cos(rate * time + 2.4 * j)) for j in range(8)]
    q = tuple(centre + size * swing * x for centre, swing, (x, _) in zip(_CENTRE, _SWING, waves, strict=True))
    dq = tuple(swing * (growth * x + size * v) for swing, (x, v) in zip(_SWING, waves, strict=True))
    return Point(ahead, _for_arms(robot, q), _for_arms(robot, dq))


def _for_arms(robot: Robot, right: Vector) -> Vector:
    left = tuple(sign * x for sign, x in zip(_MIRROR, right, strict=True))
    return tuple(x for arm in robot.arms for x in (right if arm == "right" else left))
