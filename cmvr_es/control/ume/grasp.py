"""Keeps the link's delay out of the gripper's feedback loop.

A finger is light and soft, and the robot's gripper is many times stiffer. Fed back late, its squeeze throws
the finger off the object, again and again. So the finger is given a local spring instead, anchored where the
robot's gripper is, whose stiffness adapts until it gives the torque that the control law asks for.
"""

from cmvr_es.base.compiled import compiled
from cmvr_es.base.joints import clamp
from cmvr_es.base.records import Record

_ADAPTING = 0.06
"""Seconds, on top of the round trip. The delay is only in this adaptation, which must be the slower."""
_SLACK = 0.005
"""Radians of stretch, below which a stiffness cannot be told."""
_STIFFEST = 10.0
"""Nm/rad. A finger's lever stays steady on this at the loop's own rate."""
_MOST_AHEAD = 2.0
"""The spring gives at most this multiple of the law's torque, so that it cannot make up an object."""


class GraspSpring(Record):
    stiffness: float

    @compiled
    def torque(self, wanted: float, stretch: float, limit: float, round_trip: float, dt: float) -> float:
        """`stretch` is from the wearer's gripper to the robot's, in the exoskeleton's radians."""
        share = min(1.0, dt / (_ADAPTING + round_trip))
        fitting = clamp(wanted * stretch / (stretch * stretch + _SLACK * _SLACK), 0.0, _STIFFEST)
        self.stiffness += share * (fitting - self.stiffness)
        if wanted * stretch <= 0.0:
            return 0.0
        most = min(limit, _MOST_AHEAD * abs(wanted))
        return clamp(self.stiffness * stretch, -most, most)
