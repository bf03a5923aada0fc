"""What general gRPC tools rely on: reflection, health, well-formed errors and protobuf's own rules."""

from contextlib import asynccontextmanager

import grpc
import pytest
import trio
from google.protobuf import descriptor_pb2, descriptor_pool
from grpclib.health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpclib.reflection.v1.reflection_pb2 import ServerReflectionRequest, ServerReflectionResponse

from cmvr_es.base.errors import ProtocolError
from cmvr_es.base.messages import ClientKind, Opened
from cmvr_es.wire import codec
from tests.wire.raw_client import framed, raw_client
from tests.wire.rigs import served_robot

SERVICE = "cmvr.teleop.v1.ArmTeleopService"
CHECK = "/grpc.health.v1.Health/Check"


@asynccontextmanager
async def stock_client():
    """Gives a function that makes one call with grpcio, and returns its first `count` replies."""
    async with served_robot() as robot:
        with grpc.insecure_channel(str(robot.address), [("grpc.enable_http_proxy", 0)]) as channel:

            def call(path, requests, count):
                replies = channel.stream_stream(path)((r.SerializeToString() for r in requests), timeout=10)
                return [next(replies) for _ in range(count)]

            yield lambda path, *requests: trio.to_thread.run_sync(call, path, requests, len(requests))


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
async def test_reflection_lists_and_describes_every_service(version):
    async with stock_client() as call:

        async def ask(**request):
            path = f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"
            return ServerReflectionResponse.FromString(
                (await call(path, ServerReflectionRequest(**request)))[0]
            )

        async def load(**request):
            (data,) = (await ask(**request)).file_descriptor_response.file_descriptor_proto
            for name in descriptor_pb2.FileDescriptorProto.FromString(data).dependency:
                await load(file_by_filename=name)
            pool.AddSerializedFile(data)

        pool = descriptor_pool.DescriptorPool()
        names = [service.name for service in (await ask(list_services="")).list_services_response.service]
        assert {SERVICE, "grpc.health.v1.Health"} <= set(names)
        for name in [*names, f"{SERVICE}.Teleoperate"]:
            await load(file_containing_symbol=name)
        assert {m.name for m in pool.FindServiceByName(SERVICE).methods} == {
            "Teleoperate",
            "Operate",
            "FetchRefusals",
            "FetchPictures",
        }
        assert (await ask(file_containing_symbol="no.Such")).error_response.error_code == 5


async def test_health_knows_the_server_and_its_service_and_no_other():
    async with stock_client() as call:
        for path in (CHECK, CHECK.replace("Check", "Watch")):
            for name in ("", SERVICE):
                (reply,) = await call(path, HealthCheckRequest(service=name))
                assert HealthCheckResponse.FromString(reply).status == HealthCheckResponse.SERVING
        with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
            await call(CHECK, HealthCheckRequest(service="other"))


@pytest.mark.parametrize(
    ("path", "data", "status"),
    [
        ("/no.Such/Method", b"", b"12"),
        (CHECK, framed(b"\xff"), b"3"),
        (CHECK, b"\x00\xff\xff\xff\xff", b"8"),
    ],
)
async def test_a_call_that_cannot_be_served_gets_a_well_formed_status(path, data, status):
    async with served_robot() as robot, raw_client(robot) as client:
        await client.start_streams(path=path)
        await client.write(data)
        headers = await client.outcome(1)
        assert headers[b"grpc-status"] == status
        assert headers[b"content-type"].startswith(b"application/grpc")


async def test_opened_comes_first_however_soon_the_client_ends_its_stream():
    async with served_robot() as robot:
        for kind in [*ClientKind] * 3:
            async with raw_client(robot) as client:
                await client.start_streams()
                await client.write_and_end(client.frame(robot.request(kind)))
                assert isinstance((await client.receive()).body, Opened)
                assert await client.farewell() == "the stream was closed"


@pytest.mark.parametrize("field", ["world", "constraints"])
def test_a_message_field_that_comes_twice_is_refused_by_name(google, field):
    control = google.ControlFrame()
    getattr(control, field).SetInParent()
    twice = control.SerializeToString() * 2
    tag = google.ClientFrame.DESCRIPTOR.fields_by_name["control"].number << 3 | 2
    with pytest.raises(ProtocolError, match=f"ControlFrame.{field} comes twice"):
        codec.decode_client_frame(bytes([tag, len(twice)]) + twice)


def test_a_list_that_comes_in_parts_is_joined_and_the_last_number_counts(google):
    parts = [google.Command(valid_for_us=1000 * n, position=[n, n]).SerializeToString() for n in (1, 2)]
    tag = google.ClientFrame.DESCRIPTOR.fields_by_name["command"].number << 3 | 2
    command = codec.decode_client_frame(bytes([tag, sum(map(len, parts))]) + b"".join(parts)).body
    assert (command.valid_for, command.q) == (0.002, (1.0, 1.0, 2.0, 2.0))
