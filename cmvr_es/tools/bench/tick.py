"""One arm's whole UME tick in a hot loop, against the bare cost of its sixteen CAN frames."""

import itertools
import math
import socket
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

import can
import trio
import trio.testing
from can.interfaces.socketcan import SocketcanBus
from can.interfaces.socketcan.constants import CANFD_MTU, SO_TIMESTAMPNS

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.joints import zeros
from cmvr_es.base.messages import EffortSource, RobotMode, State
from cmvr_es.base.pacing import Clock
from cmvr_es.base.settings.loading import load_ume_settings
from cmvr_es.control.modes import Control
from cmvr_es.control.tick import Order
from cmvr_es.control.ume.records import Intent
from cmvr_es.devices.damiao.arm import UmeRobotArm
from cmvr_es.devices.setup import arm_setup
from cmvr_es.edges.ume.service import UmeEdge
from cmvr_es.edges.ume.status import RobotView
from cmvr_es.recording.recorder.tap import Tap
from cmvr_es.sim.cable import Cable
from cmvr_es.sim.network import Network
from cmvr_es.sim.rig import Rig
from cmvr_es.sim.rigs import rig_for
from cmvr_es.tools.bench.timing import timed

_RATE_HZ = 800
_SWING = 2 * _RATE_HZ
"""Ticks in one swing of the simulated operator, after which the replies can start again."""
_ROUNDS, _TICKS_A_ROUND = 60, 200


class TickTimes(NamedTuple):
    """Seconds."""

    tick: list[float]
    io: list[float]


class _CannedBus(can.BusABC):
    """Emulates until it is told to `repeat` what the motors said meanwhile. Then it costs next to nothing."""

    def __init__(self, rig: Rig, clock: Clock) -> None:
        super().__init__(channel="sim")
        self._live = Cable(rig, clock).open()
        self._heard: deque[can.Message | None] = deque(maxlen=_SWING * (len(rig.motors) + 1))
        self._again: Iterator[can.Message | None] | None = None

    def repeat(self) -> None:
        self._again = itertools.cycle(self._heard)

    def send(self, msg: can.Message, timeout: float | None = None) -> None:
        if self._again is None:
            self._live.send(msg)

    def recv(self, timeout: float | None = None) -> can.Message | None:
        if self._again:
            return next(self._again)
        self._heard.append(reply := self._live.recv())
        return reply


class _HotLoop:
    """Every tick gets a new state and makes a new target, which is twice as often as by default."""

    def __init__(self, clock: trio.testing.MockClock) -> None:
        settings = load_ume_settings(None, {"loop.rate_hz": _RATE_HZ, "link.command_rate_hz": _RATE_HZ})
        self._clock, self._now = clock, 0.0
        self._bus = _CannedBus(rig_for(settings, "right"), lambda: self._now)
        self.arm = UmeRobotArm(arm_setup(settings, "right", lambda: self._now), lambda: self._bus)
        self._edge = UmeEdge(settings, {"right": self.arm}, Network().connect)
        self._tap = Tap(lambda: self._now)
        self._tap.watch(self._edge)

    def warm_up(self) -> None:
        for control in (Control.TORQUE_ON, Control.ENGAGE):
            self.run(_RATE_HZ // 2)
            self._clock.jump(self._now - trio.current_time())
            self._edge.loop.submit(Order(control))
        self.run(_RATE_HZ + _SWING)
        self._bus.repeat()

    def run(self, ticks: int) -> list[float]:
        loop, times = self._edge.loop, []
        for _ in range(ticks):
            self._now += 1.0 / _RATE_HZ
            loop.link.send(RobotView("bench", self._state(), self._now, round_trip=0.001))
            times.append(timed(partial(loop.run_period, self._now)))
            self._tap.drain()
        return times

    def check(self) -> None:
        status = self._edge.status
        if status.mode != "engaged" or status.feedback_level < 1.0:
            raise CmvrError(f"the tick that was timed was not giving feedback: {status.reason}")

    def _state(self) -> State:
        """A robot that follows closely, and presses on something."""
        intent = status.intent if (status := self._edge.loop.status) else Intent()
        q, dq = intent.q or zeros(8), intent.dq or zeros(8)
        reference, effort = tuple([x + 0.02 for x in q]), (0.5 + 0.1 * math.sin(self._now),) * 8
        following = (RobotMode.FOLLOWING, intent.engagement, q, dq, reference, effort, effort)
        return State(self._now, 0.001, *following, EffortSource.MOTOR_CURRENT, True)


class _PairedBus(SocketcanBus):
    """python-can's SocketCAN code, on one end of a socket pair."""

    def __init__(self) -> None:
        self.socket, self.far_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        self.channel, self._filters, self._is_filtered = "pair", None, False

    def exchange(self) -> float:
        """The far end's echo is not timed."""
        took = timed(self._send_eight)
        for _ in range(8):
            self.far_end.send(self.far_end.recv(CANFD_MTU))
        return took + timed(self._receive_eight)

    def _send_eight(self) -> None:
        for motor in range(1, 9):
            self.send(can.Message(0.0, motor, False, data=b"12345678", is_fd=True, bitrate_switch=True), 0.0)

    def _receive_eight(self) -> None:
        for _ in range(8):
            self.recv(0.0)

    def close(self) -> None:
        self._is_shutdown = True
        self.socket.close()
        self.far_end.close()


def measure_tick(rounds: int = _ROUNDS) -> TickTimes:
    clock, times = trio.testing.MockClock(), TickTimes([], [])

    async def measure() -> None:
        hot = _HotLoop(clock)
        with closing(hot.arm), closing(_PairedBus()) as bus:
            hot.warm_up()
            for _ in range(rounds):
                times.tick.extend(hot.run(_TICKS_A_ROUND))
                times.io.extend(bus.exchange() for _ in range(_TICKS_A_ROUND))
            hot.check()

    trio.run(measure, clock=clock)
    return times
