"""The zero pose and each joint's test move in plain words, worked out from the model's geometry.

Directions are the arm's own, in its base frame. Outward is away from the body's middle.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cmvr_es.base.joints import Side
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.openarms import openarm_like

PICTURES = "docs/pictures/zero-pose"
TEST_MOVE = math.radians(30.0)
_SQUARE = math.radians(3.0)
"""Closer than this to a direction counts as along it."""
_TWIST = math.radians(20.0)
"""A joint whose axle points this nearly at the hand twists the hand, and hardly moves it."""
_LINES = {
    "forward": "front to back",
    "backward": "front to back",
    "outward": "left to right",
    "inward": "left to right",
    "up": "upright",
    "down": "upright",
}


class Move(NamedTuple):
    sign: int
    """Of the joint angle's change."""
    way: str
    """Such as `forward`."""
    words: str


def zero_pose(model: ArmModel) -> list[str]:
    side, lines = model.side, []
    if model.shoulder and model.wrist:
        arm = _heading(np.subtract(model.wrist.position, model.shoulder.position).tolist(), side)
        hand = _heading([row[0] for row in model.wrist.rotation], side)
        lines += [f"The arm points {arm}, with the elbow straight.", f"The hand points {hand}."]
    elif model.links:
        reach = np.subtract(model.tool.position, model.links[0].point).tolist()
        lines.append(f"From the first joint, the hand lies {_heading(reach, side)}.")
    axles: dict[str, list[str]] = {}
    for index, link in enumerate(model.links):
        if index != model.gripper:
            axles.setdefault(_axle(link.axis, side), []).append(model.joints[index].name)
    return lines + [f"Axle of {', '.join(names)}: {line}." for line, names in axles.items()]


def picture_of(model: ArmModel) -> str | None:
    """The file in `PICTURES` that shows this arm's zero pose, if any does. A left arm is its mirror image."""
    name = "exoskeleton" if model == load_model(f"ume_{model.side}") else openarm_like(model)
    return name and f"{name}.png"


def trial_move(model: ArmModel, index: int) -> Move:
    """Forward or outward, clear of the body, unless the joint's range has no room that way."""
    joint = model.joints[index]
    low, high = joint.range
    roomier = 1 if high >= -low else -1
    if joint.link is None:
        way = "positive" if roomier > 0 else "negative"
        return Move(roomier, way, f"in its {way} direction")
    axis, reach = np.array(joint.link.axis), np.subtract(model.tool.position, joint.link.point)
    motion, subject = np.cross(axis, reach), "the hand swings"
    if np.linalg.norm(motion) <= math.sin(_TWIST) * np.linalg.norm(reach):
        face, mark = ("front", (1.0, 0.0, 0.0)) if abs(axis[0]) < 0.7 else ("top", (0.0, 0.0, 1.0))
        motion, subject = np.cross(axis, mark), f"the {face} of the hand twists"
    sign = 1 if _ways(motion.tolist(), model.side)[0][1] in ("forward", "outward", "up") else -1
    if (high if sign > 0 else -low) < TEST_MOVE:
        sign = roomier
    way = _ways((sign * motion).tolist(), model.side)[0][1]
    return Move(sign, way, f"so that {subject} {way}")


def _ways(vector: Sequence[float], side: Side) -> list[tuple[float, str]]:
    """The vector's components as sizes and words, largest first."""
    x, y, z = vector
    sideways = "outward" if (y > 0) == (side == "left") else "inward"
    parts = [(abs(x), "forward" if x > 0 else "backward"), (abs(y), sideways)]
    return sorted([*parts, (abs(z), "up" if z > 0 else "down")], reverse=True)


def _tilts(ways: list[tuple[float, str]]) -> str:
    tilts = [(math.atan2(size, ways[0][0]), word) for size, word in ways[1:]]
    return " and ".join(f"{math.degrees(tilt):.0f} degrees {word}" for tilt, word in tilts if tilt > _SQUARE)


def _heading(vector: Sequence[float], side: Side) -> str:
    ways = _ways(vector, side)
    return f"{ways[0][1]}, tilted {tilts}" if (tilts := _tilts(ways)) else f"straight {ways[0][1]}"


def _axle(axis: Sequence[float], side: Side) -> str:
    ways = _ways(axis, side)
    return _heading(axis, side) if _tilts(ways) else _LINES[ways[0][1]]
