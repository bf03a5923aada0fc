"""When the bridge may take the robot's lease. A planner that keeps publishing never restarts the arm."""

import math
from enum import StrEnum

import trio

from cmvr_es.base.proposals import rejected
from cmvr_es.client import Finding, LeaseError, Reason, Robot, RobotMode
from cmvr_es.client.errors import for_the_command_line
from cmvr_es.integrations.ros.trajectories import RefusedError

DRIVEN = (RobotMode.ALIGNING, RobotMode.FOLLOWING)
READ_ONLY = "the bridge is read-only. Start it with --allow-motion"
_HANDING_BACK = 0.5
"""Seconds after a release in which the robot's mode may still be our own doing."""


class LeaseState(StrEnum):
    READ_ONLY = "read-only"
    FREE = "free"
    """The next proposal asks for the lease."""
    HELD = "held"
    LOCKED = "locked"
    """Proposals are refused until `acquire` is called."""


class Lease:
    """It outlives sessions, and so does a lock."""

    def __init__(self, allow_motion: bool) -> None:
        self.allow_motion = allow_motion
        self.locked_by: Finding | None = None
        self.is_held = False
        """It stays true after `lock`, until `give_back` or `lose`."""
        self._locks = 0
        self._released_at = math.inf
        self._changing = trio.StrictFIFOLock()

    @property
    def state(self) -> LeaseState:
        if not self.allow_motion:
            return LeaseState.READ_ONLY
        return LeaseState.LOCKED if self.locked_by else LeaseState.HELD if self.is_held else LeaseState.FREE

    def lock(self, cause: Finding) -> None:
        """The first cause is the one that is kept."""
        self.locked_by, self._locks = self.locked_by or cause, self._locks + 1

    def check(self) -> None:
        if not self.allow_motion:
            raise RefusedError(Reason.NO_LEASE, READ_ONLY)
        if cause := self.locked_by:
            raise RefusedError(Reason.NO_LEASE, f"call the acquire service first. Before: {cause.detail}")

    async def take(self, robot: Robot, unlock: bool = False) -> None:
        """Raises `RefusedError`. A lock that comes while it waits wins, even over `unlock`."""
        locks = self._locks
        async with self._changing:
            if not (unlock and self.allow_motion):
                self.check()
            if self.locked_by and self.is_held:
                await self._release(robot)  # The stop that it was locked for is still to be sent.
            try:
                with trio.CancelScope(
                    shield=True
                ):  # Or the robot could grant a lease that we know nothing of.
                    await robot.acquire()
            except LeaseError as error:
                raise RefusedError(Reason.NO_LEASE, str(error)) from None
            self.is_held = True
            if unlock and locks == self._locks:
                self.locked_by = None
            self.check()

    async def give_back(self, robot: Robot, only_if_locked: bool = False) -> None:
        """The arm brakes and holds."""
        async with self._changing:
            if self.locked_by or not only_if_locked:
                await self._release(robot)

    def lose(self) -> None:
        if self.is_held:
            self.is_held, self._released_at = False, trio.current_time()

    def interruption(self, robot: Robot, mode: RobotMode) -> Finding | None:
        """A stop or a take-over that the bridge did not make, whether or not it held the lease just then."""
        if self._changing.locked():
            return None
        if self.is_held:
            try:
                robot.check_lease()
            except LeaseError as error:
                self.lose()
                return rejected(Reason.RELEASED, for_the_command_line(error))
        elif mode in (RobotMode.ESTOP, RobotMode.FAULT):
            return rejected(Reason.RELEASED, f"the robot stopped, in the mode {mode}")
        elif trio.current_time() > self._released_at + _HANDING_BACK:
            if mode in DRIVEN:
                return rejected(Reason.RELEASED, "another client took over")
            if mode is RobotMode.PASSIVE:
                return rejected(Reason.RELEASED, "the robot's motors were turned off")
        return None

    async def _release(self, robot: Robot) -> None:
        self.lose()
        await robot.release()
