"""The thread that serves one edge's simulated arms in real time. Once started, it never takes the GIL."""

import ctypes
import os
import socket
import threading
from contextlib import suppress

import can

from cmvr_es.base.call_graph import Function
from cmvr_es.base.compiled import prepare
from cmvr_es.base.pacing import set_priority
from cmvr_es.devices.arm import ArmSetup
from cmvr_es.devices.remote import RemoteArm, socket_pair
from cmvr_es.sim.hub import NO_WIRE, Hub, Plug
from cmvr_es.sim.maker_arm import capabilities_of
from cmvr_es.sim.remote import UnixBus
from cmvr_es.sim.rig import Rig

SIMULATOR_ENTRIES: tuple[Function, ...] = (Hub.run,)
_NAP = 100e-6
"""Seconds. Under ordinary scheduling, a batch's first frame may wake this thread in place of its sender.

It then steps aside for long enough that the tick can end.
"""


class Simulator:
    """It may run on any processor, just below `device_priority`: ahead of Python, and never of a tick."""

    def __init__(self, device_priority: int) -> None:
        prepare(*SIMULATOR_ENTRIES)
        self._rigs: list[Rig] = []
        self._plugs_out, self._plugs_in = os.pipe()
        self._hub = Hub(self._plugs_out)
        self._thread = threading.Thread(
            target=self._run, args=(device_priority,), name="simulator", daemon=True
        )
        self._thread.start()
        while self._thread.is_alive() and not self._hub.is_running:  # Until it has let go of the GIL.
            self._thread.join(0.001)

    def add(self, rig: Rig) -> None:
        """From now on, only this thread may step it."""
        self._hub.rigs[len(self._rigs)] = ctypes.pointer(rig.core)  # type: ignore[assignment]
        self._rigs.append(rig)
        self._hub.arms_in_scene = bool(rig.scene) + bool(rig.neighbour)
        self._send(rig, NO_WIRE)

    def plug_in(self, rig: Rig, wire: socket.socket) -> None:
        """Takes the socket over, and closes it when its other end has gone."""
        with wire:
            if self._hub.is_running:
                self._send(rig, wire.detach())

    def open_bus(self, rig: Rig) -> can.BusABC:
        return UnixBus(self._wire_to(rig))

    def open_maker_arm(self, rig: Rig, setup: ArmSetup) -> RemoteArm:
        return RemoteArm(setup, capabilities_of(rig), self._wire_to(rig))

    def _wire_to(self, rig: Rig) -> socket.socket:
        near, far = socket_pair()
        self.plug_in(rig, far)
        return near

    def close(self) -> None:
        os.close(self._plugs_in)
        self._thread.join()
        os.close(self._plugs_out)

    def _send(self, rig: Rig, descriptor: int) -> None:
        os.write(self._plugs_in, Plug(self._rigs.index(rig), descriptor))

    def _run(self, device_priority: int) -> None:
        self._hub.nap = _NAP
        if device_priority:
            with suppress(PermissionError):
                set_priority(max(device_priority - 1, 1))
                self._hub.nap = 0.0
        try:
            self._hub.run()
        finally:  # If it crashed, its buses then fail as unplugged ones do.
            self._hub.is_running = False
            self._hub.drop_all()
