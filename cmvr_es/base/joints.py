"""Joint-space values, and what an arm reports and is told. Units are rad, s and Nm.

Vectors are tuples: they cross threads safely, and at eight elements they are quicker than arrays.
"""

from collections.abc import Iterable
from enum import Enum
from itertools import chain
from typing import Literal, NamedTuple

from cmvr_es.base.compiled import compiled

Vector = tuple[float, ...]
Side = Literal["right", "left"]
SIDES: tuple[Side, ...] = ("right", "left")
ALIGNED_WITHIN = 0.05
"""Radians between reference and target, on every joint."""


@compiled
def clamp(value: float, low: float, high: float) -> float:
    """NaN passes through, so check finiteness first."""
    return low if value < low else high if value > high else value


def zeros(count: int) -> Vector:
    return (0.0,) * count


def joined(vectors: Iterable[Vector]) -> Vector:
    """One vector for all arms, in the session's joint order."""
    return tuple(chain.from_iterable(vectors))


@compiled
def smoothstep(progress: float) -> tuple[float, float]:
    """A blend from 0 to 1 that starts and ends at rest, and its slope."""
    x = clamp(progress, 0.0, 1.0)
    return x * x * (3.0 - 2.0 * x), 6.0 * x * (1.0 - x)


class ArmReading(NamedTuple):
    """The newest that is known of one arm, in joint coordinates."""

    time: float
    """When the oldest of these values was measured, on the edge's clock."""
    q: Vector
    dq: Vector
    torque: Vector
    temperature: Vector
    """Each motor's hottest sensor, in degrees Celsius."""
    driven: tuple[bool, ...]
    """Which joints are enabled and obey servo commands."""
    busy: bool = False
    """Start-up checks, a torque-on or a clear are still under way."""
    fault: str | None = None
    """The first fault since the last clear: its cause and its fix."""
    lost_replies: int = 0
    stalled_for: float = 0.0
    """Seconds, if `fault` is only that the local watchdog saw the loop stall."""


class ServoCommand(NamedTuple):
    """Each joint applies kp (q - measured q) + kd (dq - measured dq) + torque."""

    q: Vector
    dq: Vector
    kp: Vector
    kd: Vector
    torque: Vector


class DriveTraits(NamedTuple):
    """What the servo step must know of a backend's `Capabilities`."""

    position_controlled: bool = False
    has_brakes: bool = False
    senses_torque: bool = False


PLAIN_MOTORS = DriveTraits()


class Switch(Enum):
    """A change to an arm's power, asked for once."""

    NONE = ""
    TORQUE_ON = "torque-on"
    TORQUE_OFF = "torque-off"
    CLEAR = "clear"
