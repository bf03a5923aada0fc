"""An episode as arrays. docs/reference/python.md lists them.

Each array has a row for each sample. Times are seconds since the recording began. NaN is "not known".
"""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Words = NDArray[np.str_]


@dataclass(frozen=True)
class Gap:
    """A stretch with no samples, between the ticks at `start` and at `stop`."""

    start: float
    stop: float
    dropped_ticks: int
    """0 if the edge itself stood still."""


@dataclass(frozen=True, eq=False, repr=False)
class RobotSamples:
    """The follower: as measured in its own file, and as last heard of in the exoskeleton's."""

    mode: Words
    captured_at: Floats
    """A column for each arm. In the exoskeleton's file it is late by the link's usual one-way delay."""
    position: Floats
    """rad. This and the rest have a column for each joint."""
    velocity: Floats
    """rad/s"""
    torque: Floats
    """Nm, measured."""
    effort: Floats
    """Nm exerted on the surroundings."""
    reference: Floats
    """rad: the action, as the Safety Gate let it through."""


@dataclass(frozen=True, eq=False, repr=False)
class UmeSamples:
    """The exoskeleton."""

    mode: Words
    captured_at: Floats
    """A column for each arm."""
    position: Floats
    """rad. This and the rest have a column for each joint."""
    velocity: Floats
    """rad/s"""
    torque: Floats
    """Nm, measured."""
    feedback: Floats
    """Nm fed back to the wearer."""


@dataclass(frozen=True, eq=False, repr=False)
class Episode:
    number: int
    """From 1, or 0 for the whole of a file that has no marks."""
    task: str
    edge: Literal["robot", "ume"]
    """Whose file it came from."""
    joints: tuple[str, ...]
    """The robot's: the columns of `action` and of `robot`."""
    discarded: bool
    cut_off: bool
    """The file ends before the episode was stopped, or begins after it was started."""
    gaps: tuple[Gap, ...]
    frame: Integers
    """Counts from 0, and jumps where samples are missing."""
    segment: Integers
    """Counts from 0, and rises after each gap."""
    time: Floats
    """When the sample's tick began."""
    unix_ns: Integers
    """The same instant, on the computer's calendar."""
    action: Floats
    """rad: what the teleoperator asked of each of the robot's joints."""
    action_at: Floats
    """When the exoskeleton sampled it, or in the robot's file when it arrived."""
    robot: RobotSamples
    ume: UmeSamples | None
    """None in the robot's file."""
    ume_joints: tuple[str, ...] = ()
    """The columns of `ume`."""
    _: KW_ONLY
    recording: Path
    """The file that it came from."""
    command: Floats
    """rad: what each joint was asked for, whoever drove. While the arm holds, it is the held reference."""
    source: Words
    """Who drove: "person", "policy", or "" for neither."""
    success: bool | None
    """None if nobody has said."""
    seed: int | None
    """That of the scene's reset."""
    objects: dict[str, Floats]
    """Each of the scene's: x, y, z, and the quaternion w, x, y, z, in the base frame."""
    objects_at: Floats | None = None
    """When they were so. None without objects."""

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        gaps = f", {len(self.gaps)} gap{'s' * (len(self.gaps) != 1)}"
        flags = ", discarded" * self.discarded + ", cut off" * self.cut_off
        return f"<Episode {self.number} {self.task!r}: {len(self)} samples{gaps}{flags}>"
