"""The client's methods, for Trio."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager, suppress

import trio

from cmvr_es.algorithms.shaping import LONGEST_VELOCITY_TIME, VELOCITY_TIME
from cmvr_es.algorithms.steps import share
from cmvr_es.base.errors import InputError, LinkError
from cmvr_es.base.joints import Side, Vector
from cmvr_es.base.messages import Estop, OperationKind, Refusal, RobotMode, Status
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.proposals import (
    MAX_POINTS,
    MAX_PROPOSALS,
    Action,
    Answer,
    Constraints,
    ControlFrame,
    ControlMode,
    Point,
    Pose,
    Proposal,
    Quality,
    Strategy,
    WorldState,
)
from cmvr_es.client import following
from cmvr_es.client.chunks import Path
from cmvr_es.client.errors import RejectedError
from cmvr_es.client.kinematics import Kinematics
from cmvr_es.client.link import SILENCE, Link
from cmvr_es.client.operating import Operate, Operator
from cmvr_es.client.pictures import Picture, Pictures
from cmvr_es.client.values import Numbers, Outcome, RobotState, Row, points_from, vector
from cmvr_es.wire.stream import ConnectCameras

FetchRefusals = Callable[[], Awaitable[list[Refusal]]]
_UNCONSTRAINED = Constraints()
_POINTS_A_TURN = 100


class Observer:
    """Reads the robot, and cannot move or stop it. Every method raises `LinkError` once the link is lost."""

    def __init__(
        self, link: Link, fetch_refusals: FetchRefusals, cameras: ConnectCameras | None = None
    ) -> None:
        self.arms = tuple(arm.name for arm in link.opened.arms)
        self.joints = tuple(name for arm in link.opened.arms for name in arm.joints)
        """The order of every joint vector."""
        self._link, self._fetch_refusals = link, fetch_refusals
        self._pictures = Pictures(link, cameras)
        self.cameras = self._pictures.sizes
        """Each one's width and height, by name."""

    async def state(self, after: RobotState | None = None) -> RobotState:
        """The newest measured state. With `after`, waits for one that is newer than that."""
        link, seen = self._link, self._basis(after)
        return await link.until(lambda: link.state if link.state and link.state.sequence > seen else None)

    async def picture(self, camera: str, after: Picture | None = None) -> Picture:
        """The camera's newest picture. With `after`, waits for one that is newer than that.

        Raises `CameraError` if it has no fresh one. The session goes on.
        """
        return await self._pictures.fetch(camera, after)

    async def refusals(self) -> list[Refusal]:
        """The last frames that the gate refused, oldest first. They come over a connection of their own."""
        return await self._fetch_refusals()

    def _basis(self, state: RobotState | None) -> int:
        if state and state.session != self._link.session_id:
            raise InputError("that state came over another connection. Use one from this one's state().")
        return state.sequence if state else 0


