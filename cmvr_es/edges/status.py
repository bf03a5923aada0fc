"""One tick's record as Trio reads it: in plain values and words. Each is worked out only when asked for."""

from functools import cached_property

from cmvr_es.base.joints import ArmReading
from cmvr_es.control.tick import Tick


class EdgeStatus:
    mode: str

    def __init__(self, tick: Tick) -> None:
        self.tick = tick

    @property
    def reason(self) -> str | None:
        """For the last stop."""
        return str(self.tick.reason) or None

    @property
    def settling(self) -> bool:
        """The outcome of the last order is not known yet."""
        return self.tick.settling

    @cached_property
    def readings(self) -> tuple[ArmReading, ...]:
        return tuple([reading.plain() for reading in self.tick.readings[: self.tick.arm_count]])
