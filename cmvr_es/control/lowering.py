"""Lets an arm down under damping. These arms have no brakes, so a bare Disable would drop them."""

from cmvr_es.base.compiled import compiled
from cmvr_es.base.joint_records import MotorCommand, Reading
from cmvr_es.base.joints import Vector
from cmvr_es.base.records import ArmJoints, Floats, Record, fill

_AT_REST = 0.15
"""rad/s"""


class Lowering(Record):
    """Withdraws the supporting torque over the first half of `duration`, then waits for the arm to settle."""

    duration: float
    damping: ArmJoints
    active: bool
    began: float

    def __init__(self, duration: float, damping: Vector) -> None:
        self.duration = duration
        fill(self.damping, damping)

    @compiled
    def begin(self, now: float) -> None:
        if not self.active:
            self.active, self.began = True, now

    @compiled
    def command(self, now: float, reading: Reading, support: Floats, command: MotorCommand) -> None:
        share = max(0.0, 1.0 - 2.0 * (now - self.began) / self.duration)
        for joint in range(command.count):
            command.set_joint(joint, reading.q[joint], 0.0, 0.0, self.damping[joint], share * support[joint])

    @compiled
    def finished(self, now: float, reading: Reading, has_brakes: bool = False) -> bool:
        elapsed, fastest = (now - self.began) / self.duration, 0.0
        for joint in range(reading.count):
            fastest = max(fastest, abs(reading.dq[joint]))
        is_down = has_brakes or elapsed >= 0.5
        return (is_down and fastest < _AT_REST) or elapsed >= 1.0 or not reading.driven_count()
