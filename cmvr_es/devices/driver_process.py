"""Runs an arm whose calls may block in a process of its own, as the far end of a `RemoteArm`."""

import dataclasses
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from multiprocessing.connection import Connection

from cmvr_es.base.joints import ArmReading, ServoCommand, zeros
from cmvr_es.base.pacing import freeze_heap, set_priority
from cmvr_es.devices.arm import ArmSetup, RobotArm
from cmvr_es.devices.child import STARTING, Child
from cmvr_es.devices.cycle import ORDER_LIFETIME
from cmvr_es.devices.remote import AT_ONCE, RemoteArm, Report, Request, socket_pair

_COASTING = 0.015
"""Seconds for which a command's speed is kept up, if no other comes."""
_LAST_STOP = 2.0
"""Seconds to wait for the motors to confirm it."""


class BlockingArm(RobotArm):
    """As `RobotArm`, but its calls may block. It has brakes, and any fault stops the whole of it."""

    is_pacing = False
    """`read` now waits for the arm's own next period. Otherwise it is called at `max_rate_hz`."""
    confirms_disable = False
    """`torque_off` returns whether the motors themselves say that they are disabled."""

    def start(self) -> None:
        """Begins whatever must then go on without a pause. It may raise `CmvrError`."""

    def note_stall(self) -> None:
        """Called in each period once the newest command is older than `device.watchdog_ms`."""


OpenBlockingArm = Callable[[ArmSetup], BlockingArm]
"""It must pickle, as a class does. It is called in the driver's process, and may raise `CmvrError`."""


class DriverProcess(RemoteArm):
    """The edge's end. Both ends are on the monotonic clock, which processes share."""

    def __init__(self, open_arm: OpenBlockingArm, setup: ArmSetup) -> None:
        near, far = socket_pair()
        serve = partial(_serve, open_arm, dataclasses.replace(setup, clock=time.monotonic), far.fileno())
        with far:
            self.child = Child(f"the arm at {setup.interface}", serve, [far.fileno()])
        with ExitStack() as unless_open:
            unless_open.callback(self.child.close)
            unless_open.callback(near.close)
            capabilities, self._confirms_disable = self.child.receive(STARTING)
            super().__init__(setup, capabilities, near)
            unless_open.pop_all()

    def confirmations(self, is_last: bool = False) -> Iterator[bool]:
        """For each stop since the last call, whether the motors confirmed it, if they can.

        The last call ends the driver, and waits for it to stop the arm. Not for the device thread.
        """
        if not self._confirms_disable:
            return
        with suppress(EOFError, OSError):
            if is_last:
                self._wire.shutdown(socket.SHUT_WR)
            while self.child.pipe.poll(_LAST_STOP if is_last else 0.0):
                yield self.child.pipe.recv() is True

    def close(self) -> None:
        super().close()
        self.child.close()


def _serve(open_arm: OpenBlockingArm, setup: ArmSetup, descriptor: int, pipe: Connection) -> None:
    os.sched_setaffinity(0, range(os.cpu_count() or 1))  # Not just the edge's own processor.
    with socket.socket(fileno=descriptor) as wire, closing(open_arm(setup)) as arm:
        wire.setblocking(False)
        freeze_heap()
        with suppress(PermissionError):  # The edge is refused too, and says so.
            set_priority(setup.device.priority)
        arm.start()
        pipe.send((arm.capabilities, arm.confirms_disable))
        Host(arm, setup, wire, pipe.send).run()


class Host:
    """The driver's end. It trusts the edge's timing no more than the edge trusts its."""

    def __init__(
        self,
        arm: BlockingArm,
        setup: ArmSetup,
        wire: socket.socket,
        confirm: Callable[[bool], None] | None = None,
    ) -> None:
        self._arm, self._wire, self._clock = arm, wire, setup.clock
        self._confirm, self._is_stop_awaited = confirm if arm.confirms_disable else None, False
        self._watchdog, self._still = setup.device.watchdog_ms / 1e3, zeros(len(setup.model.joints))
        self._request, self._report = Request(), Report()
        self._command: ServoCommand | None = None
        self._commanded_at, self._stopped_by, self._was_enabled = 0.0, 0, False
        self._shown: str | None = None

    def run(self) -> None:
        period, due = 1.0 / self._arm.capabilities.max_rate_hz, self._clock()
        try:
            while self.step():
                now = self._clock()
                due = now if self._arm.is_pacing else max(due + period, now + period / 4.0)
                if due > now:
                    time.sleep(due - now)
        finally:
            if self._was_enabled:
                self._stop()

    def _stop(self) -> None:
        is_confirmed = self._arm.torque_off(self._clock())
        if self._confirm and self._is_stop_awaited:
            self._is_stop_awaited = not is_confirmed
            with suppress(ConnectionError):
                self._confirm(is_confirmed)

    def step(self) -> bool:
        """One period. Returns whether the edge is still there."""
        reading = self._arm.read(self._clock())
        try:
            heard = self._receive()
        except (EOFError, ConnectionError):
            return False
        if heard:
            reading = self._obey(reading)
        # A fault is told before the arm is stopped for it, which may take longer than the edge will wait.
        if heard or reading.fault != self._shown:
            self._tell(reading)
        if command := self._command:
            now = self._clock()
            if now - self._commanded_at >= self._watchdog:
                self._arm.note_stall()
            is_recent = now - self._commanded_at < _COASTING
            self._arm.servo(now, command if is_recent else command._replace(dq=self._still))
        return True

    def _receive(self) -> bool:
        """Keeps only the newest."""
        heard = False
        with suppress(BlockingIOError):
            while self._wire.recv_into(self._request):
                heard = True
            raise EOFError
        return heard

    def _obey(self, reading: ArmReading) -> ArmReading:
        arm, request, obeyed = self._arm, self._request, self._report.obeyed
        has_switched = request.torque_off > self._stopped_by
        if has_switched:  # However old it is.
            self._stopped_by = request.torque_off
            self._stop()
        if self._clock() - request.time < self._watchdog:
            self._command, self._commanded_at = request.command.plain(), request.time
            self._report.obeyed = request.sequence
            if request.clear > obeyed:
                has_switched = True
                arm.clear_fault(self._clock())
            is_wanted = request.torque_on > max(obeyed, request.torque_off)
            if is_wanted and self._clock() - request.torque_on_time < ORDER_LIFETIME:
                self._was_enabled = self._is_stop_awaited = True
                arm.torque_on(self._clock())
                reading = arm.read(self._clock())
                # Enabling takes time, so the command may be stale by now.
                self._command = self._command._replace(q=reading.q, dq=self._still)
                return reading
        return arm.read(self._clock()) if has_switched else reading

    def _tell(self, reading: ArmReading) -> None:
        self._shown = reading.fault
        # Never later than the tick that reads it began.
        self._report.take(reading._replace(time=min(reading.time, self._request.time)))
        with suppress(BlockingIOError, ConnectionError):
            self._wire.send(self._report, AT_ONCE)
