"""The bridge without ROS: keeps a session with the robot, and decides what reaches it.

All in Trio's thread.
"""

import math
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any, NamedTuple, Protocol

import trio

from cmvr_es.base.proposals import MAX_POINTS, PASSED, rejected
from cmvr_es.client import (
    CmvrError,
    Finding,
    InputError,
    LeaseError,
    LinkError,
    Reason,
    Robot,
    RobotMode,
    RobotState,
    Status,
    Verdict,
    WorldState,
)
from cmvr_es.client.errors import for_the_command_line
from cmvr_es.integrations.ros.goals import Feedback, Goal, Result
from cmvr_es.integrations.ros.lease import DRIVEN, READ_ONLY, Lease
from cmvr_es.integrations.ros.newcomer import NewcomerCheck, Publication
from cmvr_es.integrations.ros.report import Report
from cmvr_es.integrations.ros.timeline import Timeline
from cmvr_es.integrations.ros.trajectories import Code, JointNames, RefusedError, Trajectory, read_trajectory
from cmvr_es.integrations.ros.world import World
from cmvr_es.wire.sequence import RateLimit

FLOOD_RATE, _FLOOD_BURST = 200.0, 50.0
"""Proposals a second, which is twice what a planner may send; and how many may come at once."""
_BUDGET = 1200.0
"""Of the 2,000 messages a second after which the robot ends a session. The rest is for the world state."""
_WORLD_LIFETIME, _WORLD_REFRESH, _WORLD_GAP = 1.0, 0.25, 0.1
"""Seconds. The robot cannot delete an obstacle, so each is sent with a short life, again and again."""
_LISTENING = 1.5
"""Seconds for which a new bridge is silent. Whatever proposes by then has outlived an earlier one."""
_RETRY, _REPORT_PERIOD, _BRAKING = 0.5, 0.1, 3.0
_UNREMARKABLE = (Reason.SUPERSEDED, Reason.RELEASED)
_UNNUMBERED = Publication()
_SKIPPED = "this proposal was skipped, since the bridge missed the planner's earlier ones. Publish again"


class Options(NamedTuple):
    """Each is a parameter of the node."""

    allow_motion: bool = False
    idle_timeout: float = 1.0
    stamp_tolerance: float = 0.5
    world_frame: str = ""


class Outputs(Protocol):
    def show_state(self, state: RobotState, age: float) -> None:
        """It was measured `age` seconds ago."""

    def show_report(self, report: Report) -> None: ...


