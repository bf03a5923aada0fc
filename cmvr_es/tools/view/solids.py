"""The few shapes that a scene is made of. Metres, in the robot's base frame."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from cmvr_es.base.joints import Vector
from cmvr_es.base.proposals import Shape

UPRIGHT: Vector = (1.0, 0.0, 0.0, 0.0)
MOST_FACES = 3000
"""In one mesh. A maker's have ten times as many, which a browser with no GPU takes seconds to draw."""


class Mesh(NamedTuple):
    """Triangles, packed so that they are cheap to send and to compare."""

    vertices: bytes
    faces: bytes

    def arrays(self) -> tuple[NDArray[np.float32], NDArray[np.uint32]]:
        vertices, faces = np.frombuffer(self.vertices, np.float32), np.frombuffer(self.faces, np.uint32)
        return vertices.reshape(-1, 3), faces.reshape(-1, 3)


class Solid(NamedTuple):
    shape: Shape
    size: Vector
    """Of the box that encloses it, along its own axes. A cylinder's axis is its own z."""
    position: Vector
    orientation: Vector = UPRIGHT
    """w, x, y, z."""
    mesh: Mesh | None = None
    """Drawn instead of the shape, which encloses it."""

    @property
    def radius(self) -> float:
        return math.hypot(*self.size) / 2.0

    def gap(self, other: "Solid") -> float:
        """At most how far any of its points is from where it is on `other`, the same solid elsewhere."""
        angle = 2.0 * math.acos(min(1.0, abs(float(np.dot(self.orientation, other.orientation)))))
        return math.dist(self.position, other.position) + angle * self.radius

    def moved(self, rotation: ArrayLike, translation: ArrayLike) -> "Solid":
        matrix, turn, orientation = np.asarray(rotation, dtype=float), np.empty(4), np.empty(4)
        mujoco.mju_mat2Quat(turn, matrix.ravel())
        mujoco.mju_mulQuat(orientation, turn, np.array(self.orientation))
        position = matrix @ self.position + np.asarray(translation)
        return self._replace(position=_vector(position), orientation=_vector(orientation))

    def placed(self, pose: Vector) -> "Solid":
        """From a body's frame, given as x, y, z and then w, x, y, z."""
        mujoco.mju_quat2Mat(rotation := np.empty(9), np.array(pose[3:]))
        return self.moved(rotation.reshape(3, 3), pose[:3])


def box(low: ArrayLike, high: ArrayLike) -> Solid:
    return Solid(Shape.BOX, _vector(np.subtract(high, low)), _vector(np.add(low, high) / 2.0))


def surface(vertices: NDArray[np.float64], faces: NDArray[np.int32]) -> Solid:
    vertices, faces = _simplified(vertices, faces)
    around = box(vertices.min(axis=0), vertices.max(axis=0))
    centred = (vertices - around.position).astype(np.float32)
    return around._replace(mesh=Mesh(centred.tobytes(), faces.astype(np.uint32).tobytes()))


def ball(centre: ArrayLike, diameter: float) -> Solid:
    return Solid(Shape.SPHERE, (diameter,) * 3, _vector(centre))


def rod(start: ArrayLike, end: ArrayLike, diameter: float) -> Solid:
    along, orientation = np.subtract(end, start, dtype=float), np.empty(4)
    mujoco.mju_quatZ2Vec(orientation, along)
    size = (diameter, diameter, max(float(np.linalg.norm(along)), 1e-6))
    return Solid(Shape.CYLINDER, size, _vector(np.add(start, end) / 2.0), _vector(orientation))


def cage(low: Vector, high: Vector) -> Iterator[Solid]:
    """A box's twelve edges, which hide nothing inside it."""
    for a, b in itertools.combinations(itertools.product(*zip(low, high, strict=True)), 2):
        if np.count_nonzero(np.subtract(a, b)) == 1:
            yield rod(a, b, 0.006)


def _simplified(
    vertices: NDArray[np.float64], faces: NDArray[np.int32]
) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
    """Merges the vertices in each cell of a grid, which is made coarser until few enough faces are left."""
    points, kept, cells = vertices, faces, 64.0
    while len(kept) > MOST_FACES:
        grid = ((vertices - vertices.min(axis=0)) * cells / np.ptp(vertices, axis=0).max()).astype(int)
        _, cell_of, counts = np.unique(grid @ (1, 100, 10_000), return_inverse=True, return_counts=True)
        points = np.column_stack([np.bincount(cell_of, axis) / counts for axis in vertices.T])
        kept = cell_of[faces].astype(np.int32)
        kept = np.unique(kept[np.all(kept != np.roll(kept, 1, axis=1), axis=1)], axis=0)
        cells *= 0.85
    return points, kept


def _vector(values: ArrayLike) -> Vector:
    return tuple(np.asarray(values, dtype=float).tolist())
