"""`cmvr-es demo --scenario pick`: the simulated wearer collects demonstrations on two live edges."""

from dataclasses import dataclass
from typing import Any

from cmvr_es.base.models.description import ArmModel
from cmvr_es.edges.control import ask
from cmvr_es.sim.picker import TASK, Picker
from cmvr_es.sim.processes import ChildEdge

CAMERA = {"name": "front", "source": "sim:front", "width": 320, "height": 240, "rate_hz": 30}


@dataclass
class PickDemo:
    model: ArmModel
    episodes: int
    seed: int
    is_recorded: bool
    done: int = 0
    successes: int = 0
    news: str = "the operator is raising the arm"

    async def run(self, ume: ChildEdge, robot: ChildEdge) -> None:
        """Both edges must have torque. Raises `CmvrError` if one refuses."""
        edges = {"ume": ume, "robot": robot}

        async def ask_edge(edge: str, command: str, **keys: Any) -> dict[str, Any]:
            return await ask(edges[edge].control, command, **keys)

        picker = Picker(ask_edge, self.model)
        await picker.engage()
        for number in range(self.episodes):
            self.news = f"episode {number + 1} of {self.episodes}: picking, with {self.successes} in the bin"
            self.successes += await picker.episode(self.seed + number, TASK, list(edges) * self.is_recorded)
            self.done += 1

    def summary(self) -> dict[str, int]:
        return {"episodes": self.done, "successes": self.successes}
