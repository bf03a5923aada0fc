"""The same client for programs without Trio. Trio runs in a thread, which keeps up the heartbeat."""

import functools
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager, suppress
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import trio

from cmvr_es.base.errors import LinkError
from cmvr_es.client.link import CLOSED
from cmvr_es.client.opening import open_observer, open_robot, open_teleoperator
from cmvr_es.client.robot import Observer, Robot
from cmvr_es.client.teleoperator import Teleoperator

P = ParamSpec("P")
T = TypeVar("T")
Client = TypeVar("Client", bound=Observer)
Wrapper = TypeVar("Wrapper")


class _Portal(Generic[Client]):
    """Made in Trio's thread, and called from any other."""

    def __init__(self, client: Client) -> None:
        self.client, self.closing = client, trio.Event()
        self._token = trio.lowlevel.current_trio_token()

    def call(self, function: Callable[[], Awaitable[T]]) -> T:
        """Not `trio.from_thread.run`, which refuses a caller that has an event loop of its own."""
        scope, closed = trio.CancelScope(), LinkError(CLOSED)
        result: Future[T] = Future()

        async def run() -> None:
            try:
                with scope:
                    result.set_result(await function())
            except Exception as error:
                result.set_exception(error)
            finally:
                if not result.done():
                    result.set_exception(closed)

        def start() -> None:
            if self.closing.is_set():
                result.set_exception(closed)
            else:
                trio.lowlevel.spawn_system_task(run)

        try:
            self._token.run_sync_soon(start)
            return result.result()
        except trio.RunFinishedError:
            raise closed from None
        except BaseException:  # Ctrl-C reaches only the waiting thread, and the arm must stop too.
            self.soon(scope.cancel)
            raise

    def soon(self, function: Callable[[], None]) -> None:
        with suppress(trio.RunFinishedError):
            self._token.run_sync_soon(function)


@contextmanager
def _in_thread(session: AbstractAsyncContextManager[Client]) -> Iterator[_Portal[Client]]:
    opened: Future[_Portal[Client]] = Future()

    async def hold() -> None:
        async with session as client:
            opened.set_result(portal := _Portal(client))
            await portal.closing.wait()

    def run() -> None:
        try:
            trio.run(hold)
        except Exception as error:
            if opened.done():
                raise
            opened.set_exception(error)

    thread = threading.Thread(target=run, name="cmvr-es client", daemon=True)
    thread.start()
    try:
        yield opened.result()
    finally:  # Even after Ctrl-C while it was opening.
        if opened.exception() is None:
            opened.result().soon(opened.result().closing.set)
        thread.join()


def _blocking(method: Callable[Concatenate[Any, P], Awaitable[T]]) -> Callable[Concatenate[Any, P], T]:
    @functools.wraps(method)
    def call(self: "BlockingObserver", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._portal.call(lambda: method(self._portal.client, *args, **kwargs))

    return call


class BlockingObserver:
    """`Observer`, without `await`. Any thread may call it."""

    def __init__(self, portal: _Portal[Any]) -> None:
        self.arms: tuple[str, ...] = portal.client.arms
        self.joints: tuple[str, ...] = portal.client.joints
        self.cameras: dict[str, tuple[int, int]] = portal.client.cameras
        self._portal = portal

    state = _blocking(Observer.state)
    picture = _blocking(Observer.picture)
    refusals = _blocking(Observer.refusals)


class BlockingRobot(BlockingObserver):
    """`Robot`, without `await`. Any thread may call it, and Ctrl-C cancels the call that is waiting."""

    status = _blocking(Robot.status)
    acquire = _blocking(Robot.acquire)
    release = _blocking(Robot.release)
    start_episode = _blocking(Robot.start_episode)
    stop_episode = _blocking(Robot.stop_episode)
    discard_episode = _blocking(Robot.discard_episode)
    home = _blocking(Robot.home)
    move_to = _blocking(Robot.move_to)
    follow = _blocking(Robot.follow)
    send = _blocking(Robot.send)
    propose = _blocking(Robot.propose)
    set_velocity = _blocking(Robot.set_velocity)
    update_world = _blocking(Robot.update_world)
    wait = _blocking(Robot.wait)
    stop = _blocking(Robot.stop)
    estop = _blocking(Robot.estop)
    tool_pose = _blocking(Robot.tool_pose)
    solve = _blocking(Robot.solve)

    def check_lease(self) -> None:
        """Raises what a motion would, if the lease is not held."""

        async def check() -> None:
            self._portal.client.check_lease()

        self._portal.call(check)


class BlockingTeleoperator(BlockingObserver):
    """`Teleoperator`, without `await`. Any thread may call it."""

    engage = _blocking(Teleoperator.engage)
    disengage = _blocking(Teleoperator.disengage)
    send = _blocking(Teleoperator.send)
    start_episode = _blocking(Teleoperator.start_episode)
    stop_episode = _blocking(Teleoperator.stop_episode)
    discard_episode = _blocking(Teleoperator.discard_episode)
    home = _blocking(Teleoperator.home)
    send_pose = _blocking(Teleoperator.send_pose)
    effort = _blocking(Teleoperator.effort)
    tool_pose = _blocking(Teleoperator.tool_pose)
    estop = _blocking(Teleoperator.estop)


def _opener(
    open_session: Callable[P, AbstractAsyncContextManager[Client]], wrap: Callable[[_Portal[Client]], Wrapper]
) -> Callable[P, AbstractContextManager[Wrapper]]:
    @contextmanager
    @functools.wraps(open_session, assigned=["__doc__"])
    def open_blocking(*args: P.args, **kwargs: P.kwargs) -> Iterator[Wrapper]:
        with _in_thread(open_session(*args, **kwargs)) as portal:
            yield wrap(portal)

    return open_blocking


connect = _opener(open_robot, BlockingRobot)
connect_teleoperator = _opener(open_teleoperator, BlockingTeleoperator)
observe = _opener(open_observer, BlockingObserver)
