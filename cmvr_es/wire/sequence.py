"""The rules of a session that both ends apply: order, true age, the watchdog and the message rate."""

import math
from collections import deque

from cmvr_es.base.errors import ProtocolError

CONGESTED = 0.01
"""Seconds. While frames are held up for longer than this, cyclic ones are sent no more often than this."""
_REMEMBERED_SENDS = 2048
_BASELINE_DRIFT = 0.05
"""Seconds per second by which the usual round trip may be learned to have grown."""


class SequenceTracker:
    """Numbers what we send, checks what we receive, and measures age through the peer's echo.

    TCP can deliver old messages in a burst, and they would look fresh by their arrival time. But a message
    cannot have been made before we sent the frame that it echoes, which bounds its age on our own clock.
    """

    def __init__(self) -> None:
        self.sent = 0
        self.heard = 0
        self.acknowledged = 0
        self.round_trip = 0.0
        """Seconds, as of the last message that echoed something new."""
        self._sent_at: deque[float] = deque(maxlen=_REMEMBERED_SENDS)
        self._usual = math.inf
        self._usual_at = 0.0

    def stamp(self, now: float) -> tuple[int, int]:
        """The sequence and echo for a message that is sent now."""
        self.sent += 1
        self._sent_at.append(now)
        return self.sent, self.heard

    def accept(self, now: float, sequence: int, echo: int) -> float:
        """Returns an upper bound on the message's age, in seconds."""
        if sequence <= self.heard:
            raise ProtocolError(f"sequence {sequence} came after {self.heard}; it must strictly increase")
        if not self.acknowledged <= echo <= self.sent:
            raise ProtocolError(f"echo {echo} is impossible; expected {self.acknowledged} to {self.sent}")
        self.heard = sequence
        age = self._since_sending(now, echo)
        if echo > self.acknowledged:
            self.acknowledged, self.round_trip = echo, age
            self._usual = min(age, self._usual + _BASELINE_DRIFT * (now - self._usual_at))
            self._usual_at = now
        return age

    def held_up(self, age: float) -> float:
        """How much longer than usual a message of this age was on its way."""
        return max(0.0, age - self._usual)

    def unanswered_for(self, now: float) -> float:
        """The age of the oldest message that the peer has not echoed."""
        return self._since_sending(now, self.acknowledged + 1) if self.acknowledged < self.sent else 0.0

    def sent_at(self, sequence: int) -> float | None:
        """None for a message that was never sent, or too long ago."""
        back = self.sent - sequence + 1
        return self._sent_at[-back] if 1 <= back <= len(self._sent_at) else None

    def _since_sending(self, now: float, sequence: int) -> float:
        return math.inf if (sent_at := self.sent_at(sequence)) is None else now - sent_at


class Watchdog:
    """Expires when it has gone unfed for `timeout` seconds, and then stays expired."""

    def __init__(self, now: float, timeout: float) -> None:
        self.timeout = timeout
        self.deadline = now + timeout

    def expired(self, now: float) -> bool:
        return now >= self.deadline

    def feed(self, now: float) -> None:
        if not self.expired(now):
            self.deadline = now + self.timeout


class RateLimit:
    """A token bucket."""

    def __init__(self, now: float, per_second: float, burst: float) -> None:
        self._per_second, self._burst = per_second, burst
        self._tokens, self._filled_at = burst, now

    def allows(self, now: float, cost: float = 1.0) -> bool:
        self._tokens = min(self._burst, self._tokens + (now - self._filled_at) * self._per_second)
        self._filled_at = now
        if self._tokens < cost:
            return False
        self._tokens -= cost
        return True
