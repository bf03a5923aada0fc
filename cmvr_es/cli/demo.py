"""`cmvr-es demo`: both edges as real processes, joined by real gRPC, on simulated arms."""

import math
import signal
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import trio
import typer
from rich.console import Console
from rich.live import Live
from trio_util import periodic, wait_any

from cmvr_es.base.compiled import prepare
from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.identity import local_model
from cmvr_es.base.joints import SIDES
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.options import ModelOptions
from cmvr_es.base.models.sizing import size_of
from cmvr_es.base.settings.fields import Address
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.cli.console import JsonFlag, leaves, print_json
from cmvr_es.cli.demo_pick import CAMERA, PickDemo
from cmvr_es.cli.options import ArmChoice, ArmsOption, RecordOption
from cmvr_es.cli.viewing import ViewFlag, ViewPortOption, view_from
from cmvr_es.client import open_robot
from cmvr_es.edges.control import Answer
from cmvr_es.edges.keys import has_keyboard, read_keys
from cmvr_es.sim.measure import Measurements
from cmvr_es.sim.picker import can_pick
from cmvr_es.sim.planner import SimulatedPlanner
from cmvr_es.sim.processes import LIVE_ENTRIES, ChildEdge, child_edge, free_address
from cmvr_es.sim.relay import relay_to
from cmvr_es.sim.staging import stage_for
from cmvr_es.tools.panel.demo import demo_panel, summary_table
from cmvr_es.tools.view.child import View

_SAMPLE_PERIOD = 0.05
_SAMPLES_A_FRAME = 4
_CONNECT_TIMEOUT = 5.0
_APART = 0.6
"""From the middle to each of two arms, as a share of their reach."""
_BLUNDER_AT, _TAKE_OVER_AT = 0.3, 0.6
"""As shares of the planner scenario's length."""
_TOO_SLOW = (
    "This computer is too slow or too busy to run both edges at their rate, so a watchdog may stop the arms. "
    "Close other programs, and see docs/how-to/operate.md."
)


class Scenario(StrEnum):
    WALL = "wall"
    FREE = "free"
    PLANNER = "planner"
    PICK = "pick"


Changes = dict[str, object]


def _changes(scenario: Scenario, arms: ArmChoice, follower: str | None) -> tuple[Changes, Changes]:
    """To the shipped settings: the robot's, and the exoskeleton's."""
    robot: Changes = {"arms": arms, "planner.teleoperator_preempts": scenario is Scenario.PLANNER}
    ume: Changes = {"arms": arms, "simulation.scenario": "wall" if scenario is Scenario.WALL else "free"}
    sides, walls = [side for side in SIDES if arms in (side, ArmChoice.BOTH)], []
    for side in sides:
        name = str(Path(follower).absolute()) if follower and Path(follower).suffix else follower
        model = load_model(name := name or f"openarm_{side}", side)
        if follower:
            robot[f"{side}.model"] = ume[f"{side}.follower_model"] = name
        if len(sides) > 1 and not model.shoulder:
            place = (0.0, round(_APART * size_of(model).reach, 2) * (1 if side == "left" else -1), 0.0)
            robot[f"{side}.description.mount_position"] = ume[f"{side}.description.mount_position"] = place
            model = load_model(name, side, ModelOptions(mount_position=place))
        if scenario is Scenario.PLANNER and not model.shoulder:
            raise InputError("--scenario planner: its planner knows only OpenArm. Leave --follower out.")
        walls.append(stage_for(model).wall_x)
    if scenario is Scenario.PICK:
        robot["simulation.scene"], robot["camera"], ume["simulation.scenario"] = "pick", [CAMERA], "still"
    robot["simulation.wall_x"] = min(walls) if scenario is Scenario.WALL else None
    return {key: value for key, value in robot.items() if value is not None}, ume


