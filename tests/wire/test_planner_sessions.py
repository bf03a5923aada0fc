"""A planner over real gRPC: its answers, its limits, its version, and the call that fetches refusals."""

import logging
import queue
from contextlib import ExitStack, asynccontextmanager

import grpc
import h2.events
import pytest
import trio

from cmvr_es.base import messages as m
from cmvr_es.base import proposals as p
from cmvr_es.base.errors import LinkError
from cmvr_es.control.modes import Control
from cmvr_es.edges.robot.shared import KEPT_REFUSALS
from cmvr_es.wire.grpc_client import GrpcArmTeleopClient
from cmvr_es.wire.grpc_stream import FETCH_REFUSALS, TELEOPERATE
from cmvr_es.wire.session import ClientSession, RefusedError
from tests.planners import RAISED, BarePlanner, frame, moved
from tests.wire.raw_client import raw_client
from tests.wire.rigs import lease_holder, served_robot, until
from tests.wire.samples import largest_control_frame

PATIENT = {"planner.heartbeat_ms": 1000, "planner.missed_heartbeats": 10}
"""No test here is silent for that long, so none needs heartbeats."""
OUT_OF_RANGE = frame([(2.0, moved(j4=9.0))])


@asynccontextmanager
async def engaged_planner():
    async with served_robot(PATIENT) as robot, robot.session(m.ClientKind.PLANNER) as session:
        planner = BarePlanner(session)
        assert await robot.edge.command(Control.TORQUE_ON) is None
        async with trio.open_nursery() as nursery:
            nursery.start_soon(planner.listen)
            await session.send(m.Engage(1))
            await until(lambda: planner.state and planner.state.engagement == 1)
            yield robot, planner
            assert (planner.problem, planner.events, planner.state.engagement) == (None, [], 1)
            nursery.cancel_scope.cancel()


async def status_for(planner, control):
    """As `BarePlanner.send`, but with the patience that the real clock needs."""
    await planner.session.send(control)
    sequence = planner.session.sequences.sent
    while not (found := [status for status in planner.statuses if status.answer.sequence == sequence]):
        await trio.sleep(0.005)
    return found[0]


def with_obstacles(count, waypoints=0):
    path = tuple(p.Waypoint(1.0 + step, (5.0, 5.0, 5.0)) for step in range(waypoints))
    obstacles = tuple(p.Obstacle(str(n), (0.1, 0.1, 0.1), (5.0, 5.0, 5.0), path=path) for n in range(count))
    return frame([(2.0, RAISED)], world=p.WorldState(obstacles, 60.0))


async def test_a_planner_is_answered_with_a_status_and_moves_the_arm():
    async with engaged_planner() as (_, planner):
        assert (planner.session.opened.heartbeat, planner.session.opened.watchdog) == (1.0, 10.0)
        target = tuple(q + 0.05 * (joint == 3) for joint, q in enumerate(planner.state.reference))
        status = await status_for(planner, frame([(0.3, target)], mode=p.ControlMode.POSITION))
        assert (status.answer.gate.verdict, status.answer.chosen) == (p.Verdict.PASS, 0)
        assert (status.estop_input, status.error) == (m.EstopInput.ABSENT, m.ErrorCode.NONE)
        assert len(status.tools) == 1
        await until(lambda: planner.state.reference == pytest.approx(target, abs=1e-3))


async def test_one_past_each_count_is_rejected_and_the_planner_keeps_its_lease():
    points = [(1.0 + step / 100, RAISED) for step in range(p.MAX_POINTS + 1)]
    async with engaged_planner() as (robot, planner):
        for control, detail in [
            (frame(*[points[:1]] * 9), "9 proposals, and the limit is 8"),
            (frame(points), "129 points, and the limit is 128"),
            (frame(points[:64], points[64:]), "129 points, and the limit is 128"),
            (with_obstacles(33), "33 obstacles, and the limit is 32"),
            (with_obstacles(1, waypoints=9), "over 8 waypoints"),
        ]:
            status = await status_for(planner, control)
            assert (status.answer.gate.reason, status.running) == (p.Reason.TOO_LARGE, 0)
            assert detail in status.answer.gate.detail
        kept = await GrpcArmTeleopClient(robot.address).fetch_refusals()
        assert [(refusal.frame.proposals, refusal.frame.world) for refusal in kept[:4]] == [((), None)] * 4


async def test_a_frame_at_every_limit_is_examined_and_can_be_fetched_whole():
    largest = largest_control_frame(joints=8)
    async with engaged_planner() as (robot, planner):
        answer = (await status_for(planner, largest)).answer
        assert [finding.reason for finding in answer.findings] == [p.Reason.POSITION] * p.MAX_PROPOSALS
        (refusal,) = await GrpcArmTeleopClient(robot.address).fetch_refusals()
        assert refusal.frame == largest


async def test_a_frame_too_large_to_decode_ends_only_its_own_session():
    async with served_robot(PATIENT) as robot, lease_holder(robot):
        for control, reason in [
            (frame([(step, RAISED) for step in range(1000)]), "bytes; the limit is 65536"),
            (frame(*[[]] * 1000), "which is the limit"),
        ]:
            async with raw_client(robot, m.ClientKind.PLANNER) as client:
                await client.write(client.frame(control))
                assert reason in await client.farewell()


