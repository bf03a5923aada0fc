"""Both edges as processes, engaged, with their panels on a terminal and their recorders on."""

import os
import pty
import termios
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import trio
from trio_util import periodic

from cmvr_es.base.errors import CmvrError
from cmvr_es.devices.damiao.arm import MAX_RATE_HZ
from cmvr_es.recording.reader import Recording
from cmvr_es.recording.recorder.sink import FLUSH_PERIOD
from cmvr_es.sim.processes import ChildEdge, child_edge, free_address
from cmvr_es.tools.bench.floor import floor_meanwhile
from cmvr_es.tools.bench.traces import Punctuality, Window, latencies

_PATIENT: dict[str, float] = {
    "device.watchdog_ms": 500,
    "device.reply_timeout_ms": 500,
    "link.watchdog_ms": 1000,
    "link.max_round_trip_ms": 1000,
}
"""A stall is to be measured, and must not end the run."""
_SETTLING, _LONGEST_LOADING = 1.0, 60.0
_TRIES_TO_ENGAGE = 5
"""While aligning, a stall looks like contact."""


def settings_at(rate_hz: float) -> dict[str, dict[str, float]]:
    """Each edge's, by dotted key."""
    # Two computers' clocks drift through every phase. On one clock, a run would keep the phase it began with.
    robot_hz = rate_hz + 1 if rate_hz + 1 <= MAX_RATE_HZ else rate_hz - 1
    robot = {"servo.rate_hz": robot_hz, "link.max_valid_for_ms": 200, "servo.resume_tolerance": 0.5}
    ume = {"loop.rate_hz": rate_hz, "hardware.motor_timeout_ms": 1000, "link.valid_for_ms": 200}
    return {"robot": _PATIENT | robot, "ume": _PATIENT | ume}


class Live(NamedTuple):
    latency: Sequence[float]
    """Seconds."""
    edges: dict[str, Punctuality]
    floor_late_pct: float
    rss_mb: dict[str, list[float]]
    """Each edge's, once a second."""
    unrecorded: float
    """Seconds by which the run was cut short, because a recording ended."""


class _Run(NamedTuple):
    window: Window
    paths: dict[str, Path]
    floor_late_pct: float
    rss_mb: dict[str, list[float]]


def measure_live(folder: Path, arms: str, seconds: float, rate_hz: float) -> Live:
    window, paths, floor_late_pct, rss_mb = trio.run(_run, folder, arms, seconds, rate_hz)
    edges = {name: Punctuality(Recording(path), window) for name, path in paths.items()}
    unrecorded = max(0.0, window.start + seconds - window.end)
    return Live(latencies(edges["ume"], edges["robot"]), edges, floor_late_pct, rss_mb, unrecorded)


async def _run(folder: Path, arms: str, seconds: float, rate_hz: float) -> _Run:
    address, common = free_address(), (f"--arms={arms}", f"--record={folder}")
    settings = settings_at(rate_hz)
    with ExitStack() as stack:
        screen, terminal = pty.openpty()
        stack.callback(os.close, terminal)
        termios.tcsetwinsize(terminal, (24, 80))
        async with trio.open_nursery() as nursery:
            nursery.start_soon(_discard, trio.lowlevel.FdStream(screen))
            async with (
                child_edge(
                    "robot", folder, settings["robot"], *common, f"--listen={address}", stdout=terminal
                ) as robot,
                child_edge(
                    "ume", folder, settings["ume"], *common, f"--robot={address}", stdout=terminal
                ) as ume,
            ):
                await _engage(ume, robot)
                run = await _watch(ume, robot, seconds, rate_hz)
                ume.process.terminate()
            nursery.cancel_scope.cancel()
    await _until_written(run.paths.values())
    return run


async def _until_written(paths: Collection[Path]) -> None:
    """A recorder that is behind outlives its edge, and may not even have begun to write."""
    with trio.move_on_after(_LONGEST_LOADING):
        async for _ in periodic(FLUSH_PERIOD):
            if all(path.stat().st_size for path in paths):
                break
    sizes = None
    while sizes != (sizes := [path.stat().st_size for path in paths]):
        await trio.sleep(3 * FLUSH_PERIOD)


async def _discard(screen: trio.lowlevel.FdStream) -> None:
    async with screen:
        async for _ in screen:
            await trio.sleep(0.01)


async def _engage(ume: ChildEdge, robot: ChildEdge) -> None:
    await robot.wait_until()
    await ume.wait_until(robot_mode=bool)
    await trio.sleep(_SETTLING)  # The panels and recorders are still loading.
    for edge in (robot, ume):
        if refusal := await edge.command("torque-on"):
            raise CmvrError(f"{edge.name}-edge refused torque-on: {refusal}")
    for _ in range(_TRIES_TO_ENGAGE):
        refusal = await ume.command("engage")
        await ume.wait_until(mode=lambda mode: mode != "aligning")
        if (status := await ume.status())["mode"] == "engaged":
            return
        await trio.sleep(_SETTLING)
    raise CmvrError(f"the arms did not engage: {refusal or status['reason']}")


async def _watch(ume: ChildEdge, robot: ChildEdge, seconds: float, rate_hz: float) -> _Run:
    """Until the time is up, or a recording ends: a computer too slow to record still gets its figures."""
    edges = (ume, robot)
    paths = {edge.name: Path((await edge.status())["recording"]["path"]) for edge in edges}
    rss_mb: dict[str, list[float]] = {edge.name: [] for edge in edges}
    async with floor_meanwhile(rate_hz) as floor:
        start = now = (await ume.status())["time"]
        problem = None
        while now < start + seconds:
            await trio.sleep(min(1.0, start + seconds - now))
            leader, follower = await ume.status(), await robot.status()
            if leader["mode"] != "engaged":
                raise CmvrError(f"the arms stopped after {now - start:.0f} s: {leader['reason']}")
            if problem := leader["recording"]["problem"] or follower["recording"]["problem"]:
                break
            now = leader["time"]
            for edge in edges:
                rss_mb[edge.name].append(_resident_mb(edge.process.pid))
    if now == start:
        raise CmvrError(f"nothing could be timed, because a recording ended: {problem}")
    return _Run(Window(start, now), paths, floor.late_pct, rss_mb)


def _resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