class Robot(Observer, Operator):
    """Proposes motion. What moves the arm needs the lease, and raises `LeaseError` without it."""

    def __init__(
        self,
        link: Link,
        fetch_refusals: FetchRefusals,
        models: Mapping[Side, ArmModel],
        operate: Operate,
        cameras: ConnectCameras | None = None,
    ) -> None:
        super().__init__(link, fetch_refusals, cameras)
        self._operate = operate
        self._arms: dict[str, tuple[Kinematics, slice]] = {}
        for side, model in models.items():
            first = self.joints.index(model.joint_names[0])
            self._arms[side] = Kinematics(model), slice(first, first + len(model.joints))

    async def status(self) -> Status:
        """The newest of the gate's reports. One comes with each answer, and ten a second otherwise."""
        return await self._link.until(lambda: self._link.status)

    async def acquire(self) -> None:
        """Takes the lease, or raises `LeaseError` with the robot's reason."""
        await self._link.acquire()

    async def release(self) -> None:
        """Gives the lease back, if it is held. The arm brakes and holds."""
        await self._link.release("it called release()")

    def check_lease(self) -> None:
        """Raises what a motion would, if the lease is not held."""
        self._link.check_lease()

    async def home(self) -> None:
        """Goes slowly to the robot's home pose, and waits. Cancelling it stops the arm.

        A lease that is held is given back for the move, and is taken again only if the arm arrives.
        """
        had_lease = self._link.has_lease
        await self._link.release("it called home()")
        await self._ask(OperationKind.HOME)
        if had_lease:
            await self.acquire()

    async def move_to(
        self,
        q: Numbers,
        *,
        seconds: float | None = None,
        constraints: Constraints = _UNCONSTRAINED,
        world: WorldState | None = None,
    ) -> Outcome:
        """Goes straight there in joint space, slowly unless `seconds` is given, and waits until it is there.

        Raises `RejectedError` if the move is refused, ended or blocked. Cancelling it stops the arm.
        """
        if seconds is not None and not seconds > 0.0:
            raise InputError(f"seconds is {seconds}. Give a time above zero, or leave it out.")
        frame = ControlFrame(ControlMode.POSITION, Quality.HIGH, constraints=constraints, world=world)
        goal = Point(seconds or 0.0, vector(q, self.joints, "q"))
        async with self._driving():
            outcome = Outcome.of(await following.run(self._link, frame, [goal]))
        if not outcome.completed:
            raise RejectedError(outcome.findings[-1])
        return outcome

    async def follow(
        self,
        points: Iterable[Row],
        *,
        constraints: Constraints = _UNCONSTRAINED,
        world: WorldState | None = None,
    ) -> Outcome:
        """Goes slowly to the first point, runs the rest on their times, and waits until at rest.

        There may be any number of points. Cancelling it stops the arm.
        """
        path = Path()
        for number, point in enumerate(points_from(points, self.joints)):
            path.append(point)
            if number % _POINTS_A_TURN == 0:
                await self.state()  # Reading a long one must not starve the heartbeat.
        smoothed = await share(path.prepare(self.joints), self.state)
        try:
            await self.move_to(path.points[0].q, constraints=constraints, world=world)
        except RejectedError as error:
            return Outcome.of([error.finding])
        frame = ControlFrame(ControlMode.TRAJECTORY, Quality.HIGH, constraints=constraints)
        async with self._driving():
            return Outcome.of([smoothed, *await following.run_path(self._link, frame, path)])

    async def send(
        self,
        points: Iterable[Row],
        *,
        since: RobotState | None = None,
        quality: Quality = Quality.HIGH,
        action: Action = Action.MOVE,
        constraints: Constraints = _UNCONSTRAINED,
        world: WorldState | None = None,
    ) -> Answer:
        """Offers one chunk in place of what is running, and returns as soon as the gate answers.

        Its times count from the state `since`, or else from when the robot takes it up.
        """
        return await self.propose(
            [(points, 0.0)], since=since, quality=quality, action=action, constraints=constraints, world=world
        )

    async def propose(
        self,
        proposals: Iterable[tuple[Iterable[Row], float]],
        *,
        strategy: Strategy = Strategy.FIRST,
        since: RobotState | None = None,
        quality: Quality = Quality.HIGH,
        action: Action = Action.MOVE,
        constraints: Constraints = _UNCONSTRAINED,
        world: WorldState | None = None,
    ) -> Answer:
        """As `send`, but with several chunks, each as (points, cost). The gate runs one at most."""
        made = tuple(Proposal(tuple(points_from(rows, self.joints)), float(cost)) for rows, cost in proposals)
        if not 1 <= len(made) <= MAX_PROPOSALS:
            raise InputError(f"there are {len(made)} proposals. Give 1 to {MAX_PROPOSALS}.")
        if (count := sum(len(proposal.points) for proposal in made)) > MAX_POINTS:
            raise InputError(
                f"there are {count} points, and a frame holds {MAX_POINTS}. Use fewer, or follow()."
            )
        basis = self._basis(since)
        return await self._answer(
            ControlFrame(ControlMode.TRAJECTORY, quality, made, basis, action, strategy, constraints, world)
        )

    async def set_velocity(
        self,
        dq: Numbers,
        *,
        seconds: float = VELOCITY_TIME,
        constraints: Constraints = _UNCONSTRAINED,
        world: WorldState | None = None,
    ) -> Answer:
        """Keeps these joint speeds for `seconds` and then comes to rest, unless another command follows."""
        if not 0.0 < seconds <= LONGEST_VELOCITY_TIME:
            raise InputError(
                f"seconds is {seconds}. Give up to {LONGEST_VELOCITY_TIME:g}, and call it again."
            )
        proposals = (Proposal((Point(seconds, (), vector(dq, self.joints, "dq")),)),)
        return await self._answer(
            ControlFrame(ControlMode.VELOCITY, Quality.HIGH, proposals, constraints=constraints, world=world)
        )

    async def update_world(self, world: WorldState) -> Answer:
        """Sends a world state alone. What is running goes on, unless that puts something in its way."""
        _, status = await self._link.submit(ControlFrame(ControlMode.TRAJECTORY, Quality.HIGH, world=world))
        return status.answer

    async def wait(self) -> Outcome:
        """Waits until the last command that the gate accepted has ended, and says how it went."""
        async with self._driving():
            return Outcome.of(await following.finish(self._link, r) if (r := self._link.newest) else [])

    async def stop(self) -> None:
        """Brakes, waits until at rest, and keeps the lease."""
        receipt, _ = await self._link.submit(ControlFrame(ControlMode.IDLE))
        await self._link.until(lambda: receipt.over)

    async def estop(self, reason: str = "estop() was called") -> None:
        """Latches the robot's software stop, with or without the lease. It is no physical emergency stop."""
        link = self._link
        await link.send(Estop(reason))
        with trio.move_on_after(SILENCE):
            await link.until(lambda: link.state and link.state.mode is RobotMode.ESTOP)
            return
        raise LinkError(f"the robot did not confirm the estop within {SILENCE:g} s: use the physical stop")

    async def tool_pose(self, q: Numbers | None = None, *, arm: Side | None = None) -> Pose:
        """In the base frame, at `q` or else as measured. With two arms, say which."""
        (kinematics, joints), state = self._arm(arm), await self.state()
        return kinematics.tool_pose((state.q if q is None else vector(q, self.joints, "q"))[joints])

    async def solve(
        self,
        position: Numbers,
        orientation: Numbers = (),
        *,
        arm: Side | None = None,
        seed: Numbers | None = None,
    ) -> Vector:
        """All joints, with one arm's tool at a pose. The others stay as in `seed`, or else as they are.

        The orientation is a quaternion (w, x, y, z), and is free if left out. Raises `UnreachableError`.
        """
        (kinematics, joints), state = self._arm(arm), await self.state()
        goal = Pose(vector(position, "xyz", "position"), vector(orientation, "wxyz", "orientation", True))
        q = list(state.reference if seed is None else vector(seed, self.joints, "seed"))
        q[joints] = kinematics.solve(goal, tuple(q[joints]))
        return tuple(q)

    def _arm(self, arm: Side | None) -> tuple[Kinematics, slice]:
        name = self.arms[0] if arm is None and len(self.arms) == 1 else arm
        if name not in self._arms:
            raise InputError(f"arm is {arm!r}. Give {' or '.join(f'arm={side!r}' for side in self.arms)}.")
        return self._arms[name]

    async def _answer(self, frame: ControlFrame) -> Answer:
        self._link.check_lease()
        _, status = await self._link.submit(frame)
        self._link.check_lease()
        return status.answer

    @asynccontextmanager
    async def _driving(self) -> AsyncIterator[None]:
        """A motion must not outlive the call that waits for it."""
        self._link.check_lease()
        try:
            yield
        except (trio.Cancelled, KeyboardInterrupt):
            with trio.CancelScope(shield=True), suppress(LinkError):
                await self._link.send(ControlFrame(ControlMode.IDLE))
            raise
