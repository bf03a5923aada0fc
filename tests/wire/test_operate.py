"""The `Operate` call, over real gRPC on loopback."""

import pytest
import trio

from cmvr_es.base.messages import ClientKind, Operation, OperationKind
from cmvr_es.client import CmvrError, LinkError, connect, open_robot
from cmvr_es.control.modes import Control
from cmvr_es.wire import grpc_client
from tests.wire.rigs import served_robot, until

pytestmark = pytest.mark.slow
PATIENT = {"planner.heartbeat_ms": 150, "planner.missed_heartbeats": 10}


async def test_a_blocking_clients_marks_reach_the_edge():
    heard = []

    async def hear(request):
        heard.append(request)

    def program(address):
        with connect(address) as robot:
            robot.start_episode("倒水")
            robot.stop_episode(False)
            robot.stop_episode()
            with pytest.raises(CmvrError, match="--record"):
                robot.discard_episode()

    async with served_robot(PATIENT) as served:
        served.edge.commands.update({"episode-start": hear, "episode-stop": hear})
        await trio.to_thread.run_sync(program, str(served.address))
    assert heard == [{"task": "倒水"}, {"success": False}, {}]


async def test_only_a_live_controlling_session_may_ask():
    async with served_robot() as served, served.session(ClientKind.OBSERVER) as observer:
        client = grpc_client.GrpcArmTeleopClient(served.address)
        for session in (observer.id, "", "00000000"):
            assert "planner or a teleoperator" in await client.operate(Operation(session, OperationKind.HOME))


async def test_cancelling_the_call_ends_home():
    async with served_robot(PATIENT) as served, open_robot(str(served.address)) as robot:
        assert await served.edge.command(Control.TORQUE_ON) is None
        async with trio.open_nursery() as nursery:
            nursery.start_soon(robot.home)
            await until(lambda: served.edge.status.mode in ("aligning", "following"))
            nursery.cancel_scope.cancel()
        await until(lambda: served.edge.status.mode == "holding")
        assert "stopped waiting" in served.edge.status.reason
        assert served.edge.status.readings[0].q[3] < 1.0


async def test_an_older_robot_is_named_as_such(monkeypatch):
    monkeypatch.setattr(grpc_client, "OPERATE", grpc_client.OPERATE + "Unknown")
    async with served_robot(PATIENT) as served, open_robot(str(served.address)) as robot:
        with pytest.raises(LinkError, match="upgrade"):
            await robot.start_episode("pour")
        await robot.state()
