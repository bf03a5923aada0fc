"""Runs simulated edges as child processes, for the commands that need a whole system."""

import ctypes
import json
import signal
import socket
import subprocess
import sys
import tomllib
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import trio

from cmvr_es.base.call_graph import Function
from cmvr_es.base.errors import CmvrError
from cmvr_es.base.files import shipped
from cmvr_es.base.joints import SIDES
from cmvr_es.base.settings.fields import Address
from cmvr_es.edges.control import Answer, ask
from cmvr_es.edges.robot.loop import robot_entries
from cmvr_es.edges.ume.loop import ume_entries
from cmvr_es.sim.simulator import SIMULATOR_ENTRIES

LIVE_ENTRIES: tuple[Function, ...] = (
    *robot_entries(on_sockets=True),
    *ume_entries(on_sockets=True),
    *SIMULATOR_ENTRIES,
)
"""All that both children need compiled.

Prepare it first, so that their time to start includes none of that.
"""
_START_TIMEOUT, _STOP_TIMEOUT = 30.0, 8.0
_PR_SET_PDEATHSIG = 1


def free_address() -> Address:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return Address(*probe.getsockname())


@dataclass
class ChildEdge:
    name: str
    process: subprocess.Popen[bytes]
    control: Path
    log: Path

    async def status(self) -> Answer:
        try:
            return await ask(self.control, "status")
        except CmvrError:
            raise CmvrError(f"{self.name}-edge has stopped. Its log:\n{self.log.read_text()}") from None

    async def command(self, command: str, **arguments: str) -> str | None:
        """Returns the refusal, if there is one."""
        error: str | None = (await ask(self.control, command, **arguments)).get("error")
        return error

    async def wait_until(self, **wanted: Any) -> None:
        """Each keyword is a key of the status document and a test for its value."""
        with trio.move_on_after(_START_TIMEOUT):
            while self.process.poll() is None:
                try:
                    status = await ask(self.control, "status")
                    if all(test(status[key]) for key, test in wanted.items()):
                        return
                except CmvrError:
                    pass  # It is still starting.
                await trio.sleep(0.02)
        raise CmvrError(f"{self.name}-edge did not get ready. Its log:\n{self.log.read_text()}")


@asynccontextmanager
async def child_edge(
    name: str, folder: Path, changes: Mapping[str, Any], *arguments: str, stdout: int | None = None
) -> AsyncIterator[ChildEdge]:
    """An edge on the shipped simulated settings with `changes` by dotted key. Its log goes to a file."""
    settings, control, log = (folder / f"{name}.{suffix}" for suffix in ("toml", "sock", "log"))
    defaults = tomllib.loads((shipped("settings") / f"{name}-sim.toml").read_text())
    values = {**dict(_dotted(defaults)), **changes}
    for side in SIDES:  # The shipped home is an OpenArm's.
        if any(key.endswith(".model") for key in changes):
            del values[f"{side}.home"]
    settings.write_text("".join(f"{key} = {_as_toml(value)}\n" for key, value in values.items()))
    command = [
        sys.executable,
        "-m",
        "cmvr_es",
        f"{name}-edge",
        f"--settings={settings}",
        f"--control={control}",
    ]
    # Not Trio's own, which spawns from a worker thread: the child would be signalled when that thread ends.
    with log.open("w") as output:
        process = subprocess.Popen(  # noqa: ASYNC220
            [*command, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output if stdout is None else stdout,
            stderr=output,
            start_new_session=True,
            preexec_fn=end_with_parent,
        )
    try:
        yield ChildEdge(name, process, control, log)
    finally:
        process.terminate()
        with trio.move_on_after(_STOP_TIMEOUT, shield=True):
            while process.poll() is None:
                await trio.sleep(0.02)
        process.kill()


def _as_toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key} = {_as_toml(each)}' for key, each in value.items())}}}"
    return f"[{', '.join(map(_as_toml, value))}]" if isinstance(value, list | tuple) else json.dumps(value)


def _dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


_prctl = ctypes.CDLL(None).prctl


def end_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
