"""`cmvr-es demo`: both edges as real processes, joined by real gRPC, on simulated arms."""

import math
import signal
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import trio
import typer
from rich.console import Console
from rich.live import Live
from trio_util import periodic, wait_any

from cmvr_es.cli.console import JsonFlag, print_json
from cmvr_es.cli.options import ArmChoice, ArmsOption
from cmvr_es.cli.processes import ChildEdge, child_edge, free_address
from cmvr_es.edges.keys import has_keyboard, read_keys
from cmvr_es.errors import InputError
from cmvr_es.panel.demo import demo_panel, summary_table
from cmvr_es.sim.measure import Measurements
from cmvr_es.sim.operator import WALL_X
from cmvr_es.sim.relay import relay_to

_SAMPLE_PERIOD = 0.05
_SAMPLES_A_FRAME = 4
_CONNECT_TIMEOUT = 5.0


class Scenario(StrEnum):
    WALL = "wall"
    FREE = "free"


@dataclass
class _Demo:
    scenario: Scenario
    arms: ArmChoice
    seconds: float
    delay_ms: float
    measurements: Measurements
    live: Live | None

    async def run(self, folder: Path) -> None:
        address, arms = free_address(), f"--arms={self.arms}"
        scene = f"[simulation]\nwall_x = {WALL_X}" if self.scenario is Scenario.WALL else ""
        wearer = f'[simulation]\nscenario = "{self.scenario}"'
        with (
            trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals,
            ExitStack() as stack,
        ):
            dialled = address
            if self.delay_ms:
                dialled = stack.enter_context(relay_to(address, self.delay_ms / 1000.0)).address
            async with (
                child_edge("robot", folder, scene, arms, f"--listen={address}") as robot,
                child_edge("ume", folder, wearer, arms, f"--robot={dialled}") as ume,
            ):
                await wait_any(lambda: anext(signals), lambda: self._play(ume, robot))
                self._say("Lowering the arms.")
                ume.process.terminate()

    async def _play(self, ume: ChildEdge, robot: ChildEdge) -> None:
        await robot.wait_until()
        await ume.wait_until()
        with trio.move_on_after(_CONNECT_TIMEOUT):  # If there is no session by then, `engage` says why.
            await ume.wait_until(robot_mode=bool)
        for edge, command in ((robot, "torque-on"), (ume, "torque-on"), (ume, "engage")):
            if refusal := await edge.command(command):
                self.measurements.faults.append(f"{edge.name}-edge refused {command}: {refusal}")
                return
        async with trio.open_nursery() as nursery:

            def on_key(command: str) -> None:
                if command == "estop":
                    nursery.start_soon(ume.command, command)
                elif command == "quit":
                    nursery.cancel_scope.cancel()

            if self.live and has_keyboard():
                nursery.start_soon(read_keys, on_key)
            await self._watch(ume, robot)
            nursery.cancel_scope.cancel()

    async def _watch(self, ume: ChildEdge, robot: ChildEdge) -> None:
        """Until the time is up, counted from when the robot has aligned, or until something stops."""
        measurements, began, phase, samples = self.measurements, None, None, 0
        async for _ in periodic(_SAMPLE_PERIOD):
            leader, follower = await ume.status(), await robot.status()
            measurements.add(leader, follower)
            began = began or (leader["time"] if measurements.engaged else None)
            elapsed = leader["time"] - began if began else 0.0
            if elapsed >= self.seconds or measurements.faults:
                return
            if phase != (phase := measurements.phase(leader)):
                self._say(f"The operator is {phase}.")
            if self.live and (samples := samples + 1) % _SAMPLES_A_FRAME == 1:
                caption = f"{elapsed:4.1f} of {self.seconds:g} s: the operator is {phase}"
                self.live.update(demo_panel(leader, follower, caption), refresh=True)

    def _say(self, news: str) -> None:
        if not self.live:
            print(news, file=sys.stderr)


def demo(
    scenario: Annotated[
        Scenario, typer.Option(case_sensitive=False, help="What the operator does.")
    ] = Scenario.WALL,
    arms: ArmsOption = ArmChoice.RIGHT,
    seconds: Annotated[float, typer.Option(min=1, max=86400, help="How long to run, once engaged.")] = 10.0,
    delay_ms: Annotated[float, typer.Option(min=0, max=500, help="Added to the link, each way.")] = 0.0,
    as_json: JsonFlag = False,
) -> None:
    """Watch a simulated operator drive a simulated robot, and feel what it touches."""
    if math.isnan(seconds + delay_ms):
        raise InputError("--seconds and --delay-ms must be numbers.")
    console, measurements = Console(), Measurements(scenario)
    sys.setswitchinterval(0.0005)  # Drawing must not hold up the relay's thread.
    print("Starting robot-edge and ume-edge.", file=sys.stderr)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cmvr-es-")))
        shown = console.is_terminal and not as_json
        live = stack.enter_context(Live(console=console, auto_refresh=False)) if shown else None
        trio.run(_Demo(scenario, arms or ArmChoice.RIGHT, seconds, delay_ms, measurements, live).run, folder)
    summary = measurements.summary()
    if as_json:
        print_json(summary)
    else:
        console.print(summary_table(summary))
    raise typer.Exit(0 if summary["engaged"] and not summary["faults"] else 1)
