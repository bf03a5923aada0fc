"""Relates the robot's clock to Trio's, from when its states arrive."""

from collections import deque

from cmvr_es.client import RobotState

_KEPT = 128
"""States: over a second's worth, and too few for the clocks to drift apart."""


class Timeline:
    """The quickest recent state is taken to have come at once, so times are late by its one-way delay."""

    def __init__(self) -> None:
        self._states: deque[RobotState] = deque(maxlen=_KEPT)
        self._offsets: deque[float] = deque(maxlen=_KEPT)
        self._offset = 0.0

    @property
    def newest(self) -> RobotState:
        return self._states[-1]

    def add(self, state: RobotState, now: float) -> None:
        self._states.append(state)
        self._offsets.append(now - state.time)
        self._offset = min(self._offsets)

    def sent_at(self, state: RobotState) -> float:
        return state.time + self._offset

    def before(self, time: float) -> RobotState:
        """The last state that was sent by then, or else the oldest."""
        return next((s for s in reversed(self._states) if self.sent_at(s) <= time), self._states[0])
