"""Standing warnings about how an edge's arms are set up. None stops it from running."""

from collections.abc import Iterator, Mapping

from cmvr_es.base.joints import Side
from cmvr_es.base.settings.common import EdgeSettings
from cmvr_es.devices.arm import RobotArm
from cmvr_es.devices.damiao.arm import DamiaoArm


def cautions(settings: EdgeSettings, arms: Mapping[Side, RobotArm], rate_hz: float) -> Iterator[str]:
    for side, arm in arms.items():
        if arm.capabilities.position_controlled and not arm.capabilities.traits.senses_torque:
            yield f"the {side} arm is position-controlled and senses no torque, so its contact is not bounded"
        if not isinstance(arm, DamiaoArm):
            continue
        if settings.arm(side).calibration and not arm.calibration.has_identity:
            yield (
                f"the {side} arm's calibration names no adapter or motors, so swapped arms would go "
                "unnoticed: run `cmvr-es calibrate` again"
            )
        if arm.is_classic:
            yield (
                f"the {side} arm's motors answer in classic CAN frames, so the loop runs at {rate_hz:g} Hz: "
                "`cmvr-es doctor` gives the fix"
            )
