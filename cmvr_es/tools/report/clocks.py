"""Relates the robot's clock to the exoskeleton's through echoed sequences. No calendar is trusted.

A state says when it left, on the robot's clock. That was after the frame that it echoes was sent, and before
it arrived, both known on the exoskeleton's clock. The quickest such exchange in each while pins the offset.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from cmvr_es.base.models.rigid_body import Array

_FIRST_WINDOW = 5.0
"""Seconds. Two crystals drift apart by well under a millisecond in this time."""
_MOST_ANCHORS = 2048


class Anchor(NamedTuple):
    error: float
    """Seconds, either way."""
    session: str
    robot_time: float
    ume_time: float


class Anchors:
    def __init__(self) -> None:
        self._best: dict[tuple[str, float], Anchor] = {}
        self._window = _FIRST_WINDOW

    def see(self, session: str, asked_at: float, robot_time: float, answered_at: float) -> None:
        error = (answered_at - asked_at) / 2.0
        self._keep(Anchor(error, session, robot_time, asked_at + error))
        if len(self._best) > _MOST_ANCHORS:
            # With more sessions than room, wider windows alone would not make any.
            anchors, self._best = list(self._best.values())[::2], {}
            self._window *= 2.0
            for anchor in anchors:
                self._keep(anchor)

    def within(self, sessions: Collection[str]) -> list[Anchor]:
        """Other sessions may have been with another robot, or with this one before a reboot."""
        return [anchor for anchor in self._best.values() if anchor.session in sessions]

    def _keep(self, anchor: Anchor) -> None:
        key = (anchor.session, anchor.ume_time // self._window)
        self._best[key] = min(anchor, self._best.get(key, anchor))


class Clock:
    """Turns one edge's times into the report's: seconds since the first tick of either file."""

    def __init__(self, anchors: Sequence[Anchor] = ()) -> None:
        """Without anchors, the edge's clock is the one that the report runs on."""
        self.zero = 0.0
        usual = float(np.median([anchor.error for anchor in anchors])) if anchors else 0.0
        good = sorted((a for a in anchors if a.error <= 2.0 * usual), key=lambda anchor: anchor.robot_time)
        self.error = max((anchor.error for anchor in good), default=0.0)
        self._times = np.array([anchor.robot_time for anchor in good] or [0.0])
        self._offsets = np.array([anchor.ume_time - anchor.robot_time for anchor in good] or [0.0])

    def __call__(self, time: float) -> float:
        return time + float(np.interp(time, self._times, self._offsets)) - self.zero

    def each(self, times: Array) -> Array:
        offsets: Array = np.interp(times, self._times, self._offsets)
        return times + offsets - self.zero
