"""Opens a real CAN interface, and keeps a second copy of this program off it."""

import errno
import hashlib
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import can
from can.interfaces.socketcan import SocketcanBus

from cmvr_es.base.errors import CmvrError


def open_socketcan(name: str) -> can.BusABC:
    # Not `can.Bus`, which would also take options from the environment and from ~/.canrc.
    return SocketcanBus(channel=name, fd=True)


@contextmanager
def exclusive_use(interface: str) -> Iterator[None]:
    """An abstract socket is the lock: it spans users, as the interface does, and dies with the process."""
    with socket.socket(socket.AF_UNIX) as lock:
        try:
            lock.bind(f"\0cmvr-es/{hashlib.sha256(interface.encode()).hexdigest()}")
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            raise CmvrError(
                f"{interface} is in use by another cmvr-es program. Stop that one first."
            ) from None
        yield
