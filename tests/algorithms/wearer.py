"""Moves an exoskeleton along a path, and collects what the follower is told."""

from typing import NamedTuple

import numpy as np

from cmvr_es.algorithms.retarget import Retargeter
from cmvr_es.base.joint_records import Target
from cmvr_es.base.joints import zeros
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import Dynamics
from tests.entries import Values, retarget, seed

MAX_SPEED = 6.0


class Told(NamedTuple):
    q: tuple
    dq: tuple


class Wearer:
    def __init__(self, side="right", q=(0.0,) * 8, follower_q=(0.0,) * 8):
        leader, self.follower = load_model(f"ume_{side}"), load_model(f"openarm_{side}")
        self.body, self.retargeter = Dynamics(leader), Retargeter(leader, self.follower, MAX_SPEED)
        self.q = tuple(q)
        seed(self.retargeter, self.body, Values(q), Values(follower_q))

    def step(self, q, dq=None, dt=0.01):
        self.q = tuple(q)
        motion, target = Target.of(self.q, tuple(zeros(8) if dq is None else dq)), Target()
        retarget(self.retargeter, self.body, motion, dt, target)
        return Told(target.positions, target.velocities)

    def move_to(self, goal, seconds=1.0, dt=0.01):
        """In a straight line in joint space. Returns each step's target."""
        dq = np.subtract(goal, self.q) / seconds
        return [self.step(q, dq, dt) for q in np.linspace(self.q, goal, round(seconds / dt) + 1)[1:]]

    def settle(self):
        return self.move_to(self.q, 3.0, dt=0.05)[-1]
