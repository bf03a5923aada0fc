"""A teleoperator's session: turns a leader's targets into the quick, expiring commands that a robot needs."""

import math

import numpy as np
import trio

from cmvr_es.base.joints import Vector
from cmvr_es.base.messages import Command, Heartbeat, Release
from cmvr_es.client.link import Link
from cmvr_es.wire.session import ClientSession

_COMMAND_PERIOD, _HEARTBEAT_PERIOD = 0.005, 0.02
_VALID_FOR = 0.2
"""Seconds: the most that any robot allows, so that its own `link.max_valid_for_ms` decides."""
_LONGEST_GLIDE = 0.05
_FRESH = 0.05
"""Seconds by which the robot's answers may be later than usual."""


class _Glide:
    """Joins targets by straight lines, one target late, so that it never runs ahead of the leader."""

    def __init__(self, now: float, q: Vector) -> None:
        self.given_at, self._seconds = now, _LONGEST_GLIDE
        self._start = self._end = np.array(q)

    def aim(self, now: float, q: Vector) -> None:
        self._start, self._end = np.array(self.command(now).q), np.array(q)
        # Averaged, or two targets that came close together would look like a very fast leader.
        interval = min(max(now - self.given_at, _COMMAND_PERIOD), _LONGEST_GLIDE)
        self._seconds += 0.2 * (interval - self._seconds)
        self.given_at = now

    def command(self, now: float) -> Command:
        share, span = min((now - self.given_at) / self._seconds, 1.0), self._end - self._start
        is_moving = now - self.given_at < self._seconds + _COMMAND_PERIOD  # A leader's timing jitters.
        dq = span / self._seconds * is_moving
        return Command(_VALID_FOR, tuple((self._start + share * span).tolist()), tuple(dq.tolist()))


class LeaderLink(Link):
    def __init__(self, session: ClientSession, think_timeout: float) -> None:
        """Here `think_timeout` is how long a target lasts. Then the lease ends, and the session stays."""
        super().__init__(session, math.inf)
        self._lifetime = think_timeout
        self._glide, self._is_engaging = _Glide(-math.inf, ()), False

    @property
    def is_fresh(self) -> bool:
        """Whether the robot has lately answered what was sent to it."""
        sequences = self._session.sequences
        return sequences.held_up(sequences.unanswered_for(trio.current_time())) < _FRESH

    async def engage(self, q: Vector) -> None:
        await self.release("it engages afresh")
        self._glide = _Glide(trio.current_time(), q)
        self._is_engaging = True  # The caller can send nothing while it waits here.
        try:
            await self.acquire()
        finally:
            self._glide.given_at, self._is_engaging = trio.current_time(), False

    async def aim(self, q: Vector) -> None:
        await self._expire()  # A caller that held up Trio gets here before `_beat` does.
        self.check_lease()
        self._glide.aim(trio.current_time(), q)
        await trio.lowlevel.checkpoint()

    async def abandon(self, reason: str) -> None:
        """Gives up the lease at once, as if the robot had taken it."""
        if self.has_lease:
            self._released = reason
            with trio.CancelScope(shield=True):
                await self.send(Release(reason))

    async def _expire(self) -> None:
        if not self._is_engaging and trio.current_time() - self._glide.given_at > self._lifetime:
            await self.abandon(f"no target came for {self._lifetime * 1000:g} ms")

    async def _beat(self) -> None:
        while True:
            await self._expire()
            now = trio.current_time()
            if self.has_lease or now - self._beat_at >= _HEARTBEAT_PERIOD:
                self._starved |= self._is_overdue()
                self._beat_at = now
                await self.send(self._glide.command(now) if self.has_lease else Heartbeat())
            await trio.sleep_until(now + _COMMAND_PERIOD)
