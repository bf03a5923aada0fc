"""A command there and a state back through `wire`, against a bare grpcio echo. The far ends are a process."""

import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from time import perf_counter
from typing import NamedTuple

import grpc
import trio

from cmvr_es.base.errors import LinkError
from cmvr_es.base.messages import (
    ClientFrame,
    Command,
    EffortSource,
    Operation,
    Refusal,
    RobotFrame,
    RobotMode,
    State,
)
from cmvr_es.base.settings.fields import Address
from cmvr_es.recording.schema import Message, Topic, class_of
from cmvr_es.wire.cyclic import ClientCodec, RobotCodec
from cmvr_es.wire.grpc_client import GrpcArmTeleopClient
from cmvr_es.wire.grpc_server import GrpcServer
from cmvr_es.wire.stream import RobotStream

_ROUNDS, _TRIPS_A_ROUND = 20, 150
_JOINTS = tuple(0.1 * number for number in range(1, 9))
_COMMAND = ClientFrame("0123abcd", 1, 1, Command(0.03, _JOINTS, _JOINTS))
_VECTORS = (_JOINTS, _JOINTS, _JOINTS, _JOINTS, _JOINTS)
_STATE = RobotFrame(
    "0123abcd", 1, 1, State(1.0, 0.001, RobotMode.FOLLOWING, 1, *_VECTORS, EffortSource.MOTOR_CURRENT, True)
)
_LOOPBACK = "127.0.0.1"


class LinkTimes(NamedTuple):
    """Seconds."""

    wire: list[float]
    grpcio: list[float]


def measure_link(rounds: int = _ROUNDS) -> LinkTimes:
    command = [sys.executable, "-m", __name__]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as far:
        assert far.stdout is not None
        wire_port, grpcio_port = map(int, far.stdout.readline().split())
        with grpc.insecure_channel(f"{_LOOPBACK}:{grpcio_port}", [("grpc.enable_http_proxy", 0)]) as channel:
            return trio.run(_take_turns, Address(_LOOPBACK, wire_port), channel, rounds)


async def _take_turns(address: Address, channel: grpc.Channel, rounds: int) -> LinkTimes:
    client, robot = class_of(Topic.CLIENT), class_of(Topic.ROBOT)
    message, times = client.FromString(ClientCodec().encode(_COMMAND)), LinkTimes([], [])
    outbox: SimpleQueue[Message] = SimpleQueue()
    call = channel.stream_stream("/bench/Echo", client.SerializeToString, robot.FromString)
    replies = call(iter(outbox.get, None))
    try:
        async with GrpcArmTeleopClient(address).connect() as stream:
            for _ in range(rounds):
                for _ in range(_TRIPS_A_ROUND):
                    began = perf_counter()
                    await stream.send(_COMMAND)
                    await stream.receive()
                    times.wire.append(perf_counter() - began)
                for _ in range(_TRIPS_A_ROUND):  # It blocks Trio, which has nothing else to do.
                    began = perf_counter()
                    outbox.put(message)
                    next(replies)
                    times.grpcio.append(perf_counter() - began)
    finally:
        outbox.put(None)
    return times


class _Echo:
    async def teleoperate(self, stream: RobotStream) -> None:
        with suppress(LinkError):
            while True:
                await stream.receive()
                await stream.send(_STATE)

    async def operate(self, operation: Operation) -> str | None:
        return "this server only echoes"

    def refusals(self) -> list[Refusal]:
        return []


async def _serve_both() -> None:
    """Until standard input is closed."""
    client, robot = class_of(Topic.CLIENT), class_of(Topic.ROBOT)
    state = robot.FromString(RobotCodec().encode(_STATE))

    def echo(commands: Iterator[Message], context: object) -> Iterator[Message]:
        return (state for _ in commands)

    handler = grpc.stream_stream_rpc_method_handler(echo, client.FromString, robot.SerializeToString)
    stock = grpc.server(
        ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("bench", {"Echo": handler})]
    )
    stock_port, ours = stock.add_insecure_port(f"{_LOOPBACK}:0"), GrpcServer(Address(_LOOPBACK, 0))
    stock.start()
    async with trio.open_nursery() as nursery:
        await nursery.start(ours.serve, _Echo())
        print(ours.address.port, stock_port, flush=True)
        await trio.lowlevel.wait_readable(sys.stdin)
        nursery.cancel_scope.cancel()
    stock.stop(None)


if __name__ == "__main__":
    trio.run(_serve_both)
