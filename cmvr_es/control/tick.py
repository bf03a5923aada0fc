"""What goes into either edge's step and what comes out: the same in a thread, a test or a replay."""

import math
from typing import Annotated

from cmvr_es.base.compiled import compiled
from cmvr_es.base.faults import Fault
from cmvr_es.base.joint_records import MotorCommand, Reading
from cmvr_es.base.joints import Switch
from cmvr_es.base.records import MAX_ARMS, Array, Record
from cmvr_es.control.modes import Control

MAX_ORDERS = len(Control) + 1
"""One of each kind that can be given at an edge, and the other edge's estop."""


class Order(Record):
    control: Control
    reason: str
    session: str
    """The session that it came over, or empty if it was given at this edge."""


class Deadman(Record):
    """A switch that must go on saying yes: an emergency stop's input, or a hold-to-run pedal."""

    until: float
    reason: str
    """What to tell the operator from then on."""

    def __init__(self, until: float = math.inf, reason: str = "") -> None:
        super().__init__(until, reason)


class ArmOutput(Record):
    """What one tick wants of one arm."""

    command: MotorCommand
    """Only the last check writes it."""
    switch: Switch


class Tick(Record):
    """A step is a function of the inputs here and of its own past. It reads no clock and does no I/O."""

    # The loop's own account.
    number: int
    woke_late: float
    took: float

    # Inputs.
    time: float
    arm_count: int
    readings: Annotated[Array[Reading], MAX_ARMS]
    order_count: int
    orders: Annotated[Array[Order], MAX_ORDERS]
    exiting: bool
    deadman: Deadman

    # Outputs.
    arms: Annotated[Array[ArmOutput], MAX_ARMS]
    refusals: Annotated[Array[Fault], MAX_ORDERS]
    """For each order, why it was refused, if it was."""
    reason: Fault
    """For the last stop."""
    settling: bool
    """The outcome of the last order is not known yet."""
    finished: bool
    """The edge is exiting, and the motors have been left as the settings ask."""

    def __init__(self, arm_count: int = 0) -> None:
        self.arm_count, self.deadman = arm_count, Deadman()

    @compiled
    def is_busy(self) -> bool:
        busy = False
        for arm in range(self.arm_count):
            busy = busy or self.readings[arm].busy
        return busy

    @compiled
    def is_switching(self) -> bool:
        switching = False
        for arm in range(self.arm_count):
            switching = switching or self.arms[arm].switch != Switch.NONE
        return switching