@pytest.mark.parametrize("version", [0, m.PROTOCOL_VERSION + 1])
async def test_a_planner_of_another_version_is_logged_and_cannot_run(version, caplog):
    async with served_robot() as robot, raw_client(robot) as client:
        assert await robot.edge.command(Control.TORQUE_ON) is None
        request = robot.request(m.ClientKind.PLANNER)._replace(version=version)
        await client.start_streams()
        await client.write(b"".join(map(client.frame, [request, m.Engage(1), frame([(1.0, RAISED)])])))
        reason = await client.farewell()
        assert reason == f"protocol version: the client speaks {version}, the robot 1"
        assert (logging.WARNING, f"refused a client: {reason}") in [row[1:] for row in caplog.record_tuples]
        assert (robot.edge.service.sessions, robot.edge.status.permit) == ({}, None)


@pytest.mark.parametrize("version", [0, m.PROTOCOL_VERSION + 1])
async def test_a_client_refuses_a_robot_of_another_version(version):
    class OtherRobot:
        async def send(self, _):
            pass

        async def receive(self):
            return m.RobotFrame("0123abcd", 1, 1, m.Opened(version, 100.0, 0.5, ()))

    with pytest.raises(RefusedError, match="does not speak protocol version 1"):
        await ClientSession.open(OtherRobot(), m.Open(m.PROTOCOL_VERSION, m.ClientKind.PLANNER, 0.0))


async def test_the_last_refusals_are_fetched_oldest_first_while_control_goes_on():
    async with engaged_planner() as (robot, planner):
        fetch = GrpcArmTeleopClient(robot.address).fetch_refusals
        assert (await status_for(planner, frame(mode=p.ControlMode.IDLE))).answer.gate.accepted
        assert await fetch() == []
        controls = [OUT_OF_RANGE._replace(time=float(number)) for number in range(KEPT_REFUSALS + 2)]
        answers = [(await status_for(planner, control)).answer for control in controls]
        kept = await fetch()
        assert [refusal.frame for refusal in kept] == controls[2:]
        assert [refusal.status.answer for refusal in kept] == answers[2:]
        session, _, status = kept[-1]
        assert (session, status.answer.gate.reason) == (planner.session.id, p.Reason.POSITION)
        assert status.state.q == pytest.approx(planner.state.q, abs=0.2)


async def test_a_stock_client_with_a_session_fetches_refusals_as_the_manual_says(google):
    def channel(address, *options):
        return grpc.insecure_channel(str(address), [("grpc.enable_http_proxy", 0), *options])

    def refusals(over):
        return [
            google.Refusal.FromString(data) for data in over.unary_stream(FETCH_REFUSALS)(b"", timeout=20)
        ]

    def fetch(address):
        outbox = queue.SimpleQueue()
        request = google.Open(protocol_version=1, client_kind="CLIENT_KIND_OBSERVER", state_rate_hz=1)
        outbox.put(google.ClientFrame(sequence=1, open=request).SerializeToString())
        with ExitStack() as stack:
            stack.callback(outbox.put, None)
            control, shared = (stack.enter_context(channel(address)) for _ in range(2))
            session = control.stream_stream(TELEOPERATE)(iter(outbox.get, None), timeout=20)
            assert google.RobotFrame.FromString(next(session)).HasField("opened")
            with pytest.raises(grpc.RpcError, match="FAILED_PRECONDITION"):
                refusals(shared)
            return refusals(stack.enter_context(channel(address, ("grpc.use_local_subchannel_pool", 1))))

    async with engaged_planner() as (robot, planner):
        await status_for(planner, OUT_OF_RANGE)
        (refusal,) = await trio.to_thread.run_sync(fetch, robot.address)
        assert refusal.frame.proposals[0].position == list(moved(j4=9.0))
        assert refusal.status.answer.gate.reason == google.REASON_POSITION


async def test_a_connection_carries_control_or_refusals_but_never_both():
    refusal = {
        b"grpc-status": b"9",
        b"grpc-message": b"control and bulk data each need a connection of their own",
    }
    async with served_robot() as robot:
        async with raw_client(robot, m.ClientKind.OBSERVER) as client:
            await client.start_streams(path=FETCH_REFUSALS)
            assert refusal.items() <= (await client.outcome(stream=3)).items()
            await client.write(client.frame(m.Heartbeat()))
            while (await client.receive()).echo < 2:  # Its session goes on.
                pass
        async with raw_client(robot) as client:
            await client.start_streams(path=FETCH_REFUSALS)
            assert (await client.outcome(stream=1))[b"grpc-status"] == b"0"
            await client.start_streams()
            assert refusal.items() <= (await client.outcome(stream=3)).items()


async def test_only_one_fetch_runs_at_a_time_and_one_that_is_abandoned_makes_room():
    async with engaged_planner() as (robot, planner):
        await status_for(planner, OUT_OF_RANGE)
        fetch = GrpcArmTeleopClient(robot.address).fetch_refusals
        async with raw_client(robot, window=0) as stalled:
            await stalled.start_streams(path=FETCH_REFUSALS)
            await stalled.event(h2.events.ResponseReceived)
            with pytest.raises(LinkError, match="another fetch is under way"):
                await fetch()
        await status_for(planner, OUT_OF_RANGE)  # By its answer, the robot has seen that connection close.
        assert len(await fetch()) == 2
