"""python-can's SocketCAN code on a socket pair, which costs the same system calls as a CAN interface."""

import socket
from contextlib import suppress

import can
from can.interfaces.socketcan import SocketcanBus
from can.interfaces.socketcan.constants import CANFD_MTU, SO_TIMESTAMPNS

from cmvr_es.devices.frames import CanFrame
from cmvr_es.sim.rig import Rig
from cmvr_es.tools.bench.timing import timed


class PairedBus(SocketcanBus):
    def __init__(self) -> None:
        self.socket, self._far_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        self._far_end.setblocking(False)
        self.channel, self._filters, self._is_filtered = "pair", None, False

    def answer(self, rig: Rig, now: float) -> None:
        """As the rig's motors would, to all that has been sent."""
        with suppress(BlockingIOError):
            while frame := CanFrame.from_buffer_copy(self._far_end.recv(CANFD_MTU)):
                if reply := rig.deliver(now, frame.id, frame.payload):
                    self._far_end.send(bytes(CanFrame.of(*reply)))

    def bare_exchange(self) -> float:
        """Seconds to send eight frames and receive eight. The far end's echo is not timed."""
        took = timed(self._send_eight)
        for _ in range(8):
            self._far_end.send(self._far_end.recv(CANFD_MTU))
        return took + timed(self._receive_eight)

    def _send_eight(self) -> None:
        for motor in range(1, 9):
            self.send(can.Message(0.0, motor, False, data=b"12345678", is_fd=True, bitrate_switch=True), 0.0)

    def _receive_eight(self) -> None:
        for _ in range(8):
            self.recv(0.0)

    def shutdown(self) -> None:
        self._is_shutdown = True
        self.socket.close()
        self._far_end.close()
