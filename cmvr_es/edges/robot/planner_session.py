"""One planner's control frames, on the Trio side: vets each, splices it in, and answers it."""

import math
from collections import deque
from typing import NamedTuple

import trio

from cmvr_es.algorithms.obstacles import ObstacleSet, Track
from cmvr_es.algorithms.shaping import Start
from cmvr_es.algorithms.steps import share
from cmvr_es.base.joints import Vector, clamp, joined, zeros
from cmvr_es.base.messages import Refusal, Status
from cmvr_es.base.proposals import (
    MAX_OBSTACLES,
    MAX_POINTS,
    MAX_PROPOSALS,
    PASSED,
    Action,
    Answer,
    ControlFrame,
    ControlMode,
    Finding,
    Reason,
    rejected,
)
from cmvr_es.control.arrival import ARRIVAL_TIME, STILL
from cmvr_es.control.conditioning import Seen
from cmvr_es.control.robot.trajectory import SETTLING
from cmvr_es.control.vetting import Choice
from cmvr_es.edges.robot.proximity import BASE_POSE
from cmvr_es.edges.robot.shared import Executor, Robot
from cmvr_es.edges.robot.slot import Plan, PlannerInput
from cmvr_es.edges.robot.status import RobotStatus

_SHORTEST_LEAD, _LONGEST_LEAD = 0.02, 0.5
"""Seconds from the start of a check to the splice. The arm goes on as before until then."""
_TIGHTEST = 0.001
"""rad/s, or rad/s^2. Far below this, a move takes so long that its times overflow."""
_ATTEMPTS = 3
_POLL = 0.005
_UNSENT_ANSWERS = 64
_KEPT_STATES = 256


class _Request(NamedTuple):
    sequence: int
    frame: ControlFrame
    origin: float | None
    """When its basis was sent; None if it has none."""


class _Goal(NamedTuple):
    """The end of a plan that has run, until the measured arm is there."""

    q: Vector
    deadline: float


