"""`RobotArm`s made of Damiao motors on one CAN-FD bus: the UME exoskeleton and the OpenArm."""

import math

from cmvr_es.base.joints import ArmReading, ServoCommand
from cmvr_es.base.messages import EffortSource
from cmvr_es.devices.arm import ArmSetup, Capabilities, RobotArm, ServoStyle
from cmvr_es.devices.damiao import procedures
from cmvr_es.devices.damiao.chain import MotorChain
from cmvr_es.devices.damiao.motor import Motor
from cmvr_es.devices.port import CanPort, OpenBus

MAX_RATE_HZ = 1000.0
"""Eight commands and eight replies fill up to 89% of a 1 and 5 Mbit/s bus at this rate."""
_PROCEDURE_TIMEOUT = 1.0


class DamiaoArm(RobotArm):
    adopts_enabled_motors: bool
    """Whether motors that are found enabled at start-up are taken over, or disabled."""

    def __init__(self, setup: ArmSetup, open_bus: OpenBus) -> None:
        names = setup.model.joint_names
        self.capabilities = Capabilities(
            names, ServoStyle.TIMED_GROUP, MAX_RATE_HZ, EffortSource.MOTOR_CURRENT
        )
        self._motors = [Motor(setup, index, self.adopts_enabled_motors) for index in range(len(names))]
        port = CanPort(setup.interface, open_bus, setup.clock)
        self._chain = MotorChain(port, self._motors, setup.device.reply_timeout_ms / 1000.0)
        self._watchdog = setup.device.watchdog_ms / 1000.0
        self._now = 0.0
        self._commanded_at = -math.inf
        self._procedure: procedures.Procedure | None = procedures.survey(self._chain, self._tick_time)
        self._procedure_began: float | None = None
        self._clearing = False

    def read(self, now: float) -> ArmReading:
        chain, motors, self._now = self._chain, self._motors, now
        gap = now - self._commanded_at
        if gap >= self._watchdog and any(motor.driven for motor in motors):
            chain.latch(
                f"the local watchdog saw no whole batch for {gap * 1000:.0f} ms: check this computer's load"
            )
        chain.collect(now)
        if self._procedure:
            self._advance(self._procedure, now)
        times, *vectors = zip(
            *[(m.measured_at, m.q, m.dq, m.torque, m.temperature, m.driven) for m in motors], strict=True
        )
        q, dq, torque, temperature, driven = vectors
        busy, fault = self._procedure is not None, None if self._clearing else chain.fault
        return ArmReading(min(times), q, dq, torque, temperature, driven, busy, fault, chain.lost_replies)

    def servo(self, now: float, command: ServoCommand) -> None:
        if not math.isfinite(sum(map(sum, command))):
            raise ValueError(f"a servo command is not finite: {command}")
        if self._chain.exchange(now, command):
            self._commanded_at = now

    def torque_on(self, now: float) -> None:
        if not self._chain.fault and not self._procedure:
            self._begin(procedures.enable(self._chain, self._tick_time))

    def torque_off(self, now: float) -> bool:
        self._begin(None)
        return self._chain.disable_all(now)

    def clear_fault(self, now: float) -> None:
        if self._chain.fault:
            self._begin(procedures.clear(self._chain, self._tick_time))
            self._clearing = True

    def close(self) -> None:
        self._chain.port.close()

    def _tick_time(self) -> float:
        return self._now

    def _begin(self, procedure: procedures.Procedure | None) -> None:
        if self._procedure:
            self._procedure.close()
        self._procedure, self._procedure_began, self._clearing = procedure, None, False

    def _advance(self, procedure: procedures.Procedure, now: float) -> None:
        if self._procedure_began is None:
            self._procedure_began = now
        if now - self._procedure_began > _PROCEDURE_TIMEOUT:
            self._chain.latch(f"{self._chain.port.name}: the motors' checks did not finish: try again")
            self._begin(None)
        elif next(procedure, True):
            self._begin(None)


class OpenArm(DamiaoArm):
    """A follower. After a restart it may still be holding something up, so it is adopted as it is."""

    adopts_enabled_motors = True


class UmeRobotArm(DamiaoArm):
    """One arm of the exoskeleton. It starts passive, and is only ever commanded in torque and damping."""

    adopts_enabled_motors = False

    def servo(self, now: float, command: ServoCommand) -> None:
        if any(command.kp):
            raise ValueError("the exoskeleton must never be given a position gain: a person is wearing it")
        super().servo(now, command)

    def torque_on(self, now: float) -> None:
        if now - self._commanded_at >= self._watchdog:
            self._chain.latch("torque-on needs a fresh torque command first")
        super().torque_on(now)
