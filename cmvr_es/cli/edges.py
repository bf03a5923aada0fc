"""The `robot-edge` and `ume-edge` programs."""

import logging
import os
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated, Any

import trio
import typer

from cmvr_es.base.compiled import prepare
from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.joints import Side
from cmvr_es.base.pacing import MonotonicClock, ThreadPacer, freeze_heap
from cmvr_es.base.settings.fields import Address
from cmvr_es.base.settings.hardware_gate import missing_for_hardware, missing_for_network
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.cli.backends import Backends, entries_for
from cmvr_es.cli.console import EventLog
from cmvr_es.cli.options import (
    ArmsOption,
    ControlOption,
    RecordOption,
    RobotOption,
    SettingsOption,
    address_from,
)
from cmvr_es.cli.viewing import ViewFlag, ViewPortOption, view_from
from cmvr_es.edges.base import Document, Edge
from cmvr_es.edges.control import bound_socket, default_socket
from cmvr_es.edges.keys import terminal_mode
from cmvr_es.edges.pedal import Pedal
from cmvr_es.edges.program import Program
from cmvr_es.edges.robot.cameras import Cameras, Feed
from cmvr_es.edges.robot.service import RobotEdge
from cmvr_es.edges.ume.loop import build_controller
from cmvr_es.edges.ume.service import UmeEdge
from cmvr_es.recording.recorder.metadata import header_for
from cmvr_es.recording.recorder.scene import SceneWatch
from cmvr_es.recording.recorder.service import Recorder
from cmvr_es.recording.recorder.tap import Tap
from cmvr_es.sim import controls
from cmvr_es.sim.camera import source_of
from cmvr_es.sim.imu import simulated_imu
from cmvr_es.sim.rig import Rig
from cmvr_es.tools.panel.child import show_panel
from cmvr_es.tools.view.child import View
from cmvr_es.wire.grpc_client import GrpcArmTeleopClient
from cmvr_es.wire.grpc_server import GrpcServer

log = logging.getLogger(__name__)

NoPanelFlag = Annotated[bool, typer.Option("--no-panel", help="Write plain logs, even on a terminal.")]
Build = Callable[[Backends, Tap], Edge[Any, Any]]


def robot_edge(
    settings: SettingsOption = None,
    arms: ArmsOption = None,
    listen: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Where to serve gRPC.")] = None,
    control: ControlOption = None,
    no_panel: NoPanelFlag = False,
    record: RecordOption = None,
    view: ViewFlag = False,
    view_port: ViewPortOption = None,
) -> None:
    """Run the robot's computer: the follower arm, behind its Safety Gate."""
    loaded = load_robot_settings(settings, {"arms": arms, "link.listen": address_from("--listen", listen)})
    _check_gates(settings, loaded, loaded.link.listen)
    cameras = Cameras()
    server = GrpcServer(loaded.link.listen, loaded.link.tls, cameras.picture)
    _run(
        loaded,
        lambda backends, tap: RobotEdge(loaded, backends.open_arms(), tap.tapped_serve(server.serve)),
        loaded.link.listen,
        control,
        no_panel,
        record,
        view_from(view, view_port, loaded),
        cameras,
    )


def ume_edge(
    settings: SettingsOption = None,
    arms: ArmsOption = None,
    robot: RobotOption = None,
    control: ControlOption = None,
    no_panel: NoPanelFlag = False,
    record: RecordOption = None,
    view: ViewFlag = False,
    view_port: ViewPortOption = None,
) -> None:
    """Run the exoskeleton's computer: compensation, retargeting and force feedback."""
    loaded = load_ume_settings(settings, {"arms": arms, "link.robot": address_from("--robot", robot)})
    _check_gates(settings, loaded, loaded.link.robot)
    build_controller(loaded)  # A pairing that cannot work is refused before any bus is opened.
    connect = GrpcArmTeleopClient(loaded.link.robot, loaded.link.tls).connect
    _run(
        loaded,
        lambda backends, tap: UmeEdge(
            loaded,
            backends.open_arms(),
            tap.tapped_connect(connect),
            simulated_imu(loaded, backends.rigs, time.monotonic),
        ),
        loaded.link.robot,
        control,
        no_panel,
        record,
        view_from(view, view_port, loaded),
    )


