"""What a backend is told about its arm."""

from collections.abc import Callable

from cmvr_es.algorithms.payload import as_loaded
from cmvr_es.base.identity import local_arm
from cmvr_es.base.joints import Side
from cmvr_es.base.settings.common import EMULATED_TEMPERATURE_LIMITS, EdgeSettings
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.devices.arm import ArmSetup

_MOS, _COIL = EMULATED_TEMPERATURE_LIMITS
_EMULATED_MOTORS = {"status_whitelist": (0, 1), "max_mos_temperature": _MOS, "max_coil_temperature": _COIL}
"""Kept out of the settings files, so that naming a real interface there cannot inherit them unreviewed."""


def arm_setup(settings: EdgeSettings, side: Side, clock: Callable[[], float]) -> ArmSetup:
    hardware = settings.hardware
    if not settings.has_interlocks:
        unset = {key: value for key, value in _EMULATED_MOTORS.items() if not getattr(hardware, key)}
        hardware = hardware.model_copy(update=unset)
    model, calibration = local_arm(settings, side)
    loaded = as_loaded(model, settings.arm(side)) if isinstance(settings, RobotSettings) else model
    return ArmSetup(
        settings.arm(side).interface, model, calibration, hardware, settings.device, clock, loaded
    )
