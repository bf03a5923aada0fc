"""A robot edge on simulated arms behind real gRPC on loopback, in this process, and a well-behaved client."""

from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass

import trio

from cmvr_es.base.identity import identities
from cmvr_es.base.messages import PROTOCOL_VERSION, ArmIdentity, ClientKind, Command, Engage, Open, State
from cmvr_es.base.pacing import edge_clock, pace_in_task
from cmvr_es.base.settings.fields import Address
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.cli.backends import Backends
from cmvr_es.control.modes import Control
from cmvr_es.edges.robot.service import RobotEdge
from cmvr_es.wire.grpc_client import GrpcArmTeleopClient
from cmvr_es.wire.grpc_server import GrpcServer
from cmvr_es.wire.session import ClientSession

PATIENCE = 30.0
"""Seconds after which a test is taken to have hung."""
SETTINGS = {
    "link.listen": "127.0.0.1:0",
    "servo.rate_hz": 100,
    "link.max_state_rate_hz": 100,
    "link.watchdog_ms": 1000,
    "link.max_round_trip_ms": 1000,
    "link.max_valid_for_ms": 200,
    "device.watchdog_ms": 500,
    "device.reply_timeout_ms": 500,
    "hardware.on_exit": "hold",  # Lowering the arm would take seconds.
}


@dataclass
class ServedRobot:
    edge: RobotEdge
    address: Address
    arms: tuple[ArmIdentity, ...]

    def request(self, kind=ClientKind.TELEOPERATOR):
        return Open(PROTOCOL_VERSION, kind, 0.0, self.arms)

    @asynccontextmanager
    async def session(self, kind=ClientKind.OBSERVER, keys=None):
        async with GrpcArmTeleopClient(self.address, keys).connect() as stream:
            yield await ClientSession.open(stream, self.request(kind))


@asynccontextmanager
async def served_robot(overrides=None, keys=None):
    """On the real clock. `overrides` are settings by dotted key; `keys` turns mutual TLS on."""
    settings = load_robot_settings(None, SETTINGS | (overrides or {}))
    server = GrpcServer(settings.link.listen, keys)
    with ExitStack() as stack, trio.fail_after(PATIENCE):
        edge = RobotEdge(settings, Backends(settings, edge_clock(), stack).open_arms(), server.serve)
        async with trio.open_nursery() as nursery:
            await nursery.start(edge.run, pace_in_task)
            yield ServedRobot(edge, server.address, identities(settings))
            nursery.cancel_scope.cancel()


async def until(condition):
    while not condition():
        await trio.sleep(0.01)


async def next_state(session):
    body, _ = await session.receive()
    assert isinstance(body, State), body
    return body


@asynccontextmanager
async def lease_holder(robot, keys=None):
    """Engages and holds still. Fails if it gets any event, or is not still being obeyed after the block."""
    states = []

    async def hold(task_status):
        async with robot.session(ClientKind.TELEOPERATOR, keys) as session:
            pose = (await next_state(session)).reference
            await session.send(Engage(1))
            task_status.started(session.id)
            while True:
                states.append(await next_state(session))
                await session.send(Command(0.2, pose, (0.0,) * len(pose)))

    async def obeyed():
        seen = len(states)
        await until(lambda: len(states) > seen + 2 and states[-1].engagement == 1)

    assert await robot.edge.command(Control.TORQUE_ON) is None
    async with trio.open_nursery() as nursery:
        session_id = await nursery.start(hold)
        await obeyed()
        yield
        await obeyed()
        assert robot.edge.status.permit.session == session_id
        nursery.cancel_scope.cancel()
