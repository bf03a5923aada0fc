"""`UmeHapticLoop`: the exoskeleton's device domain."""

from collections.abc import Mapping

from cmvr_es.base.call_graph import Function
from cmvr_es.base.channels import Channel, FromDevice, ToDevice
from cmvr_es.base.identity import follower_model, local_arm
from cmvr_es.base.joints import Side
from cmvr_es.base.records import Record
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.control.lowering import Lowering
from cmvr_es.control.ume.attitude import ImuSample
from cmvr_es.control.ume.controller import UmeController
from cmvr_es.control.ume.records import Intent, UmeTick, ViewRecord
from cmvr_es.devices.arm import RobotArm
from cmvr_es.devices.cycle import report_ume, run_ume, take_ume_inputs
from cmvr_es.devices.damiao import arm as damiao
from cmvr_es.edges.device import DeviceLoop, LastResort
from cmvr_es.edges.ume.status import RobotView, UmeStatus


def ume_entries(on_sockets: bool) -> list[Function]:
    """What must be compiled before ume-edge opens a bus."""
    loop = [run_ume] if on_sockets else [take_ume_inputs, UmeController.step, report_ume]
    return [*loop, *damiao.ENTRIES, Channel.publish, Channel.fetch]


def build_controller(settings: UmeSettings) -> UmeController:
    models = [local_arm(settings, side).model for side in settings.sides]
    return UmeController(settings, models, [follower_model(settings, side) for side in settings.sides])


class UmeHapticLoop(DeviceLoop[RobotView, UmeStatus]):
    record_type = UmeTick

    def __init__(self, settings: UmeSettings, arms: Mapping[Side, RobotArm]) -> None:
        rate_hz = min(settings.loop.rate_hz, *(arm.capabilities.max_rate_hz for arm in arms.values()))
        loop = settings.loop.model_copy(update={"rate_hz": rate_hz})
        self.controller = build_controller(settings.model_copy(update={"loop": loop}))
        lowering, checks = (
            Lowering(2.0 * loop.ramp_s, loop.damping),
            [arm.check for arm in self.controller.leaders[:]],
        )
        super().__init__(self.controller.io.tick, arms, loop.rate_hz, LastResort(False, lowering, checks))
        self.cycle.link, self.cycle.outbox = Channel(ViewRecord), Channel(Intent)
        self.cycle.imu = Channel(ImuSample)
        self.link = ToDevice(RobotView(), lambda view: self.cycle.link.send(view.record()))
        self.outbox = FromDevice(self.cycle.outbox, Intent, wakes=True)
        """The one-place outbound mailbox. A fresh sample wakes the sender; no timer does."""

    def _describe(self, record: Record) -> UmeStatus:
        assert isinstance(record, UmeTick)
        return UmeStatus(record)

    def _step(self, now: float) -> None:
        take_ume_inputs(self.cycle, self.controller, now)
        self.controller.step()

    def _report(self, ended: float) -> None:
        report_ume(self.cycle, self.controller, ended)

    def _run_compiled(self) -> None:
        run_ume(self.cycle, self.controller)
