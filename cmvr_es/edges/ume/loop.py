"""`UmeHapticLoop`: the exoskeleton's device domain."""

from collections.abc import Mapping

from cmvr_es.base.channels import LatestValue
from cmvr_es.base.identity import follower_model, local_arm
from cmvr_es.base.joints import Side
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.devices.arm import RobotArm
from cmvr_es.edges.device import DeviceLoop, LastResort
from cmvr_es.edges.ume.samples import Intent, RobotView, UmeStatus
from cmvr_es.edges.ume.tick import UmeTick


def build_tick(settings: UmeSettings) -> UmeTick:
    models = [local_arm(settings, side).model for side in settings.sides]
    return UmeTick(settings, models, [follower_model(settings, side) for side in settings.sides])


class UmeHapticLoop(DeviceLoop[RobotView, UmeStatus]):
    def __init__(self, settings: UmeSettings, arms: Mapping[Side, RobotArm]) -> None:
        last_resort = LastResort(False, 2.0 * settings.loop.ramp_s, settings.loop.damping)
        super().__init__(build_tick(settings), arms, RobotView(), settings.loop.rate_hz, last_resort)
        self.outbox = LatestValue(Intent())
        """The one-place outbound mailbox. A fresh sample wakes the sender; no timer does."""

    def _share(self, status: UmeStatus) -> None:
        super()._share(status)
        if status.intent is not self.outbox.peek():
            self.outbox.send(status.intent)
