"""Serves an emulated arm in real time: frames in a thread, and fault orders in Trio."""

import select
import socket
import threading
import time
from contextlib import suppress

import trio

from cmvr_es.base.pacing import set_priority
from cmvr_es.edges.control import Answer
from cmvr_es.sim.ethercat.arm import LONGEST_STEP, EmulatedArm
from cmvr_es.sim.ethercat.orders import obey

_LARGEST_FRAME = 1518
_IDLE = 0.75 * LONGEST_STEP


class Server:
    def __init__(self, arm: EmulatedArm, wire: socket.socket, device_priority: int) -> None:
        """It runs just below `device_priority`, if it may: ahead of other programs, and never of a tick."""
        self._arm, self._wire = arm, wire
        self._priority = device_priority and max(device_priority - 1, 1)
        self._turn = threading.Lock()
        self._is_ending = False

    async def run(self) -> None:
        self._hurry()  # Trio's thread too, since frames wait while it holds the GIL.
        try:
            await trio.to_thread.run_sync(self._serve, thread_name="ethercat", abandon_on_cancel=True)
        finally:
            with self._turn:
                self._is_ending = True

    async def take_order(self, command: str, request: Answer) -> Answer:
        with self._turn:
            return obey(self._arm, command, request)

    def _hurry(self) -> None:
        with suppress(PermissionError):
            set_priority(self._priority)

    def _serve(self) -> None:
        self._hurry()
        arm, wire, waiting = self._arm, self._wire, select.poll()
        waiting.register(wire, select.POLLIN)
        while True:
            has_frame = waiting.poll(1000.0 * _IDLE)
            with self._turn:
                if self._is_ending:
                    return
                now = time.monotonic_ns()
                if has_frame:
                    with suppress(OSError):  # While the link is down, the drives go on without a master.
                        frame = bytearray(wire.recv(_LARGEST_FRAME))
                        if arm.chain.carry(now, frame):
                            wire.send(frame)
                arm.advance(now)
