"""Softens an arm that leans on something with more than `servo.contact_force`.

Bounds on the joints alone would let a heavy arm press very hard wherever its levers are short.
"""

import math

from cmvr_es.algorithms.tool import Tool
from cmvr_es.base.compiled import compiled
from cmvr_es.base.joints import clamp
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.rigid_body import Dynamics
from cmvr_es.base.records import Floats, Record
from cmvr_es.base.settings.robot import ServoSettings

_SOFTEST, _ADAPTING, _RECOVERING = 0.2, 3.0, 8.0
"""A share; and how fast it changes, per second."""


class Pressing(Record):
    most: float
    """Newtons, or 0 for no limit."""
    tool: Tool
    strength: float
    """The share of its stiffness, or of its bounds, that the arm is left with."""

    def __init__(self, model: ArmModel, servo: ServoSettings) -> None:
        self.strength = 1.0
        if servo.contact_force:
            self.most, self.tool = servo.contact_force, Tool(model)

    @compiled
    def step(self, body: Dynamics, push: Floats, is_slow: bool, dt: float) -> None:
        """`push` is in Nm, and `body` must be placed. An arm under way keeps its strength, to stop with."""
        change = _RECOVERING
        if self.most and is_slow:
            self.tool.locate(body)
            self.tool.explain(push, 0)
            x, y, z = (
                self.tool.force[0],
                self.tool.force[1],
                min(self.tool.force[2], 0.0),
            )  # Up may be a load.
            force = math.sqrt(x * x + y * y + z * z)
            change = (
                _ADAPTING * self.strength * max(-1.0, 1.0 - force / self.most)
                if math.isfinite(force)
                else 0.0
            )
        self.strength = clamp(self.strength + change * dt, _SOFTEST, 1.0)
