"""The private parts of other packages: where they are used, and that a user's asyncio never notices."""

import ast
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
import trio

from cmvr_es.base.settings.fields import Address
from cmvr_es.wire.grpc_client import GrpcArmTeleopClient
from tests.wire.rigs import served_robot

ROOT = Path(__file__).parents[2]

PRELUDE = """
import asyncio, sys
address = sys.argv[1]

def snapshot():
    modules = asyncio, asyncio.events, asyncio.tasks
    functions = [{name: value for name, value in vars(m).items() if callable(value)} for m in modules]
    return asyncio.get_event_loop_policy(), functions

async def loop_type():
    await asyncio.create_task(asyncio.sleep(0.001))
    assert asyncio.get_event_loop() is asyncio.Future().get_loop() is asyncio.current_task().get_loop()
    return type(asyncio.get_running_loop())

def watch():
    from cmvr_es.client import observe
    with observe(address) as robot:
        assert robot.state().mode == "passive"
        assert robot.refusals() == []
"""
ASYNCIO_USER = """
before, standard = snapshot(), asyncio.run(loop_type())
{first}
from cmvr_es.client import observe
assert snapshot() == before
assert asyncio.run(loop_type()) is standard

with observe(address) as robot:
    assert asyncio.run(loop_type()) is standard
    assert robot.state().mode == "passive"
    assert snapshot() == before

async def around():
    watch()
    await asyncio.to_thread(watch)
    return await loop_type()

assert asyncio.run(around()) is standard
assert asyncio.run(loop_type()) is standard
assert snapshot() == before
"""
OWN_POLICY = """
class Loop(asyncio.SelectorEventLoop): pass
class Policy(asyncio.DefaultEventLoopPolicy):
    def new_event_loop(self): return Loop()
asyncio.set_event_loop_policy(Policy())
"""
IMPORT_IN_A_RUNNING_LOOP = """
async def late():
    import cmvr_es.client
    return await loop_type()
assert asyncio.run(late()) is standard
"""
TRIO_USER = """
import trio
from cmvr_es.client import open_observer

async def main():
    async with open_observer(address) as one, open_observer(address) as other:
        assert await one.refusals() == await other.refusals() == []
        assert asyncio._get_running_loop() is None

trio.run(main)
asyncio.run(loop_type())
"""
TRIO_ASYNCIO_USER = """
import {}, {}

async def main():
    async with cmvr_es.client.open_observer(address) as robot:
        assert await trio_asyncio.aio_as_trio(loop_type)() is trio_asyncio.TrioEventLoop
        assert await robot.refusals() == []

trio_asyncio.run(main)
watch()
"""
PROGRAMS = {
    "asyncio": ASYNCIO_USER.format(first=""),
    "a policy of its own": OWN_POLICY + ASYNCIO_USER.format(first=""),
    "imported in a running loop": ASYNCIO_USER.format(first=IMPORT_IN_A_RUNNING_LOOP),
    "trio": TRIO_USER,
    "trio-asyncio first": TRIO_ASYNCIO_USER.format("trio_asyncio", "cmvr_es.client"),
    "trio-asyncio second": TRIO_ASYNCIO_USER.format("cmvr_es.client", "trio_asyncio"),
}


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.slow
async def test_the_client_leaves_a_programs_own_asyncio_alone(name):
    async with served_robot() as robot:
        command = [sys.executable, "-c", PRELUDE + PROGRAMS[name], str(robot.address)]
        program = await trio.run_process(command, cwd=ROOT, capture_stderr=True, check=False)
    assert (program.stderr.decode(), program.returncode) == ("", 0)


async def test_a_host_name_is_looked_up():
    """asyncio does that in a thread, which trio-asyncio starts from a Trio task."""
    async with served_robot() as robot:
        assert await GrpcArmTeleopClient(Address("localhost", robot.address.port)).fetch_refusals() == []


@pytest.mark.parametrize("package", ["grpclib", "h2", "trio-asyncio"])
def test_a_package_whose_private_parts_are_used_is_pinned(package):
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert f"{package}=={version(package)}" in dependencies


def test_no_other_module_uses_them():
    allowed = {"_asdict", "_replace", "_betterproto"}
    uses = {
        (path.name, node.attr)
        for path in (ROOT / "cmvr_es" / "wire").glob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self"
        if node.attr.startswith("_") and not node.attr.endswith("__") and node.attr not in allowed
    }
    assert {name for name, _ in uses} == {"internals.py"}, uses
