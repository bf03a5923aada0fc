"""Vectors and matrices of size three, as tuples, which compiled code keeps in registers."""

import math

from cmvr_es.base.compiled import compiled
from cmvr_es.base.models.rigid_body import Rows
from cmvr_es.base.records import Floats

Vec3 = tuple[float, float, float]
Mat3 = tuple[Vec3, Vec3, Vec3]
"""By rows."""


@compiled
def vec3(values: Floats) -> Vec3:
    return values[0], values[1], values[2]


@compiled
def mat3(rows: Rows) -> Mat3:
    return vec3(rows[0]), vec3(rows[1]), vec3(rows[2])


@compiled
def dot(a: Vec3, b: Vec3) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def plus_scaled(a: Vec3, scale: float, b: Vec3) -> Vec3:
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@compiled
def transposed(m: Mat3) -> Mat3:
    x, y, z = m
    return (x[0], y[0], z[0]), (x[1], y[1], z[1]), (x[2], y[2], z[2])


@compiled
def applied(m: Mat3, v: Vec3) -> Vec3:
    return dot(m[0], v), dot(m[1], v), dot(m[2], v)


@compiled
def product(a: Mat3, b: Mat3) -> Mat3:
    columns = transposed(b)
    return applied(columns, a[0]), applied(columns, a[1]), applied(columns, a[2])


@compiled
def minus(a: Vec3, b: Vec3) -> Vec3:
    return plus_scaled(a, -1.0, b)


@compiled
def scaled(scale: float, a: Vec3) -> Vec3:
    return scale * a[0], scale * a[1], scale * a[2]


@compiled
def cross(a: Vec3, b: Vec3) -> Vec3:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compiled
def length(a: Vec3) -> float:
    return math.sqrt(dot(a, a))


@compiled
def at_most(most: float, a: Vec3) -> Vec3:
    """`a`, shortened if need be."""
    return scaled(most / length(a), a) if length(a) > most else a


@compiled
def turn_between(start: Mat3, end: Mat3) -> Vec3:
    """Axis times angle, in the frame that both are given in."""
    x, y, z = product(end, transposed(start))
    sine = ((z[1] - y[2]) / 2.0, (x[2] - z[0]) / 2.0, (y[0] - x[1]) / 2.0)
    return scaled(math.atan2(length(sine), (x[0] + y[1] + z[2] - 1.0) / 2.0) / max(length(sine), 1e-12), sine)


@compiled
def store(values: Floats, a: Vec3) -> None:
    values[0], values[1], values[2] = a


@compiled
def store_rows(rows: Rows, m: Mat3) -> None:
    store(rows[0], m[0])
    store(rows[1], m[1])
    store(rows[2], m[2])