def _check_gates(path: Path | None, settings: RobotSettings | UmeSettings, address: Address) -> None:
    if missing := missing_for_hardware(settings) + missing_for_network(settings.link, address):
        heading = f"{path or 'the default settings'}: nothing was started. Still missing:"
        raise CmvrError("\n  ".join([heading, *missing]))
    processors = len(os.sched_getaffinity(0))
    if not -processors <= (settings.device.cpu or 0) < processors:
        raise InputError(f"{path}: device.cpu: only {processors} are available. Use 0 to {processors - 1}.")


def _run(
    settings: RobotSettings | UmeSettings,
    build: Build,
    address: Address,
    control: Path | None,
    no_panel: bool,
    record: Path | None,
    view: View | None,
    cameras: Cameras | None = None,
) -> None:
    events, mode = EventLog(), terminal_mode()
    events.install()
    warnings = []
    if not (address.is_loopback or settings.link.tls):
        warnings.append(f"INSECURE: no TLS on {address}; anyone on this network can move the arm")
        log.warning("%s", warnings[-1])

    def annotate(document: Document) -> None:
        document["warnings"] += warnings
        document["events"] = list(events.recent)
        for arm, reading in zip(document["arms"].values(), program.edge.status.readings, strict=True):
            arm["age_ms"] = min(trio.current_time() - reading.time, 99.0) * 1000.0

    async def panel() -> None:
        with events.held():
            await show_panel(program.document, mode)

    async def run() -> None:
        async with recorder.running():
            await program.run(ThreadPacer(settings.device.priority, settings.device.cpu), listener)

    with ExitStack() as stack:
        listener = stack.enter_context(bound_socket(path := control or default_socket(settings.edge)))
        prepare(*entries_for(settings))
        backends = Backends(settings, time.monotonic, stack)
        edge = build(backends, tap := Tap(time.monotonic))
        program = Program(edge, settings.device.shutdown_budget_s)
        recorder = Recorder(tap, header_for(settings, edge, time.monotonic()), settings.recording, record)
        recorder.attach(program)
        program.annotators.append(annotate)
        _show_simulation(program, backends.rigs)
        if scene := controls.scene_of(backends.rigs):
            recorder.watch_scene(program, SceneWatch(tap, scene.view))
        if cameras and isinstance(settings, RobotSettings):
            _attach_cameras(program, cameras, settings, backends.rigs, tap if record else None)
        if sys.stdout.isatty() and not no_panel:
            program.observers.append(panel)
        if view:
            program.observers.append(lambda: view.run(lambda: {settings.edge: program.document()}, log.info))
        log.info("%s-edge, %s: control socket %s", settings.edge, " and ".join(settings.sides), path)
        _attach_pedal(program, settings, stack)  # Last, so that every command can be bound.
        freeze_heap()
        trio.run(run, clock=MonotonicClock())


def _attach_cameras(
    program: Program, cameras: Cameras, settings: RobotSettings, rigs: Mapping[Side, Rig], tap: Tap | None
) -> None:
    program.annotators.append(cameras.annotate)
    for camera in settings.camera:
        source = source_of(settings, camera, controls.scene_of(rigs))
        feed = cameras.feeds[camera.name] = Feed(camera.described, source)
        if tap:
            feed.on_picture, feed.on_gap = tap.add_picture, tap.add
        program.observers.append(feed.run)


def _attach_pedal(program: Program, settings: RobotSettings | UmeSettings, stack: ExitStack) -> None:
    if settings.pedal:
        patience, slot = settings.link.watchdog_ms / 1000.0, program.edge.loop.deadman
        pedal = stack.enter_context(closing(Pedal(settings.pedal, program.commands, patience, slot)))
        program.annotators.append(pedal.annotate)
        program.observers.append(lambda: pedal.run(program.handle))


def _show_simulation(program: Program, rigs: Mapping[Side, Rig]) -> None:
    """Lets the simulated wearer see the panel, and the status document see the plant."""

    async def watch() -> None:
        while (status := program.edge.loop.status) is None or status.mode != "engaged":
            await trio.sleep(0.02)
        for wearer in waiting:
            wearer.waits_to_reach = False
        await trio.sleep_forever()

    program.annotators.append(lambda document: controls.annotate(document, rigs))
    controls.add_commands(program.edge, rigs)
    if waiting := [rig.wearer for rig in rigs.values() if rig.wearer and rig.wearer.waits_to_reach]:
        program.observers.append(watch)
