"""CAN frames as Linux lays them out, and a whole batch of them through a socket in one system call."""

import socket
from typing import Annotated, Self

from cmvr_es.base.compiled import compiled
from cmvr_es.base.native import Errno, address_of, recvmmsg, sendmmsg, size_of
from cmvr_es.base.records import Array, Byte, Int32, Record, UInt32, fill

MOST_FRAMES = 64
"""In one batch. It keeps a flooded bus from holding up the tick."""
EXTENDED_FLAG, ERROR_FLAG = 0x8000_0000, 0x2000_0000
FD_FLAGS = 0x05
"""CANFD_FDF and CANFD_BRS: a CAN-FD frame, whose data goes at the faster bit rate."""
BIT_RATE_SWITCH = 0x01
CLASSIC_SIZE = 16
"""Bytes of `struct can_frame`.

A socket tells the two kinds apart by size; here, a classic one has no flags.
"""
_NO_WAITING = int(socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)


class CanFrame(Record):
    """`struct canfd_frame`."""

    id: UInt32
    length: Byte
    flags: Byte
    reserved: Annotated[Array[Byte], 2]
    data: Annotated[Array[Byte], 64]

    @classmethod
    def of(cls, can_id: int, data: bytes | bytearray) -> Self:
        frame = cls(can_id, len(data), FD_FLAGS)
        fill(frame.data, data)
        return frame

    @property
    def payload(self) -> bytes:
        return bytes(self.data)[: self.length]  # type: ignore[call-overload, no-any-return]


class _Buffer(Record):
    """`struct iovec`."""

    address: int
    size: int


class _Message(Record):
    """`struct mmsghdr`, on a 64-bit computer."""

    name: Annotated[Array[int], 2]
    buffer: int
    buffer_count: int
    control: Annotated[Array[int], 3]
    received: Int32


class Batch(Record):
    count: int
    frames: Annotated[Array[CanFrame], MOST_FRAMES]
    error: Errno
    """Why the last call fell short. It is 0 if the other end of a Unix socket has gone."""
    buffers: Annotated[Array[_Buffer], MOST_FRAMES]
    messages: Annotated[Array[_Message], MOST_FRAMES]

    @compiled
    def add(self, frame: CanFrame) -> None:
        self.frames[self.count] = frame
        self.count += 1

    @compiled
    def send(self, descriptor: int) -> int:
        """Returns how many frames the kernel took. It never waits."""
        self._point_at_frames(self.count)
        for index in range(self.count):
            if not self.frames[index].flags:
                self.buffers[index].size = CLASSIC_SIZE
        sent = 0
        while sent < self.count:  # A call that fails partway reports why only when it is repeated.
            taken = sendmmsg(descriptor, address_of(self.messages[sent]), self.count - sent, _NO_WAITING)
            if taken <= 0:
                self.error.read()
                break
            sent += taken
        return sent

    @compiled
    def receive(self, descriptor: int) -> bool:
        """Takes what has arrived. False if there is an `error`, as there is when nothing has."""
        self._point_at_frames(MOST_FRAMES)
        self.count = 0
        found = recvmmsg(descriptor, address_of(self.messages), MOST_FRAMES, _NO_WAITING, 0)
        if found < 0:
            self.error.read()
            return False
        while self.count < found and self.messages[self.count].received:
            if self.messages[self.count].received == CLASSIC_SIZE:
                self.frames[self.count].flags = 0  # That byte is padding.
            self.count += 1
        self.error.code = 0
        return bool(self.count == found)

    @compiled
    def _point_at_frames(self, count: int) -> None:
        """Each time, since a record may have been copied since the last."""
        for index in range(count):
            frame, buffer, message = self.frames[index], self.buffers[index], self.messages[index]
            buffer.address, buffer.size = address_of(frame), size_of(frame)
            message.buffer, message.buffer_count = address_of(buffer), 1
