"""The rules that turn an operator's marks into episodes."""

import math
from dataclasses import dataclass

from cmvr_es.recording.schema import Message


@dataclass
class Span:
    """One episode. Times are seconds on the edge's clock; a tick at `start` is in, and one at `stop` out."""

    number: int
    """From 1, or 0 for the whole of a file that has no marks."""
    task: str
    start: float = -math.inf
    """Infinite if it began before the file did, as in a flight dump."""
    stop: float = math.inf
    """Infinite if the file ends while it runs."""
    discarded: bool = False
    success: bool | None = None
    seed: int | None = None

    @property
    def cut_off(self) -> bool:
        """The file lacks one of its two marks."""
        return bool(self.number) and math.isinf(self.stop - self.start)

    def __contains__(self, time: float) -> bool:
        return self.start <= time < self.stop


class Spans:
    """Give `see` each message of `/episode`, in order.

    A later mark may still discard or label the last episode.
    """

    def __init__(self) -> None:
        self._spans: dict[int, Span] = {}

    def see(self, mark: Message) -> Span:
        """Returns the episode that it marks: always the same object, brought up to date."""
        span = self._spans.setdefault(mark.episode, Span(mark.episode, mark.task))
        if mark.action == "start":
            span.start = mark.time
        elif mark.action in ("stop", "discard"):
            span.stop = min(span.stop, mark.time)
            span.discarded |= mark.action == "discard"
        if mark.HasField("success"):
            span.success = mark.success
        if mark.HasField("seed"):
            span.seed = mark.seed
        return span

    def all(self) -> list[Span]:
        """In time order, the discarded ones too. A file with no marks is one episode."""
        return list(self._spans.values()) or [Span(0, "")]
