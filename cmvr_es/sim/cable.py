"""A CAN adapter and cable that can fail as real ones do, between a host and a rig."""

import ctypes
import errno
import math
from collections import Counter, deque
from collections.abc import Callable

import can

from cmvr_es.base.compiled import prepare
from cmvr_es.devices.frames import MOST_FRAMES, Batch, CanFrame
from cmvr_es.devices.port import BatchBus
from cmvr_es.sim.rig import RIG_ENTRIES, Rig

TX_QUEUE_LENGTH = 10
ERROR_FLAG = 0x2000_0000
BUS_OFF, CONTROLLER_TROUBLE = 0x40, 0x04

FrameTap = Callable[[float, int, bytes], None]
BatchTap = Callable[[float, Batch], None]
_FRAME_SIZE = ctypes.sizeof(CanFrame)


class Cable:
    """It outlives the buses that `open` gives out, as the kernel's queue outlives a socket."""

    def __init__(self, rig: Rig, clock: Callable[[], float]) -> None:
        prepare(*RIG_ENTRIES)
        self.rig, self.clock = rig, clock
        self.sent_taps: list[FrameTap] = []
        """Told of each frame that the kernel takes from the host."""
        self.heard_taps: list[FrameTap] = []
        """Told of each frame that the host reads. An error frame has `ERROR_FLAG` in its id."""
        self.sent_batch_taps: list[BatchTap] = []
        """As `sent_taps`, which make each frame go through Python. These do not."""
        self.heard_batch_taps: list[BatchTap] = []
        self.powered = True
        self.error: int | None = None
        """An errno for every call, such as ENETDOWN."""
        self.bus_off = False
        self.refuse_after: int | None = None
        """After this many more frames, the rest of one batch gets ENOBUFS."""
        self.to_lose: Counter[int] = Counter()
        """How many replies to lose, by CAN id."""
        self.to_double: Counter[int] = Counter()
        self.to_garble: dict[int, Callable[[bytes], bytes]] = {}
        """What to make of the next reply, by CAN id."""
        self.held_until = -math.inf
        """Replies wait until then."""
        self.queue: list[tuple[int, bytes]] = []
        self.inbox: deque[can.Message] = deque(maxlen=256)
        self._replies, self._single = Batch(), Batch(1)
        """Replies to whole batches wait there, ahead of all that is in `inbox`."""

    def open(self) -> can.BusABC:
        if self.error == errno.ENODEV:
            raise OSError(errno.ENODEV, "No such device")
        self.inbox.clear()
        self._replies.count = 0
        return _CableBus(self)

    def cut_power(self) -> None:
        self.rig.advance(self.clock())
        self.powered = False
        for motor in self.rig.motors:
            motor.trip(0)

    def restore_power(self) -> None:
        """Whatever was waiting for an acknowledgement now goes out."""
        self.rig.advance(self.clock())
        self.powered = True
        for motor in self.rig.motors:
            motor.power_up()
        waiting, self.queue = self.queue, []
        for frame in waiting:
            self.deliver(*frame)

    def inject(self, can_id: int, data: bytes = bytes(8), is_error: bool = False, is_fd: bool = True) -> None:
        """A frame from someone else, for the host to read."""
        self.inbox.append(
            can.Message(
                0.0, can_id, False, is_error_frame=is_error, data=data, is_fd=is_fd, bitrate_switch=is_fd
            )
        )

    def go_bus_off(self) -> None:
        self.bus_off = True
        self.inject(BUS_OFF, is_error=True)

    def transmit_batch(self, batch: Batch) -> bool:
        """All at once, while nothing is amiss. Otherwise it takes none, and they go one by one."""
        amiss = self.error or self.bus_off or not self.powered or self.refuse_after is not None
        spoils = self.to_garble or any(self.to_lose.values()) or any(self.to_double.values())
        is_full = self._replies.count + batch.count > MOST_FRAMES
        if amiss or spoils or is_full or self.inbox or self.sent_taps:
            return False
        if batch.count:
            self.rig.deliver_all(now := self.clock(), batch, self._replies)
            for tap in self.sent_batch_taps:
                tap(now, batch)
        return True

    def receive_batch(self, batch: Batch) -> bool:
        now, replies = self.clock(), self._replies
        if self.error or self.refuse_after == 0 or self.inbox or self.heard_taps or now < self.held_until:
            return False
        batch.count, replies.count = replies.count, 0
        ctypes.memmove(batch.frames, replies.frames, batch.count * _FRAME_SIZE)  # type: ignore[arg-type]
        for tap in self.heard_batch_taps:
            tap(now, batch)
        return True

    def _tell(self, taps: list[FrameTap], batch_taps: list[BatchTap], can_id: int, data: bytes) -> None:
        for tap in taps:
            tap(self.clock(), can_id, data)
        for batch_tap in batch_taps:
            self._single.frames[0] = CanFrame.of(can_id, data)
            batch_tap(self.clock(), self._single)

    def transmit(self, can_id: int, data: bytes) -> None:
        if self.error:
            code = errno.ENXIO if self.error == errno.ENODEV else self.error
            raise can.CanOperationError("Failed to transmit", code)
        if self.refuse_after == 0 or len(self.queue) >= TX_QUEUE_LENGTH:
            raise can.CanOperationError("Failed to transmit", errno.ENOBUFS)
        if self.refuse_after:
            self.refuse_after -= 1
        self._tell(self.sent_taps, self.sent_batch_taps, can_id, data)
        if not self.powered:
            self.queue.append((can_id, data))
        elif not self.bus_off:
            self.deliver(can_id, data)

    def deliver(self, can_id: int, data: bytes) -> None:
        if (reply := self.rig.deliver(self.clock(), can_id, data)) is None:
            return
        if self.to_lose and self.to_lose[reply[0]] > 0:
            self.to_lose[reply[0]] -= 1
            return
        if garble := self.to_garble.pop(reply[0], None):
            reply = reply[0], garble(reply[1])
        self.inject(*reply, is_fd=self.rig.replied_in_fd)
        if self.to_double and self.to_double[reply[0]] > 0:
            self.to_double[reply[0]] -= 1
            self.inject(*reply, is_fd=self.rig.replied_in_fd)

    def receive(self) -> can.Message | None:
        if self.error:
            raise can.CanOperationError("Error receiving", self.error)
        if self.refuse_after == 0:
            self.refuse_after = None
        waiting, self._replies.count = self._replies.frames[: self._replies.count], 0
        for reply in reversed(waiting):
            fd = bool(reply.flags)
            self.inbox.appendleft(
                can.Message(0.0, reply.id, False, data=reply.payload, is_fd=fd, bitrate_switch=fd)
            )
        if not self.inbox or self.clock() < self.held_until:
            return None
        frame = self.inbox.popleft()
        can_id = frame.arbitration_id | ERROR_FLAG * frame.is_error_frame
        self._tell(self.heard_taps, self.heard_batch_taps, can_id, bytes(frame.data))
        return frame


class _CableBus(BatchBus):
    def __init__(self, cable: Cable) -> None:
        super().__init__(channel="sim")
        self._cable: Cable | None = cable

    def send(self, msg: can.Message, timeout: float | None = None) -> None:
        if self._cable is None:
            raise can.CanOperationError("The bus is closed", errno.EBADF)
        self._cable.transmit(msg.arbitration_id, bytes(msg.data))

    def recv(self, timeout: float | None = None) -> can.Message | None:
        return self._cable.receive() if self._cable else None

    def send_batch(self, batch: Batch) -> bool:
        return self._cable is not None and self._cable.transmit_batch(batch)

    def receive_batch(self, batch: Batch) -> bool:
        return self._cable is not None and self._cable.receive_batch(batch)

    def shutdown(self) -> None:
        super().shutdown()
        self._cable = None
