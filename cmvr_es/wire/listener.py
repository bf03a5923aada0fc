"""Accepts TCP connections, and bounds those that have yet to prove anything.

asyncio's own server accepts without limit, and under trio-asyncio an error from `accept` ends the program.
"""

import resource
import socket
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import trio

MAX_PENDING = 256
"""Connections that are silent or in their TLS handshake. Fewer if the process may open few files."""
_GRACE = 0.1
"""Seconds for which a pending connection is safe from newer ones. The kernel queues those meanwhile."""
_RETRY = 0.02


class _Peer(Protocol):
    host: str


Peer = TypeVar("Peer", bound=_Peer)


def of_busiest_host(peers: Collection[Peer]) -> list[Peer]:
    """Room is made at their expense, so that one computer cannot crowd out another."""
    counts = Counter(peer.host for peer in peers)
    most = max(counts.values(), default=0)
    return [peer for peer in peers if counts[peer.host] == most]


@dataclass(eq=False)
class _Pending:
    host: str
    since: float
    has_spoken: bool = False
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)


class Acceptor:
    """`establish` gets each socket once its peer has sent something, and detaches it to keep it."""

    def __init__(
        self,
        establish: Callable[[trio.socket.SocketType], Awaitable[None]],
        timeout: float,
        report_drop: Callable[[str], None],
    ) -> None:
        self._establish, self._timeout, self._report_drop = establish, timeout, report_drop
        self._pending: set[_Pending] = set()
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._most = MAX_PENDING if files == resource.RLIM_INFINITY else min(MAX_PENDING, files // 4)

    async def run(self, listener: trio.SocketListener) -> None:
        async with trio.open_nursery() as handshakes:
            while True:
                try:
                    connection, address = await listener.socket.accept()
                except OSError as error:  # Such as a shortage of descriptors or memory. It will pass.
                    self._report_drop(f"it could not be accepted: {error.strerror}")
                    self._evict()
                    await trio.sleep(_RETRY)
                    continue
                self._pending.add(pending := _Pending(address[0], trio.current_time()))
                handshakes.start_soon(self._admit, connection, pending)
                while len(self._pending) > self._most:
                    if self._evict():
                        self._report_drop(f"over {self._most} connections have not finished a handshake")
                    else:
                        await trio.sleep(_RETRY)

    def _evict(self) -> bool:
        """The oldest goes, and a silent one before any other. Returns whether one has had its time."""
        old_enough = trio.current_time() - _GRACE
        if not (candidates := [p for p in of_busiest_host(self._pending) if p.since <= old_enough]):
            return False
        evicted = min(candidates, key=lambda pending: (pending.has_spoken, pending.since))
        evicted.scope.cancel()
        self._pending.remove(evicted)
        return True

    async def _admit(self, connection: trio.socket.SocketType, pending: _Pending) -> None:
        pending.scope.deadline = pending.since + self._timeout
        with connection, pending.scope, suppress(OSError):  # A failed handshake is the peer's to explain.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # An HTTP/2 or TLS client speaks first. Until then it costs only a descriptor.
            if await connection.recv(1, socket.MSG_PEEK):
                pending.has_spoken = True
                await self._establish(connection)
        self._pending.discard(pending)
