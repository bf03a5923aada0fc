"""A slow network between two real processes: a TCP relay on loopback that holds bytes back."""

import contextlib
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Iterator

from cmvr_es.base.joints import clamp
from cmvr_es.base.settings.fields import Address

_LONGEST_WAIT = 0.05


class Relay:
    def __init__(self, listener: socket.socket, target: Address, delay: float) -> None:
        self.address = Address(*listener.getsockname())
        self.delay = delay
        """Seconds, each way."""
        self.closing = False
        self._listener, self._target = listener, target
        self._peers: dict[socket.socket, socket.socket] = {}
        self._in_flight: deque[tuple[float, socket.socket, bytes]] = deque()

    def run(self) -> None:
        """A plain thread, whose timeouts are finer and cheaper than Trio's."""
        while not self.closing:
            wait = self._in_flight[0][0] - time.monotonic() if self._in_flight else _LONGEST_WAIT
            ready, _, _ = select.select(
                [self._listener, *self._peers], [], [], clamp(wait, 0.0, _LONGEST_WAIT)
            )
            for source in ready:
                if source is self._listener:
                    self._accept()
                else:
                    self._read(source)
            while self._in_flight and self._in_flight[0][0] <= time.monotonic():
                self._write(*self._in_flight.popleft()[1:])
        for end in (*self._peers, *(sink for _, sink, _ in self._in_flight)):
            end.close()

    def _accept(self) -> None:
        near, _ = self._listener.accept()
        try:
            far = socket.create_connection(self._target, timeout=1.0)
        except OSError:
            near.close()
            return
        for end in (near, far):
            end.settimeout(1.0)
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._peers |= {near: far, far: near}

    def _read(self, source: socket.socket) -> None:
        try:
            data = source.recv(65536)
        except OSError:
            data = b""
        sink = self._peers[source] if data else self._peers.pop(source)
        self._in_flight.append((time.monotonic() + self.delay, sink, data))
        if not data and sink not in self._peers:
            source.close()
            sink.close()

    def _write(self, sink: socket.socket, data: bytes) -> None:
        with contextlib.suppress(OSError):
            if data:
                sink.sendall(data)
            else:
                sink.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def relay_to(target: Address, delay: float) -> Iterator[Relay]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        relay = Relay(listener, target, delay)
        thread = threading.Thread(target=relay.run, name="relay")
        thread.start()
        try:
            yield relay
        finally:
            relay.closing = True
            thread.join()
