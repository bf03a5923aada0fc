"""When each cycle's frame leaves."""

from cmvr_es.base.joints import clamp
from cmvr_es.devices.ethercat.commissioning import PERIOD_NS

_AFTER_SYNC0 = PERIOD_NS // 4
"""Where in the drives' period a frame should pass them. That leaves most of the period for it to be late."""
_GAIN, _MOST_NS = 0.1, 5000
"""Of each cycle's correction. The bound keeps a late frame from shifting the beat."""


class Beat:
    """Absolute deadlines, in nanoseconds on this computer's clock, which follow the drives' clock."""

    def __init__(self, now: int) -> None:
        self._due, self._drives_time = now, 0

    def advance(self, now: int) -> int:
        """The next deadline. Those that are a whole period past are skipped, and the phase is kept."""
        self._due += PERIOD_NS * max(1, (now - self._due) // PERIOD_NS)
        return self._due

    def steer(self, drives_time: int) -> None:
        """By the distributed clock's time when the last frame passed it. Without one, that stands still."""
        if drives_time != self._drives_time:
            late = (drives_time - _AFTER_SYNC0 + PERIOD_NS // 2) % PERIOD_NS - PERIOD_NS // 2
            self._due -= round(clamp(_GAIN * late, -_MOST_NS, _MOST_NS))
        self._drives_time = drives_time
