"""The robot's device domain."""

from collections.abc import Callable, Mapping, Sequence

from cmvr_es.base.call_graph import Function
from cmvr_es.base.channels import Channel, ToDevice
from cmvr_es.base.errors import CmvrError
from cmvr_es.base.joints import Side
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.native import address_of, size_of
from cmvr_es.base.records import Record
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.control.lowering import Lowering
from cmvr_es.control.robot.controller import RobotController
from cmvr_es.control.robot.records import Guidance, RobotTick, SlotRecord
from cmvr_es.control.vetting import VETTING_ENTRIES
from cmvr_es.devices import remote
from cmvr_es.devices.arm import RobotArm
from cmvr_es.devices.cycle import report_robot, run_robot, take_robot_inputs
from cmvr_es.devices.damiao import arm as damiao
from cmvr_es.edges.device import DeviceLoop, LastResort
from cmvr_es.edges.robot.slot import CommandSlot, GuidanceWriter
from cmvr_es.edges.robot.status import RobotStatus


def robot_entries(on_sockets: bool) -> list[Function]:
    """What must be compiled before robot-edge opens a bus."""
    loop = [run_robot] if on_sockets else [take_robot_inputs, RobotController.step, report_robot]
    return [*loop, *damiao.ENTRIES, *remote.ENTRIES, *VETTING_ENTRIES, Channel.publish, Channel.fetch]


class ServoLoop(DeviceLoop[CommandSlot, RobotStatus]):
    record_type = RobotTick

    def __init__(
        self,
        settings: RobotSettings,
        models: Sequence[ArmModel],
        arms: Mapping[Side, RobotArm],
        effort_verified: bool,
    ) -> None:
        servo = settings.servo
        rate_hz = min(servo.rate_hz, *(arm.capabilities.max_rate_hz for arm in arms.values()))
        self.traits, *others = {arm.capabilities.traits for arm in arms.values()}
        if others and any(self.traits[:2] + others[0][:2]):
            raise CmvrError(
                "the two arms' backends differ in their brakes or control. Use one kind for both."
            )
        self.controller = controller = RobotController(
            settings, models, rate_hz, effort_verified, self.traits
        )
        lowering, checks = (
            Lowering(servo.lowering_s, servo.lowering_kd),
            [f.check for f in controller.followers[:]],
        )
        super().__init__(
            controller.io.tick, arms, rate_hz, LastResort(controller.holds_on_exit, lowering, checks)
        )
        self.guidance_taps: list[Callable[[int, CommandSlot], None]] = []
        """Told of each new guidance and its number, before the servo thread is.

        They must not block or raise.
        """
        self._writer = GuidanceWriter(Guidance())
        self.cycle.link, self.cycle.guidance = Channel(SlotRecord), Channel(Guidance)
        self.link = ToDevice(CommandSlot(), self._publish)

    def _publish(self, slot: CommandSlot) -> None:
        if self._writer.write(slot):
            guidance = self._writer.guidance
            for tap in self.guidance_taps:
                tap(guidance.number, slot)
            self.cycle.guidance.publish(address_of(guidance), size_of(guidance) - guidance.knots.unused_bytes)
        self.cycle.link.send(slot.record())

    def _describe(self, record: Record) -> RobotStatus:
        assert isinstance(record, RobotTick)
        return RobotStatus(record)

    def _step(self, now: float) -> None:
        take_robot_inputs(self.cycle, self.controller, now)
        self.controller.step()

    def _report(self, ended: float) -> None:
        report_robot(self.cycle, self.controller, ended)

    def _run_compiled(self) -> None:
        run_robot(self.cycle, self.controller)
