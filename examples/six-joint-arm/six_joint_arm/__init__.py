"""An example backend: a position-controlled arm of six joints. docs/how-to/backends.md goes with it."""

from cmvr_es.backend import ArmReading, ArmSetup, Capabilities, RobotArm, ServoCommand, ServoStyle
from six_joint_arm.controller import Controller


def open_arm(setup: ArmSetup) -> RobotArm:
    """The entry point. A real one connects to `setup.interface` here."""
    return SixJointArm(setup, Controller(setup.clock))


class SixJointArm(RobotArm):
    def __init__(self, setup: ArmSetup, controller: Controller) -> None:
        # It measures no torque, so it declares no effort source.
        self.capabilities = Capabilities(setup.model.joint_names, ServoStyle.TIMED_GROUP, max_rate_hz=250.0)
        self._controller = controller
        self._mounting = list(zip(setup.calibration.offset, setup.calibration.direction, strict=True))
        self._hottest = setup.hardware.max_coil_temperature or 0
        self._fault: str | None = None

    def read(self, now: float) -> ArmReading:
        drives = self._controller.poll()
        for name, drive in zip(self.capabilities.joints, drives, strict=True):
            if drive.error:
                self._fault = self._fault or f"{name} reports {drive.error}: see the drive's manual"
            if drive.celsius > self._hottest:
                self._fault = self._fault or f"{name} is too hot ({drive.celsius:g} C): let it cool"
        mounted = list(zip(drives, self._mounting, strict=True))
        return ArmReading(
            time=now,
            q=tuple(sign * (drive.angle - offset) for drive, (offset, sign) in mounted),
            dq=tuple(sign * drive.speed for drive, (_, sign) in mounted),
            torque=(0.0,) * len(drives),
            temperature=tuple(drive.celsius for drive in drives),
            driven=tuple(drive.enabled for drive in drives),
            fault=self._fault,
        )

    def servo(self, now: float, command: ServoCommand) -> None:
        joints = zip(command.q, self._mounting, strict=True)
        self._controller.move([offset + sign * q for q, (offset, sign) in joints])

    def torque_on(self, now: float) -> None:
        if not self._fault:
            self._controller.enable()

    def torque_off(self, now: float) -> bool:
        self._controller.disable()
        return True

    def clear_fault(self, now: float) -> None:
        self._controller.reset_errors()
        self._fault = None

    def close(self) -> None:
        """A real one closes its connection here."""
