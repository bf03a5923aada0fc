"""Long checks are generators that yield now and then. So they stay pure, and still share their thread."""

from collections.abc import Awaitable, Callable, Generator
from typing import TypeVar

T = TypeVar("T")
Steps = Generator[None, None, T]
_STEPS_A_TURN = 24


def finish(steps: Steps[T]) -> T:
    """Runs them all at once."""
    try:
        while True:
            next(steps)
    except StopIteration as done:
        result: T = done.value
        return result


async def share(steps: Steps[T], pause: Callable[[], Awaitable[object]]) -> T:
    """Runs them a few at a time, so that heartbeats and state still get their turns."""
    try:
        while True:
            for _ in range(_STEPS_A_TURN):
                next(steps)
            await pause()
    except StopIteration as done:
        result: T = done.value
        return result
