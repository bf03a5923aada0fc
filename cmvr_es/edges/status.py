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

    @property
    def warning(self) -> str:
        """Of something that the step has put up with."""
        return ""

    @property
    def explanation(self) -> str | None:
        """The reason, and any fault that has come on top of it. One `clear` lifts them all."""
        reason, readings = self.reason, self.tick.readings[: self.tick.arm_count]
        others = [fault for reading in readings if (fault := str(reading.fault)) and fault != reason]
        return "; also, ".join([reason, *others]) if reason else None

    @cached_property
    def readings(self) -> tuple[ArmReading, ...]:
        return tuple([reading.plain() for reading in self.tick.readings[: self.tick.arm_count]])
