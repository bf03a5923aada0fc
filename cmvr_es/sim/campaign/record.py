"""What happened in one run: the operator's commands, the faults, and any violation."""

import math
from collections import defaultdict
from typing import NamedTuple

import trio

from cmvr_es.base import records
from cmvr_es.control.modes import Control

_MOST_VIOLATIONS = 5


class Violation(NamedTuple):
    time: float
    rule: str
    detail: str


class Orders(records.Record):
    """For the compiled rules: when each of these last happened at one edge."""

    torque_on_at: float
    clear_at: float
    started_at: float


class Record:
    def __init__(self) -> None:
        self.timeline: list[str] = []
        self.violations: list[Violation] = []
        self.ordered_at: defaultdict[tuple[str, Control], float] = defaultdict(lambda: -math.inf)
        """When the operator last gave each command at each edge."""
        self.orders = {edge: Orders(-math.inf, -math.inf, -math.inf) for edge in ("robot", "ume")}
        self.order_count = 0
        self.homed_at = -math.inf
        """When the robot was last told to go home, unless it refused."""
        self.external_stop = False
        """Its input is pressed or lost, and the robot has had time to read it."""

    def note(self, text: str) -> None:
        self.timeline.append(f"{trio.current_time():7.3f}  {text}")

    def order(self, edge: str, control: Control) -> None:
        self.ordered_at[edge, control] = trio.current_time()
        self.order_count += 1
        self.orders[edge].torque_on_at = self.ordered_at[edge, Control.TORQUE_ON]
        self.orders[edge].clear_at = self.ordered_at[edge, Control.CLEAR]
        self.note(f"operator: {control} at {edge}")

    def started(self, edge: str) -> None:
        self.orders[edge].started_at = trio.current_time()

    def order_home(self) -> None:
        self.homed_at = trio.current_time()
        self.note("operator: home at robot")

    def home_refused(self, why: str) -> None:
        self.homed_at = -math.inf
        self.note(f"home is refused: {why}")

    def violate_each(self, breaches: list[tuple[str, str]]) -> None:
        for rule, detail in breaches:
            self.violate(rule, detail)

    def violate(self, rule: str, detail: str) -> None:
        """Keeps only the first breach of each rule, since the later ones tend to be its echoes."""
        if len(self.violations) < _MOST_VIOLATIONS and all(each.rule != rule for each in self.violations):
            self.violations.append(Violation(trio.current_time(), rule, detail))
            self.note(f"VIOLATION of {rule}: {detail}")