@dataclass
class _Demo:
    scenario: Scenario
    changes: tuple[Changes, Changes]
    settings: RobotSettings
    seconds: float
    delay_ms: float
    measurements: Measurements
    live: Live | None
    planner: SimulatedPlanner | None
    pick: PickDemo | None
    record: Path | None
    view: View | None
    documents: dict[str, Answer] = field(default_factory=dict)
    warned: set[str] = field(default_factory=set)

    async def run(self, folder: Path) -> None:
        address = free_address()
        common = [f"--record={self.record}"] if self.record else []
        scene, wearer = self.changes
        with (
            trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals,
            ExitStack() as stack,
        ):
            dialled = address
            if self.delay_ms:
                dialled = stack.enter_context(relay_to(address, self.delay_ms / 1000.0)).address
            async with (
                child_edge("robot", folder, scene, *common, f"--listen={address}") as robot,
                child_edge("ume", folder, wearer, *common, f"--robot={dialled}") as ume,
            ):
                await wait_any(
                    lambda: anext(signals), lambda: self._play(ume, robot, dialled), lambda: self._show(ume)
                )
                self._say("Lowering the arms.")
                ume.process.terminate()

    async def _show(self, ume: ChildEdge) -> None:
        """Never returns, so that the view's end is not the demo's."""
        try:
            if self.view:
                await self.view.run(
                    lambda: self.documents, lambda line: print(line, file=sys.stderr), ume.command
                )
        except CmvrError as error:
            print(error, file=sys.stderr)
        await trio.sleep_forever()

    async def _play(self, ume: ChildEdge, robot: ChildEdge, address: Address) -> None:
        await robot.wait_until()
        await ume.wait_until()
        with trio.move_on_after(_CONNECT_TIMEOUT):  # If there is no session by then, `engage` says why.
            await ume.wait_until(robot_mode=bool)
        await self._command(robot, "torque-on")
        await self._command(ume, "torque-on")
        async with trio.open_nursery() as nursery:

            def on_key(command: str) -> None:
                if command == "estop":
                    nursery.start_soon(ume.command, command)
                elif command == "quit":
                    nursery.cancel_scope.cancel()

            if self.live and has_keyboard():
                nursery.start_soon(read_keys, on_key)
            if self.planner:
                nursery.start_soon(self._plan_then_engage, self.planner, ume, address)
            elif self.pick:
                nursery.start_soon(self._pick, self.pick, ume, robot)
            else:
                await self._command(ume, "engage")
            whole_run = () if self.pick else (ume, robot)
            await self._mark("episode-start", *whole_run)
            await self._watch(ume, robot)
            await self._mark("episode-stop", *whole_run)
            nursery.cancel_scope.cancel()

    async def _mark(self, command: str, *edges: ChildEdge) -> None:
        for edge in edges if self.record else ():
            if refusal := await edge.command(command, task=f"demo: {self.scenario}"):
                self.measurements.faults.append(f"{edge.name}-edge: {refusal}")

    async def _pick(self, pick: PickDemo, ume: ChildEdge, robot: ChildEdge) -> None:
        async def script() -> None:
            try:
                await pick.run(ume, robot)
            except CmvrError as error:
                self.measurements.faults.append(str(error))
            await trio.sleep_forever()

        await wait_any(script, self.view.dragged.wait if self.view else trio.sleep_forever)
        if self.record and (await robot.status())["recording"]["episode"]:  # It was cut short.
            for edge in (ume, robot):
                await edge.command("episode-discard")
        if (await ume.status())["mode"] == "floating":
            await self._command(ume, "engage")

    async def _command(self, edge: ChildEdge, command: str) -> None:
        faults = self.measurements.faults
        if not faults and (refusal := await edge.command(command)):
            faults.append(f"{edge.name}-edge refused {command}: {refusal}")

    async def _plan_then_engage(self, planner: SimulatedPlanner, ume: ChildEdge, address: Address) -> None:
        try:
            async with (
                open_robot(str(address), arms=self.settings.arms, models=self.measurements.models) as robot,
                trio.open_nursery() as nursery,
            ):
                began = await nursery.start(planner.run, robot)
                await trio.sleep_until(began + _BLUNDER_AT * self.seconds)
                await planner.blunder()
                await trio.sleep_until(began + _TAKE_OVER_AT * self.seconds)
                await self._command(ume, "engage")
        except* CmvrError as failures:
            self.measurements.faults += [f"planner: {error}" for error in leaves(failures)]

    async def _watch(self, ume: ChildEdge, robot: ChildEdge) -> None:
        """Until the time is up, counted from when the robot began to follow, or until something stops."""
        measurements, began, news, samples = self.measurements, None, "", 0
        async for _ in periodic(_SAMPLE_PERIOD):
            leader, follower = await ume.status(), await robot.status()
            measurements.by_hand = bool(self.view and self.view.dragged.is_set())
            measurements.add(leader, follower)
            self.documents = {"ume": leader, "robot": follower}
            if self.record:
                measurements.recordings = {
                    edge: self.documents[edge]["recording"]["path"] for edge in self.documents
                }
            if self.pick:
                self._pass_on_warnings(follower)
            following = measurements.engaged or (self.planner and self.planner.streaming)
            began = began or (leader["time"] if following else None)
            elapsed = leader["time"] - began if began else 0.0
            is_over = self.pick.done == self.pick.episodes if self.pick else elapsed >= self.seconds
            if (is_over and measurements.engaged and not measurements.by_hand) or measurements.faults:
                return
            if news != (news := self._news(leader)):
                self._say(f"{news[0].upper()}{news[1:]}.")
            if self.live and (samples := samples + 1) % _SAMPLES_A_FRAME == 1:
                caption = news if self.pick else f"{elapsed:4.1f} of {self.seconds:g} s: {news}"
                planned = self.planner.summary() if self.planner else None
                self.live.update(demo_panel(leader, follower, caption, planned), refresh=True)

    def _pass_on_warnings(self, robot: Answer) -> None:
        """Such as what to install for the camera, without which the demo goes on."""
        for warning in robot["warnings"]:
            if "camera" in warning and "install" in warning.lower() and warning not in self.warned:
                self.warned.add(warning)
                print(warning, file=sys.stderr)

    def _news(self, leader: Answer) -> str:
        if self.pick and not self.measurements.by_hand:
            return self.pick.news
        if not (planner := self.planner) or self.measurements.engaged:
            return f"the operator is {self.measurements.phase(leader)}"
        if planner.lost_lease:
            return "the operator has taken over, and the robot is aligning"
        if planner.vetoes:
            return "the gate has vetoed a chunk, and the planner goes on"
        return f"the planner is {'sending late chunks' if planner.streaming else 'raising the arm'}"

    def _say(self, news: str) -> None:
        if not self.live:
            print(news, file=sys.stderr)


