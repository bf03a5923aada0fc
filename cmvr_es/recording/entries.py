"""What an edge hands to its recorder, as plain values. protos/cmvr/recording documents each field."""

from typing import Any, NamedTuple

from cmvr_es.base.messages import ClientFrame, RobotFrame
from cmvr_es.base.proposals import Answer
from cmvr_es.edges.samples import Inputs, Outputs


class Ticked(NamedTuple):
    time: float
    number: int
    woke_late: float
    took: float
    inputs: Inputs[Any]
    outputs: Outputs[Any]


class Framed(NamedTuple):
    time: float
    """When this edge sent it, or received it."""
    frame: ClientFrame | RobotFrame


class Decided(NamedTuple):
    time: float
    answer: Answer


class Logged(NamedTuple):
    time: float
    level: str
    text: str


class Marked(NamedTuple):
    time: float
    action: str
    episode: int
    task: str


class Gap(NamedTuple):
    time: float
    after: float
    ticks: int
    others: int


Entry = Ticked | Framed | Decided | Logged | Marked | Gap
