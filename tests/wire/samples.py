"""Seeded random messages, made from their type annotations, and a check that a value is of its type."""

import math
import random
from enum import Enum
from types import NoneType, UnionType
from typing import get_args, get_origin, get_type_hints

from cmvr_es.base import messages as m
from cmvr_es.base import proposals as p

CLIENT_BODIES, ROBOT_BODIES = get_args(m.ClientBody), get_args(m.RobotBody)
UNKNOWN_FIELDS = b"\x78\x01" + b"\x81\x01" + bytes(8) + b"\x8a\x01\x02hi" + b"\x95\x01" + bytes(4)
_SECONDS = ("valid_for", "watchdog", "heartbeat", "time", "age")


def frames(body_type, count=25):
    rng = random.Random(body_type.__name__)
    frame_type = m.ClientFrame if body_type in CLIENT_BODIES else m.RobotFrame
    for _ in range(count):
        body = _sample(rng, body_type, joints=rng.choice([0, 1, 8, 15, 16, 30]))
        yield frame_type(f"{rng.getrandbits(32):08x}", _count(rng, 64), _count(rng, 64), body)


def largest_control_frame(joints):
    """At every limit on a count, with every field set. Its points are out of any joint's range."""
    far, vector = (5.0, 5.0, 5.0), (9.0,) * joints
    points = tuple(p.Point(1.0 + n, vector, vector, vector) for n in range(p.MAX_POINTS // p.MAX_PROPOSALS))
    path = tuple(p.Waypoint(1.0 + n, far) for n in range(p.MAX_WAYPOINTS))
    obstacles = tuple(
        p.Obstacle(f"{n:40}", (0.1, 0.1, 0.1), far, p.Shape.SPHERE, far, path, 60.0, "c" * 40)
        for n in range(p.MAX_OBSTACLES)
    )
    return p.ControlFrame(
        *(p.ControlMode.TRAJECTORY, p.Quality.HIGH, (p.Proposal(points, 1.0),) * p.MAX_PROPOSALS),
        constraints=p.Constraints(1.0, 1.0, 0.1),
        world=p.WorldState(obstacles, 60.0, task="t" * 40, progress=0.5),
        time=1.0,
    )


def _count(rng, bits):
    return rng.choice([0, 1, 2**bits - 1, rng.getrandbits(bits)])


def _sample(rng, kind, joints, name=""):
    if isinstance(kind, UnionType):
        return _sample(rng, rng.choice(get_args(kind)), joints)
    if get_origin(kind) is tuple:
        item = get_args(kind)[0]
        return tuple(_sample(rng, item, joints) for _ in range(joints if item is float else rng.randrange(3)))
    if issubclass(kind, Enum):
        return rng.choice(list(kind))
    if issubclass(kind, tuple):
        body = kind(**{key: _sample(rng, hint, joints, key) for key, hint in get_type_hints(kind).items()})
        unverified = kind is m.State and body.effort_source is m.EffortSource.NONE
        return body._replace(torque=(), effort=()) if unverified else body
    if name in _SECONDS:
        return _count(rng, 32) / 1e6
    return {
        NoneType: None,
        bool: rng.random() < 0.5,
        int: _count(rng, 32),
        float: rng.choice([0.0, 5e-324, 1.7e308, -math.inf, rng.uniform(-7, 7), rng.uniform(-7, 7)]),
        str: "".join(rng.choices("abc 019é力", k=rng.randrange(12))),
    }[kind]


def is_a(value, kind):
    if isinstance(kind, UnionType):
        return any(is_a(value, option) for option in get_args(kind))
    if get_origin(kind) is tuple:
        return type(value) is tuple and all(is_a(item, get_args(kind)[0]) for item in value)
    if type(value) is kind and isinstance(value, tuple):
        return all(map(is_a, value, kind.__annotations__.values()))
    return type(value) is kind
