"""`cmvr-es emulate`: an edge's motors, as a process of their own."""

import signal
import socket
import sys
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Annotated

import trio
import typer

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.pacing import freeze_heap
from cmvr_es.base.settings.common import EMULATOR_PREFIX, SIMULATED
from cmvr_es.base.settings.ethercat import ETHERCAT_BACKEND
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.cli.hand import check_emulable, hand_socket
from cmvr_es.cli.options import ArmsOption
from cmvr_es.cli.settings import load_either
from cmvr_es.devices.socketcan import exclusive_use
from cmvr_es.edges.control import bound_socket, serve_control
from cmvr_es.sim.ethercat.arm import EmulatedArm
from cmvr_es.sim.ethercat.server import Server
from cmvr_es.sim.ethercat.veth import open_far_end
from cmvr_es.sim.motor import CAN_BR, CLASSIC_BR
from cmvr_es.sim.remote import accept_wires, open_virtual_can
from cmvr_es.sim.rigs import fresh_rig, rig_for
from cmvr_es.sim.simulator import Simulator
from cmvr_es.sim.tester import Tester


def emulate(
    settings: Annotated[Path, typer.Option(metavar="FILE", help="The edge's own settings file.")],
    arms: ArmsOption = None,
    fresh: Annotated[
        int | None,
        typer.Option(
            metavar="SEED", help="Be a newly assembled arm: unknown zeros and directions, no TIMEOUT."
        ),
    ] = None,
    classic: Annotated[
        bool, typer.Option("--classic", help="Be set to 1 Mbit/s, and answer in classic CAN frames.")
    ] = False,
    interface: Annotated[
        str | None, typer.Option(metavar="NAME", help="For EtherCAT: the far end of the edge's veth pair.")
    ] = None,
    control: Annotated[
        Path | None, typer.Option(metavar="SOCKET", help="For EtherCAT: take fault orders on this socket.")
    ] = None,
) -> None:
    """Emulate the settings' motors: Damiao's on unix:PATH or a vcan device, or EtherCAT drives on a veth."""
    loaded = load_either(settings, {"arms": arms})
    if isinstance(loaded, RobotSettings) and any(
        loaded.arm(side).backend == ETHERCAT_BACKEND for side in loaded.sides
    ):
        if fresh is not None or classic:
            raise InputError("--fresh and --classic are for Damiao motors. Leave them out.")
        trio.run(_emulate_ethercat, loaded, interface, control)
    elif interface or control:
        raise InputError(
            '--interface and --control are for an arm with backend = "ethercat". Leave them out.'
        )
    else:
        check_emulable(loaded)
        trio.run(_emulate, loaded, fresh, classic)


async def _emulate_ethercat(settings: RobotSettings, far: str | None, control: Path | None) -> None:
    if settings.arms == "both":
        raise InputError("each chain needs an emulator of its own. Add --arms right, or --arms left.")
    near = settings.arm(side := settings.sides[0]).interface
    if not far or far == near:
        raise InputError(
            f"--interface: name the far end of a veth pair whose near end is {near}. "
            f"`ip link add {near} up type veth peer name drives && ip link set drives up` makes one."
        )
    with (
        trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals,
        ExitStack() as stack,
    ):
        wire = stack.enter_context(open_far_end(far, near))
        stack.enter_context(exclusive_use(far))
        arm = EmulatedArm(settings, side, time.monotonic_ns())
        server = Server(arm, wire, settings.device.priority)
        freeze_heap()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(server.run)
            if control:
                nursery.start_soon(
                    serve_control, stack.enter_context(bound_socket(control)), server.take_order
                )
            print(f"emulating the robot's {side} arm on {far}: {len(arm.slaves)} drives", file=sys.stderr)
            await anext(signals)
            nursery.cancel_scope.cancel()


async def _emulate(settings: RobotSettings | UmeSettings, seed: int | None, classic: bool) -> None:
    with (
        trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals,
        ExitStack() as stack,
    ):
        simulator = stack.enter_context(closing(Simulator(settings.device.priority)))
        async with trio.open_nursery() as nursery:
            for side in settings.sides:
                rig = rig_for(settings, side) if seed is None else fresh_rig(settings, side, seed)
                for motor in rig.motors if classic else ():
                    motor.store(CAN_BR, CLASSIC_BR)
                simulator.add(rig)
                interface = settings.arm(side).interface
                if interface.startswith(EMULATOR_PREFIX):
                    path = Path(interface.removeprefix(EMULATOR_PREFIX))
                    listener = stack.enter_context(bound_socket(path, socket.SOCK_SEQPACKET))
                    nursery.start_soon(accept_wires, listener, partial(simulator.plug_in, rig))
                else:
                    simulator.plug_in(rig, _virtual_can(side, interface))
                hand = stack.enter_context(bound_socket(hand_socket(interface)))
                nursery.start_soon(serve_control, hand, Tester(rig).take_order)
                print(f"emulating the {settings.edge}'s {side} arm on {interface}", file=sys.stderr)
            await anext(signals)
            nursery.cancel_scope.cancel()


def _virtual_can(side: str, interface: str) -> socket.socket:
    # Made-up replies must never reach a bus that has real motors on it.
    if interface == SIMULATED or not interface.startswith("vcan"):
        raise InputError(
            f'{side}.interface: cannot emulate on {interface!r}. Use "unix:PATH" or a vcan device.'
        )
    try:
        return open_virtual_can(interface)
    except OSError as error:
        raise CmvrError(
            f"cannot open {interface}: {error.strerror}. "
            f"Make it with `ip link add {interface} mtu 72 up type vcan`."
        ) from None
