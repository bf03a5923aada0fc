"""What an owner must have decided before an edge may touch real motors, or a real network."""

from functools import cache
from importlib.metadata import entry_points

from cmvr_es.base.joints import Side
from cmvr_es.base.settings.common import LinkSettings
from cmvr_es.base.settings.ethercat import ETHERCAT_BACKEND
from cmvr_es.base.settings.fields import Address
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings

BACKEND_GROUP = "cmvr_es.backends"


@cache
def makers() -> tuple[str, ...]:
    """Our backends for arms that have controllers of their own. A package may take over a maker's name."""
    installed = {point.name.lower() for point in entry_points(group=BACKEND_GROUP)}
    return (*(name for name in ("franka", "xarm") if name not in installed), ETHERCAT_BACKEND)


def has_own_controller(settings: RobotSettings | UmeSettings) -> bool:
    """Then that looks after the motors' statuses and temperatures."""
    return isinstance(settings, RobotSettings) and all(
        settings.arm(s).backend in makers() for s in settings.sides
    )


def knows_its_zeros(settings: RobotSettings | UmeSettings, side: Side) -> bool:
    """A maker's arm does. Separate drives do not."""
    return has_own_controller(settings) and not _is_ethercat(settings, side)


def _is_ethercat(settings: RobotSettings | UmeSettings, side: Side) -> bool:
    return isinstance(settings, RobotSettings) and settings.arm(side).backend == ETHERCAT_BACKEND


def missing_for_hardware(settings: RobotSettings | UmeSettings) -> list[str]:
    """All that is missing, each as `key: fix`. Empty if no arm is physical, unless it is a rehearsal."""
    if not settings.has_interlocks:
        return []
    hardware, missing = settings.hardware, []
    if not hardware.enabled:
        missing.append(
            "hardware.enabled: set the enable flag to true, once the rig has a physical emergency stop "
            "that cuts motor power."
        )
    if not has_own_controller(settings):
        missing += _missing_for_motors(settings)
    if not hardware.motor_timeout_ms and any(_is_ethercat(settings, side) for side in settings.sides):
        missing.append(
            "hardware.motor_timeout_ms: set the drives' own watchdog, such as 100. Without it a dead host "
            "leaves them enabled."
        )
    for side in filter(settings.must_be_calibrated, settings.sides):
        arm = settings.arm(side)
        if arm.calibration is None and not knows_its_zeros(settings, side):
            missing.append(f"{side}.calibration: name this arm's calibration file.")
        if arm.peer_calibration_hash is None:
            missing.append(f"{side}.peer_calibration_hash: give the hash of the other edge's calibration.")
    return missing


def _missing_for_motors(settings: RobotSettings | UmeSettings) -> list[str]:
    hardware, missing = settings.hardware, []
    if not {0, 1} <= set(hardware.status_whitelist):
        missing.append(
            "hardware.status_whitelist: list the feedback statuses that your motors' firmware reports when "
            "healthy; it must hold 0 (disabled) and 1 (enabled). Empty never means accept all."
        )
    for key in ("max_mos_temperature", "max_coil_temperature"):
        if getattr(hardware, key) is None:
            missing.append(f"hardware.{key}: set the temperature threshold, as the raw byte (degrees C).")
    if isinstance(settings, UmeSettings):
        if not hardware.motor_timeout_ms:
            missing.append(
                "hardware.motor_timeout_ms: set the motors' own TIMEOUT, such as 100. Without it a dead "
                "host leaves torque on the wearer."
            )
    else:
        if hardware.motor_timeout_ms is None:
            missing.append(
                "hardware.motor_timeout_ms: choose the motors' own TIMEOUT. With 0 a dead host leaves the "
                "arm holding; with a time, the arm drops when it expires."
            )
        if settings.hardware.on_exit is None:
            missing.append('hardware.on_exit: choose "torque-off" (lower the arm) or "hold".')
    return missing


def missing_for_network(link: LinkSettings, address: Address) -> list[str]:
    if address.is_loopback or link.tls or link.allow_insecure_network:
        return []
    return [
        f"link.tls: {address} is not a loopback address, so it needs mutual TLS. Make the keys with "
        "`cmvr-es certs`, or set link.allow_insecure_network = true on a network that you trust."
    ]
