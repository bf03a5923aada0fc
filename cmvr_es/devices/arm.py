"""The interface between an edge and an arm's hardware."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.joints import ArmReading, DriveTraits, ServoCommand
from cmvr_es.base.messages import EffortSource
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.settings.calibration import Calibration
from cmvr_es.base.settings.common import DeviceSettings, HardwareSettings

__all__ = ["ArmReading", "ArmSetup", "Capabilities", "EffortSource", "RobotArm", "ServoCommand", "ServoStyle"]


class ServoStyle(Enum):
    TIMED_GROUP = "timed group"
    """All joints' commands leave together, within a deadline."""
    JOINT_BY_JOINT = "joint by joint"


@dataclass(frozen=True)
class Capabilities:
    joints: tuple[str, ...]
    servo_style: ServoStyle
    max_rate_hz: float
    effort_source: EffortSource = EffortSource.NONE
    """Declare one only if `ArmReading.torque` is measured, and not a copy of the command."""
    position_controlled: bool = False
    """It follows a command's position, whatever the gains and the torque."""
    has_brakes: bool = False
    """It stays where it is when it is disabled, and a fault may stop the whole of it."""

    @property
    def traits(self) -> DriveTraits:
        return DriveTraits(
            self.position_controlled, self.has_brakes, self.effort_source is not EffortSource.NONE
        )


@dataclass(frozen=True)
class ArmSetup:
    """All that a backend is told about its arm."""

    interface: str
    model: ArmModel
    calibration: Calibration
    hardware: HardwareSettings
    device: DeviceSettings
    clock: Callable[[], float]
    loaded_model: ArmModel | None = None
    """With the settings' payload and masses: the one whose weight is in each command's torque."""


class RobotArm(ABC):
    """One arm. Creating it enables nothing.

    Only the device thread calls these methods, and none may block. Trouble with the hardware is not raised:
    it is latched in `ArmReading.fault`. `now` is on the edge's clock, in seconds.
    """

    capabilities: Capabilities

    @abstractmethod
    def read(self, now: float) -> ArmReading:
        """Called first in every tick."""

    @abstractmethod
    def servo(self, now: float, command: ServoCommand) -> None:
        """Sends one timed batch to the joints that are driven. It never enables one."""

    @abstractmethod
    def torque_on(self, now: float) -> None:
        """Begins to check and enable the joints. Readings are `busy` until they are driven, or a fault."""

    @abstractmethod
    def torque_off(self, now: float) -> bool:
        """Disables every joint at once. True means only that the request left this computer in time."""

    @abstractmethod
    def clear_fault(self, now: float) -> None:
        """Lifts the latch. It enables no joint, and disables none that is healthy."""

    @abstractmethod
    def close(self) -> None:
        """Frees the hardware, and leaves the motors as they are."""


def check_capabilities(arm: RobotArm, model: ArmModel) -> None:
    """The capability gate: refuses a backend that cannot be driven safely."""
    name, declared = type(arm).__name__, arm.capabilities
    if declared.servo_style is not ServoStyle.TIMED_GROUP:
        raise CmvrError(
            f"{name} commands its arm joint by joint, so the path between two ticks is unknown. "
            "Use a backend whose servo call sends all joints as one timed group."
        )
    if declared.joints != model.joint_names:
        raise CmvrError(f"{name} has joints {declared.joints}, but its model has {model.joint_names}.")
