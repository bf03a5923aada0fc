"""Moves an exoskeleton along a path, and collects what the follower is told."""

from typing import NamedTuple

import numpy as np

from cmvr_es.base.joint_records import Reading, Target
from cmvr_es.base.joints import zeros
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import Dynamics
from cmvr_es.base.settings.loading import load_ume_settings
from cmvr_es.control.ume.coupling import Coupling
from tests.entries import Values, retarget, seed

MAX_SPEED = 6.0


class Told(NamedTuple):
    q: tuple
    dq: tuple


class Wearer:
    def __init__(self, side="right", q=(0.0,) * 8, follower_q=(0.0,) * 8, follower=None, settings=None):
        leader, self.follower = load_model(f"ume_{side}"), follower or load_model(f"openarm_{side}")
        loaded = load_ume_settings(None, {"loop.max_target_speed": MAX_SPEED} | (settings or {}))
        self.body, self.coupling = Dynamics(leader), Coupling(leader, self.follower, loaded, 0)
        self.q = tuple(q)
        seed(self.coupling, self.body, self._reading(zeros(8)), Values(follower_q))

    def _reading(self, dq):
        reading = Reading(8)
        reading.q[:8], reading.dq[:8] = self.q, tuple(dq)
        return reading

    def step(self, q, dq=None, dt=0.01):
        self.q, target = tuple(q), Target()
        retarget(self.coupling, self.body, self._reading(zeros(8) if dq is None else dq), dt, target)
        return Told(target.positions, target.velocities)

    def move_to(self, goal, seconds=1.0, dt=0.01):
        """In a straight line in joint space. Returns each step's target."""
        dq = np.subtract(goal, self.q) / seconds
        return [self.step(q, dq, dt) for q in np.linspace(self.q, goal, round(seconds / dt) + 1)[1:]]

    def settle(self):
        return self.move_to(self.q, 3.0, dt=0.05)[-1]
