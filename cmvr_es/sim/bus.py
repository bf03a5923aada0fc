"""The emulated motors behind python-can's bus interface, in this process."""

from collections import deque
from collections.abc import Callable

import can

from cmvr_es.sim.rig import Rig

_RECEIVE_BUFFER = 256


class EmulatedBus(can.BusABC):
    """Replies are ready as soon as `send` returns. Physics runs in whichever thread sends."""

    def __init__(self, rig: Rig, clock: Callable[[], float]) -> None:
        super().__init__(channel="sim")
        self.channel_info = f"emulated {rig.model.side} arm"
        self.rig, self._clock = rig, clock
        self._replies: deque[can.Message] = deque(maxlen=_RECEIVE_BUFFER)

    def send(self, msg: can.Message, timeout: float | None = None) -> None:
        now = self._clock()
        if not msg.is_extended_id and (reply := self.rig.deliver(now, msg.arbitration_id, msg.data)):
            self._replies.append(can.Message(now, reply[0], False, data=reply[1], is_fd=True))

    def recv(self, timeout: float | None = None) -> can.Message | None:
        return self._replies.popleft() if self._replies else None
