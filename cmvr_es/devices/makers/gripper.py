"""A maker's gripper. Its calls take from milliseconds to a second, so it has a process of its own."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from multiprocessing.connection import Connection
from typing import NamedTuple, Protocol

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.pacing import set_priority
from cmvr_es.devices.child import STARTING, Child

_PERIOD, _PATIENCE = 0.02, 5.0
"""Seconds: the least between two exchanges, and the most that one may take."""


class Grip(NamedTuple):
    opening: float
    """From 0, closed, to 1."""
    squeeze: float
    """The share of its strength with which to hold whatever is in the way."""


class Gripper(Protocol):
    def exchange(self, grip: Grip | None) -> float:
        """Returns the opening, or raises `CmvrError`. With None it starts nothing, and keeps its hold."""

    def close(self) -> None: ...


OpenGripper = Callable[[], Gripper]


class GripperProcess:
    """A `Gripper` that never blocks once it is open. It gives the newest opening that is known."""

    def __init__(self, open_gripper: OpenGripper) -> None:
        self._child = Child("the gripper", partial(_serve, open_gripper))
        try:
            self._opening: float = self._child.receive(STARTING)
        except CmvrError:
            self.close()
            raise
        self._asked_at, self._is_waiting = 0.0, False

    def exchange(self, grip: Grip | None) -> float:
        now = time.monotonic()
        if now - self._asked_at < _PERIOD:
            return self._opening
        if self._is_waiting and (self._child.pipe.poll() or now - self._asked_at > _PATIENCE):
            self._opening, self._is_waiting = self._child.receive(0.0), False
        if not self._is_waiting:  # One at a time, so that no old grip waits in a queue.
            self._child.send(grip)
            self._asked_at, self._is_waiting = now, True
        return self._opening

    def close(self) -> None:
        self._child.close()


def _serve(open_gripper: OpenGripper, pipe: Connection) -> None:
    set_priority(0)  # libfranka raises its caller's, and children inherit that.
    with closing(open_gripper()) as gripper:
        pipe.send(gripper.exchange(None))
        while True:
            pipe.send(gripper.exchange(pipe.recv()))
