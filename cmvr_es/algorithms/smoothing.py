"""Takes noise out of dense points: a policy's jitter, an encoder's counts, or uneven time stamps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmvr_es.algorithms.steps import Steps
from cmvr_es.base.models.rigid_body import Array
from cmvr_es.base.proposals import PASSED, Finding, Reason, Verdict

Mask = NDArray[np.bool_]

SMOOTHED_WITHIN, ROUNDED_WITHIN, UNNOTICED = 0.035, 0.01, 0.002
"""Radians that a point may move: for noise, for a corner, and without it being reported."""
FINEST_STEP = 0.01
"""Seconds. Closer points are thinned."""
_WIDTHS = (0.004, 0.008, 0.016, 0.025, 0.04, 0.06, 0.09)
"""Seconds: standard deviations of the Gaussian window."""
_SPARSEST = 0.06
"""Seconds. Points further apart are waypoints, and each is meant."""
_FAINTEST = 1e-5
"""Radians of noise. A tenth of what a motor's encoder gives."""
_BLOCK = 64


class Smoothed(NamedTuple):
    times: Array
    q: Array
    moved: Array
    """For each joint, the furthest that a point was moved, in radians."""

    def finding(self, names: tuple[str, ...] | list[str]) -> Finding:
        name, most = names[int(self.moved.argmax())], float(self.moved.max())
        if most <= UNNOTICED:
            return PASSED
        detail = f"{name} was smoothed, by up to {most:.3f} rad"
        return Finding(Verdict.LIMITED, Reason.ACCELERATION, detail, name, most, SMOOTHED_WITHIN)


def smooth(
    times: Array, q: Array, joints: Mask, too_rough: Callable[[Array, Array], Mask] | None = None
) -> Steps[Smoothed]:
    """Thins the points, and gives each of `joints` the widest window that takes out no more than its noise.

    A joint that is then still `too_rough` gets the narrowest that mends it. The two ends stay where they are.
    """
    kept = thinned(times)
    at, best, moved = times[kept], q[kept], np.zeros(q.shape[1])
    if len(at) < 3:
        return Smoothed(at, best, moved)
    noise, step = _noise(times, q), float(np.median(np.diff(times)))
    rough = joints & too_rough(at, best) if too_rough else np.zeros_like(joints)
    noisy, allowed = joints & (noise > _FAINTEST), np.clip(5.0 * noise, ROUNDED_WITHIN, SMOOTHED_WITHIN)
    for width in _WIDTHS:
        if width < step / 2.0 or step > _SPARSEST or not (noisy | rough).any():
            continue
        fitted = yield from _fit(times, q, at, width)
        error = np.abs(resampled(times, at, fitted) - q)
        most = error.max(axis=0)
        noisy &= (np.sqrt((error**2).mean(axis=0)) <= 1.5 * noise) & (most <= SMOOTHED_WITHIN)
        rough &= most <= allowed
        still = too_rough(at, fitted) if too_rough else rough
        taken = noisy | (rough & ~still)
        best[:, taken], moved[taken] = fitted[:, taken], most[taken]
        rough = np.where(taken, still, rough)
    return Smoothed(at, best, moved)


def thinned(times: Array) -> list[int]:
    """Indices of points that are `FINEST_STEP` apart or more, with both ends."""
    kept, due, last = [0], times[0] + FINEST_STEP - 1e-6, times[-1] - FINEST_STEP + 1e-6
    for index, time in enumerate(times.tolist()):
        if due <= time <= last:
            kept.append(index)
            due = time + FINEST_STEP - 1e-6
    return [*kept, len(times) - 1] if len(times) > 1 else kept


def resampled(at: Array, times: Array, q: Array) -> Array:
    return np.column_stack([np.interp(at, times, column) for column in q.T])


def _noise(times: Array, q: Array) -> Array:
    """Each joint's standard deviation, from fourth divided differences, in which smooth motion cancels."""
    five = np.arange(max(0, len(times) - 4))[:, None] + np.arange(5)
    five = five[np.diff(times[five]).max(axis=1, initial=0.0) <= _SPARSEST]
    if not len(five):
        return np.zeros(q.shape[1])
    weights = 1.0 / (times[five][:, :, None] - times[five][:, None, :] + np.eye(5)).prod(axis=2)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    noise: Array = np.sqrt((np.einsum("nk,nkj->nj", weights, q[five]) ** 2).mean(axis=0))
    return noise


def _fit(times: Array, q: Array, at: Array, width: float) -> Steps[Array]:
    """Local linear regression, which keeps a steady speed exactly and does not ring at a corner."""
    fitted = np.empty((len(at), q.shape[1]))
    for first in range(0, len(at), _BLOCK):
        block = at[first : first + _BLOCK]
        near = slice(*np.searchsorted(times, [block[0] - 5.0 * width, block[-1] + 5.0 * width]))
        x = (times[near] - block[:, None]) / width
        weights = np.exp(-0.5 * np.minimum(x * x, 200.0))
        lean, spread = ((weights * x**power).sum(axis=1, keepdims=True) for power in (1, 2))
        weights *= spread + 1e-9 - lean * x
        fitted[first : first + _BLOCK] = weights @ q[near] / weights.sum(axis=1, keepdims=True)
        yield
    for end in (0, -1):
        share = np.clip(1.0 - np.abs(at - at[end]) / min(4.0 * width, at[-1] - at[0]), 0.0, 1.0)
        fitted += (share * share * (3.0 - 2.0 * share))[:, None] * (q[end] - fitted[end])
    return fitted
