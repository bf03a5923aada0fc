"""Runs a whole motion to its end, streaming it in chunks if one frame cannot hold it."""

import math
from collections.abc import Sequence

from cmvr_es.algorithms.shaping import LONGEST_TIME
from cmvr_es.base.proposals import MAX_POINTS, ControlFrame, Finding, Point, Proposal, Reason, Verdict
from cmvr_es.client.chunks import Chunk, Path
from cmvr_es.client.link import Link, Receipt
from cmvr_es.client.values import RobotState

_EARLY, _TOO_LATE = 1.5, 0.15
"""Seconds before a chunk begins to slow: when the next is sent at the earliest, and at the latest."""


async def finish(link: Link, receipt: Receipt) -> list[Finding]:
    """Waits for the end of a frame's motion, and returns all that the gate said of it."""
    status = await link.until(lambda: receipt.status)
    await link.until(lambda: receipt.over or not link.has_lease)
    link.check_lease()
    return [status.answer.gate, *filter(None, [receipt.cut_short])]


async def run(link: Link, frame: ControlFrame, points: Sequence[Point]) -> list[Finding]:
    """`frame` gives everything but the points."""
    receipt, _ = await link.submit(frame._replace(proposals=(Proposal(tuple(points)),)))
    return await finish(link, receipt)


async def run_path(link: Link, frame: ControlFrame, path: Path) -> list[Finding]:
    """The arm is at rest on its first point."""
    if len(path.points) > MAX_POINTS or path.points[-1].time > LONGEST_TIME:
        return await _Stream(link, frame, path).run()
    return await run(link, frame, path.points)


class _Stream:
    """Each chunk replaces the last before that one slows down. Left to run out, it rests on the path."""

    def __init__(self, link: Link, frame: ControlFrame, path: Path) -> None:
        self._link, self._frame, self._path = link, frame, path
        self._findings: list[Finding] = []
        self._slowness = 1.0

    async def run(self) -> list[Finding]:
        start = 0.0
        while start < math.inf and all(finding.accepted for finding in self._findings):
            start = await self._until_rest(start)
        return self._findings

    async def _until_rest(self, start: float) -> float:
        """Returns where on the path to go on from; infinity at its end."""
        link, chunk, basis = self._link, self._path.chunk(start, self._slowness, from_rest=True), None
        running: tuple[Receipt, Chunk] | None = None
        while True:
            proposals = (Proposal(chunk.points),)
            frame = self._frame._replace(proposals=proposals, basis=basis.sequence if basis else 0)
            receipt, status = await link.submit(frame)
            self._findings.append(gate := status.answer.gate)
            if not gate.accepted:
                break
            running, now = (receipt, chunk), status.state.time + status.state.age
            planned = chunk.points[-1].time - (now - basis.time if basis else 0.0)
            # Neither a clamp nor a gripper that lags changes the arm's timing, though the latter may end
            # later.
            is_limited = gate.verdict is Verdict.LIMITED
            keeps_time = gate.reason is Reason.POSITION or gate.joint.endswith("gripper")
            if is_limited and not keeps_time:
                # It is no longer known where on the path the arm is at each instant, except at the end.
                self._slowness *= max(1.0, status.remaining / max(planned, _TOO_LATE))
                break
            slows_at = now + (planned if is_limited else status.remaining) - chunk.slowing_for
            if chunk.slows_from == math.inf or not (basis := await self._next_basis(receipt, now, slows_at)):
                break
            start = chunk.slows_from - (slows_at - basis.time) / self._slowness
            chunk = self._path.chunk(start, self._slowness, from_rest=False)
        if running is None:
            link.check_lease()
            return start
        self._findings += (await finish(link, running[0]))[1:]
        return math.inf if running[1].slows_from == math.inf else running[1].end

    async def _next_basis(self, receipt: Receipt, now: float, slows_at: float) -> RobotState | None:
        """Waits until the next chunk is due. None if it cannot be spliced on."""
        link, due = self._link, max((now + slows_at) / 2.0, slows_at - _EARLY)

        def interrupted() -> bool:
            return bool(receipt.cut_short or receipt.over or not link.has_lease)

        await link.until(lambda: interrupted() or (link.state and link.state.time >= due))
        return (
            None if interrupted() or not link.state or link.state.time > slows_at - _TOO_LATE else link.state
        )
