"""A bare planner on the mock clock: it says exactly what a test tells it to, and heartbeats."""

from contextlib import asynccontextmanager, suppress

import trio

from cmvr_es.base import messages as m
from cmvr_es.base.errors import LinkError
from cmvr_es.base.identity import identities
from cmvr_es.base.proposals import ControlFrame, ControlMode, Point, Proposal, Quality
from cmvr_es.wire.session import ClientSession

RAISED = (0.3, 0.4, 0.0, 1.0, 0.0, 0.0, 0.0, -0.5)


def moved(**joints):
    return tuple(joints.get(f"j{number}", q) for number, q in enumerate(RAISED, start=1))


def frame(*proposals, mode=ControlMode.TRAJECTORY, quality=Quality.HIGH, **fields):
    """Each proposal is a list of (time, q) or of (time, q, dq), unless it is one already."""
    made = [p if isinstance(p, Proposal) else Proposal(tuple(Point(*row) for row in p)) for p in proposals]
    return ControlFrame(mode, quality, tuple(made), **fields)


class BarePlanner:
    def __init__(self, session):
        self.session, self.beating, self.problem = session, True, None
        self.state, self.basis, self.statuses, self.events = None, 0, [], []
        self._engagements = 0

    async def listen(self):
        try:
            while True:
                body, _ = await self.session.receive()
                if isinstance(body, m.State):
                    self.state, self.basis = body, self.session.sequences.heard
                else:
                    (self.statuses if isinstance(body, m.Status) else self.events).append(body)
        except LinkError as error:
            self.problem = str(error)

    async def beat(self):
        with suppress(LinkError):
            while self.beating:
                await self.session.send(m.Heartbeat())
                await trio.sleep(self.session.opened.heartbeat)

    async def acquire(self):
        self._engagements += 1
        await self.session.send(m.Engage(self._engagements))
        await trio.sleep(0.05)
        return self.state.engagement == self._engagements

    async def release(self):
        await self.session.send(m.Release("done"))
        await trio.sleep(0.02)

    async def send(self, control):
        """Returns its answer."""
        await self.session.send(control)
        sequence = self.session.sequences.sent
        with trio.fail_after(1.0):
            while not (answers := [s.answer for s in self.statuses if s.answer.sequence == sequence]):
                await trio.sleep(0.005)
        return answers[0]

    async def rest(self):
        """Returns the first status in which nothing is running."""
        with trio.fail_after(30.0):
            while self.statuses[-1].running:
                await trio.sleep(0.02)
        return self.statuses[-1]

    async def go(self, q):
        answer = await self.send(frame([(0.0, q)], mode=ControlMode.POSITION))
        assert answer.gate.accepted, answer
        return await self.rest()


@asynccontextmanager
async def bare_planner(world, acquire=True):
    async with world.network.connect("planner") as stream, trio.open_nursery() as nursery:
        request = m.Open(m.PROTOCOL_VERSION, m.ClientKind.PLANNER, 100.0, identities(world.robot.settings))
        planner = BarePlanner(await ClientSession.open(stream, request))
        nursery.start_soon(planner.listen)
        nursery.start_soon(planner.beat)
        await trio.sleep(0.02)
        if acquire:
            assert await world.robot.command("torque-on") is None
            assert await planner.acquire(), planner.events
        yield planner
        nursery.cancel_scope.cancel()
