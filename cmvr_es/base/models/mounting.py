"""Places an arm's model in the base frame."""

import itertools
import math
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from cmvr_es.base.models.description import ArmModel, Box, Frame, Link
from cmvr_es.base.models.options import ModelOptions
from cmvr_es.base.models.rigid_body import Array

_OFF_THE_GRID = math.pi * 1e-3
"""Of the last digit. Files are full of round numbers, and two computers must not round one differently."""
_INERTIA = (0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)


def rounded(values: ArrayLike, digits: int = 7) -> Any:
    """As nested tuples, or a float."""
    return _tuples((np.round(np.add(values, _OFF_THE_GRID * 10.0**-digits), digits) + 0.0).tolist())


def _tuples(values: Any) -> Any:
    return tuple(map(_tuples, values)) if isinstance(values, list) else values


def box_around(points: Array) -> Box:
    """To whole millimetres, outward."""
    low = np.floor(1000.0 * points.min(axis=0) + _OFF_THE_GRID)
    high = np.maximum(np.ceil(1000.0 * points.max(axis=0) - _OFF_THE_GRID), low + 1.0)
    return rounded(low / 1000.0), rounded(high / 1000.0)


def corners(box: Box) -> Array:
    return np.array(list(itertools.product(*zip(*box, strict=True))))


def inertia_matrix(link: Link) -> Array:
    xx, yy, zz, xy, xz, yz = link.inertia
    return np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])


def inertia_values(matrix: Array) -> Any:
    return rounded(matrix[_INERTIA], 10)


def mount_rotation(options: ModelOptions) -> Array:
    quaternion, matrix = np.empty(4), np.empty(9)
    mujoco.mju_euler2Quat(quaternion, np.array(options.mount_rpy), "XYZ")
    mujoco.mju_quat2Mat(matrix, quaternion)
    return matrix.reshape(3, 3)


def mounted(model: ArmModel, options: ModelOptions) -> ArmModel:
    """Boxes keep the base frame's axes, so a mount that is not square to it makes them larger."""
    if not any(options.mount_position + options.mount_rpy):
        return model
    turn, shift = mount_rotation(options), np.array(options.mount_position)

    def boxes(before: tuple[Box, ...]) -> tuple[Box, ...]:
        return tuple(box_around(corners(box) @ turn.T + shift) for box in before)

    def link(before: Link) -> Link:
        return Link(
            axis=rounded(turn @ before.axis),
            point=rounded(turn @ before.point + shift),
            mass=before.mass,
            com=rounded(turn @ before.com + shift),
            inertia=inertia_values(turn @ inertia_matrix(before) @ turn.T),
            boxes=boxes(before.boxes),
        )

    def frame(before: Frame) -> Frame:
        position, rotation = rounded(turn @ before.position + shift), rounded(turn @ before.rotation)
        return Frame(after_joint=before.after_joint, position=position, rotation=rotation)

    upright = not any(options.mount_rpy)  # A turned arm no longer hangs as a person's does.
    return model.model_copy(
        update={
            "joints": tuple(j.model_copy(update={"link": j.link and link(j.link)}) for j in model.joints),
            "shoulder": frame(model.shoulder) if model.shoulder and upright else None,
            "wrist": frame(model.wrist) if model.wrist and upright else None,
            "tool": frame(model.tool),
            "torso": boxes(model.torso),
        }
    )
