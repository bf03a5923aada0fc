"""What a CSV heading means, as people, ROS, MoveIt, PlotJuggler and `cmvr-es export` write them."""

import math
import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

SECONDS_IN = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
RADIANS_IN = {"rad": 1.0, "deg": math.pi / 180.0}
_SPELLINGS = {
    "s": "s sec secs second seconds",
    "ms": "ms msec millis millisecond milliseconds",
    "us": "us \N{MICRO SIGN}s \N{GREEK SMALL LETTER MU}s usec micros microsecond microseconds",
    "ns": "ns nsec nsecs nanos nanosec nanosecond nanoseconds",
    "rad": "rad radian radians",
    "deg": "deg degree degrees \N{DEGREE SIGN}",
}
_UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_IN_BRACKETS = re.compile(r"[(\[]([^()\[\]]{1,20})[)\]]$")
_LONGEST = 200
"""Characters."""

_CLOCKS = ("time", "time_from_start", "t", "elapsed", "elapsed_time", "timestamp", "time_stamp", "stamp")
_CLOCKS_BY_RANK = (*_CLOCKS, "header_stamp", "unix_time", "unix", "")
"""The last is a bare unit, such as `sec`."""
_EXPORTED_BY_RANK = ("robot_reference", "robot_position", "action", "command")
_EXPORTED_OTHER = re.compile(
    r"(robot|ume)_(mode|captured_at_\w+)|action_at|ume_(position|feedback)_\w+|success|seed|objects?_\w+"
)
_COUNTERS = {"frame", "segment", "index", "episode_index", "seq", "header_seq", "point", "waypoint"}
_POSITION = {"openarm", "q", "pos", "position", "positions", "angle"}
_NOT_POSITION = {
    *("dq", "qd", "vel", "velocity", "velocities", "speed", "ddq", "qdd", "acc", "accel", "acceleration"),
    *("accelerations", "jerk", "eff", "effort", "efforts", "tau", "torque", "error"),
}
_NUMBERED = re.compile(r"(?:^|_)(name|position)s?_?(\d{1,3})$")


class Kind(Enum):
    TIME = auto()
    JOINT = auto()
    EPISODE = auto()
    NAME = auto()
    """Its cells name the joint in the POSITION column of the same number, as in a ROS JointState."""
    POSITION = auto()
    FINGER = auto()
    """ROS gives a gripper as a finger's travel in metres, and the model does not say what angle that is."""
    OTHER = auto()
    """Known not to be a position."""
    UNKNOWN = auto()


class Heading(NamedTuple):
    kind: Kind
    name: str
    """The robot's own name for a joint, a numbered column's number, or else as `plain` gives it."""
    unit: str | None = None
    rank: int = 0
    """Where several columns give the time, or the joints, those of the lowest rank are used."""


def plain(heading: str) -> str:
    """`Right Joint 1` is `right_j1`."""
    words = re.sub(r"[\W_]+", "_", heading[:_LONGEST].lower()).strip("_")
    return re.sub(r"(?<![^_])joint_?(?=\d)", "j", words)


class Vocabulary:
    def __init__(self, joints: Sequence[str]) -> None:
        self.joints = tuple(joints)
        self._by_plain_name = {plain(joint): joint for joint in joints}
        longest_first = sorted(self._by_plain_name, key=len, reverse=True)
        self._a_joint = re.compile(rf"(?:^|_)({'|'.join(longest_first)})(?:_|$)")

    def meaning(self, heading: str) -> Heading:
        if (heading := heading.strip()) == "%time":  # As `rostopic echo -p` writes it.
            return Heading(Kind.TIME, "time", "ns")
        unit = None
        if (brackets := _IN_BRACKETS.search(heading[-22:])) and not brackets[1].isdigit():
            heading, written = heading.removesuffix(brackets[0]), brackets[1].strip().lower()
            unit = _UNITS.get(written, written)
        if (name := plain(heading)) in self._by_plain_name:
            return Heading(Kind.JOINT, self._by_plain_name[name], unit)
        if not unit and (last := name.rpartition("_")[2]) in _UNITS:
            name, unit = name.removesuffix(last).rstrip("_"), _UNITS[last]
        # A program wrote these, with a topic's every field, so one that is unknown is no misspelling.
        is_field = heading.startswith(("/", "field."))
        clock = "header_stamp" if is_field and name.endswith("header_stamp") else name
        if clock in _CLOCKS_BY_RANK and (clock or unit in SECONDS_IN):
            return Heading(Kind.TIME, clock, unit, _CLOCKS_BY_RANK.index(clock))
        words = set(name.split("_"))
        if words & _NOT_POSITION or name in _COUNTERS or _EXPORTED_OTHER.fullmatch(name):
            return Heading(Kind.OTHER, name)
        if joint := self._a_joint.search(name):
            before, after = name[: joint.start()], name[joint.end() :]
            found = Heading(Kind.JOINT, self._by_plain_name[joint[1]], unit)
            if before in _EXPORTED_BY_RANK and not after:
                return found._replace(rank=1 + _EXPORTED_BY_RANK.index(before))
            if {*before.split("_"), *after.split("_")} <= {"", *_POSITION} or (
                is_field and after in _POSITION
            ):
                return found
        elif "finger" in words:
            return Heading(Kind.FINGER, name)
        elif numbered := _NUMBERED.search(name):
            return Heading(Kind.NAME if numbered[1] == "name" else Kind.POSITION, numbered[2], unit)
        if name == "episode":
            return Heading(Kind.EPISODE, name)
        is_a_joint = joint or re.search(r"(^|_)j\d+(_|$)", name)
        is_other = (is_field and not is_a_joint) or name.rstrip("0123456789") in _NOT_POSITION
        return Heading(Kind.OTHER if is_other else Kind.UNKNOWN, name)
