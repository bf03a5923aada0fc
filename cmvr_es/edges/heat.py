"""How near each motor is to its temperature limits, for the operator."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cmvr_es.base.joints import ArmReading
from cmvr_es.devices.arm import RobotArm
from cmvr_es.devices.damiao.arm import DamiaoArm

WARNING_MARGIN = 15.0
"""Degrees Celsius below a limit."""


class Heat(NamedTuple):
    joint: str
    temperature: float
    limit: float

    @property
    def is_too_hot(self) -> bool:
        return self.temperature > self.limit

    @property
    def warning(self) -> str:
        if self.is_too_hot:
            return f"{self.joint} is at {self.temperature:.0f} C: clear works again at {self.limit:.0f} C"
        return (
            f"{self.joint} is at {self.temperature:.0f} C, and faults above {self.limit:.0f} C: ease its load"
        )


def warm_motors(arm: RobotArm, reading: ArmReading, limits: Sequence[float]) -> Iterator[Heat]:
    """`limits` are the MOS's and the coil's. Another backend reports only its hottest sensor."""
    for index, joint in enumerate(arm.capabilities.joints):
        sensors = [(reading.temperature[index], min(limits))]
        if isinstance(arm, DamiaoArm):
            reply = arm.driver.chain.motors[index].reply
            sensors = list(zip((reply.mos, reply.coil), limits, strict=True))
        heat = Heat(joint, *max(sensors, key=lambda sensor: sensor[0] - sensor[1]))
        if heat.temperature >= heat.limit - WARNING_MARGIN:
            yield heat
