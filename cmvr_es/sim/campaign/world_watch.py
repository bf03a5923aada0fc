"""From the messages alone, the obstacles that it is fair to blame the robot for hitting."""

import math
from collections.abc import Callable
from typing import NamedTuple

from cmvr_es.base.proposals import Health, Obstacle, Shape, WorldState

_OLDEST_BASIS = 0.05
"""Seconds. The robot counts a lifetime from the state that the planner had seen."""


class Sighting(NamedTuple):
    obstacle: Obstacle
    since: float
    until: float


class WorldWatch:
    """An obstacle binds once its planner is seen to hold the lease, and then whoever drives until it expires.

    One that is declared while the arm moves may be too near to stop for, so it does not count.
    """

    def __init__(self) -> None:
        self.taps: list[Callable[[Sighting], None]] = []
        self._unconfirmed: dict[str, list[Sighting]] = {}
        self._binding: dict[str, Sighting] = {}

    def declared(self, session: str, world: WorldState, now: float, arm_at_rest: bool) -> None:
        fair = []
        for obstacle in world.obstacles:
            self._forget(obstacle.id)
            plain = obstacle.shape is Shape.BOX and not obstacle.path
            if arm_at_rest and plain and world.health is Health.HEALTHY:
                fair.append(
                    Sighting(obstacle, now, now + (obstacle.lifetime or world.lifetime) - _OLDEST_BASIS)
                )
        self._unconfirmed[session] = fair

    def holds_the_lease(self, session: str) -> None:
        for seen in self._unconfirmed.pop(session, ()):
            self._binding[seen.obstacle.id] = seen
            for tap in self.taps:
                tap(seen)

    def robot_restarted(self) -> None:
        self._unconfirmed.clear()
        for name in list(self._binding):
            self._forget(name)

    def _forget(self, name: str) -> None:
        if seen := self._binding.pop(name, None):
            for tap in self.taps:
                tap(seen._replace(until=-math.inf))
