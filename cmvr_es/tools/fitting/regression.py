"""Turns a recording into equations that are linear in friction and payload, and solves them."""

from typing import NamedTuple

import numpy as np

from cmvr_es.base.models.attachments import with_point_mass
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import Array, RigidBody
from cmvr_es.tools.fitting.sweep import Recording

_STEP = 0.01
_WINDOW, _STRIDE = 31, 8
"""In steps: each equation is a weighted mean over 0.3 s, which quietens the acceleration."""
_LONGEST_GAP = 0.1
"""Seconds without a state. No equation spans a longer one."""
_SLIDING = 0.06
"""Rad/s. A slower joint may be sticking, when its friction can be anything up to Coulomb's."""
_LEVER = 0.1
_NOISE_FLOOR = 0.002
"""Nm. Keeps one quiet joint from taking all the weight."""


class Estimate(NamedTuple):
    """In SI units, and not yet judged."""

    coulomb: Array
    viscous: Array
    rotor_inertia: Array
    mass_scale: float
    mass: float
    moment: Array
    """The payload's mass times its centre, in the tool frame."""


class Regression:
    """Measured torque = scaled model + payload + rotor inertia + friction, for each joint while it slides.

    Two more effects are fitted only so that they cannot pass for those: each torque reading's offset,
    and its lag behind the speed's. Under a changing load, lag looks like viscous friction.
    """

    def __init__(self, model: ArmModel, recording: Recording) -> None:
        time = recording.time
        grid = np.arange(time[0], time[-1], _STEP)
        q, dq, torque = (_windows(_resampled(grid, time, values)) for values in recording[1:])
        gaps = np.diff(time)[np.searchsorted(time, grid, side="right").clip(1, len(time) - 1) - 1]
        heard = _windows(gaps[:, None]).max(axis=2) <= _LONGEST_GAP
        self.sliding = heard & ((dq.min(axis=2) > _SLIDING) | (dq.max(axis=2) < -_SLIDING))
        """Which equations count: one row an instant, one column a joint."""
        weights = np.hanning(_WINDOW) / np.hanning(_WINDOW).sum()
        slope = -np.gradient(weights, _STEP)
        self.dq: Array = dq @ weights
        self._torque, self._torque_rate, self._ddq = torque @ weights, torque @ slope, dq @ slope
        # Motors filter speed and not position, so the positions are delayed to match.
        ahead, ddq = (q @ slope - self.dq)[self.sliding], self._ddq[self.sliding]
        lag = np.linalg.lstsq(ddq[:, None], ahead, rcond=None)[0]
        delayed = q @ weights - lag * self.dq
        motion = list(zip(delayed.tolist(), self.dq.tolist(), self._ddq.tolist(), strict=True))

        def dynamics(arm: ArmModel) -> Array:
            body = RigidBody(arm)
            return np.array([body.torque(*instant) for instant in motion])

        def with_kilogram(com: Array) -> Array:
            return dynamics(with_point_mass(model, 1.0, tuple(com.tolist())))

        self._bare = dynamics(model)
        per_moment = [(with_kilogram(at) - with_kilogram(-at)) / (2 * _LEVER) for at in _LEVER * np.eye(3)]
        self._per_payload = np.dstack([with_kilogram(np.zeros(3)) - self._bare, *per_moment])

    def solve(self, with_payload: bool) -> tuple[Estimate, Array]:
        """Also returns what each equation leaves unexplained, in Nm."""
        count = self.dq.shape[1]
        own = (np.sign(self.dq), self.dq, self._ddq, np.ones_like(self.dq))
        columns = np.dstack(
            [
                *(values[:, :, None] * np.eye(count) for values in own),
                self._torque_rate,
                self._bare,
                self._per_payload * with_payload,
            ]
        )
        noise = np.ones_like(self.dq)
        for _ in range(4):
            weighted = (columns / noise[:, :, None])[self.sliding], (self._torque / noise)[self.sliding]
            solution = np.linalg.lstsq(*weighted, rcond=None)[0]
            unexplained = (self._torque - columns @ solution) * self.sliding
            # A shoulder's reading is far noisier than a wrist's, and counts for less. So does an instant
            # that fits badly, as after a late tick.
            noise = np.hypot(np.maximum(self.rms(unexplained), _NOISE_FLOOR), unexplained)
        coulomb, viscous, rotors = solution[: 3 * count].reshape(3, count)
        mass_scale, mass = solution[-5:-3].tolist()
        return Estimate(coulomb, viscous, rotors, mass_scale, mass, solution[-3:]), unexplained

    def residual(self, estimate: Estimate) -> Array:
        """Each joint's RMS of the measured torque that these values alone do not account for, in Nm."""
        friction = estimate.coulomb * np.sign(self.dq) + estimate.viscous * self.dq
        payload = self._per_payload @ (estimate.mass, *estimate.moment)
        rotors = estimate.rotor_inertia * self._ddq
        return self.rms(self._torque - estimate.mass_scale * self._bare - payload - rotors - friction)

    def rms(self, torques: Array) -> Array:
        rms: Array = np.sqrt(np.mean(torques**2, axis=0, where=self.sliding))
        return rms


def _resampled(grid: Array, time: Array, values: Array) -> Array:
    return np.column_stack([np.interp(grid, time, column) for column in values.T])


def _windows(values: Array) -> Array:
    """Indexed by instant, joint, and step within the window."""
    return np.lib.stride_tricks.sliding_window_view(values, _WINDOW, axis=0)[::_STRIDE]
