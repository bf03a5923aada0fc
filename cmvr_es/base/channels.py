"""A channel of size one that keeps only the newest value."""

import contextlib
import threading
from typing import Generic, TypeVar

import trio

T = TypeVar("T")


class LatestValue(trio.abc.ReceiveChannel[T], Generic[T]):
    """One sender, in any thread; any number of `peek`ers; at most one Trio task in `receive`.

    Trio's memory channel would not do: it is not thread-safe, and when full it keeps the old item.
    Values must be immutable. No lock is needed, because each change is one attribute assignment.
    """

    def __init__(self, initial: T) -> None:
        self._slot = self._received = (initial,)
        self._waiter: tuple[trio.lowlevel.TrioToken, int, trio.Event] | None = None

    def send(self, value: T) -> None:
        """Overwrites, and never blocks."""
        self._slot = (value,)
        if waiter := self._waiter:
            token, trio_thread, arrived = waiter
            if threading.get_ident() == trio_thread:
                arrived.set()
            else:
                with contextlib.suppress(trio.RunFinishedError):
                    # Idempotent, so that wake-ups do not pile up behind a stalled Trio loop.
                    token.run_sync_soon(arrived.set, idempotent=True)

    def peek(self) -> T:
        return self._slot[0]

    async def receive(self) -> T:
        """Waits for a value that was sent since the last `receive`. Cancelling it loses nothing."""
        arrived = trio.Event()
        self._waiter = (trio.lowlevel.current_trio_token(), threading.get_ident(), arrived)
        try:
            if self._slot is not self._received:
                arrived.set()
            await arrived.wait()
        finally:
            self._waiter = None
        self._received = self._slot
        return self._received[0]

    async def aclose(self) -> None:
        await trio.lowlevel.checkpoint()
