"""Tells a planner that came after this bridge from one that outlived the last, which must restart nothing.

When it is first heard says little, since discovery can take seconds and a planner can pause. But DDS numbers
each publisher's messages, so two of them show for about how long it has been publishing.
"""

from typing import NamedTuple

import trio

from cmvr_es.client import Reason
from cmvr_es.integrations.ros.trajectories import RefusedError

_SHORTEST_PERIOD = 0.01
"""Seconds. Two proposals that come close together must not make a planner look young."""


class Publication(NamedTuple):
    number: int | None = None
    """From 1, for each publisher. None if the DDS does not say."""
    time: float = 0.0
    """Seconds on the publisher's clock."""


class NewcomerCheck:
    def __init__(self) -> None:
        self.is_over = False
        """Only the first planner is checked. After that, the bridge has seen every stop for itself."""
        self._began, self._first = trio.current_time(), Publication()

    def admits(self, publication: Publication) -> bool:
        """False if it takes one more proposal to tell. Raises `RefusedError` for an older planner."""
        (number, time), first = publication, self._first
        if not self.is_over and number and number > 1:
            if not first.number or number <= first.number:
                self._first = publication
                return False
            period = max((time - first.time) / (number - first.number), _SHORTEST_PERIOD)
            if (number - 1) * period > trio.current_time() - self._began:
                raise RefusedError(
                    Reason.NO_LEASE, "a planner was already publishing when the bridge started"
                )
        self.is_over = True
        return True
