"""The control commands and status keys that an edge has only for the arms that it simulates."""

import math
from collections.abc import Mapping
from typing import Any

import trio

from cmvr_es.base.joints import Side
from cmvr_es.edges.base import Document, Edge
from cmvr_es.sim.rig import Rig
from cmvr_es.sim.scene import Scene

_LONGEST_GLIDE, _FIRMEST, _PATIENCE = 60.0, 10.0, 1.0


def scene_of(rigs: Mapping[Side, Rig]) -> Scene | None:
    return next((rig.scene for rig in rigs.values()), None)


def annotate(document: Document, rigs: Mapping[Side, Rig]) -> None:
    for side, rig in rigs.items():
        document["arms"][side]["simulation"] = rig.truth()
    if scene := scene_of(rigs):
        document["scene"] = scene.document()


def add_commands(edge: Edge[Any, Any], rigs: Mapping[Side, Rig]) -> None:
    async def reset(request: Document) -> str | None:
        seed = request.get("seed", 0)
        if isinstance(seed, bool) or not isinstance(seed, int) or not 0 <= seed < 2**63:
            return "the seed must be a whole number, 0 or more"
        assert scene
        scene.reset(seed)
        with trio.move_on_after(_PATIENCE):
            while scene.is_resetting:
                await trio.sleep(0.002)
        return "the simulator does not answer" if scene.is_resetting else None

    async def wear(request: Document) -> str | None:
        if edge.loop.arms.keys() != rigs.keys():
            return "the wearer is real"
        return _wear(rigs, request)

    if scene := scene_of(rigs):
        edge.commands["reset"], edge.command_keys["reset"] = reset, ("seed",)
    if any(rig.wearer for rig in rigs.values()):
        edge.commands["wear"], edge.command_keys["wear"] = wear, ("arm", "q", "seconds", "grip")


def _wear(rigs: Mapping[Side, Rig], request: Document) -> str | None:
    side, q = request.get("arm", next(iter(rigs))), request.get("q")
    seconds, grip = request.get("seconds", 1.0), request.get("grip", 1.0)
    if not isinstance(side, str) or side not in rigs:
        return f"the arm must be {' or '.join(rigs)}"
    rig = rigs[side]  # type: ignore[index]
    if (
        not isinstance(q, list | tuple)
        or len(q) != len(rig.motors)
        or not all(_within(x, -math.pi, math.pi) for x in q)
    ):
        return f"q must be the exoskeleton's {len(rig.motors)} angles, in radians"
    if not (_within(seconds, 0.01, _LONGEST_GLIDE) and _within(grip, 0.0, _FIRMEST)):
        return f"seconds must be 0.01 to {_LONGEST_GLIDE:g}, and grip 0 to {_FIRMEST:g}"
    rig.glide(q, seconds, grip)
    return None


def _within(value: object, low: float, high: float) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and low <= value <= high
