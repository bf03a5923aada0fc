"""A session's transport, as the edges see it. gRPC is one; the simulator's in-memory link is another."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol, TypeVar

import trio

from cmvr_es.base.messages import ClientFrame, Operation, Refusal, RobotFrame
from cmvr_es.base.pictures import Served

MAX_MESSAGE_BYTES = 64 * 1024

Sent_contra = TypeVar("Sent_contra", contravariant=True)
Received_co = TypeVar("Received_co", covariant=True)


class Stream(Protocol[Sent_contra, Received_co]):
    """Ordered and reliable. Both methods raise `LinkError` once it has ended, and each is for one task."""

    async def send(self, frame: Sent_contra) -> None:
        """Waits while the peer is not reading."""

    async def receive(self) -> Received_co: ...


ClientStream = Stream[ClientFrame, RobotFrame]
RobotStream = Stream[RobotFrame, ClientFrame]


class Service(Protocol):
    async def teleoperate(self, stream: RobotStream) -> None: ...

    async def operate(self, operation: Operation) -> str | None:
        """Returns None once it is done, or why it was not."""

    def refusals(self) -> list[Refusal]: ...


Connect = Callable[[], AbstractAsyncContextManager[ClientStream]]
FetchPicture = Callable[[str, float], Awaitable[Served]]
"""Takes a camera's name, and a time that the picture must be later than. It may raise `CameraError`."""
ConnectCameras = Callable[[], AbstractAsyncContextManager[FetchPicture]]
Serve = Callable[[Service, trio.TaskStatus[None]], Awaitable[None]]
"""Reports that it has started once it is listening, and runs until it is cancelled."""