class PlannerSession:
    def __init__(self, robot: Robot, session: str) -> None:
        self.answer = Answer(0, PASSED)
        self.unsent: deque[Answer] = deque(maxlen=_UNSENT_ANSWERS)
        self._seen = ObstacleSet()
        self._inherited: tuple[Track, ...] = ()
        self.task: tuple[str, float] | None = None
        self._robot, self._session = robot, session
        self._executor: Executor | None = None
        self._heard_at = trio.current_time()
        self._waiting: _Request | None = None
        self._vetting: _Request | None = None
        self._running: _Request | None = None
        self._plan: Plan | None = None
        self._goal: _Goal | None = None
        self._states: deque[tuple[float, Seen]] = deque(maxlen=_KEPT_STATES)
        self._runs, self._lead = 0, _SHORTEST_LEAD
        self._work = trio.lowlevel.ParkingLot()

    @property
    def obstacle_set(self) -> ObstacleSet:
        return (
            self._seen.with_those_left(self._inherited, trio.current_time())
            if self._inherited
            else self._seen
        )

    def heard(self, now: float) -> None:
        self._heard_at = now
        self._offer()

    def submit(self, sequence: int, frame: ControlFrame, origin: float | None, stale: bool = False) -> None:
        """Stops and world state take effect at once. Motion waits in a slot that keeps only the newest."""
        request, planner = _Request(sequence, frame, origin), self._robot.settings.planner
        if world := frame.world:
            observed_at = trio.current_time() if origin is None else origin
            self._seen = self._seen.updated(world, observed_at, planner.min_confidence, stale)
            if world.obstacles and self._robot.unboxed:
                self._seen = self._seen._replace(doubt=rejected(Reason.OBSTACLE, self._robot.unboxed))
            self.task = (world.task, world.progress if 0.0 <= world.progress <= 1.0 else 0.0)
        if frame.mode in (ControlMode.IDLE, ControlMode.EMERGENCY_STOP) or frame.action is Action.WAIT:
            self._drop(rejected(Reason.SUPERSEDED, "a stop came after it"))
            self._plan = self._goal = None
            self._decide(request, (world and self.obstacle_set.doubt) or PASSED)
        elif frame.is_world_only:
            self._decide(request, self.obstacle_set.doubt or PASSED)
        elif refusal := self._refusal(frame, stale):
            self._decide(request, refusal)
        else:
            if self._waiting:
                self._decide(self._waiting, rejected(Reason.SUPERSEDED, "a newer frame came before its turn"))
            self._waiting = request
            self._work.unpark()
        self._offer()

    def take(self, executor: Executor) -> None:
        self._executor, self._runs, self._inherited = executor, 0, self._robot.last_obstacles

    def give_up(self, finding: Finding, always_answer: bool = False) -> None:
        """The engagement is over."""
        self._drop(finding)
        if self._running and self._plan and trio.current_time() < self._plan.spline.end:
            self._decide(self._running, finding)
        elif always_answer:
            self.answer = Answer(self.answer.sequence, finding)
            self.unsent.append(self.answer)
        self._executor = self._plan = self._goal = None

    async def run(self, executor: Executor) -> None:
        while True:
            while not self._waiting:
                await self._work.park()
            request = self._vetting = self._waiting
            self._waiting = None
            await self._consider(request, executor)

    def notice(self) -> None:
        """Picks up what the servo thread has done with the plan."""
        status, plan, executor = self._robot.status, self._plan, self._executor
        if plan and executor and status.permit == executor.permit and status.halted.run >= plan.run:
            self._plan = plan = None
            if self._running:
                self._decide(self._running, status.halted.finding)
        now, seen = trio.current_time(), _seen(status)
        self._states.append((now, seen))
        if status.at_rest and plan and now > plan.spline.end + SETTLING:
            self._plan, self._goal = None, _Goal(plan.spline.q[-1], now + ARRIVAL_TIME)
        if self._goal and self._running:
            shortfall = self._robot.arrival.shortfall(self._goal.q, seen.q)
            is_moving = any(abs(dq) > STILL for reading in status.readings for dq in reading.dq)
            if (shortfall or is_moving) and now < self._goal.deadline:
                return
            self._goal = None
            if shortfall:
                self._decide(self._running, shortfall)
        if status.at_rest and not self._plan:
            self._running = None

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting or self._vetting or self._running)

    def status(self, answer: Answer) -> Status:
        robot, now, status = self._robot, trio.current_time(), self._robot.status
        tools, zone_violation, least_distance = robot.proximity.measure(
            now, status.readings, self.obstacle_set
        )
        return Status(
            answer,
            robot.state(status, self._executor.permit if self._executor else None),
            self._running.sequence if self._running else 0,
            max(0.0, self._plan.spline.end - now) if self._plan else 0.0,
            *(BASE_POSE, tools, status.estop_input, zone_violation, least_distance),
            *(robot.loop.schedule.load, status.error, status.reason or ""),
        )

    def _refusal(self, frame: ControlFrame, stale: bool) -> Finding | None:
        planner = self._robot.settings.planner
        if oversize := _oversize(frame):
            return oversize
        if not self._executor:
            return rejected(Reason.NO_LEASE, "this session does not hold the lease: acquire it first")
        if stale:
            return rejected(Reason.LATE, "it, or the state that it was based on, was too old when it arrived")
        if not planner.accepts(frame.quality):
            return rejected(
                Reason.LOW_QUALITY,
                f"its quality is {frame.quality}; the lowest accepted is {planner.min_quality}",
            )
        if not all(0.0 <= limit < math.inf for limit in frame.constraints):
            return rejected(Reason.MALFORMED, "a constraint is negative, NaN or infinite")
        if any(0.0 < limit < _TIGHTEST for limit in frame.constraints[:2]):
            detail = f"max_speed and max_acceleration must be {_TIGHTEST:g} or more, or 0 for the robot's own"
            return rejected(Reason.MALFORMED, detail)
        return None

    async def _consider(self, request: _Request, executor: Executor) -> None:
        for _ in range(_ATTEMPTS):
            start = await self._start(request, executor)
            began, base, status = trio.current_time(), self._plan, self._robot.status
            if self._vetting is not request:
                return None
            if problem := self.obstacle_set.problem(began):
                return self._decide(request, problem)
            temperatures = joined(reading.temperature for reading in status.readings)
            _, seen = min(self._states, key=lambda state: abs(state[0] - (request.origin or began)))
            choice = await share(
                self._robot.vetter.vet(request.frame, start, self.obstacle_set, temperatures, seen),
                trio.lowlevel.checkpoint,
            )
            now = trio.current_time()
            self._lead = clamp(max(2.0 * (now - began), 0.8 * self._lead), _SHORTEST_LEAD, _LONGEST_LEAD)
            self.notice()
            if self._vetting is not request:
                return None
            if choice.chosen is None or (now <= start.time and self._plan is base):
                return self._adopt(request, choice, now)
        return self._decide(request, rejected(Reason.LATE, "the robot is too busy to check it in time"))

    async def _start(self, request: _Request, executor: Executor) -> Start:
        """The commanded state a little ahead: on the plan, or else wherever the arm comes to rest."""
        self.notice()
        while not self._plan and not (
            (status := self._robot.status).at_rest and status.permit == executor.permit
        ):
            await trio.sleep(_POLL)
        time, reference = trio.current_time() + self._lead, self._robot.status.reference
        q, dq = self._plan.spline.at(time) if self._plan else (reference, zeros(len(reference)))
        return Start(time, q, dq, time if request.origin is None else request.origin)

    def _adopt(self, request: _Request, choice: Choice, now: float) -> None:
        finding, spline, aligning_for, _ = choice.outcome
        if spline:
            self._runs += self._plan is None
            aligning_until = spline.times[0] + aligning_for if aligning_for else 0.0
            whole = self._plan.spline.then(spline, now) if self._plan else spline
            self._plan = Plan(self._runs, whole, aligning_until, request.frame.constraints.stopping_distance)
            self._running, self._goal = request, None
            self._offer()
        self._decide(request, finding, choice)

    def _drop(self, finding: Finding) -> None:
        for request in filter(None, (self._vetting, self._waiting)):
            self._decide(request, finding)
        self._waiting = None

    def _decide(self, request: _Request, finding: Finding, choice: Choice | None = None) -> None:
        chosen, findings = (choice.chosen, choice.findings) if choice else (None, ())
        self.answer = answer = Answer(request.sequence, finding, chosen, findings)
        self.unsent.append(answer)
        if self._vetting is request:
            self._vetting = None
        frame = (
            request.frame._replace(proposals=(), world=None) if _oversize(request.frame) else request.frame
        )
        if not finding.accepted and finding.reason not in (Reason.SUPERSEDED, Reason.RELEASED):
            self._robot.refusals.append(Refusal(self._session, frame, self.status(answer)))
        for tap in self._robot.answer_taps:
            tap(frame, answer)

    def _offer(self) -> None:
        if self._executor:
            self._executor.offer(PlannerInput(self._heard_at, self._plan, self.obstacle_set))


def _seen(status: RobotStatus) -> Seen:
    return Seen(joined(reading.q for reading in status.readings), status.reference)


def _oversize(frame: ControlFrame) -> Finding | None:
    for what, count, limit in (
        ("proposals", len(frame.proposals), MAX_PROPOSALS),
        ("points", sum(len(proposal.points) for proposal in frame.proposals), MAX_POINTS),
        ("obstacles", len(frame.world.obstacles) if frame.world else 0, MAX_OBSTACLES),
    ):
        if count > limit:
            return rejected(
                Reason.TOO_LARGE, f"it has {count} {what}, and the limit is {limit}", "", count, limit
            )
    return None