def demo(
    scenario: Annotated[
        Scenario,
        typer.Option(
            case_sensitive=False,
            help="Press on a wall, move freely, take over from a planner, or pick up a cube.",
        ),
    ] = Scenario.WALL,
    arms: ArmsOption = ArmChoice.RIGHT,
    follower: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE", help="The robot: openarm_v1, openarm_v2, fr3, xarm6, a URDF or an MJCF."
        ),
    ] = None,
    seconds: Annotated[
        float | None,
        typer.Option(min=1, max=86400, help="How long to run, once engaged: 10, or 60 with --view."),
    ] = None,
    episodes: Annotated[int, typer.Option(min=1, max=10000, help="How many times to pick.")] = 3,
    seed: Annotated[
        int, typer.Option(min=0, max=2**31, help="Lays out the first pick; each next adds 1.")
    ] = 0,
    delay_ms: Annotated[float, typer.Option(min=0, max=500, help="Added to the link, each way.")] = 0.0,
    record: RecordOption = None,
    view: ViewFlag = False,
    view_port: ViewPortOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Watch a simulated operator drive a simulated robot, and feel what it touches."""
    seconds = seconds or (60.0 if view else 10.0)  # Time to open a browser.
    if math.isnan(seconds + delay_ms):
        raise InputError("--seconds and --delay-ms must be numbers.")
    if follower and not Path(follower).suffix:
        follower = follower.strip().lower()
    changes = _changes(scenario, arms or ArmChoice.RIGHT, follower)
    edges = load_robot_settings(None, changes[0]), load_ume_settings(None, changes[1])
    viewer = view_from(view, view_port, *edges)
    console, measurements = (
        Console(),
        Measurements(scenario, {side: local_model(edges[0], side) for side in edges[0].sides}),
    )
    planner = SimulatedPlanner() if scenario is Scenario.PLANNER else None
    pick = None
    if scenario is Scenario.PICK:
        pick = PickDemo(can_pick(measurements.models[edges[0].sides[0]]), episodes, seed, record is not None)
    sys.setswitchinterval(0.0005)  # Drawing must not hold up the relay's thread.
    prepare(*LIVE_ENTRIES)
    print("Starting robot-edge and ume-edge.", file=sys.stderr)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cmvr-es-")))
        shown = console.is_terminal and not as_json
        live = stack.enter_context(Live(console=console, auto_refresh=False)) if shown else None
        show = _Demo(
            scenario, changes, edges[0], seconds, delay_ms, measurements, live, planner, pick, record, viewer
        )
        trio.run(show.run, folder)
    summary = measurements.summary() | ({"planner": planner.summary()} if planner else {})
    summary |= pick.summary() if pick else {}
    if as_json:
        print_json(summary)
    else:
        console.print(summary_table(summary))
    if measurements.overloaded:
        print(_TOO_SLOW, file=sys.stderr)
    raise typer.Exit(0 if summary["engaged"] and not summary["faults"] else 1)