class Bridge:
    def __init__(self, names: JointNames, options: Options, outputs: Outputs) -> None:
        self._names, self._options, self._outputs = names, options, outputs
        self._lease, self._world, self._timeline = (
            Lease(options.allow_motion),
            World(options.world_frame),
            Timeline(),
        )
        self._robot: Robot | None = None
        self._status: Status | None = None
        self._link_problem, self._finding, self._sequence = "connecting", PASSED, 0
        self._newest: tuple[Trajectory, float] | None = None
        """The one proposal that waits to be sent, and when it arrived."""
        self._arrived = trio.lowlevel.ParkingLot()
        self._flood = RateLimit(trio.current_time(), FLOOD_RATE, _FLOOD_BURST)
        self._goal: tuple[trio.CancelScope, list[Finding]] | None = None
        """The newest goal's scope, and a place for why it was cancelled."""
        self._newcomer = NewcomerCheck()
        self._goal_turn = trio.StrictFIFOLock()
        self._motions, self._active_at = 0, -math.inf
        self._world_sent, self._world_sent_at = 0, -math.inf
        self._silent_until = trio.current_time() + _LISTENING * options.allow_motion
        self._has_tried = trio.Event()
        """The first attempt to connect is over. Calls that come sooner wait for it."""

    async def run(self, connect: Callable[[], AbstractAsyncContextManager[Robot]]) -> None:
        """Reconnects for ever."""
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._report_regularly)
            while True:
                try:
                    async with connect() as robot:
                        await self._serve(robot)
                except* LinkError as errors:
                    self._link_problem = for_the_command_line(errors.exceptions[0])
                self._has_tried.set()
                if self._robot:
                    self._robot = self._status = None
                    self._lease.lose()
                    self._halt(rejected(Reason.HEARTBEAT, f"the link was lost: {self._link_problem}"))
                await trio.sleep(_RETRY)

    def propose(self, message: Any, now: float, publication: Publication = _UNNUMBERED) -> None:
        """Takes a JointTrajectory that arrived at the ROS time `now`. One that is unusable stops the arm."""
        if not self._options.allow_motion:
            return self._say(rejected(Reason.NO_LEASE, READ_ONLY))
        try:
            if not self._flood.allows(trio.current_time()):
                detail = (
                    f"proposals came at over {FLOOD_RATE:g} Hz, which is a flood. Publish at up to 100 Hz"
                )
                raise RefusedError(Reason.TOO_LARGE, detail, bound=FLOOD_RATE)
            if trio.current_time() < self._silent_until and not self._lease.is_held:
                raise RefusedError(
                    Reason.NO_LEASE, "a planner was already publishing when the bridge started"
                )
            if not message.points:
                raise RefusedError(Reason.RELEASED, "an empty trajectory stopped the arm")
            if (count := len(message.points)) > MAX_POINTS:
                detail = f"it has {count} points, and the limit is {MAX_POINTS}. Send it as an action goal"
                raise RefusedError(Reason.TOO_LARGE, detail, "", count, MAX_POINTS)
            trajectory = read_trajectory(message, self._names, now, self._options.stamp_tolerance)
            if self._lease.locked_by:
                return None
            self._connected()
            if not self._newcomer.admits(publication):
                return self._say(rejected(Reason.NO_LEASE, _SKIPPED))
        except RefusedError as error:
            return self._halt(error.finding)
        self._end_goal(rejected(Reason.SUPERSEDED, "a proposal came on the topic"))
        self._newest, self._active_at = (trajectory, trio.current_time()), trio.current_time()
        self._arrived.unpark()
        return None

    def see(self, markers: Iterable[Any]) -> None:
        self._world.update(markers, trio.current_time())
        if problem := self._world.problem(trio.current_time()):
            (self._halt if self._lease.is_held else self._say)(problem)

    async def follow(self, request: Any, now: float, tell: Callable[[Feedback], None]) -> Result:
        """Runs a FollowJointTrajectory goal in place of any other motion. Cancelling it stops the arm."""
        await self._has_tried.wait()
        try:
            goal = Goal(request, self._names, now, self._options.stamp_tolerance)
            self._lease.check()
            robot = self._connected()
        except RefusedError as error:
            self._say(error.finding)
            return Result(error.code, error.finding)
        self._end_goal(rejected(Reason.SUPERSEDED, "a newer goal came"))
        self._newest, self._motions = None, self._motions + 1
        scope, causes = self._goal = trio.CancelScope(), []
        try:
            with scope:
                async with self._goal_turn:
                    result = await self._run_goal(robot, goal, tell)
                    self._say(result.finding)
                    return result
            return goal.ended_by(causes[0])
        finally:
            self._motions, self._active_at = self._motions - 1, trio.current_time()

    async def acquire(self) -> str:
        """Like the other services, it returns what it did or raises `CmvrError`."""
        await self._has_tried.wait()
        if self._options.allow_motion and (problem := self._world.problem(trio.current_time())):
            raise CmvrError(problem.detail)
        self._active_at = trio.current_time()
        await self._lease.take(self._connected(), unlock=True)
        self._newcomer.is_over = True
        self._active_at = trio.current_time()
        self._say(PASSED)
        return "the bridge holds the lease"

    async def release(self) -> str:
        if not self._options.allow_motion:
            raise CmvrError(READ_ONLY)
        self._halt(rejected(Reason.RELEASED, "the release service was called"))
        await self._lease.give_back(self._connected())
        return "the bridge does not hold the lease"

    async def stop(self) -> str:
        self._halt(rejected(Reason.RELEASED, "the stop service was called"))
        await self._has_tried.wait()
        robot, was_ours = self._connected(), self._lease.is_held
        await self._lease.give_back(robot)
        state = await robot.state()
        for _ in range(3):  # Until the mode shows any release of our own.
            state = await robot.state(after=state)
        if state.mode in DRIVEN and not was_ours:
            await robot.estop("the ROS stop service was called")
            return (
                "another client was driving, so the robot's software stop is latched. Clear it at the robot"
            )
        with trio.move_on_after(_BRAKING):
            while state.mode in (*DRIVEN, RobotMode.STOPPING):
                state = await robot.state(after=state)
            return "the arm is at rest"
        raise CmvrError(f"the robot is still {state.mode} after {_BRAKING:g} s: use the physical stop")

    async def estop(self) -> str:
        self._halt(rejected(Reason.RELEASED, "the estop service was called"))
        await self._has_tried.wait()
        await self._connected().estop("the ROS estop service was called")
        return "the robot's software stop is latched. It is no physical emergency stop"

    def _connected(self) -> Robot:
        if not self._robot:
            raise RefusedError(Reason.NO_LEASE, f"the bridge had no link to the robot ({self._link_problem})")
        return self._robot

    async def _serve(self, robot: Robot) -> None:
        self._timeline = Timeline()
        self._timeline.add(await robot.state(), trio.current_time())
        self._robot, self._status = robot, await robot.status()
        self._link_problem, self._world_sent, self._sequence = "", 0, 0
        self._has_tried.set()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._send_next, robot, nursery)
            nursery.start_soon(self._supervise, robot)
            state = None
            while True:
                state, now = await robot.state(after=state), trio.current_time()
                self._timeline.add(state, now)
                if now >= self._silent_until:
                    self._outputs.show_state(state, now - self._timeline.sent_at(state) + state.age)
                self._status = await robot.status()
                if cause := self._lease.interruption(robot, state.mode):
                    self._halt(cause)

    async def _supervise(self, robot: Robot) -> None:
        """Gives the lease back when it should, and keeps the robot's obstacles alive meanwhile."""
        state = None
        while True:
            state, now = await robot.state(after=state), trio.current_time()
            if not self._lease.is_held:
                continue
            if problem := self._world.problem(now):
                self._halt(problem)
            if self._lease.locked_by:
                await self._lease.give_back(robot, only_if_locked=True)
            elif not self._motions and now - self._active_at > self._options.idle_timeout:
                if self._finding.accepted:  # A veto is of more use to whoever asks why the arm stands still.
                    detail = f"no proposal came for {self._options.idle_timeout:g} s, so the lease is free"
                    self._say(Finding(Verdict.TIMEOUT, Reason.HEARTBEAT, detail))
                await self._lease.give_back(robot)
            elif now - self._world_sent_at >= _WORLD_GAP and (world := self._world_if_due()):
                await robot.update_world(world)

    async def _send_next(self, robot: Robot, nursery: trio.Nursery, free_at: float = -math.inf) -> None:
        """Sends one proposal, and leaves the next to a new task, which need not wait for this answer."""
        await trio.sleep_until(free_at)
        while not (newest := await self._take_proposal(robot)):
            pass
        obstacles = 0 if self._world.messages == self._world_sent else len(self._world.obstacles())
        cost = newest[0].cost(len(self._names.ours), obstacles)
        free_at = max(free_at, trio.current_time() - 0.25) + cost / _BUDGET
        nursery.start_soon(self._send_next, robot, nursery, free_at)
        await self._send(robot, *newest)

    async def _take_proposal(self, robot: Robot) -> tuple[Trajectory, float] | None:
        """Waits for one, and for the lease. None if a stop came meanwhile."""
        while not self._newest:
            await self._arrived.park()
        if self._goal_turn.locked():
            async with self._goal_turn:  # The goal's stop must go first.
                pass
        try:
            await self._take_lease(robot)
        except RefusedError as error:
            self._halt(error.finding)
        newest, self._newest = self._newest, None
        return newest

    async def _send(self, robot: Robot, trajectory: Trajectory, arrived_at: float) -> None:
        self._motions += 1
        try:
            since, delay = None, 0.0
            # From rest, a first point at time zero is where to start, and the robot must see it as such.
            if trajectory.age is not None and (trajectory.points[0].time or self._motions > 1):
                since = self._timeline.before(start := arrived_at - trajectory.age)
                delay = start - self._timeline.sent_at(since)
            points = trajectory.filled(self._timeline.newest.reference, delay)
            answer = await robot.send(points, since=since, world=self._world_if_due())
            self._sequence = max(self._sequence, answer.sequence)
            if answer.gate.reason is Reason.MALFORMED:
                self._halt(answer.gate)
            elif answer.gate.reason not in _UNREMARKABLE:
                self._say(answer.gate, always=True)
            if answer.gate.accepted:
                outcome = await robot.wait()
                if not outcome.completed and outcome.findings[-1].reason not in _UNREMARKABLE:
                    self._say(outcome.findings[-1])
        except LeaseError:
            pass  # The next state shows why.
        finally:
            self._motions -= 1
            self._active_at = trio.current_time()

    async def _run_goal(self, robot: Robot, goal: Goal, tell: Callable[[Feedback], None]) -> Result:
        result = None
        try:
            await self._take_lease(robot)
            if world := self._world_if_due():
                await robot.update_world(world)
            result = await goal.run(robot, tell)
            self._sequence = (await robot.status()).answer.sequence
        except* InputError as errors:
            result = goal.ended_by(rejected(Reason.MALFORMED, str(errors.exceptions[0])))
        except* CmvrError as errors:
            error = errors.exceptions[0]
            cause = error.finding if isinstance(error, RefusedError) else None
            result = goal.ended_by(cause or rejected(Reason.RELEASED, for_the_command_line(error)))
            self._halt(result.finding)
        finally:
            if self._lease.is_held and not (result and result.code is Code.SUCCESSFUL):
                with trio.move_on_after(_BRAKING, shield=True), suppress(LinkError):
                    await robot.stop()
        return result

    async def _take_lease(self, robot: Robot) -> None:
        if problem := self._world.problem(trio.current_time()):
            self._halt(problem)
        self._lease.check()
        if not self._lease.is_held:
            await self._lease.take(robot)

    def _world_if_due(self) -> WorldState | None:
        """The caller must send it."""
        now, messages = trio.current_time(), self._world.messages
        if not messages or (messages == self._world_sent and now - self._world_sent_at < _WORLD_REFRESH):
            return None
        self._world_sent, self._world_sent_at = messages, now
        return WorldState(self._world.obstacles(), _WORLD_LIFETIME)

    def _halt(self, cause: Finding) -> None:
        """Nothing more is sent from now on, and `_supervise` gives the lease back, which brakes the arm."""
        self._newest = None
        self._end_goal(cause)
        is_news = not self._lease.locked_by
        if self._options.allow_motion:
            self._lease.lock(cause)
            if is_news:
                self._finding = cause
                self._report()

    def _end_goal(self, cause: Finding) -> None:
        if self._goal:
            (scope, causes), self._goal = self._goal, None
            causes.append(cause)
            scope.cancel()

    def _say(self, finding: Finding, always: bool = False) -> None:
        if not self._lease.locked_by and (always or finding != self._finding):
            self._finding = finding
            self._report()

    def _report(self) -> None:
        report = Report(self._lease.state, self._finding, self._sequence, self._status, self._link_problem)
        if trio.current_time() >= self._silent_until:
            self._outputs.show_report(report)

    async def _report_regularly(self) -> None:
        while True:
            self._report()
            await trio.sleep(_REPORT_PERIOD)
