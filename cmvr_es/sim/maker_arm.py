"""Joins an edge to a simulated maker's arm."""

from collections.abc import Callable

from cmvr_es.base.messages import EffortSource
from cmvr_es.devices.arm import ArmSetup, Capabilities, ServoStyle
from cmvr_es.devices.remote import RemoteArm, Report, Request, socket_pair
from cmvr_es.sim.rig import Rig


def capabilities_of(rig: Rig) -> Capabilities:
    position_controlled = rig.core.drives.is_position_controlled
    return Capabilities(
        rig.model.joint_names,
        ServoStyle.TIMED_GROUP,
        1000.0,
        EffortSource.TORQUE_SENSOR,
        position_controlled,
        True,
    )


class Tether:
    """For the mock clock, where no thread serves the rig. Like a `Cable`, it outlives the edge."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.taps: list[Callable[[float, Request, Report], None]] = []
        """Told of each request as it is sent, with the report that it was made from."""

    def open(self, setup: ArmSetup) -> RemoteArm:
        drives = self.rig.core.drives
        drives.is_enabled, drives.report.obeyed = False, 0
        return _TetheredArm(setup, self)


class _TetheredArm(RemoteArm):
    def __init__(self, setup: ArmSetup, tether: Tether) -> None:
        near, self._far = socket_pair()
        self._tether, self._clock = tether, setup.clock
        super().__init__(setup, capabilities_of(tether.rig), near)

    def _send(self, now: float) -> bool:
        sent = super()._send(now)
        for tap in self._tether.taps:
            tap(now, self.driver.request, self.driver.report)
        self._serve(now)
        return sent

    def close(self) -> None:
        super().close()
        self._serve(self._clock())
        self._far.close()

    def _serve(self, now: float) -> None:
        self._tether.rig.advance(now)
        self._tether.rig.core.serve(now, self._far.fileno())
