"""protos/ as someone with only stock tools meets it."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest
import trio
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from cmvr_es.base.files import shipped
from tests.wire.rigs import served_robot

MANUAL = Path(__file__).parents[2] / "docs/reference/protocol.md"


def members(element, path=(), name=""):
    """The source path and the name of every field, enum value and method, at any depth."""
    for field, children in element.ListFields():
        if field.name in ("message_type", "nested_type", "enum_type", "service", "field", "value", "method"):
            for index, child in enumerate(children):
                found = (*path, field.number, index), f"{name}.{child.name}"
                yield from [found] if field.name in ("field", "value", "method") else members(child, *found)


def test_every_field_enum_value_and_method_has_a_comment(stock_folder):
    comments = {}
    for file in FileDescriptorSet.FromString((stock_folder / "descriptors").read_bytes()).file:
        by_path = {tuple(place.path): place.leading_comments for place in file.source_code_info.location}
        comments |= {name: by_path[path].strip() for path, name in members(file)}
    assert "rad/s" in comments[".Command.velocity"]
    assert [name for name, comment in comments.items() if not comment] == []


async def test_the_manuals_stock_grpcio_client_opens_a_session_and_receives_state(tmp_path):
    (arguments,) = re.findall(
        r"^python (-m grpc_tools.*)", MANUAL.read_text().replace("\\\n", ""), re.MULTILINE
    )
    (tmp_path / "protos").symlink_to(shipped("protos"))
    await trio.run_process([sys.executable, *shlex.split(arguments)], cwd=tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    environment = {"PYTHONPATH": str(tmp_path), "PATH": os.environ["PATH"]}  # And so no proxy.
    async with served_robot() as robot:
        command = [sys.executable, "-c", example, str(robot.address)]
        client = await trio.run_process(command, env=environment, capture_stdout=True)
        measured = robot.edge.status.readings[0].q
    opened, *states = client.stdout.decode().splitlines()
    assert opened == str(list(robot.arms[0].joints))
    assert len(states) == 5
    for state in states:
        mode, positions = state.split(" ", 1)
        assert mode == "ROBOT_MODE_PASSIVE"
        assert json.loads(positions) == pytest.approx(measured, abs=0.2)
