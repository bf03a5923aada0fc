"""Measures what a wearer feels, on simulated time. docs/feel.md gives the method."""

import math
from typing import NamedTuple

import numpy as np
import trio
import trio.testing

from cmvr_es.algorithms.retarget import GRIPPER_CLOSED
from cmvr_es.base.joints import smoothstep
from cmvr_es.base.models.rigid_body import Array
from cmvr_es.sim.operator import PRESSING, READY, SWING, WALL_X
from cmvr_es.testing import Rig, open_rig

DELAYS_MS = (0, 20, 50)
GRIPS = {"loose": 1.0, "firm": 3.0}
FELT = 0.2
"""Nm, over the arm's joints, from which feedback is taken to be noticed. Assumed."""
_SAMPLE_PERIOD = 0.02
_SWINGING, _REACHING, _CREEPING, _SETTLING, _HOLDING = 2.0, 1.2, 2.4, 0.8, 0.6
"""Seconds for each part of the script, in turn."""
_NEAR_THE_WALL = 0.7
"""The share of the reach that is made quickly."""
_OBJECT_AT, _OPEN, _CLOSING = -0.5, -0.2, 0.6
"""The robot's gripper at the object and the wearer's when open, in rad; and the seconds taken to close."""


class Feel(NamedTuple):
    delay_ms: int
    grip: str
    free_feedback_nm: float
    smallest_felt_n: float | None
    contact_force_n: float
    contact_ripple_n: float
    grasp_nm: float
    grasp_ripple_nm: float
    problem: str | None
    """Why feedback or following ended, if it did."""


def measure_feel(delay_ms: int, grip: str) -> Feel:
    return trio.run(_measure, delay_ms, grip, clock=trio.testing.MockClock(autojump_threshold=0))


async def _measure(delay_ms: int, grip: str) -> Feel:
    scene = {"simulation.wall_x": WALL_X, "simulation.grasped_at": _OBJECT_AT}
    async with open_rig(scene, {"simulation.scenario": "still"}, delay_ms / 1000.0) as rig:
        await rig.engage()
        began = trio.current_time()
        rig.wear("right", lambda now: _aim(now - began).tolist(), GRIPS[grip])
        free, _, _ = await _sample(rig, _SWINGING)
        await trio.sleep(_REACHING)
        feedback, rising, _ = await _sample(rig, _CREEPING + _SETTLING)
        _, force, squeeze = await _sample(rig, _HOLDING)
        problem = (await rig.ask("ume", "status"))["reason"]
    felt_from = np.flatnonzero(feedback < FELT).max(initial=-1) + 1
    return Feel(
        delay_ms,
        grip,
        float(np.sqrt(np.mean(free**2))),
        float(rising[felt_from]) if felt_from < len(rising) else None,
        float(force.mean()),
        float(np.ptp(force)),
        float(squeeze.mean()),
        float(np.ptp(squeeze)),
        problem,
    )


def _aim(elapsed: float) -> Array:
    """One swing of every joint; then the hand closes, and reaches for the wall, ever so slowly at the end."""
    ready, reaching = np.array(READY), elapsed - _SWINGING
    size = smoothstep(2.0 * min(elapsed, -reaching))[0]
    swing = size * np.array(SWING) * np.sin(math.tau * elapsed / _SWINGING + 2.4 * np.arange(len(READY)))
    creep = min(1.0, max(0.0, (reaching - _REACHING) / _CREEPING))
    reach = _NEAR_THE_WALL * smoothstep(reaching / _REACHING)[0] + (1.0 - _NEAR_THE_WALL) * creep
    aim: Array = ready + swing + reach * (np.array(PRESSING) - ready)
    aim[-1] += (_OPEN - aim[-1]) * smoothstep(2.0 * elapsed)[0]
    aim[-1] += (GRIPPER_CLOSED["right"] - _OPEN) * smoothstep(
        (reaching - _REACHING - _CREEPING + 0.4) / _CLOSING
    )[0]
    return aim


async def _sample(rig: Rig, seconds: float) -> Array:
    """Rows of the arm's feedback in Nm, the wall's force in N, and the gripper's torque in Nm."""
    samples = []
    for _ in range(round(seconds / _SAMPLE_PERIOD)):
        await trio.sleep(_SAMPLE_PERIOD)
        feedback = (await rig.ask("ume", "status"))["arms"]["right"]["feedback"]
        truth = rig.truth("robot", "right")
        samples.append((math.hypot(*feedback[:-1]), truth.contact_force, truth.torque[-1]))
    return np.array(samples).T
