"""robot-edge on the example's seven emulated drives, and then the bare loop on the same ones."""

import os
import subprocess
import sys
import tomllib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import trio

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.files import shipped
from cmvr_es.devices.makers.arm import import_sdk
from cmvr_es.sim.ethercat.veth import private_cable
from cmvr_es.sim.processes import child_edge, end_with_parent
from cmvr_es.tools.bench.ethercat.wire import RATE_HZ, Cycles, watch_cycles
from cmvr_es.tools.bench.floor import floor_meanwhile
from cmvr_es.tools.bench.timing import percentiles_ms

_NEAR, _FAR = "ecat0", "ecat1"
_SETTLING, _START_TIMEOUT = 1.0, 60.0
_PATIENT = {"device.watchdog_ms": 500, "device.reply_timeout_ms": 500, "hardware.motor_timeout_ms": 1000}
"""A stall is to be measured, and must not end the run."""


class _Timed(NamedTuple):
    cycles: Cycles
    floor_late_pct: float


def become_root_of_own_network() -> None:
    """For anyone but root, starts this command afresh in a user namespace, where it may make networks."""
    if os.geteuid():
        command = ["unshare", "--map-root-user", "--net", sys.executable, *sys.orig_argv[1:]]
        try:
            os.execvp(command[0], command)
        except FileNotFoundError:
            raise CmvrError("--ethercat needs `unshare`. Install util-linux, or run it as root.") from None


def measure_ethercat(folder: Path, seconds: float) -> dict[str, Any]:
    import_sdk("pysoem", "ethercat")
    with private_cable(_NEAR, _FAR):
        backend, bare = trio.run(_run, folder, seconds)
    spread = {}
    for name, (cycles, _) in (("backend", backend), ("bare loop", bare)):
        spread[f"{name}, period"] = percentiles_ms(np.diff(cycles.left).tolist())
        spread[f"{name}, round trip"] = percentiles_ms((cycles.returned - cycles.left).tolist())
    return {
        "cycle_hz": backend.cycles.rate_hz,
        "late_pct": backend.cycles.late_pct,
        "floor_late_pct": backend.floor_late_pct,
        "bare_cycle_hz": bare.cycles.rate_hz,
        "bare_late_pct": bare.cycles.late_pct,
        "bare_floor_late_pct": bare.floor_late_pct,
        "percentiles_ms": spread,
    }


async def _run(folder: Path, seconds: float) -> tuple[_Timed, _Timed]:
    example = shipped("examples") / "ethercat" / "robot.toml"
    emulate = ("cmvr_es", "emulate", f"--settings={example}", f"--interface={_FAR}")
    async with _child(folder / "emulator.log", "emulating", *emulate):
        async with child_edge("robot", folder, _enabled(example), "--no-panel") as robot:
            await robot.wait_until()
            if refusal := await robot.command("torque-on"):
                raise CmvrError(f"robot-edge refused torque-on: {refusal}")
            await robot.wait_until(mode=lambda mode: mode == "holding")
            backend = await _time(seconds)
            if (status := await robot.status())["mode"] != "holding":
                raise CmvrError(f"the arm stopped during the run: {status['reason']}")
        async with _child(folder / "bare.log", "cycling", f"{__package__}.bare", _NEAR):
            return backend, await _time(seconds)


def _enabled(example: Path) -> dict[str, Any]:
    """The example's arm, by dotted key."""
    arm = tomllib.loads(example.read_text())["right"]
    arm |= {key: str(example.parent / arm[key]) for key in ("model", "calibration")} | {"interface": _NEAR}
    running = {"hardware.enabled": True, "servo.rate_hz": RATE_HZ}
    return {f"right.{key}": value for key, value in arm.items()} | _PATIENT | running


async def _time(seconds: float) -> _Timed:
    await trio.sleep(_SETTLING)
    async with floor_meanwhile(RATE_HZ) as floor:
        cycles = await watch_cycles(_NEAR, seconds)
    return _Timed(cycles, floor.late_pct)


@asynccontextmanager
async def _child(log: Path, sign_of_life: str, module: str, *arguments: str) -> AsyncIterator[None]:
    with log.open("w") as output:  # Not Trio's own process, for the reason in `child_edge`.
        process = subprocess.Popen(  # noqa: ASYNC220
            [sys.executable, "-m", module, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=end_with_parent,
        )
    try:
        deadline = trio.current_time() + _START_TIMEOUT
        while sign_of_life not in (said := await trio.Path(log).read_text()):
            if process.poll() is not None or trio.current_time() > deadline:
                raise CmvrError(f"{module} did not get ready. Its log:\n{said}")
            await trio.sleep(0.05)
        yield
    finally:
        process.kill()
        process.wait()
